"""A dual simplex method made for one problem: the best correlated equilibrium of a stage.

`program` states the problem. Its optimum has a small support, and few of its rows bind. So the
method starts at the best column, builds only the row that is most violated, and keeps one tableau
row for each column in the support. The tableau has a *slot* for each column, and then one for the
slack of each row that binds.

With several terms, the objective is the first term less one more unknown, the *excess*. Each other
term has a row, after the program's own, that keeps it above the objective.

Tolerances follow the entries in use, so a probability of 1e-12 survives beside a payoff of 1e12.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import inlined, spliced, subroutine
from markov_ce._support.threads import halt_flag
from markov_ce._support.vectors import VECTOR, padded, place_of_extreme
from markov_ce.solvers.induction.program import (
    Program,
    add_up_gains,
    entry_of,
    is_equilibrium,
    rounding_of_row,
)

# What `maximise` returns. An answer that is `FEASIBLE` is an equilibrium, but perhaps not the best.
OPTIMAL, FEASIBLE, INFEASIBLE, FAILED = range(4)

# A difference that is this small a share of its operands is 0 but for rounding.
_CANCELLED = 1e-11
# A chance that is less negative than this is left as it is. Odd attempts take the second figure.
_NEGATIVE = 1e-13, 1e-40
# Costs are perturbed by this share of themselves, since ties would make the method cycle.
_PERTURBATION = 1e-10
# The dual bound may lie above the answer by this share of the objective's entries. Its own rounding
# is added to it, or else the huge duals that follow a pivot on rounding could prove anything.
_DUALITY_GAP, _DUAL_ROUNDING = 1e-7, 1e-14
_MOST_TABLEAU = 2**25


class Basis(NamedTuple):
    """The method's working arrays. The first five hold the answer when it ends."""

    sizes: Ints  # The size of the support, and the number of rows that bind.
    support: Ints
    chances: Floats
    binding: Ints  # The rows that bind, in the order of their slacks' slots.
    duals: Floats  # Their multipliers.
    tableau: Floats  # [support, slot]
    costs: Floats  # By slot: the reduced cost.
    row: Floats
    spare: Floats
    gains: Floats  # By row: its left side.
    urgency: Floats  # By row: its weight, or 0 while it binds.
    halt: Bools  # Once this is set, every program fails at once.


