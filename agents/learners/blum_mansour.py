"""The Blum–Mansour reduction in compiled form, on blocks of cells.

A *cell* is a step and a state, and `_support.lanes` describes the blocks.

Each cell has one sub-learner for every action `a`, whose strategy is row `a` of a matrix `M`.
The cell plays the stationary distribution `x` of `M`, and sub-learner `a` is paid `x[a]·u`.

The helpers are inlined. Otherwise older numba has two copies of each, which round differently, and
uses one when it has just compiled them and the other from its cache. A resumed run would drift.
"""

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.kernels import inlined, kernel
from markov_ce._support.lanes import LANES

_NEWTON_TOLERANCE = 1e-13
_NEWTON_STEPS = 60


@kernel
def log_barrier_round(
    start: int,
    stop: int,
    utility: Floats,
    decay: float,
    fixed_step: float,
    least_errors: Floats,
    sums: Floats,
    errors: Floats,
    roots: Floats,
    predictions: Floats,
    matrices: Floats,
    played: Floats,
    policy: Floats,
) -> None:
    """Observe `utility[cells, A]` and write the next `policy[cells, A]` (Algorithm 4).

    `sums` is `L`, which is −∞ in the columns of illegal actions, `errors` is `N`, `roots` is
    `λ`. `m` is the outer product of the last `x` and utility, which `predictions` holds. A
    `fixed_step` of 0 asks for the adaptive `1/√N`.
    """
    actions = utility.shape[1]
    gains, scores = np.zeros((actions, LANES)), np.empty((actions, LANES))
    steps, spare = np.full(LANES, fixed_step), np.empty((3, LANES))
    chain = np.empty((actions, actions, LANES))
    for block in range(start, stop):
        _load(utility, block, gains)
        x, matrix, last = played[block], matrices[block], predictions[block]
        for a in range(actions):
            total = sums[block, a]
            if fixed_step == 0.0:
                for b in range(actions):
                    for k in range(LANES):
                        scores[b, k] = x[a, k] * gains[b, k] - last[0, a, k] * last[1, b, k]
                _adapt(scores, matrix[a], decay, errors[block, a], spare)
                for k in range(LANES):
                    steps[k] = 1.0 / np.sqrt(errors[block, a, k] + least_errors[block, 0, k])
            for b in range(actions):
                for k in range(LANES):
                    paid = x[a, k] * gains[b, k]
                    total[b, k] = decay * (total[b, k] + paid)
                    scores[b, k] = steps[k] * (total[b, k] + paid)
            _barrier_argmax(scores, roots[block, a], matrix[a], spare)
        for a in range(actions):
            for k in range(LANES):
                last[0, a, k], last[1, a, k] = x[a, k], gains[a, k]
        _stationary(matrix, x, chain, spare)
        _store(x, block, policy)


@kernel
def regret_matching_round(
    start: int,
    stop: int,
    utility: Floats,
    memory: float,
    floor: float,
    legal: Floats,
    regrets: Floats,
    matrices: Floats,
    played: Floats,
    policy: Floats,
) -> None:
    """Observe `utility[cells, A]` and write the next `policy[cells, A]`, by regret matching.

    `regrets` is `R`, and `legal` is 1 or 0. With a `memory` of 0 the utility is only a prediction.
    """
    actions = utility.shape[1]
    gains, spare = np.zeros((actions, LANES)), np.empty((3, LANES))
    chain, mean, total = np.empty((actions, actions, LANES)), spare[0], spare[1]
    for block in range(start, stop):
        _load(utility, block, gains)
        x, matrix, allowed, sums = played[block], matrices[block], legal[block], regrets[block]
        for a in range(actions):
            for k in range(LANES):
                mean[k] = total[k] = 0.0
            for b in range(actions):
                for k in range(LANES):
                    mean[k] += matrix[a, b, k] * gains[b, k]
            for b in range(actions):
                for k in range(LANES):
                    regret = x[a, k] * (gains[b, k] - mean[k]) * allowed[b, k]
                    kept = sums[a, b, k] + memory * regret
                    kept = kept if kept > 0.0 else 0.0
                    weight = (kept + regret if kept + regret > 0.0 else 0.0) + floor * allowed[b, k]
                    sums[a, b, k], matrix[a, b, k] = kept, weight
                    total[k] += weight
            _normalise(matrix[a], total)
        _stationary(matrix, x, chain, spare)
        _store(x, block, policy)


@inlined
def _load(cells: Floats, block: int, lanes: Floats) -> None:
    first, count = block * LANES, min(LANES, len(cells) - block * LANES)
    for a in range(cells.shape[1]):
        for k in range(count):
            lanes[a, k] = cells[np.uint64(first + k), a]
        # The spare lanes must stay settled, or they would cost Newton steps.
        for k in range(count, LANES):
            lanes[a, k] = 0.0


