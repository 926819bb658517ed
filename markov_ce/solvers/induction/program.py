"""The linear program of a stage, and the check of an answer against its payoffs.

The unknown is a distribution `σ` on *columns*. A column `c` is a joint action `a(c)` with its
payoffs `Q_i(c)`, and `D_i(a)` is what player `i` gets by deviating into the joint action `a`:

    maximise    min_m Σ_c σ(c) terms_m(c)
    subject to  Σ_{c: a_i(c) = a} σ(c) (D_i(b, a_-i(c)) − Q_i(c)) ≤ 0    for all i, a and b ≠ a

In a Markov equilibrium the columns are the joint actions, and `D = Q`. A coarse equilibrium has
one row for each `i` and `b`, summed over `a`, as if every player were always told 0.

Row `(i, a, b)` has the number `(i·A + a)·A + b`, where `A` is the most actions of any player.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined, subroutine

# Payoffs that differ by this share of their size are the same but for rounding.
_SAME_PAYOFF = 1e-14
# The check accepts a gain up to this multiple of its row's rounding.
_ACCEPTED = 10.0
# A row's rounding is taken to be this share of its terms, and this multiple of its player's noise.
_OF_TERMS, _OF_NOISE = 1e-11, 30.0


class Program(NamedTuple):
    """It has room for `N` columns. The caller fills the last seven arrays."""

    actions: Ints  # [n, J]: each player's part of each joint action.
    places: Ints  # [n, J]: each one's place in `deviating`, where its own action varies fastest.
    weights: Floats  # [n·A·A]: 0 for a row that is left out, and else 1 over its player's scale.
    deviating: Floats  # [n, J + A]: D.
    told: Ints  # [n, N]: the `a` of the rows in which a column has entries.
    firsts: Ints  # [n, N]: the place of a column's joint action with the player's action set to 0.
    obeying: Floats  # [n, N]: Q.
    terms: Floats  # [M, N]
    noise: Floats  # [n]: a gain this small is rounding, even between payoffs near 0.
    width: int  # A.


def new_program(counts: Sequence[int], columns: int, terms: int) -> Program:
    players, size, width = len(counts), math.prod(counts), max(counts)
    places = np.empty((players, size), np.uint32)
    for i, count in enumerate(counts):
        by_others = np.arange(size).reshape(math.prod(counts[:i]), -1, count)
        places[i] = by_others.swapaxes(1, 2).ravel()
    return Program(
        places % np.array(counts, np.uint32)[:, None],
        places,
        np.zeros(players * width**2),
        np.zeros((players, size + width)),
        np.empty((players, columns), np.uint32),
        np.empty((players, columns), np.uint32),
        np.empty((players, columns)),
        np.empty((terms, columns)),
        np.zeros(players),
        width,
    )


@inlined
def set_column(program: Program, c: int, joint: int, coarse: bool) -> None:
    for i in range(len(program.actions)):
        program.told[i, c] = 0 if coarse else program.actions[i, joint]
        program.firsts[i, c] = program.places[i, joint] - program.actions[i, joint]


@inlined
def set_rows(program: Program, guarded: Floats, coarse: bool) -> None:
    """`guarded[n, A]` is 0 for a deviation that is left out, and else 1 over the player's scale."""
    players, width = guarded.shape
    for i in range(players):
        for a in range(width):
            for b in range(width):
                is_row = a == 0 if coarse else a != b
                program.weights[(i * width + a) * width + b] = guarded[i, b] * is_row


@inlined
def gain_of(deviating: float, obeying: float, noise: float) -> float:
    gain = deviating - obeying
    return gain if abs(gain) > _SAME_PAYOFF * abs(deviating) + noise else 0.0


@inlined
def entry_of(program: Program, i: int, b: int, c: int) -> float:
    """What player `i` gains by playing `b` in column `c`."""
    deviating = program.deviating[i, np.uint64(program.firsts[i, c] + b)]
    return gain_of(deviating, program.obeying[i, c], program.noise[i])


@inlined
def add_up_gains(program: Program, support: Ints, chances: Floats, gains: Floats) -> None:
    """The left side of every row. A column beyond the program's own is passed over."""
    (players, columns), width = program.told.shape, program.width
    for r in range(len(gains)):
        gains[r] = 0.0
    for q in range(len(support)):
        c, chance = support[q], chances[q]
        if chance != 0.0 and c < columns:
            for i in range(players):
                first = (i * width + program.told[i, c]) * width
                for b in range(width):
                    gains[np.uint64(first + b)] += chance * entry_of(program, i, b, c)


@inlined
def rounding_of_row(program: Program, r: int, support: Ints, chances: Floats) -> float:
    """How far above 0 the left side of row `r` may be by rounding alone."""
    signal, b = divmod(r, program.width)
    i, a = divmod(signal, program.width)
    size = 0.0
    for q in range(len(support)):
        if support[q] < program.told.shape[1] and program.told[i, support[q]] == a:
            size += abs(chances[q] * entry_of(program, i, b, support[q]))
    return _OF_TERMS * size + _OF_NOISE * program.noise[i]


@subroutine
def is_equilibrium(program: Program, support: Ints, chances: Floats, gains: Floats) -> bool:
    """Check a distribution against the payoffs. `gains` is room for the rows' left sides."""
    add_up_gains(program, support, chances, gains)
    for r in range(len(program.weights)):
        if not gains[r] * program.weights[r] <= 0.0:
            rounding = rounding_of_row(program, r, support, chances)
            if not gains[r] <= _ACCEPTED * rounding:
                return False
    return True
