"""The pivots of a primal simplex method that is handed its columns one at a time.

`basis` states the program. A pivot raises the chance of an entering column, or the slack of a
released constraint, until a basic column's chance falls to 0 or another constraint comes to bind.
So the basis may grow, shrink or keep its size.

Nearly every basis is degenerate, and many gains are nearly 0. So each constraint may be broken by a
small random tolerance of its own while the method runs, and every step is positive (Gill, Murray,
Saunders and Wright 1989). `exact_chances` takes those tolerances out at the end.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined, spliced
from markov_ce.solvers.whole_game.programs.basis import (
    DEVIATION,
    NO_CONSTRAINT,
    NULL,
    PLAYER,
    RECOMMENDED,
    Basis,
    coefficient,
    solve_entering,
)

# A sum that is this small a share of its terms is 0 but for rounding, and no pivot.
_LEAST_PIVOT = 1e-12
# A chance that is less than this is dropped, unless its column's gains are huge.
_LEAST_CHANCE = 1e-13
# A constraint or a column that has no room left gets this share of the tolerance.
_LEAST_ROOM = 1 / 64
# The exact chances may break a constraint by this many tolerances.
_EXACT_TOLERANCES = 4.0

# The two lines of `RatioTest`'s sums: for one recommended action, and for the coarse constraints.
_FINE = 0
_COARSE = 1
_END = -1


class RatioTest(NamedTuple):
    """Room for finding how far a step can go. The sums are for one player, by its deviation `b`."""

    seed: Ints  # [1]: of the constraints' random tolerances.
    rates: Floats  # [q]: how fast each chance falls along the step.
    sides: Floats  # [2, b]: the constraints' left sides.
    rises: Floats  # [2, b]: how fast those rise.
    magnitudes: Floats  # [2, b]: the sizes of the terms of the rises.
    last_columns: Ints  # By action: the last `q` that recommends it, or `_END`.
    earlier_columns: Ints  # [q]: the one before that recommends the same, or `_END`.


def new_ratio_test(actions: int, most_columns: int) -> RatioTest:
    return RatioTest(
        seed=np.zeros(1, np.int64),
        rates=np.zeros(most_columns + 2),
        sides=np.zeros((2, actions)),
        rises=np.zeros((2, actions)),
        magnitudes=np.zeros((2, actions)),
        last_columns=np.zeros(actions + 1, np.int64),
        earlier_columns=np.zeros(most_columns + 2, np.int64),
    )


@spliced
def pivot(basis: Basis, test: RatioTest, released: int, tolerance: float) -> bool:
    """Bring in the slack of the constraint `released`, or with `NO_CONSTRAINT` the entering column.

    `reduced_score` must have seen that column. The pivot fails, and gives False, if the basis is
    full or rounding has spoilt it.
    """
    size = basis.size[0]
    slots = basis.slots
    chances = basis.chances
    rates = test.rates
    is_release = released != NO_CONSTRAINT
    if is_release:
        _write_unit_column(basis.matrix[slots[size]], size, released)
    if not solve_entering(basis, rates):
        return False
    rates[size] = -1.0
    chances[size] = 0.0

    leaving = -1
    step = np.inf
    for q in range(size):
        if rates[q] > 0.0 and chances[q] < step * rates[q]:
            least_room = _LEAST_ROOM * tolerance / _largest_entry(basis.matrix[slots[q]], size)
            ratio = max(chances[q], least_room) / rates[q]
            if ratio < step:
                leaving = q
                step = ratio
    real_columns = size if is_release else size + 1
    step, rise = _blocking_constraint(basis, test, real_columns, step, tolerance)
    is_blocked = rise > 0.0
    if not step < np.inf or (is_blocked and size + 2 >= len(slots)):
        return False
    for q in range(size + 1):
        chances[q] = max(chances[q] - step * rates[q], 0.0)

    if is_blocked:  # The constraint joins with its slack, which is then the one that leaves.
        _add_constraint(basis, real_columns)
        rates[size] = rise
        leaving = size
        size += 1
    else:
        _move_column(slots, chances, size, leaving)
    _update_inverse(basis.inverse, rates, size, leaving)
    if is_release:  # The constraint goes, and so does its slack, which has just entered.
        size -= 1
        _move_column(slots, chances, size, leaving)
        _drop_constraint(basis, released, leaving, size)
    basis.size[0] = size
    return True


@spliced
def exact_chances(basis: Basis, test: RatioTest, tolerance: float, exact: Floats) -> None:
    """Write the chances `exact[q]` that make the basis's constraints bind with no tolerance.

    If those would be negative or break another constraint, the present chances are kept.
    """
    size = basis.size[0]
    _write_unit_column(basis.matrix[basis.slots[size]], size, 0)
    is_sound = solve_entering(basis, exact)
    for q in range(size):
        if exact[q] < _LEAST_CHANCE:
            # A tiny chance of a huge penalty counts.
            effect = exact[q] * _largest_entry(basis.matrix[basis.slots[q]], size)
            if not effect > -tolerance:
                is_sound = False
            if not effect > _LEAST_CHANCE:
                exact[q] = 0.0
        test.rates[q] = basis.chances[q] - exact[q]
    if is_sound and size > 1:
        _, rise = _blocking_constraint(basis, test, size, 1.0, _EXACT_TOLERANCES * tolerance)
        is_sound = rise == 0.0

    total = 0.0
    for q in range(size):
        if not is_sound:
            exact[q] = basis.chances[q]
        total += exact[q]
    for q in range(size):
        exact[q] /= total


@inlined
def _blocking_constraint(
    basis: Basis, test: RatioTest, columns: int, step: float, tolerance: float
) -> tuple[float, float]:
    """Find the first constraint outside the basis that comes to bind within `step`.

    It is written after the basis's constraints. The result is the step at which it binds and the
    rate at which it rises, or else `step` and 0. Only constraints on actions that the first
    `columns` recommend can bind, so those columns are first listed by action.
    """
    slots = basis.slots
    recommended = basis.recommended
    actions = basis.gains.shape[2]
    any_action = actions
    blocking_rise = 0.0
    for i in range(recommended.shape[1]):
        for q in range(columns):
            test.last_columns[max(recommended[slots[q], i], 0)] = _END
        for q in range(columns):
            a = recommended[slots[q], i]
            if a != NULL:
                test.earlier_columns[q] = test.last_columns[a]
                test.last_columns[a] = q
        for b in range(actions):
            test.sides[_COARSE, b] = 0.0
            test.rises[_COARSE, b] = 0.0
            test.magnitudes[_COARSE, b] = 0.0

        # Each action is taken at its last column, and the coarse constraints after all of them.
        for last in range(columns + 1):
            a = any_action
            line = _COARSE
            if last < columns:
                a = recommended[slots[last], i]
                if a == NULL or test.last_columns[a] != last:
                    continue
                _sum_columns(basis.gains, slots, basis.chances, test, i, last)
                if a == any_action:
                    continue
                line = _FINE
            for b in range(actions):
                side = test.sides[line, b]
                rise = test.rises[line, b]
                if rise > _LEAST_PIVOT * test.magnitudes[line, b] and -side < step * rise:
                    allowed = tolerance * _tolerance_share(test.seed[0], i, a, b, a == any_action)
                    room = max(allowed - side, _LEAST_ROOM * tolerance)
                    if room < step * rise and _append(basis.constraints, basis.size[0], i, a, b):
                        step = room / rise
                        blocking_rise = rise
    return step, blocking_rise


@inlined
def _sum_columns(
    all_gains: Floats, slots: Ints, chances: Floats, test: RatioTest, i: int, last: int
) -> None:
    """Sum player `i`'s constraints over the columns of one action, and add them to the coarse."""
    actions = all_gains.shape[2]
    sides = test.sides
    rises = test.rises
    magnitudes = test.magnitudes
    for b in range(actions):
        sides[_FINE, b] = 0.0
        rises[_FINE, b] = 0.0
        magnitudes[_FINE, b] = 0.0
    q = last
    while q != _END:
        gains = all_gains[slots[q], i]
        chance = chances[q]
        fall = test.rates[q]
        for b in range(actions):
            sides[_FINE, b] += chance * gains[b]
            rises[_FINE, b] -= fall * gains[b]
            magnitudes[_FINE, b] += abs(fall * gains[b])
        q = test.earlier_columns[q]
    for b in range(actions):
        sides[_COARSE, b] += sides[_FINE, b]
        rises[_COARSE, b] += rises[_FINE, b]
        magnitudes[_COARSE, b] += magnitudes[_FINE, b]


