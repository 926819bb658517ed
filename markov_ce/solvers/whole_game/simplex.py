"""A primal simplex method that is handed its columns one at a time.

    maximise  Σ_c x(c) score(c)    subject to  Σ_c x(c) = 1  and
    Σ_{c: told(c, i) = a} x(c) gain(c, i, b) ≤ 0    for each row (i, a, b)

Few rows bind, so the basis holds only those, and as many columns. It starts with a *null column*,
which has no gains. The rows are homogeneous, so that column leaves as soon as any feasible mixture
beats its score. Nearly every basis is degenerate, so ties in the ratio test are broken as if each
row's right side were shifted a little (Charnes 1952).
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined

# A sum that is this small a share of its terms is 0 but for rounding: as a pivot, and as a chance.
_NO_PIVOT, _NO_CHANCE = 1e-11, 1e-13
_SHIFT = 1e-14
# The inverse is worked out afresh once its updates have left it this far out.
_DRIFT = 1e-10


class Basis(NamedTuple):
    """A column's data lie in its *slot*. Row 0 is the sum of the chances."""

    counts: Ints  # The basis's size, the updates of its inverse, and the seed of its shifts.
    slots: Ints  # Those of the basic columns, and then the free ones. The next to enter is first.
    told: Ints  # [slot, n], or −1 for the null column.
    gains: Floats  # [slot, n, A]
    scores: Floats  # [slot]
    rows: Ints  # [row, 3]: (i, a, b).
    matrix: Floats  # [row, column]
    inverse: Floats  # [column, row]
    chances: Floats
    shifts: Floats  # What the shifts of the right sides add to the chances.
    duals: Floats
    rates: Floats  # How fast each chance falls as the next column enters.
    sizes: Floats  # Each column's largest entry.
    spare: Floats  # [2, ·]
    swaps: Ints


def new_basis(players: int, actions: int, most: int) -> Basis:
    """One with room for `most` columns."""
    size = most + 2
    by_slot = (
        np.zeros((size, players), np.int64),
        np.zeros((size, players, actions)),
        np.zeros(size),
    )
    squares, spare = np.empty((2, size, size)), np.zeros((2, max(size, actions)))
    head = np.zeros(3, np.int64), np.arange(size), *by_slot, np.zeros((size, 3), np.int64)
    return Basis._make([*head, *squares, *np.zeros((5, size)), spare, np.zeros(size, np.int64)])


@inlined
def restart(basis: Basis, seed: int) -> None:
    basis.counts[0], basis.counts[1], basis.counts[2] = 1, 0, seed
    basis.matrix[0, 0] = basis.inverse[0, 0] = basis.chances[0] = basis.sizes[0] = 1.0
    basis.shifts[0] = 0.0
    for i in range(basis.told.shape[1]):
        basis.told[basis.slots[0], i] = -1


@inlined
def is_feasible(basis: Basis) -> bool:
    """Whether the chances are all on real columns."""
    total = 0.0
    for q in range(basis.counts[0]):
        total += basis.chances[q] * (basis.told[basis.slots[q], 0] >= 0)
    return abs(total - 1.0) < 1e-9


@inlined
def find_duals(basis: Basis, noise: float) -> int:
    """The row whose dual is the most below 0, or 0 if none is. Row 0's dual is the basis's value."""
    size, duals, level = basis.counts[0], basis.duals, basis.scores[basis.slots[0]]
    for q in range(size):
        basis.spare[0, q] = basis.scores[basis.slots[q]] - level
    _solve(basis, duals, True)
    duals[0] += level
    released, least = 0, -noise
    for r in range(1, size):
        if duals[r] < 0.0:
            scale = 0.0
            for q in range(size):
                scale = max(scale, abs(basis.matrix[r, q]))
            if duals[r] * scale < least:
                released, least = r, duals[r] * scale
            duals[r] = 0.0
    return released


@inlined
def reduced_score(basis: Basis) -> float:
    """What the column in the first free slot would add for each unit of its chance."""
    slot = basis.slots[basis.counts[0]]
    total = basis.scores[slot] - basis.duals[0]
    for r in range(1, basis.counts[0]):
        total -= basis.duals[r] * _entry(basis, r, slot)
    return total