def new_basis(program: Program) -> Basis:
    terms, columns = program.terms.shape
    rows = -(-(len(program.weights) + terms - 1) // VECTOR) * VECTOR
    most = min(rows, columns, _MOST_TABLEAU // columns) + 3
    answer = (np.zeros(most, kind) for kind in (np.uint32, float, np.uint32, float))
    by_slot = np.zeros((3, max(columns + most + VECTOR, rows)))
    tableau = np.zeros((most, columns + most + VECTOR))
    by_row = np.zeros((2, rows))
    return Basis._make([np.zeros(2, np.int64), *answer, tableau, *by_slot, *by_row, halt_flag()])


@subroutine
def maximise(program: Program, basis: Basis, count: int, terms: int) -> tuple[int, float]:
    """Solve the program's first `count` columns and `terms` terms. Give a status and the value.

    Each attempt perturbs the costs anew, by their distance from the best answer so far. Every
    second one also heeds tiny negative chances, which matter beside huge payoffs.
    """
    value, status = np.inf, FAILED
    for attempt in range(4):
        _start(program, basis, count, terms, value, attempt)
        status = _pivot_to_optimum(program, basis, count, terms, _NEGATIVE[attempt % 2])
        if status == OPTIMAL:
            _finish(program, basis, count)
            support, chances = basis.support[: basis.sizes[0]], basis.chances[: basis.sizes[0]]
            status = FAILED
            if len(support) and is_equilibrium(program, support, chances, basis.gains):
                value = np.inf
                for m in range(terms):
                    total = 0.0
                    for q in range(len(support)):
                        total += chances[q] * program.terms[m, support[q]]
                    value = min(value, total)
                status = OPTIMAL if _is_best(program, basis, count, value) else FEASIBLE
        if status == OPTIMAL:
            break
    return status, value


@inlined
def _start(
    program: Program, basis: Basis, count: int, terms: int, anchor: float, seed: int
) -> None:
    """Put all the weight on the best column, which is dual feasible."""
    scores, best, second = program.terms[0], -np.inf, -np.inf
    for c in range(count):
        best = scores[c] if scores[c] > best else best
    for c in range(count):
        second = scores[c] if (scores[c] > second) & (scores[c] < best) else second
    top = 0
    while top < count - 1 and scores[top] < best:
        top += 1
    anchor, unit = min(anchor, best), 1e-6 * (best - second) if second > -np.inf else 1e-100
    for c in range(count):
        noise = _PERTURBATION * (1.0 + ((c + 1 + 97 * seed) ** 2 * 2654435761 & 0xFFFFF) * 2.0**-20)
        basis.costs[c] = best - scores[c] + noise * (abs(scores[c] - anchor) + unit)
        basis.tableau[0, c] = 1.0
    for slot in range(count, padded(count + 1)):
        basis.tableau[0, slot] = 0.0
    basis.costs[top], basis.support[0], basis.chances[0] = 0.0, top, 1.0
    basis.costs[count] = 1.0  # The excess.
    rows, heaviest = len(program.weights), 0.0
    for r in range(rows):
        basis.urgency[r] = program.weights[r]
    for r in range(rows if terms > 1 else 0):
        heaviest = max(heaviest, program.weights[r])
    for r in range(rows, len(basis.urgency)):
        basis.urgency[r] = (heaviest or 1.0) * (r < rows + terms - 1)


@spliced
def _pivot_to_optimum(
    program: Program, basis: Basis, count: int, terms: int, negligible: float
) -> int:
    """In the support, the excess goes by the first number that is no column's."""
    support, chances, tableau, row = basis.support, basis.chances, basis.tableau, basis.row
    costs, excess = basis.costs, program.terms.shape[1]
    size, slots = 1, count + 1
    for _ in range(200 + 40 * min(count, len(basis.gains))):
        if basis.halt[0]:
            break
        violated, worst = _most_violated(program, basis, size, terms)
        negative, worst = -1, max(worst, negligible)
        for q in range(size):
            if -chances[q] > worst:
                negative, worst = q, -chances[q]

        # Choose the variable that leaves. It is `value − row · (all variables)`, and is below 0.
        if negative >= 0:
            size -= 1
            value = chances[negative]
            support[negative], chances[negative] = support[size], chances[size]
            for slot in range(padded(slots)):
                row[slot] = tableau[negative, slot]
            for slot in range(padded(slots)):
                tableau[negative, slot] = tableau[size, slot]
        elif violated >= 0 and size < len(tableau) - 1:
            value = -basis.gains[violated]
            _write_row(program, violated, count, row)
            for slot in range(count + 1, padded(slots + 1)):
                row[slot] = 0.0
            for q in range(size):
                factor = row[min(support[q], count)]
                for slot in range(padded(slots), padded(slots + 1)):
                    tableau[q, slot] = 0.0
                if factor != 0.0:
                    for slot in range(padded(slots)):
                        row[slot] = _less(row[slot], factor * tableau[q, slot])
            basis.binding[slots - count - 1], basis.urgency[violated] = violated, 0.0
            row[slots], costs[slots] = 1.0, 0.0
            slots += 1
        else:
            basis.sizes[0], basis.sizes[1] = size, slots - count - 1
            return OPTIMAL if violated < 0 else FAILED

        entering, step = _ratio_test(costs, row, slots, basis.spare)
        if not step < np.inf:
            return INFEASIBLE
        inverse = 1.0 / row[entering]
        value *= inverse
        for slot in range(padded(slots)):
            costs[slot] = abs(costs[slot] + step * row[slot])  # Only rounding is below 0.
            row[slot] *= inverse
        row[entering], costs[entering] = 1.0, 0.0
        for q in range(size):
            factor = tableau[q, entering]
            if factor != 0.0:
                chances[q] = _less(chances[q], factor * value)
                for slot in range(padded(slots)):
                    tableau[q, slot] = _less(tableau[q, slot], factor * row[slot])
        if entering <= count:
            support[size], chances[size] = entering if entering < count else excess, value
            for slot in range(padded(slots)):
                tableau[size, slot] = row[slot]
            size += 1
        else:  # A row binds no more, and the last slot takes the place of its slack.
            slots -= 1
            freed = basis.binding[entering - count - 1]
            basis.urgency[freed] = program.weights[freed] if freed < len(program.weights) else 1.0
            basis.binding[entering - count - 1] = basis.binding[slots - count - 1]
            costs[entering] = costs[slots]
            for q in range(size):
                tableau[q, entering] = tableau[q, slots]
                tableau[q, slots] = 0.0
    return FAILED


@inlined
def _most_violated(program: Program, basis: Basis, size: int, terms: int) -> tuple[int, float]:
    """The row, or −1 if there is none, and its weighted left side."""
    support, chances, gains = basis.support[:size], basis.chances[:size], basis.gains
    rows, excess = len(program.weights), program.terms.shape[1]
    add_up_gains(program, support, chances, gains)
    term_size = 0.0
    for m in range(1, terms):
        for q in range(size):
            c = support[q]
            entry = program.terms[0, c] - program.terms[m, c] if c < excess else -1.0
            gains[rows + m - 1] += chances[q] * entry
            term_size += abs(chances[q] * entry)
    while True:
        for r in range(len(gains)):
            basis.spare[r] = gains[r] * basis.urgency[r]
        violated = place_of_extreme(basis.spare, len(gains), -1)
        worst = basis.spare[violated]
        if not worst > 0.0:
            return -1, 0.0
        rounding = _CANCELLED * term_size
        if violated < rows:
            rounding = rounding_of_row(program, violated, support, chances)
        if gains[violated] > rounding:
            return violated, worst
        gains[violated] = 0.0


@inlined
def _ratio_test(costs: Floats, row: Floats, slots: int, ratios: Floats) -> tuple[int, float]:
    """The slot whose cost reaches 0 first, and the step that takes it there."""
    for slot in range(padded(slots)):
        # This is infinite unless the entry is negative, and it needs no branch.
        ratios[slot] = (abs(costs[slot]) + 1e-300) / (abs(row[slot]) - row[slot])
    slot = place_of_extreme(ratios, padded(slots), 1)
    return slot, 2.0 * ratios[slot]


@inlined
def _less(before: float, change: float) -> float:
    """`before − change`, or 0 if only rounding is left."""
    after = before - change
    return after if abs(after) > _CANCELLED * abs(before) else 0.0


@inlined
def _write_row(program: Program, r: int, count: int, entries: Floats) -> None:
    """Row `r` by column, and then its entry for the excess."""
    signal, b = divmod(r, program.width)
    i, a = divmod(signal, program.width)
    if r < len(program.weights):
        for c in range(count):
            entries[c] = entry_of(program, i, b, c) * (program.told[i, c] == a)
        entries[count] = 0.0
    else:
        for c in range(count):
            entries[c] = program.terms[0, c] - program.terms[r - len(program.weights) + 1, c]
        entries[count] = -1.0


@inlined
def _finish(program: Program, basis: Basis, count: int) -> None:
    """Read off the duals, and leave a distribution on the columns with no zeros in it."""
    support, chances, size, mean = basis.support, basis.chances, basis.sizes[0], 0.0
    for q in range(size):
        mean += chances[q] * program.terms[0, support[q]] if support[q] < count else 0.0
    for k in range(basis.sizes[1]):
        dual, residual = 0.0, basis.gains[basis.binding[k]]
        for q in range(size):
            entry = basis.tableau[q, count + 1 + k]
            dual += entry * (program.terms[0, support[q]] - mean if support[q] < count else -1.0)
            # This is a step of iterative refinement, since a row that binds should sum to 0.
            chances[q] -= entry * residual * (chances[q] != 0.0)
        basis.duals[k] = max(dual, 0.0)
    kept, total = 0, 0.0
    for q in range(size):
        if chances[q] > 0.0 and support[q] < count:
            support[kept], chances[kept] = support[q], chances[q]
            kept, total = kept + 1, total + chances[q]
    for q in range(kept):
        chances[q] /= total
    basis.sizes[0] = kept


@inlined
def _is_best(program: Program, basis: Basis, count: int, value: float) -> bool:
    """Whether the duals prove, by weak duality, that no equilibrium is worth more than `value`."""
    surplus, sizes, entries, scale = basis.costs, basis.row, basis.spare, np.inf
    for c in range(count):  # The least size other than 0 gives a scale even to an answer of 0.
        scale = min(scale, abs(program.terms[0, c]) or np.inf)
    for q in range(basis.sizes[0]):
        scale += basis.chances[q] * abs(program.terms[0, basis.support[q]])
    for c in range(count):
        surplus[c], sizes[c] = program.terms[0, c] - value, scale + abs(program.terms[0, c])
    surplus[count], sizes[count] = -1.0, 1.0
    for k in range(basis.sizes[1]):
        dual = basis.duals[k]
        _write_row(program, basis.binding[k], count, entries)
        for c in range(count + 1):
            surplus[c] -= dual * (entries[c] - _DUAL_ROUNDING * abs(entries[c]))
    faults = 0
    for c in range(count + 1):
        faults += not surplus[c] <= _DUALITY_GAP * sizes[c]
    return faults == 0
