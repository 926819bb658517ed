"""Random games."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Ints
from markov_ce._support.checks import whole_number
from markov_ce._support.seeds import stream
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.from_arrays import MOST_PLAYERS, require_table_room
from markov_ce.envs.tabular.game import TabularGame


@describe_shared_options
def garnet(
    *,
    players: int | None = None,
    states: int = 10,
    actions: int | Sequence[int] = 4,
    branching: int | None = None,
    horizon: float = 5,
    discount: float = 1.0,
    seed: int = 0,
) -> TabularGame:
    """A random game, with rewards uniform on [0, 1].

    Each state and joint action leads to a few distinct states, with probabilities from uniform cuts
    of [0, 1]. Play starts in state 0. "Garnet" is the usual name for such random test problems.
    They have no published values, and `solve_lp` gives those of an exact equilibrium.

    Parameters
    ----------
    players
        How many. The default is 2, or the length of `actions`.
    states
        How many.
    actions
        One count for all players, or one a player.
    branching
        How many states can follow. The default is 3, or all if there are fewer.
    seed
        The same seed gives the same game. At the command it is `--game-seed`.
    """
    states = whole_number(states, "states", least=1)
    counts = _action_counts(players, actions)
    branching = min(3, states) if branching is None else branching
    branching = whole_number(branching, "branching", least=1)
    if branching > states:
        raise ValueError(f"branching is {branching}. It cannot exceed states, which is {states}.")
    rows = states * math.prod(counts)
    require_table_room(states, counts, branching)

    rng = stream(seed, "garnet")
    rewards = rng.random((states, *counts, len(counts)))
    chances = np.diff(np.sort(rng.random((rows, branching - 1))), prepend=0.0, append=1.0)
    index = np.int32 if chances.size < 2**31 else np.int64
    successors = _distinct(rng, rows, branching, states).astype(index).ravel()
    starts = np.arange(0, chances.size + 1, branching).astype(index)
    transitions = sparse.csr_array((chances.ravel(), successors, starts), (rows, states))
    return TabularGame.from_arrays(rewards, transitions, horizon=horizon, discount=discount)


def _action_counts(players: int | None, actions: int | Sequence[int]) -> list[int]:
    if players is not None and whole_number(players, "players", least=1) > 10_000:
        raise ValueError(f"players is {players}. A table holds at most {MOST_PLAYERS}.")
    each = actions if isinstance(actions, list | tuple) else [actions] * (players or 2)
    if not each or len(each) != (players or len(each)):
        raise ValueError(f"actions is {actions!r}. Give one count, or one for each player.")
    return [whole_number(count, "actions", least=1) for count in each]


def _distinct(rng: np.random.Generator, rows: int, count: int, states: int) -> Ints:
    """For each row, a uniform subset of `count` states."""
    if count**2 > states:
        return np.array([rng.choice(states, count, replace=False) for _ in range(rows)])
    # Floyd's algorithm, on all rows at once. It is quadratic in `count`.
    chosen = np.empty((rows, count), np.int64)
    for k, top in enumerate(range(states - count, states)):
        draws = rng.integers(top + 1, size=rows)
        chosen[:, k] = np.where((chosen[:, :k] == draws[:, None]).any(axis=1), top, draws)
    return chosen
