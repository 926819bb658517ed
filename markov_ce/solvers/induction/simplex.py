"""A dual simplex method made for one problem: the best correlated equilibrium of a stage.

`program` states the problem. Its optimum has a small support, and few of its rows bind. So the
method starts with all the weight on the best column, which is optimal if no row is violated, and
brings in rows only as they are violated. Each pivot does this:

1. Choose the variable that leaves the basis: a negative chance, or the slack of a violated row,
   whichever is furthest below 0. If there is none, the answer is optimal.
2. Choose the variable that enters, by the ratio test, which keeps all reduced costs at least 0.
3. Eliminate it from the tableau. If it is a column, it joins the support. If it is the slack of a
   binding row, that row binds no more and is forgotten.

The tableau has a line for each variable in the support, and none for the slack of a row that does
not bind. Its entries are by *slot*. With `N` columns, slots 0 to `N − 1` are theirs, slot `N` is
the excess's, and each later one is the slack's of a binding row.

The *excess* serves an objective of several terms. The least term is written as the first term less
the excess, and each other term has a *term row*, after the program's own, that keeps it at least
as great. In the support, the excess goes by the number `J`, which is no column's.

Tolerances follow the entries in use, so a probability of 1e-12 survives beside a payoff of 1e12.
Loops over slots run on to a `padded` length, so that they are all vector code. The entries that
they meet there are 0.
"""

from typing import Any, NamedTuple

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

# The statuses that `maximise` returns, from the best to the worst.
OPTIMAL = 0  # The answer is an equilibrium, and proved to be the best.
FEASIBLE = 1  # It is an equilibrium, but perhaps not the best.
INFEASIBLE = 2  # No variable could enter. An equilibrium exists, so rounding is to blame.
FAILED = 3  # It ran out of pivots or of room, was halted, or its answer failed the check.

# In place of an index: there is none.
_NONE = -1
# The signs that `place_of_extreme` takes.
_LEAST = 1
_GREATEST = -1

_ATTEMPTS = 4
# An attempt may take this many pivots,
_BASE_PIVOTS = 200
# and this many more for each column, or for each row if there are fewer of those.
_PIVOTS_A_COLUMN = 40
# The most entries of a tableau. A stage that needs a larger support goes to HiGHS.
_MOST_TABLEAU = 2**25
# The tableau's lines beyond one for each binding row: the first column's, the excess's and a spare.
_EXTRA_LINES = 3

# A difference that is this small a share of its operands is 0 but for rounding.
_CANCELLED = 1e-11
# A chance that is less negative than this is left as it is,
_NEGLIGIBLE_CHANCE = 1e-13
# or in every second attempt than this, since tiny chances matter beside huge payoffs.
_STRICT_NEGLIGIBLE_CHANCE = 1e-40
# Keeps a cost of 0 over an entry of 0 from being NaN in the ratio test.
_TINY_COST = 1e-300

# Costs are perturbed by one to two times this share, since ties would make the method cycle.
_PERTURBATION = 1e-10
# It is a share of a score's distance from the anchor, plus this share of the best score's lead,
_SHARE_OF_LEAD = 1e-6
# or plus this if all scores are equal.
_LEAST_DISTANCE = 1e-100
# The factor from 1 to 2 is a multiplicative hash of the column and the attempt, of so many values.
_HASH_VALUES = 2**20
_HASH_MULTIPLIER = 2654435761
_HASH_SHIFT_AN_ATTEMPT = 97

# The dual bound may lie above the answer by this share of the objective's entries.
_DUALITY_GAP = 1e-7
# The bound's own rounding is added to it, as this share of each summand. Otherwise the huge duals
# that follow a pivot on rounding could prove anything.
_DUAL_ROUNDING = 1e-14


class Basis(NamedTuple):
    """The method's working arrays. The first six hold the answer when it ends."""

    support_size: Ints  # [1]
    support: Ints  # By line of the tableau: its column.
    chances: Floats  # By line: the value of its variable.
    binding_count: Ints  # [1]
    binding: Ints  # The rows that bind, in the order of their slacks' slots.
    duals: Floats  # Their multipliers.
    tableau: Floats  # [line, slot]. Each line, times the variables, equals its chance.
    costs: Floats  # By slot: the reduced cost.
    pivot_line: Floats  # By slot: the line of the variable that leaves.
    gains: Floats  # By row: its left side.
    urgency: Floats  # By row: what its violation is weighed by, or 0 while it binds.
    scratch: Floats  # By slot or by row. No function leaves anything in it for another.
    halt: Bools  # [1]. Once this is set, every program fails at once.


