"""Lemke and Howson's (1964) pivots for a narrow stage of two players, in their quickest form.

Number the `L` legal actions of both players in one list. Action `k` has a weight `z_k ≥ 0`, which
is its probability but for a factor, and a slack `w_k = 1 − Σ_l C[k, l] z_l ≥ 0`. Here `C[k, l]` is
what `k` earns against the other player's action `l`, rescaled to lie from 1 to 2. A slack of 0
marks a best response, so any `z ≠ 0` with `z_k w_k = 0` for all `k` is an equilibrium.

From `z = 0` one weight is raised, and then always the partner of the variable that has just fallen
to 0, until that is one of the first action's. The variable `k` is `w_k`, and `L + k` is `z_k`.

Little is done here about ties and rounding. Where that fails, `bimatrix/` takes over.
"""

from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import spliced, subroutine
from markov_ce.solvers.nash.stage.arrays import Stage, System

_PIVOTS_AN_ACTION = 20
# An entry of the tableau no larger than this is rounding, and is no pivot.
_LEAST_PIVOT = 1e-12
# A weight no larger than this is left out of the support.
_LEAST_WEIGHT = 1e-8
# Row `k`'s right side is `1 + _PERTURBATION / (k + _PERTURBATION_SHIFT)`. That breaks the ties on
# which the pivots could cycle, and the shift keeps the rows' amounts from having simple ratios.
_PERTURBATION = 1e-10
_PERTURBATION_SHIFT = 1.37


@subroutine
def lemke_howson(
    stage: Stage, system: System, basic: Ints, free: Ints, x: Floats, weights: Floats
) -> bool:
    """Write a rough equilibrium to `x[2, A]`, not summing to 1, and say whether the pivots ended.

    The first to be raised is the action with the largest of the `weights[2, A]`. The tableau is
    `system.augmented`, in which row `k` says that `basic[k]` plus the row's multiples of the `free`
    variables equals its right side, in column `L`.
    """
    tableau = system.augmented
    # The arguments of `pivot` begin as no literals, for each of which it would be compiled anew.
    size: Any = np.int64(0)
    first = 0
    first_weight = -np.inf
    for i in range(2):
        for a in range(x.shape[1]):
            if stage.legal[i, a]:
                system.players[size] = i
                system.actions[size] = a
                basic[size] = size
                if weights[i, a] > first_weight:
                    first = size
                    first_weight = weights[i, a]
                size += 1
    for k in range(size):
        free[k] = size + k
    _fill_tableau(stage, system, size)

    entering = size + first
    for _ in range(_PIVOTS_AN_ACTION * size):
        column: Any = np.int64(0)
        while free[column] != entering:
            column += 1
        # The ratio test finds the basic variable that falls to 0 first.
        pivot_row: Any = np.int64(-1)
        least_ratio = np.inf
        for row in range(size):
            rate = tableau[row, column]
            if rate > _LEAST_PIVOT and tableau[row, size] < least_ratio * rate:
                pivot_row = row
                least_ratio = tableau[row, size] / rate
        if pivot_row < 0:
            return False
        pivot(tableau, size, size + 1, pivot_row, column)
        leaving = basic[pivot_row]
        basic[pivot_row] = entering
        free[column] = leaving
        if leaving % size == first:
            for k in range(size):
                x[system.players[k], system.actions[k]] = 0.0
            for row in range(size):
                k = basic[row] - size
                if k >= 0 and tableau[row, size] > _LEAST_WEIGHT:
                    x[system.players[k], system.actions[k]] = tableau[row, size]
            return True
        entering = (leaving + size) % (2 * size)
    return False


@subroutine
def pivot(tableau: Floats, rows: int, columns: int, pivot_row: int, pivot_column: int) -> None:
    """Exchange a row's basic variable for a column's free one, in `tableau[:rows, :columns]`."""
    top = tableau[pivot_row]
    divisor = top[pivot_column]
    top[pivot_column] = 1.0
    for column in range(columns):
        top[column] /= divisor
    for row in range(rows):
        line = tableau[row]
        rate = line[pivot_column]
        if row != pivot_row and rate != 0.0:
            line[pivot_column] = 0.0
            for column in range(columns):
                line[column] -= rate * top[column]


@spliced
def _fill_tableau(stage: Stage, system: System, size: int) -> None:
    """Write `C` and the right sides, for the `size` actions that `system` lists."""
    tableau = system.augmented
    lowest = np.inf
    highest = -np.inf
    for row in range(size):
        i = system.players[row]
        for column in range(size):
            k = system.players[column]
            if k != i:
                own_part = system.actions[row] * stage.strides[i]
                payoff = stage.payoffs[i, own_part + system.actions[column] * stage.strides[k]]
                tableau[row, column] = payoff
                lowest = min(lowest, payoff)
                highest = max(highest, payoff)
    for row in range(size):
        for column in range(size):
            if system.players[row] == system.players[column]:
                tableau[row, column] = 0.0
            else:
                tableau[row, column] = 1.0 + (tableau[row, column] - lowest) / (highest - lowest)
        tableau[row, size] = 1.0 + _PERTURBATION / (row + _PERTURBATION_SHIFT)