@inlined
def pivot(basis: Basis, released: int, noise: float) -> bool:
    """Bring in the slack of the row `released`, or if that is 0, the column in the first free slot.

    It fails if the basis is full, or rounding has spoilt it.
    """
    size, slots, rates, inverse = basis.counts[0], basis.slots, basis.rates, basis.inverse
    for r in range(size):
        basis.spare[0, r] = 1.0 * (r == released) if released else _entry(basis, r, slots[size])
    _solve(basis, rates, False)
    _round_off(basis, rates, _NO_PIVOT)
    rates[size], basis.chances[size], basis.shifts[size] = -1.0, 0.0, 0.0
    leaving, step = -1, np.inf
    for q in range(size):
        if rates[q] > 0.0:
            ratio = _room(basis.chances[q], basis.shifts[q]) / rates[q]
            if ratio < step:
                leaving, step = q, ratio
    rate = _blocking_row(basis, size + (released == 0), released, step, noise)
    if rate > 0.0 and size + 2 < len(slots):
        # The row joins the basis with its slack, which is then the variable that leaves.
        for r in range(size):
            inverse[size, r] = inverse[r, size] = 0.0
        for q in range(size):
            entry = _entry(basis, size, slots[q])
            for r in range(size if entry != 0.0 else 0):
                inverse[size, r] -= entry * inverse[q, r]
        inverse[size, size], rates[size], leaving, size = 1.0, rate, size, size + 1
    elif rate > 0.0 or leaving < 0:
        return False
    else:
        slots[leaving], slots[size] = slots[size], slots[leaving]
    for r in range(size):
        inverse[leaving, r] /= rates[leaving]
    for q in range(size):
        rate = rates[q]
        for r in range(size if q != leaving and rate != 0.0 else 0):
            inverse[q, r] -= rate * inverse[leaving, r]
    if released:  # The row and its slack go, and the last row and column take their places.
        size -= 1
        slots[leaving], slots[size] = slots[size], slots[leaving]
        for r in range(size + 1):
            inverse[leaving, r] = inverse[size, r]
        for q in range(size):
            inverse[q, released] = inverse[q, size]
        for part in range(3):
            basis.rows[released, part] = basis.rows[size, part]
    basis.counts[0], basis.counts[1] = size, basis.counts[1] + 1
    return _find_chances(basis)


@inlined
def _blocking_row(basis: Basis, columns: int, released: int, step: float, noise: float) -> float:
    """If a row comes to bind before `step`, write it after the others and give its rate."""
    size, slots, told, gains = basis.counts[0], basis.slots, basis.told, basis.gains
    rises, scales, found = basis.spare[0], basis.spare[1], 0.0
    for i in range(told.shape[1]):
        for first in range(columns):
            a = told[slots[first], i]
            is_new = a >= 0 and basis.rates[first] != 0.0
            for q in range(first):
                is_new &= told[slots[q], i] != a or basis.rates[q] == 0.0
            if not is_new:
                continue
            for b in range(gains.shape[2]):
                rises[b] = scales[b] = 0.0
            for q in range(first, columns):
                slot, rate = slots[q], basis.rates[q]
                for b in range(gains.shape[2] if told[slot, i] == a and rate != 0.0 else 0):
                    rises[b] -= rate * gains[slot, i, b]
                    scales[b] += abs(rate) * (_NO_PIVOT * abs(gains[slot, i, b]) + noise)
            for b in range(gains.shape[2]):
                if rises[b] > scales[b]:
                    ratio = _slack(basis, i, a, b, released) / rises[b]
                    if ratio < step:
                        step, found = ratio, rises[b]
                        basis.rows[size, 0], basis.rows[size, 1], basis.rows[size, 2] = i, a, b
    return found


@inlined
def _slack(basis: Basis, i: int, a: int, b: int, released: int) -> float:
    """How far a row is from binding, or ∞ if it is in the basis."""
    slack, scale, shift, rows = 0.0, 0.0, _shift_of(basis, i, a, b), basis.rows
    for q in range(basis.counts[0]):
        if q > 0 and rows[q, 2] == b and rows[q, 1] == a and rows[q, 0] == i:
            return np.inf
        if basis.told[basis.slots[q], i] == a:
            gain = basis.gains[basis.slots[q], i, b]
            slack, shift = slack - basis.chances[q] * gain, shift - basis.shifts[q] * gain
            scale += abs(basis.chances[q] * gain)
    return _room(slack if slack > _NO_CHANCE * scale else 0.0, shift)


