"""Selecting each stage's best equilibrium in compiled code, by the cheapest means that serves.

A stage that repeats an earlier one copies its answer. One whose best joint action is a pure
equilibrium needs no program. In a constant-sum stage of two players, all equilibria have the same
values, and the product of a coarse equilibrium's marginals is one of them, so the far smaller
coarse program serves. Any other stage goes to the simplex method.
"""

from collections.abc import Sequence
from typing import NamedTuple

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

# Sums of payoffs that differ by this share of the payoffs are the same but for rounding.
_SAME_SUM = 1e-14
# A gain below this share of a player's typical payoffs is rounding.
_NOISE = 1e-14
# Pivots through payoffs whose binary exponents differ by more than this lose too many digits.
_WIDE = 12


class Workspace(NamedTuple):
    """One thread's working arrays."""

    program: Program
    minimax: Program  # The coarse program, on the same payoffs.
    basis: Basis
    columns: Ints  # The legal joint actions.
    support: Ints
    chances: Floats
    by_action: Floats  # [n, A]
    legal: Bools  # [1, n, A]: the actions that the columns and rows were made for.
    size: Ints  # [1]: how many columns that gave.


def new_workspace(counts: Sequence[int], terms: int) -> Workspace:
    program = new_program(counts, int(np.prod(counts)), terms)
    minimax = program._replace(told=program.told.copy(), weights=program.weights.copy())
    columns, support = np.zeros((2, program.told.shape[1]), np.uint32)
    spare = np.zeros(len(columns)), np.zeros((len(counts), program.width))
    made = np.zeros((1, len(counts), program.width), bool), np.zeros(1, np.int64)
    return Workspace(program, minimax, new_basis(program), columns, support, *spare, *made)


@in_place_kernel
def find_twins(q: Floats, legal: Bools, scores: Floats, table: Ints, twins: Ints) -> None:
    """For each stage, the first that is the same. `table` is −1, with a power of 2 of entries."""
    for k in range(len(q)):
        bits, code = q[k].reshape(-1).view(np.int64), 0
        for j in range(len(bits)):
            code += (bits[j] ^ bits[j] >> 29) * (2 * j + 1)
        place, twins[k] = (code * 0x2545F4914F6CDD1D >> 32) & (len(table) - 1), k
        for _ in range(8):
            other = table[place]
            if other < 0:
                table[place] = k
                break
            is_same = _equal(q[k], q[other]) and _equal(legal[k], legal[other])
            if is_same and _equal(scores[k], scores[other]):
                twins[k] = other
                break
            place = (place + 1) & (len(table) - 1)


@inlined
def _equal(one: Floats | Bools, other: Floats | Bools) -> bool:
    for i in range(one.shape[0]):
        for j in range(one.shape[1]):
            if one[i, j] != other[i, j]:
                return False
    return True


@in_place_kernel
def select(
    work: Workspace,
    q: Floats,
    legal: Bools,
    scales: Floats,
    coarse: bool,
    scores: Floats,
    weights: Floats,
    constants: Floats,
    by_values: bool,
    twins: Ints,
    joint: Floats,
    statuses: Ints,
) -> None:
    """Fill `joint[B, J]`, and `statuses[B]` as `maximise` does, for each stage that is no copy.

    A candidate's terms are `weights[candidate] @ scores[stage] + constants[candidate]`. With
    `by_values`, the scores are the payoffs. Dominated actions may be struck from `legal`.
    """
    program, columns = work.program, work.columns
    (candidates, terms, sources), players = weights.shape, q.shape[1]
    for k in range(len(q)):
        if twins[k] != k:
            continue
        if not coarse and _spans_widely(q[k]):
            _drop_dominated(program, q[k], legal[k])
        if not _equal(legal[k], work.legal[0]):
            _set_actions(work, legal[k], scales, coarse)
        count, best = work.size[0], -np.inf
        for i in range(players):
            program.noise[i] = _NOISE * min(_size_at_top(q[k, i], columns[:count]), scales[i])
        tied = by_values and players == 2 and _is_constant_sum(work, q[k])
        for candidate in range(1 if tied else candidates):
            for m in range(terms):
                for c in range(count):
                    program.terms[m, c] = 0.0 if tied else constants[candidate, m]
                for i in range(0 if tied else sources):
                    weight = weights[candidate, m, i]
                    for c in range(count if weight != 0.0 else 0):
                        program.terms[m, c] += weight * scores[k, i, columns[c]]
            status, value, size = _solve(work, q[k], 1 if tied else terms, tied)
            statuses[k] = max(statuses[k], status)
            if status <= FEASIBLE and value > best:
                for j in range(joint.shape[1] if best > -np.inf else 0):
                    joint[k, j] = 0.0
                for m in range(size):
                    joint[k, columns[work.support[m]]] = work.chances[m]
                best = value


@inlined
def _size_at_top(payoffs: Floats, columns: Ints) -> float:
    """The size of the greatest payoff other than 0. Penalties can swell the scale, but not this."""
    top = second = -np.inf
    for j in columns:
        top = max(top, payoffs[j])
    for j in columns if top == 0.0 else columns[:0]:
        second = max(second, payoffs[j] if payoffs[j] < 0.0 else -np.inf)
    return abs(top if second == -np.inf else second)


