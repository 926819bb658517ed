"""A learner's Q-values, on their way from the user's units and layout and back.

A learner keeps them as `[H, S, n, actions]` in working `Units`, so that those of one state lie
together. The actions are a player's own in `independent_q`, and the joint ones in `correlated_q`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markov_ce._support.arrays import Bools, Floats
from markov_ce._support.checks import first_index, real_array
from markov_ce._support.memory import require_memory
from markov_ce.envs.tabular.prepared import PreparedGame

# The same for all players, or a table for each.
InitialQ = ArrayLike | Sequence[ArrayLike] | None

# For each Q-value: itself, its count of visits, and the copies that the result is made from.
_BYTES_A_Q_VALUE = 32


def first_q_values(
    game: PreparedGame, initial_q: InitialQ, counts: Sequence[int], is_legal: Bools
) -> Floats:
    """The Q-values before play: the user's `initial_q`, or else 0.

    Player `i` has `counts[i]` of them in a state, and `is_legal[S, n or 1, actions]` says which
    count.
    """
    shape = (game.spec.steps, game.num_states, game.num_players, max(counts))
    require_memory(_BYTES_A_Q_VALUE * math.prod(shape), "The Q-values", "Use a smaller game.")
    q = np.zeros(shape)
    if initial_q is None:
        return q
    by_player = q.transpose(2, 0, 1, 3)
    for i, table in enumerate(_one_each(initial_q, game.num_players)):
        _check_shape(table, i, by_player[i].shape, counts[i])
        by_player[i, ..., : counts[i]] = table[..., : counts[i]] if table.ndim else table

    is_faulty = ~np.isfinite(q) & _is_played(game, is_legal)
    if is_faulty.any():
        h, s, i, a = first_index(is_faulty)
        labels = game.spec.labels
        raise ValueError(
            f"initial_q must be finite, but it is {q[h, s, i, a]} for {labels.players[i]} at step "
            f"{h}, state {labels.states[s]!r}, action {a}."
        )
    q[~np.isfinite(q)] = 0.0
    by_player[...] = game.units.working_tables(by_player)
    return q


def _one_each(initial_q: Any, players: int) -> list[NDArray[Any]]:
    """Each player's table. Only a number, or one for each action, is shared by all.

    A shared `[S, A]` would be taken for `[n, A]` in any game with as many states as players.
    """
    if isinstance(initial_q, list | tuple):
        tables = [real_array(table, f"initial_q[{i}]") for i, table in enumerate(initial_q)]
    else:
        tables = list(np.atleast_1d(real_array(initial_q, "initial_q")))
    if not any(table.ndim for table in tables):
        return [real_array(initial_q, "initial_q")] * players
    if len(tables) != players:
        raise ValueError(
            f"initial_q must be a list of {players} tables, one a player, but it has "
            f"{len(tables)} entries. To start all players from one table, give [table] * {players}."
        )
    return tables


def _check_shape(table: NDArray[Any], player: int, padded: tuple[int, ...], count: int) -> None:
    """Refuse all but the last axes of `[H, S, count]`, or of the `padded` shape of `q_values`."""
    own = (*padded[:-1], count)
    shapes = [shape[axis:] for shape in (own, padded) for axis in range(len(shape) + 1)]
    if table.shape not in shapes:
        raise ValueError(
            f"initial_q must be, for player {player}, a number or have the shape {own[2:]} by "
            f"action, {own[1:]} by state too, or {own} by step too. It has {table.shape}."
        )


def _is_played(game: PreparedGame, is_legal: Bools) -> Bools:
    return is_legal & ~game.terminal[:, None, None]


def q_values_for_users(game: PreparedGame, q: Floats, is_legal: Bools) -> Floats:
    """`q` as `[n, H, S, actions]` in the game's units, with no step axis if play is stationary.

    They are NaN in terminal states, and where not `is_legal[S, n or 1, actions]`.
    """
    by_player = np.where(_is_played(game, is_legal), q, np.nan).transpose(2, 0, 1, 3)
    return game.spec.by_step(game.units.game_tables(by_player), 1)