@inlined
def _room(amount: float, shift: float) -> float:
    return abs(max(amount, 0.0) + _SHIFT * shift)


@inlined
def _shift_of(basis: Basis, i: int, a: int, b: int) -> float:
    code = ((i * 1009 + a) * 1013 + b + 97 * basis.counts[2] + 1) % 46337
    return 1.0 + (code * code * 2654435761 & 0xFFFFF) * 2.0**-20


@inlined
def _entry(basis: Basis, r: int, slot: int) -> float:
    if r == 0:
        return 1.0
    i = basis.rows[r, 0]
    return (
        basis.gains[slot, i, basis.rows[r, 2]] if basis.told[slot, i] == basis.rows[r, 1] else 0.0
    )


@inlined
def _find_chances(basis: Basis) -> bool:
    size, rows = basis.counts[0], basis.rows
    for q in range(size):
        basis.sizes[q] = 1.0
    for r in range(size):
        for q in range(size):
            basis.matrix[r, q] = entry = _entry(basis, r, basis.slots[q])
            basis.sizes[q] = max(basis.sizes[q], abs(entry))
    while True:
        for r in range(size):
            basis.spare[0, r] = _shift_of(basis, rows[r, 0], rows[r, 1], rows[r, 2]) * (r > 0)
        if _solve(basis, basis.shifts, False) <= _DRIFT or basis.counts[1] == 0:
            break
        _invert(basis)
    for r in range(size):
        basis.spare[0, r] = 1.0 * (r == 0)
    _solve(basis, basis.chances, False)
    _round_off(basis, basis.chances, _NO_CHANCE)
    is_sound = True
    for q in range(size):
        is_sound &= basis.chances[q] * basis.sizes[q] > -1e-9
    return is_sound


@inlined
def _round_off(basis: Basis, amounts: Floats, share: float) -> None:
    """An amount counts by its column's size, so a tiny chance of a huge penalty stays."""
    largest = 0.0
    for q in range(basis.counts[0]):
        largest = max(largest, abs(amounts[q]))
    for q in range(basis.counts[0]):
        if abs(amounts[q]) * basis.sizes[q] <= share * largest:
            amounts[q] = 0.0


@inlined
def _solve(basis: Basis, answer: Floats, transposed: bool) -> float:
    """Solve for the right side in `spare[0]`, with one step of refinement. Give the error before it."""
    size, matrix, inverse, spare, error = (
        basis.counts[0],
        basis.matrix,
        basis.inverse,
        basis.spare,
        0.0,
    )
    for p in range(size):
        total = 0.0
        for m in range(size):
            total += (inverse[m, p] if transposed else inverse[p, m]) * spare[0, m]
        answer[p] = total
    for m in range(size):
        total = spare[0, m]
        for p in range(size):
            total -= (matrix[p, m] if transposed else matrix[m, p]) * answer[p]
        spare[1, m], error = total, error + abs(total)
    for p in range(size if error != 0.0 else 0):
        total = 0.0
        for m in range(size):
            total += (inverse[m, p] if transposed else inverse[p, m]) * spare[1, m]
        answer[p] += total
    return error / size


@inlined
def _invert(basis: Basis) -> None:
    """Gauss–Jordan elimination, in place and with partial pivoting."""
    size, table, basis.counts[1] = basis.counts[0], basis.inverse, 0
    for r in range(size):
        for q in range(size):
            table[r, q] = basis.matrix[r, q]
    for q in range(size):
        chosen = q
        for r in range(q + 1, size):
            chosen = r if abs(table[r, q]) > abs(table[chosen, q]) else chosen
        basis.swaps[q], scale, table[chosen, q] = chosen, 1.0 / table[chosen, q], 1.0
        for p in range(size):
            table[chosen, p], table[q, p] = table[q, p], scale * table[chosen, p]
        for r in range(size):
            factor = table[r, q]
            if r != q and factor != 0.0:
                table[r, q] = 0.0
                for p in range(size):
                    table[r, p] -= factor * table[q, p]
    for q in range(size - 1, -1, -1):
        for r in range(size):
            table[r, q], table[r, basis.swaps[q]] = table[r, basis.swaps[q]], table[r, q]