@inlined
def _tolerance_share(seed: int, i: int, a: int, b: int, is_coarse: bool) -> float:
    """A share from 1/2 to 1, by a hash. Coarse constraints get half, so that they bind first."""
    # The multipliers are arbitrary primes. The modulus keeps the product below within 63 bits.
    code = ((i * 1009 + a) * 1013 + b + 97 * seed + 1) % 46337
    share = 0.5 + (code * code * 2654435761 & 0xFFFFF) * 2.0**-21
    return share / 2 if is_coarse else share


@inlined
def _append(constraints: Ints, size: int, i: int, a: int, b: int) -> bool:
    """Write a constraint after the first `size`, unless it is among them."""
    for r in range(1, size):
        is_same_choice = constraints[r, DEVIATION] == b and constraints[r, RECOMMENDED] == a
        if is_same_choice and constraints[r, PLAYER] == i:
            return False
    constraints[size, PLAYER] = i
    constraints[size, RECOMMENDED] = a
    constraints[size, DEVIATION] = b
    return True


@inlined
def _add_constraint(basis: Basis, columns: int) -> None:
    """Border the matrix and its inverse with the appended constraint and its slack."""
    size = basis.size[0]
    entries = basis.residuals
    for q in range(columns):
        slot = basis.slots[q]
        entries[q] = coefficient(basis.constraints, size, basis.recommended, basis.gains, slot)
        basis.matrix[slot, size] = entries[q]
    for r in range(size):
        total = 0.0
        for q in range(size):
            total -= entries[q] * basis.inverse[r, q]
        basis.inverse[r, size] = total
        basis.inverse[size, r] = 0.0
    basis.inverse[size, size] = 1.0


