"""A game's tables over joint actions, for the methods that cannot do without them."""

from typing import Any

import numpy as np

from markov_ce._support.arrays import Bools, Floats
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.tables import Tables


def has_tables(game: MarkovGame) -> bool:
    return hasattr(game, "_joint_tables")


def tables_of(game: Any, method: str) -> Tables:
    if not has_tables(game):
        raise ValueError(
            f"{method} needs tables of joint actions, and this {type(game).__name__} has none. "
            "Use solve, which needs only oracles."
        )
    return game._joint_tables()


def played_rows(tables: Tables) -> Bools:
    starts = tables.transitions[0].starts
    return starts[1:] > starts[:-1]


def joint_values(game: MarkovGame, player: int, h: int, values: Floats) -> Floats:
    """`r_h + γ P_h V` for each column of `values`: `[S, K] -> [S, A_1..A_n, K]`.

    `r` is net of the player's reward offset. Rows that are not played get 0.
    """
    spec, tables = game.spec, tables_of(game, "This method")
    rewards, successors = tables.at(h)
    net = np.where(played_rows(tables), rewards[player] - spec.reward_offsets[player], 0.0)
    q = net[:, None] + spec.discounts[player] * (successors.matrix(spec.num_states) @ values)
    return q.reshape(spec.num_states, *spec.action_counts, -1)
