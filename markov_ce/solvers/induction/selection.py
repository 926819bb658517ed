"""Selecting each stage's best equilibrium in compiled code, by the cheapest means that serves.

`exact` defines an objective's candidates and terms, and `program` a stage's columns and rows.

1. A stage whose best joint action is a pure equilibrium needs no program.
2. In a constant-sum stage of two players, all equilibria have the same values. The product of a
   coarse equilibrium's marginals is one of them, so the far smaller coarse program serves.
3. Any other stage goes to the simplex method.

A stage takes about a microsecond, so nothing here allocates, and arrays are copied by loops.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import in_place_kernel, inlined, spliced
from markov_ce.solvers.induction.program import (
    Program,
    gain_of,
    is_equilibrium,
    new_program,
    set_column,
    set_rows,
)
from markov_ce.solvers.induction.simplex import FEASIBLE, OPTIMAL, Basis, maximise, new_basis
from markov_ce.solvers.induction.twins import are_equal

# Sums of payoffs that differ by this share of the payoffs are the same but for rounding.
_SAME_SUM = 1e-14
# A gain below this share of a player's typical payoffs is rounding.
_NOISE = 1e-14
# Pivots through payoffs whose binary exponents differ by more than this lose too many digits.
_WIDE_SPAN = 12
# A float64 has its exponent above this many bits,
_MANTISSA_BITS = 52
# and this is the greatest exponent, with all its bits set.
_EXPONENT_MASK = 0x7FF
# In place of a column: there is none.
_NO_COLUMN = -1


class Workspace(NamedTuple):
    """The objective, and one thread's working arrays."""

    weights: Floats  # [candidates, M, scores]: the objective's.
    scales: Floats  # [n]: the size of each player's rewards.
    coarse: bool  # Whether coarse equilibria count.
    scores_are_payoffs: bool  # Whether the objective depends on the players' values alone.
    program: Program
    coarse_program: Program  # It has its own signals and rows, and shares the other arrays.
    basis: Basis
    legal: Bools  # [n, A]: the actions that the columns and rows were last made for.
    column_count: Ints  # [1]: how many columns that gave.
    columns: Ints  # By column: its joint action.
    support: Ints  # The columns of the latest answer.
    chances: Floats  # Their chances.
    marginals: Floats  # [n, A]: each player's own chances in a coarse equilibrium.


def new_workspace(
    action_counts: Sequence[int],
    scales: Floats,
    weights: Floats,
    *,
    coarse: bool,
    scores_are_payoffs: bool,
) -> Workspace:
    """Room for the stages of one game. The other arguments are the fields of those names."""
    program = new_program(action_counts, terms=weights.shape[1])
    players, joint_actions = program.actions.shape
    coarse_program = program._replace(
        signals=program.signals.copy(), row_weights=program.row_weights.copy()
    )
    return Workspace(
        weights=weights,
        scales=scales,
        coarse=coarse,
        scores_are_payoffs=scores_are_payoffs,
        program=program,
        coarse_program=coarse_program,
        basis=new_basis(program),
        legal=np.zeros((players, program.max_actions), bool),
        column_count=np.zeros(1, np.int64),
        columns=np.zeros(joint_actions, np.uint32),
        support=np.zeros(joint_actions, np.uint32),
        chances=np.zeros(joint_actions),
        marginals=np.zeros((players, program.max_actions)),
    )