@inlined
def _drop_constraint(basis: Basis, released: int, slack: int, last: int) -> None:
    """Put the `last` constraint and column in the places of the released one and its slack."""
    for r in range(last + 1):
        basis.inverse[r, slack] = basis.inverse[r, last]
    for q in range(last):
        basis.inverse[released, q] = basis.inverse[last, q]
        basis.matrix[basis.slots[q], released] = basis.matrix[basis.slots[q], last]
    for part in range(3):
        basis.constraints[released, part] = basis.constraints[last, part]


@inlined
def _move_column(slots: Ints, chances: Floats, source: int, place: int) -> None:
    """Put the column at `source` in `place`, and free the slot of the one that was there."""
    freed = slots[place]
    slots[place] = slots[source]
    slots[source] = freed
    chances[place] = chances[source]


@inlined
def _update_inverse(inverse: Floats, rates: Floats, size: int, leaving: int) -> None:
    """For a column with these `rates` in the place `leaving`: the product form of the inverse."""
    for r in range(size):
        line = inverse[r]
        factor = line[leaving] / rates[leaving]
        if factor != 0.0:
            for q in range(size):
                line[q] -= factor * rates[q]
        line[leaving] = factor


@inlined
def _write_unit_column(column: Floats, size: int, place: int) -> None:
    for r in range(size):
        column[r] = 1.0 if r == place else 0.0


@inlined
def _largest_entry(column: Floats, size: int) -> float:
    largest = 1.0
    for r in range(size):
        largest = max(largest, abs(column[r]))
    return largest