@inlined
def _store(lanes: Floats, block: int, cells: Floats) -> None:
    first = block * LANES
    for a in range(cells.shape[1]):
        for k in range(min(LANES, len(cells) - first)):
            cells[np.uint64(first + k), a] = lanes[a, k]


@inlined
def _adapt(miss: Floats, row: Floats, decay: float, errors: Floats, spare: Floats) -> None:
    """`N ← ρ²(N + ‖e‖²)`, for the miss `e` in the barrier's dual local norm."""
    weight, mean, norm = spare[0], spare[1], spare[2]
    for k in range(LANES):
        weight[k] = mean[k] = norm[k] = 0.0
    for b in range(len(row)):
        for k in range(LANES):
            square = row[b, k] * row[b, k]
            weight[k] += square
            mean[k] += square * miss[b, k]
    for k in range(LANES):
        mean[k] /= weight[k]
    for b in range(len(row)):
        for k in range(LANES):
            term = row[b, k] * (miss[b, k] - mean[k])
            norm[k] += term * term
    for k in range(LANES):
        errors[k] = decay * decay * (errors[k] + norm[k])


@inlined
def _barrier_argmax(scores: Floats, root: Floats, row: Floats, spare: Floats) -> None:
    """`row = argmax_x ⟨x, z⟩ + Σ_b log x[b]` for `z = scores` (OFTRL-LogBar).

    The answer is `x[b] = 1/(λ + max z − z[b])`, with `λ ≥ 1` such that `Σx = 1`. Newton's method
    on the concave `1/Σx` finds `λ`, starting from last round's.
    """
    top, total, squares = spare[0], spare[1], spare[2]
    for k in range(LANES):
        top[k] = scores[0, k]
    for b in range(1, len(row)):
        for k in range(LANES):
            top[k] = np.maximum(scores[b, k], top[k])
    # The shortfalls are formed first, because λ + max z − z would cancel when z is large.
    for b in range(len(row)):
        for k in range(LANES):
            scores[b, k] = top[k] - scores[b, k]
    for _ in range(_NEWTON_STEPS):
        for k in range(LANES):
            total[k] = squares[k] = 0.0
        for b in range(len(row)):
            for k in range(LANES):
                chance = 1.0 / (root[k] + scores[b, k])
                row[b, k] = chance
                total[k] += chance
                squares[k] += chance * chance
        unsettled = 0
        for k in range(LANES):
            unsettled += abs(total[k] - 1.0) >= _NEWTON_TOLERANCE
        if not unsettled:
            break
        for k in range(LANES):
            # A settled cell stays as it is, or its last digits would depend on its neighbours.
            moving = abs(total[k] - 1.0) >= _NEWTON_TOLERANCE
            better = root[k] + moving * (total[k] * (total[k] - 1.0) / squares[k])
            root[k] = better if better > 1.0 else 1.0
    _normalise(row, total)


@inlined
def _stationary(matrix: Floats, x: Floats, chain: Floats, spare: Floats) -> None:
    """Solve `Mᵀx = x` by the elimination of Grassmann, Taksar and Heyman (1985).

    It never subtracts, so it stays accurate as `M` becomes nearly reducible. The columns of
    illegal actions are 0. The first legal action, which cannot leave downward, anchors `x`.
    """
    actions, leaving, total = len(x), spare[0], spare[1]
    for a in range(actions):
        for b in range(actions):
            for k in range(LANES):
                chain[a, b, k] = matrix[a, b, k]
    for last in range(actions - 1, -1, -1):
        for k in range(LANES):
            leaving[k] = 0.0
        for b in range(last):
            for k in range(LANES):
                leaving[k] += chain[last, b, k]
        for k in range(LANES):
            x[last, k] = 1.0 if (leaving[k] == 0.0) & (matrix[last, last, k] > 0.0) else 0.0
            leaving[k] = 1.0 / leaving[k] if leaving[k] > 0.0 else 0.0
        for a in range(last):
            for k in range(LANES):
                chain[a, last, k] *= leaving[k]
            for b in range(last):
                for k in range(LANES):
                    chain[a, b, k] += chain[a, last, k] * chain[last, b, k]
    for k in range(LANES):
        total[k] = 0.0
    for b in range(actions):
        for a in range(b):
            for k in range(LANES):
                x[b, k] += x[a, k] * chain[a, b, k]
        for k in range(LANES):
            total[k] += x[b, k]
    _normalise(x, total)


@inlined
def _normalise(rows: Floats, total: Floats) -> None:
    for k in range(LANES):
        total[k] = 1.0 / total[k]
    for b in range(len(rows)):
        for k in range(LANES):
            rows[b, k] *= total[k]