@in_place_kernel
def select(
    work: Workspace,
    q: Floats,
    legal: Bools,
    scores: Floats,
    constants: Floats,
    twins: Ints,
    joint: Floats,
    statuses: Ints,
) -> None:
    """Find the best equilibrium of each of `B` stages that is its own first twin.

    Parameters
    ----------
    q, legal
        The payoffs `[B, n, J]`, and the legal actions `[B, n, A]`. Dominated actions may be struck
        from `legal`.
    scores, constants
        `[B, scores, J]` and `[candidates, M]`. In stage `k`, the terms of a candidate are
        `work.weights[candidate] @ scores[k] + constants[candidate]`.
    twins
        `[B]`, as `first_twins` gives them.
    joint
        `[B, J]`, which is 0 beforehand. It gets the best equilibrium that was found, if any was.
    statuses
        `[B]`, which is `OPTIMAL` beforehand. It gets the worst status of any candidate.
    """
    program = work.program
    columns = work.columns
    players = q.shape[1]
    for k in range(len(q)):
        if twins[k] != k:
            continue
        if not work.coarse and _spans_widely(q[k]):
            _drop_dominated(program, q[k], legal[k])
        # Most stages have the legal actions of the one before, and keep its columns and rows.
        if not are_equal(legal[k], work.legal):
            _set_actions(work, legal[k])
        count = work.column_count[0]
        for i in range(players):
            typical_payoff = min(_size_at_top(q[k, i], columns[:count]), work.scales[i])
            program.noise[i] = _NOISE * typical_payoff

        candidates, terms, _ = work.weights.shape
        all_tie = work.scores_are_payoffs and players == 2 and _is_constant_sum(work, q[k])
        if all_tie:
            # Any equilibrium is the best, so one term of 0 stands for the objective.
            candidates = 1
            terms = 1
            for c in range(count):
                program.terms[0, c] = 0.0

        best_value = -np.inf
        for candidate in range(candidates):
            if not all_tie:
                weights = work.weights[candidate]
                _set_terms(program.terms, weights, constants[candidate], scores[k], columns[:count])
            status, value, size = _solve_candidate(work, q[k], terms, all_tie)
            statuses[k] = max(statuses[k], status)
            if status <= FEASIBLE and value > best_value:
                if best_value > -np.inf:
                    for j in range(joint.shape[1]):
                        joint[k, j] = 0.0
                for m in range(size):
                    joint[k, columns[work.support[m]]] = work.chances[m]
                best_value = value


@spliced
def _solve_candidate(
    work: Workspace, q: Floats, terms: int, is_constant_sum: bool
) -> tuple[int, float, int]:
    """Maximise the least of the program's terms, in the stage with the payoffs `q[n, J]`.

    Give the status, the value and the size of the answer, which is left in the workspace.
    """
    program = work.program
    basis = work.basis
    count = work.column_count[0]

    pure_column, value = _best_pure(work, q, terms)
    if pure_column != _NO_COLUMN:
        work.support[0] = pure_column
        work.chances[0] = 1.0
        return OPTIMAL, value, 1

    for i in range(len(q)):
        for j in range(q.shape[1]):
            program.payoffs[i, program.places[i, j]] = q[i, j]
        for c in range(count):
            program.column_payoffs[i, c] = q[i, work.columns[c]]

    if is_constant_sum:
        status, value = maximise(work.coarse_program, basis, count, terms)
        if status == OPTIMAL:
            size = _multiply_marginals(work)
            if is_equilibrium(program, work.support[:size], work.chances[:size], basis.gains):
                return OPTIMAL, 0.0, size

    status, value = maximise(program, basis, count, terms)
    size = basis.support_size[0]
    for m in range(size):
        work.support[m] = basis.support[m]
        work.chances[m] = basis.chances[m]
    return status, value, size


@inlined
def _set_terms(
    terms: Floats, weights: Floats, constants: Floats, scores: Floats, columns: Ints
) -> None:
    """Fill `terms[M, column]` with `weights[M, ·] @ scores[·, J] + constants[M]`."""
    for m in range(len(weights)):
        for c in range(len(columns)):
            terms[m, c] = constants[m]
        for i in range(len(scores)):
            weight = weights[m, i]
            if weight != 0.0:
                for c in range(len(columns)):
                    terms[m, c] += weight * scores[i, columns[c]]


@inlined
def _set_actions(work: Workspace, legal: Bools) -> None:
    """Make a column of each joint action, and rows of each deviation, that is `legal[n, A]`."""
    program = work.program
    # These are not literals, for each of which numba would compile the callees once more.
    count: Any = np.int64(0)
    is_coarse: Any = np.bool_(True)
    for j in range(program.actions.shape[1]):
        is_legal = True
        for i in range(len(legal)):
            is_legal &= legal[i, program.actions[i, j]]
        if is_legal:
            set_column(program, count, j, work.coarse)
            set_column(work.coarse_program, count, j, is_coarse)
            work.columns[count] = j
            count += 1
    work.column_count[0] = count
    set_rows(program, legal, work.scales, work.coarse)
    set_rows(work.coarse_program, legal, work.scales, is_coarse)
    for i in range(len(legal)):
        for a in range(program.max_actions):
            work.legal[i, a] = legal[i, a]


@inlined
def _size_at_top(payoffs: Floats, columns: Ints) -> float:
    """The size of the greatest of `payoffs[columns]`, or if that is 0, of the next greatest.

    Penalties can swell a player's scale, but not this.
    """
    top = -np.inf
    for j in columns:
        top = max(top, payoffs[j])
    if top != 0.0:
        return abs(top)
    second = -np.inf
    for j in columns:
        second = max(second, payoffs[j] if payoffs[j] < 0.0 else -np.inf)
    return 0.0 if second == -np.inf else abs(second)