def new_basis(program: Program) -> Basis:
    """Room to solve any program of this shape."""
    terms, columns = program.terms.shape
    used_rows = len(program.row_weights) + terms - 1
    rows = (used_rows + VECTOR - 1) // VECTOR * VECTOR
    lines = min(rows, columns, _MOST_TABLEAU // columns) + _EXTRA_LINES
    slots = columns + lines + VECTOR
    return Basis(
        support_size=np.zeros(1, np.int64),
        support=np.zeros(lines, np.uint32),
        chances=np.zeros(lines),
        binding_count=np.zeros(1, np.int64),
        binding=np.zeros(lines, np.uint32),
        duals=np.zeros(lines),
        tableau=np.zeros((lines, slots)),
        costs=np.zeros(slots),
        pivot_line=np.zeros(slots),
        gains=np.zeros(rows),
        urgency=np.zeros(rows),
        scratch=np.zeros(max(slots, rows)),
        halt=halt_flag(),
    )


@subroutine
def maximise(program: Program, basis: Basis, columns: int, terms: int) -> tuple[int, float]:
    """Solve the program with its first so many columns and terms. Give a status and the value.

    The answer is left in `basis`. It is checked against the payoffs, both that it is an equilibrium
    and that it is the best. If either check fails, another attempt perturbs the costs anew.
    """
    status = FAILED
    value = np.inf
    for attempt in range(_ATTEMPTS):
        negligible = _NEGLIGIBLE_CHANCE if attempt % 2 == 0 else _STRICT_NEGLIGIBLE_CHANCE
        _start(program, basis, columns, terms, value, attempt)
        status = _pivot_to_optimum(program, basis, columns, terms, negligible)
        if status != OPTIMAL:
            continue

        _finish(program, basis, columns)
        support = basis.support[: basis.support_size[0]]
        chances = basis.chances[: basis.support_size[0]]
        if len(support) == 0 or not is_equilibrium(program, support, chances, basis.gains):
            status = FAILED
            continue

        value = np.inf
        for m in range(terms):
            term = 0.0
            for k in range(len(support)):
                term += chances[k] * program.terms[m, support[k]]
            value = min(value, term)
        if _is_best(program, basis, columns, value):
            break
        status = FEASIBLE
    return status, value


@inlined
def _start(
    program: Program, basis: Basis, columns: int, terms: int, anchor: float, attempt: int
) -> None:
    """Put all the weight on the column with the best first term, which is dual feasible.

    Costs are perturbed least near the `anchor`: the value of an earlier attempt, or infinity.
    """
    scores = program.terms[0]
    best = -np.inf
    for c in range(columns):
        best = scores[c] if scores[c] > best else best
    second = -np.inf
    for c in range(columns):
        second = scores[c] if (scores[c] > second) & (scores[c] < best) else second
    best_column = 0
    while best_column < columns - 1 and scores[best_column] < best:
        best_column += 1

    anchor = min(anchor, best)
    least_distance = _SHARE_OF_LEAD * (best - second) if second > -np.inf else _LEAST_DISTANCE
    for c in range(columns):
        key = c + 1 + _HASH_SHIFT_AN_ATTEMPT * attempt
        hashed = (key * key * _HASH_MULTIPLIER) & (_HASH_VALUES - 1)
        share = _PERTURBATION * (1.0 + hashed / _HASH_VALUES)
        basis.costs[c] = best - scores[c] + share * (abs(scores[c] - anchor) + least_distance)
        basis.tableau[0, c] = 1.0  # The one line says that the chances sum to 1.
    for slot in range(columns, padded(columns + 1)):
        basis.tableau[0, slot] = 0.0
    basis.costs[best_column] = 0.0
    basis.costs[columns] = 1.0  # The excess is taken from the objective.
    basis.support[0] = best_column
    basis.chances[0] = 1.0

    incentive_rows = len(program.row_weights)
    for r in range(incentive_rows):
        basis.urgency[r] = program.row_weights[r]
    for r in range(incentive_rows, len(basis.urgency)):
        basis.urgency[r] = 0.0
    if terms > 1:
        heaviest = 0.0
        for r in range(incentive_rows):
            heaviest = max(heaviest, program.row_weights[r])
        for r in range(incentive_rows, incentive_rows + terms - 1):
            basis.urgency[r] = heaviest if heaviest > 0.0 else 1.0


@spliced
def _pivot_to_optimum(
    program: Program, basis: Basis, columns: int, terms: int, negligible: float
) -> int:
    """Pivot until no row is violated and no chance is below `−negligible`. Give a status.

    The parts of a pivot are written out here. As functions they would each take the whole basis,
    and every such function adds to the time of compiling.
    """
    support = basis.support
    chances = basis.chances
    tableau = basis.tableau
    pivot_line = basis.pivot_line
    costs = basis.costs
    excess = program.terms.shape[1]
    first_slack = columns + 1
    # How many are in use: the size of the support. For a literal, callees would compile twice.
    lines: Any = np.int64(1)
    slots = first_slack  # How many are in use.

    for _ in range(_BASE_PIVOTS + _PIVOTS_A_COLUMN * min(columns, len(basis.gains))):
        if basis.halt[0]:
            break

        # 1. Choose the variable that leaves. Put its line in `pivot_line`, and its value, which is
        # below 0, in `value`.
        violated_row, worst = _most_violated(program, basis, lines, terms)
        worst = max(worst, negligible)
        negative_line = _NONE
        for k in range(lines):
            if -chances[k] > worst:
                negative_line = k
                worst = -chances[k]

        if negative_line != _NONE:
            # A column leaves the support, and the last line takes the place of its line.
            value = chances[negative_line]
            lines -= 1
            support[negative_line] = support[lines]
            chances[negative_line] = chances[lines]
            for slot in range(padded(slots)):
                pivot_line[slot] = tableau[negative_line, slot]
            for slot in range(padded(slots)):
                tableau[negative_line, slot] = tableau[lines, slot]
        elif violated_row != _NONE and lines < len(tableau) - 1:
            # A row comes to bind. The support is eliminated from it, and its slack gets a slot.
            value = -basis.gains[violated_row]
            _write_row(program, violated_row, columns, pivot_line)
            for slot in range(first_slack, padded(slots + 1)):
                pivot_line[slot] = 0.0
            for k in range(lines):
                for slot in range(padded(slots), padded(slots + 1)):
                    tableau[k, slot] = 0.0
                factor = pivot_line[min(support[k], columns)]
                if factor != 0.0:
                    for slot in range(padded(slots)):
                        pivot_line[slot] = _less(pivot_line[slot], factor * tableau[k, slot])
            basis.binding[slots - first_slack] = violated_row
            basis.urgency[violated_row] = 0.0
            pivot_line[slots] = 1.0
            costs[slots] = 0.0
            slots += 1
        else:
            basis.support_size[0] = lines
            basis.binding_count[0] = slots - first_slack
            return OPTIMAL if violated_row == _NONE else FAILED

        # 2. Choose the variable that enters.
        entering, step = _ratio_test(costs, pivot_line, slots, basis.scratch)
        if not step < np.inf:
            return INFEASIBLE

        # 3. Solve the pivot line for it, and eliminate it from the costs and the other lines.
        inverse = 1.0 / pivot_line[entering]
        value *= inverse
        for slot in range(padded(slots)):
            costs[slot] = abs(costs[slot] + step * pivot_line[slot])  # Only rounding is below 0.
            pivot_line[slot] *= inverse
        pivot_line[entering] = 1.0
        costs[entering] = 0.0
        for k in range(lines):
            factor = tableau[k, entering]
            if factor != 0.0:
                chances[k] = _less(chances[k], factor * value)
                for slot in range(padded(slots)):
                    tableau[k, slot] = _less(tableau[k, slot], factor * pivot_line[slot])

        if entering < first_slack:
            # A column or the excess joins the support.
            support[lines] = entering if entering < columns else excess
            chances[lines] = value
            for slot in range(padded(slots)):
                tableau[lines, slot] = pivot_line[slot]
            lines += 1
        else:
            # A row binds no more, and the last slot takes the place of its slack's.
            slots -= 1
            freed_row = basis.binding[entering - first_slack]
            is_incentive_row = freed_row < len(program.row_weights)
            basis.urgency[freed_row] = program.row_weights[freed_row] if is_incentive_row else 1.0
            basis.binding[entering - first_slack] = basis.binding[slots - first_slack]
            costs[entering] = costs[slots]
            for k in range(lines):
                tableau[k, entering] = tableau[k, slots]
                tableau[k, slots] = 0.0
    return FAILED


@inlined
def _most_violated(program: Program, basis: Basis, lines: int, terms: int) -> tuple[int, float]:
    """The row whose weighted violation is greatest, or `_NONE`, and that violation.

    It leaves each row's left side in `basis.gains`. A violation within rounding does not count.
    """
    support = basis.support[:lines]
    chances = basis.chances[:lines]
    gains = basis.gains
    incentive_rows = len(program.row_weights)
    excess = program.terms.shape[1]

    add_up_gains(program, support, chances, gains)
    term_summands = 0.0
    for m in range(1, terms):
        for k in range(lines):
            c = support[k]
            entry = program.terms[0, c] - program.terms[m, c] if c < excess else -1.0
            gains[incentive_rows + m - 1] += chances[k] * entry
            term_summands += abs(chances[k] * entry)

    violations = basis.scratch
    while True:
        for r in range(len(gains)):
            violations[r] = gains[r] * basis.urgency[r]
        worst_row = place_of_extreme(violations, len(gains), _GREATEST)
        if not violations[worst_row] > 0.0:
            return _NONE, 0.0
        rounding = _CANCELLED * term_summands
        if worst_row < incentive_rows:
            rounding = rounding_of_row(program, worst_row, support, chances)
        if gains[worst_row] > rounding:
            return worst_row, violations[worst_row]
        gains[worst_row] = 0.0


@inlined
def _ratio_test(costs: Floats, line: Floats, slots: int, ratios: Floats) -> tuple[int, float]:
    """As more of `line` is added to the costs: the slot whose cost reaches 0 first, and how much.

    That is infinite if no entry of the line is negative. `ratios` is room to work in.
    """
    for slot in range(padded(slots)):
        # Branch-free: the divisor is twice the size of a negative entry, and 0 for any other.
        ratios[slot] = (abs(costs[slot]) + _TINY_COST) / (abs(line[slot]) - line[slot])
    first = place_of_extreme(ratios, padded(slots), _LEAST)
    return first, 2.0 * ratios[first]


@inlined
def _less(before: float, change: float) -> float:
    """`before − change`, or 0 if only rounding is left."""
    after = before - change
    return after if abs(after) > _CANCELLED * abs(before) else 0.0


@inlined
def _write_row(program: Program, r: int, columns: int, entries: Floats) -> None:
    """Fill `entries` with row `r`: its entry for each column, and then that for the excess."""
    incentive_rows = len(program.row_weights)
    if r < incentive_rows:
        player_and_signal, b = divmod(r, program.max_actions)
        i, a = divmod(player_and_signal, program.max_actions)
        for c in range(columns):
            # Branch-free, so that the loop is vector code: other signals' columns get 0.
            entries[c] = entry_of(program, i, b, c) * (program.signals[i, c] == a)
        entries[columns] = 0.0
    else:
        m = r - incentive_rows + 1
        for c in range(columns):
            entries[c] = program.terms[0, c] - program.terms[m, c]
        entries[columns] = -1.0


@inlined
def _finish(program: Program, basis: Basis, columns: int) -> None:
    """Read off the duals, and leave a distribution on the columns with no zeros in it.

    The duals are for the true objective, and not for the perturbed costs.
    """
    support = basis.support
    chances = basis.chances
    lines = basis.support_size[0]
    # The objective is centred, so that a large constant in it costs the duals no digits.
    mean_score = 0.0
    for k in range(lines):
        if support[k] < columns:
            mean_score += chances[k] * program.terms[0, support[k]]

    for slack in range(basis.binding_count[0]):
        residual = basis.gains[basis.binding[slack]]
        dual = 0.0
        for k in range(lines):
            entry = basis.tableau[k, columns + 1 + slack]
            score = program.terms[0, support[k]] - mean_score if support[k] < columns else -1.0
            dual += entry * score
            # This is a step of iterative refinement, since a row that binds should sum to 0.
            if chances[k] != 0.0:
                chances[k] -= entry * residual
        basis.duals[slack] = max(dual, 0.0)

    kept = 0
    total = 0.0
    for k in range(lines):
        if chances[k] > 0.0 and support[k] < columns:
            total += chances[k]
            support[kept] = support[k]
            chances[kept] = chances[k]
            kept += 1
    for k in range(kept):
        chances[k] /= total
    basis.support_size[0] = kept


@inlined
def _is_best(program: Program, basis: Basis, columns: int, value: float) -> bool:
    """Whether the duals prove, by weak duality, that no equilibrium is worth more than `value`.

    They do if no variable has a *surplus*: its score, less `value` and the duals times its entries.
    """
    scores = program.terms[0]
    # Pivoting is over, so its arrays by slot are free.
    surpluses = basis.costs
    sizes = basis.pivot_line
    entries = basis.scratch

    # The least size other than 0 gives a scale even to an answer of 0.
    scale = np.inf
    for c in range(columns):
        scale = min(scale, abs(scores[c]) if scores[c] != 0.0 else np.inf)
    for k in range(basis.support_size[0]):
        scale += basis.chances[k] * abs(scores[basis.support[k]])

    for c in range(columns):
        surpluses[c] = scores[c] - value
        sizes[c] = scale + abs(scores[c])
    surpluses[columns] = -1.0  # The excess's.
    sizes[columns] = 1.0
    for slack in range(basis.binding_count[0]):
        dual = basis.duals[slack]
        row: Any = np.int64(basis.binding[slack])  # The type that `_write_row` is compiled for.
        _write_row(program, row, columns, entries)
        for c in range(columns + 1):
            surpluses[c] -= dual * (entries[c] - _DUAL_ROUNDING * abs(entries[c]))

    faults = 0
    for c in range(columns + 1):
        # Branch-free, so that the loop is vector code. NaN is a fault.
        faults += not surpluses[c] <= _DUALITY_GAP * sizes[c]
    return faults == 0
