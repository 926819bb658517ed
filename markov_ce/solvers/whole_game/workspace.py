"""The arrays that `stage` reads, works in and fills."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce.solvers.induction.program import Program, new_program
from markov_ce.solvers.induction.simplex import Basis, new_basis
from markov_ce.solvers.whole_game.polytopes import Corner, new_corner

# A program has room for this many generated columns for each joint action.
_COLUMNS = 12


class Model(NamedTuple):
    """One step of the game."""

    rewards: Floats
    offsets: Floats
    discounts: Floats
    starts: Ints
    successors: Ints
    probabilities: Floats
    legal: Bools  # [S, n, A]


class Task(NamedTuple):
    """What to solve at one step. The next step's sets are points or bounds."""

    later: Floats  # [S, n, L]: the nodes' values. Or [S, 1, L]: the bounds.
    are_bounds: bool
    empty: Bools  # [S]: where the next step's set is empty.
    threats: Floats  # [S, n]
    directions: Floats  # [n, K]. With bounds, they are also the normals.
    friction: float  # What a node pays for each unit that it moves sideways from its last value.
    guarded: Floats  # [n]: 1 over a player's scale, or 0 if it need not be willing to obey.
    public: bool
    credible: bool
    noise: Floats  # [n]: the rounding of each player's values.
    slack: float  # How far from the optimum to stop.
    bonus: float  # What simple play earns, to break the ties of the threats' directions.


class Answers(NamedTuple):
    """By state of a batch and direction. The entries have room for `W`, which may be 0."""

    points: Floats  # [B, K, n]
    bounds: Floats  # [B, K], or −∞ if there is no equilibrium.
    sizes: Ints  # [B, K]: the number of entries, which may be more than there was room for.
    told: Ints  # [B, K, W]
    following: Ints  # [B, K, W]
    chances: Floats  # [B, K, W]
    payoffs: Floats  # [B, K, W, n]: Q.


class Workspace(NamedTuple):
    """One thread's working arrays. Those by joint action count only the `usable` ones."""

    program: Program
    basis: Basis
    corner: Corner
    usable: Ints
    paid: Floats  # [J, n]: r.
    futures: Floats  # [J, n, L]: the expectation of `later`.
    ceilings: Floats  # [J]: the worth of the best column, with no rows.
    is_stable: Bools  # [J]: whether it is an equilibrium of this step's rewards alone.
    repeats: Bools  # [J]: whether its future is that of the one before it.
    latest: Ints  # [J]: its last column.
    links: (
        Ints  # [3, N]: each column's joint action, next node, and previous column of that action.
    )
    terms: Floats  # [M, n + 1]: each term's weights, and its constant.
    vectors: Floats  # [3, n + 1]
    scores: Floats  # [L]
    by_action: Floats  # [n, A]


def new_workspace(counts: Sequence[int], nodes: int) -> Workspace:
    players, width = len(counts), int(np.prod(counts))
    program = new_program(counts, columns := max(_COLUMNS * width + 64, nodes), 2 * players)
    return Workspace(
        program,
        new_basis(program),
        new_corner(players, nodes),
        np.zeros(width, np.int64),
        np.zeros((width, players)),
        np.zeros((width, players, nodes)),
        np.zeros(width),
        np.zeros(width, bool),
        np.zeros(width, bool),
        np.zeros(width, np.int64),
        np.zeros((3, columns), np.int64),
        np.zeros((2 * players, players + 1)),
        np.zeros((3, players + 1)),
        np.zeros(nodes),
        np.zeros((players, max(counts))),
    )