@inlined
def _spans_widely(q: Floats) -> bool:
    """Whether the payoffs other than 0 differ greatly in size, as where some are penalties."""
    bits = q.reshape(-1).view(np.int64)
    least = _EXPONENT_MASK
    greatest = 0
    for j in range(len(bits)):
        exponent = (bits[j] >> _MANTISSA_BITS) & _EXPONENT_MASK
        least = min(least, exponent if exponent != 0 else _EXPONENT_MASK)
        greatest = max(greatest, exponent)
    return greatest - least > _WIDE_SPAN


@inlined
def _drop_dominated(program: Program, q: Floats, legal: Bools) -> None:
    """Strike strictly dominated actions from `legal[n, A]`, again and again until none is left.

    No correlated equilibrium plays one, though a coarse one may. An action that a penalty forbids
    is dominated, so the simplex method need not pivot through the penalty.
    """
    players, joint_actions = q.shape
    has_dropped = True
    while has_dropped:
        has_dropped = False
        for i in range(players):
            # An illegal joint action gets NaN, which never shows an action to be as good.
            payoffs = program.payoffs[i]
            for j in range(joint_actions):
                is_legal = True
                for other in range(players):
                    is_legal &= legal[other, program.actions[other, j]]
                payoffs[program.places[i, j]] = q[i, j] if is_legal else np.nan

            action_count = program.actions[i, joint_actions - 1] + 1
            for a in range(action_count):
                if not legal[i, a]:
                    continue
                for b in range(action_count):
                    # Look for a play of the others against which `a` is as good as `b`.
                    others = 0
                    while others < joint_actions and not payoffs[others + a] >= payoffs[others + b]:
                        others += action_count
                    if others == joint_actions and legal[i, b]:
                        legal[i, a] = False
                        has_dropped = True


@inlined
def _is_constant_sum(work: Workspace, q: Floats) -> bool:
    """Whether two players' payoffs `q[2, J]` have the same sum in every column."""
    first = work.columns[0]
    first_sum = q[0, first] + q[1, first]
    first_size = abs(q[0, first])
    noise = work.program.noise[0] + work.program.noise[1]
    for j in work.columns[: work.column_count[0]]:
        if abs(q[0, j] + q[1, j] - first_sum) > _SAME_SUM * (first_size + abs(q[0, j])) + noise:
            return False
    return True


@inlined
def _best_pure(work: Workspace, q: Floats, terms: int) -> tuple[int, float]:
    """The first column that is a pure equilibrium and that no mixture can beat, and its value.

    No mixture's least term is above the *ceiling*: the least, over terms, of the term's greatest
    entry. The column is `_NO_COLUMN` if no pure equilibrium reaches that.
    """
    program = work.program
    count = work.column_count[0]
    players, joint_actions = q.shape
    ceiling = np.inf
    for m in range(terms):
        greatest = -np.inf
        for c in range(count):
            greatest = max(greatest, program.terms[m, c])
        ceiling = min(ceiling, greatest)

    for c in range(count):
        if not program.terms[0, c] >= ceiling:
            continue
        qualifies = True
        for m in range(1, terms):
            qualifies &= program.terms[m, c] >= ceiling
        j = np.int64(work.columns[c])
        stride = joint_actions
        for i in range(players):
            if not qualifies:
                break
            action_count = program.actions[i, joint_actions - 1] + 1
            stride //= action_count
            first_deviation = j - program.actions[i, j] * stride
            for b in range(action_count):
                gain = gain_of(q[i, first_deviation + b * stride], q[i, j], program.noise[i])
                qualifies &= (gain <= 0.0) | (not work.legal[i, b])
        if qualifies:
            return c, ceiling
    return _NO_COLUMN, ceiling


@inlined
def _multiply_marginals(work: Workspace) -> int:
    """Make the answer the product of two players' marginals in the basis's. Give its size."""
    actions = work.program.actions
    basis = work.basis
    marginals = work.marginals
    for i in range(2):
        for a in range(marginals.shape[1]):
            marginals[i, a] = 0.0
        for k in range(basis.support_size[0]):
            j = work.columns[basis.support[k]]
            marginals[i, actions[i, j]] += basis.chances[k]

    size = 0
    for c in range(work.column_count[0]):
        j = work.columns[c]
        chance = marginals[0, actions[0, j]] * marginals[1, actions[1, j]]
        work.support[size] = c
        work.chances[size] = chance
        size += chance > 0.0  # Branch-free, since no processor can predict a support.
    return size