@inlined
def _spans_widely(q: Floats) -> bool:
    bits, least, most = q.reshape(-1).view(np.int64), 2**63 - 1, 0
    for j in range(len(bits)):
        exponent = bits[j] >> 52 & 0x7FF
        least, most = min(least, exponent if exponent else 0x7FF), max(most, exponent)
    return most - least > _WIDE


@inlined
def _drop_dominated(program: Program, q: Floats, legal: Bools) -> None:
    """Strike out strictly dominated actions, such as one that a penalty forbids, repeatedly.

    No correlated equilibrium plays one, though a coarse one may.
    """
    (players, width), dropped = q.shape, True
    while dropped:
        dropped = False
        for i in range(players):
            for j in range(width):
                is_legal = True
                for other in range(players):
                    is_legal &= legal[other, program.actions[other, j]]
                program.deviating[i, program.places[i, j]] = q[i, j] if is_legal else np.nan
            paid, count = program.deviating[i], program.actions[i, width - 1] + 1
            for a in range(count):
                for b in range(count if legal[i, a] else 0):
                    first = 0
                    while first < width and not paid[first + a] >= paid[first + b]:
                        first += count
                    if first == width and legal[i, b]:
                        legal[i, a], dropped = False, True


@inlined
def _set_actions(work: Workspace, legal: Bools, scales: Floats, coarse: bool) -> None:
    """Make a column of each legal joint action and a row of each legal deviation."""
    program, count = work.program, 0
    for j in range(program.actions.shape[1]):
        is_legal = True
        for i in range(len(legal)):
            is_legal &= legal[i, program.actions[i, j]]
        if is_legal:
            set_column(program, count, j, coarse)
            set_column(work.minimax, count, j, True)
            work.columns[count] = j
            count += 1
    for i in range(len(legal)):
        for b in range(program.width):
            work.by_action[i, b] = legal[i, b] / scales[i]
            work.legal[0, i, b] = legal[i, b]
    set_rows(program, work.by_action, coarse)
    set_rows(work.minimax, work.by_action, True)
    work.size[0] = count


@inlined
def _is_constant_sum(work: Workspace, q: Floats) -> bool:
    first, noise = work.columns[0], work.program.noise[0] + work.program.noise[1]
    total, size = q[0, first] + q[1, first], abs(q[0, first])
    for j in work.columns[: work.size[0]]:
        if abs(q[0, j] + q[1, j] - total) > _SAME_SUM * (size + abs(q[0, j])) + noise:
            return False
    return True


@spliced
def _solve(work: Workspace, q: Floats, terms: int, constant_sum: bool) -> tuple[int, float, int]:
    """The status, the value, and the size of the answer, which is left in the workspace."""
    program, basis, count = work.program, work.basis, work.size[0]
    pure, value = _best_pure(work, q, terms)
    if pure >= 0:
        work.support[0], work.chances[0] = pure, 1.0
        return OPTIMAL, value, 1
    for i in range(len(q)):
        for j in range(q.shape[1]):
            program.deviating[i, program.places[i, j]] = q[i, j]
        for c in range(count):
            program.obeying[i, c] = q[i, work.columns[c]]
    if constant_sum and maximise(work.minimax, basis, count, terms)[0] == OPTIMAL:
        size = _multiply_marginals(work, count)
        if is_equilibrium(program, work.support[:size], work.chances[:size], basis.gains):
            return OPTIMAL, 0.0, size
    status, value = maximise(program, basis, count, terms)
    for m in range(basis.sizes[0]):
        work.support[m], work.chances[m] = basis.support[m], basis.chances[m]
    return status, value, basis.sizes[0]


@inlined
def _best_pure(work: Workspace, q: Floats, terms: int) -> tuple[int, float]:
    """The first pure equilibrium that no mixture can beat, or −1, and its value."""
    program, count, ceiling = work.program, work.size[0], np.inf
    for m in range(terms):
        top = -np.inf
        for c in range(count):
            top = max(top, program.terms[m, c])
        ceiling = min(ceiling, top)
    for c in range(count):
        stable = program.terms[0, c] >= ceiling
        if stable:
            for m in range(1, terms):
                stable &= program.terms[m, c] >= ceiling
            joint, stride = np.int64(work.columns[c]), q.shape[1]
            for i in range(len(q)):
                actions = program.actions[i, q.shape[1] - 1] + 1
                stride //= actions
                first = joint - program.actions[i, joint] * stride
                for b in range(actions if stable else 0):
                    gain = gain_of(q[i, first + b * stride], q[i, joint], program.noise[i])
                    stable &= (gain <= 0.0) | (not work.legal[0, i, b])
            if stable:
                return c, ceiling
    return -1, ceiling


@inlined
def _multiply_marginals(work: Workspace, count: int) -> int:
    actions, basis, marginals, size = work.program.actions, work.basis, work.by_action, 0
    for a in range(marginals.shape[1]):
        marginals[0, a] = marginals[1, a] = 0.0
    for q in range(basis.sizes[0]):
        for i in range(2):
            marginals[i, actions[i, work.columns[basis.support[q]]]] += basis.chances[q]
    for c in range(count):
        joint = work.columns[c]
        work.support[size] = c
        work.chances[size] = marginals[0, actions[0, joint]] * marginals[1, actions[1, joint]]
        size += work.chances[size] > 0.0
    return size
