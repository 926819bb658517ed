"""All the stages of one step: an equilibrium of each, or the values of given strategies."""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import in_place_kernel, inlined, spliced
from markov_ce.solvers.nash.stage import Stage, assign, differentiate, expect, normalise
from markov_ce.solvers.nash.stage_path import follow
from markov_ce.solvers.nash.supports import lemke_howson, polish, pure

# For a start that may be rough: the shares of the likeliest action's chance that may be a support.
SHARES = 0.0, 0.01, 0.05, 0.15, 0.4, 1.0
_MOST_PATHS = 6


class Step(NamedTuple):
    """The tables of the `R` states that are solved."""

    states: Ints
    legal: Bools  # [R, n, A]
    leaders: Ints  # [R, n]
    rewards: Floats  # [n, R·J]
    discounts: Floats
    starts: Ints  # These three are the game's own, by its rows.
    successors: Ints
    chances: Floats


class Task(NamedTuple):
    later: Floats  # [S, n]
    weights: Floats  # [R, n, A]: where to begin if the last strategies are no help.
    shares: Floats  # Each gives a guess at a support: the actions with that share of the likeliest.
    tolerance: float
    halt: Bools


@in_place_kernel
def solve_stages(
    start: int, stop: int, step: Step, task: Task, stage: Stage, x: Floats, values: Floats
) -> None:
    """Replace `x[r]` by an equilibrium near it, with its `values`."""
    for r in range(start, stop):
        _load(step, task.later, r, stage)
        is_found = _nearest(stage, x[r], task.shares, task.tolerance)
        if not (is_found or pure(stage, x[r], task.weights[r], task.tolerance)):
            _mixed(stage, x[r], task.weights[r], task.tolerance, task.halt)
        expect(stage, x[r])
        for i in range(len(stage.u)):
            values[r, i] = stage.u[i, x.shape[2]]
        if task.halt[0]:
            return


@in_place_kernel
def value_stages(
    step: Step, later: Floats, stage: Stage, x: Floats, u: Floats, slopes: Floats
) -> None:
    """Fill `u[R, n, A + 1]` as in a `Stage`, and `slopes[R, n·A, n·A]` unless it is empty."""
    for r in range(len(x)):
        _load(step, later, r, stage)
        expect(stage, x[r])
        assign(u[r], stage.u)
        if len(slopes):
            differentiate(stage, x[r])
            assign(slopes[r], stage.slopes)


@inlined
def _load(step: Step, later: Floats, r: int, stage: Stage) -> None:
    """`q = r + γ P V`."""
    (players, joints), first = stage.q.shape, step.states[r] * stage.q.shape[1]
    for i in range(players):
        stage.leaders[i] = step.leaders[r, i]
        for a in range(stage.legal.shape[1]):
            stage.legal[i, a] = step.legal[r, i, a]
        for j in range(joints):
            total = 0.0
            for k in range(step.starts[first + j], step.starts[first + j + 1]):
                total += step.chances[k] * later[step.successors[k], i]
            stage.q[i, j] = step.rewards[i, r * joints + j] + step.discounts[i] * total


@spliced
def _nearest(stage: Stage, x: Floats, shares: Floats, tolerance: float) -> bool:
    guess, best, least = stage.spare[3], stage.spare[4], np.inf
    for share in shares:
        for i in range(len(x)):
            likeliest = 0.0
            for a in range(x.shape[1]):
                likeliest = max(likeliest, x[i, a])
            for a in range(x.shape[1]):
                guess[i, a] = x[i, a] * (x[i, a] >= share * likeliest)
        distance = 0.0 if polish(stage, guess, tolerance) else np.inf
        for i in range(len(x)):
            for a in range(x.shape[1]):
                distance += abs(guess[i, a] - x[i, a])
        if distance < least:
            least = distance
            assign(best, guess)
    if least < np.inf:
        assign(x, best)
    return least < np.inf


@spliced
def _mixed(stage: Stage, x: Floats, weights: Floats, tolerance: float, halt: Bools) -> None:
    """If all fails, the certificate will show it."""
    is_bimatrix = len(x) == 2 and stage.leaders[1] == 1
    if is_bimatrix and lemke_howson(stage, x, weights) and polish(stage, x, tolerance):
        return
    tilted = stage.spare[3]
    for attempt in range(_MOST_PATHS):
        # Equal weights may lead to a fork, or along a ridge of ties.
        for i in range(len(x)):
            for a in range(x.shape[1]):
                tilt = attempt * (3 + i + a) * (7 + a * a + 2 * i) * 0.618034 % 1.0
                tilted[i, a] = weights[i, a] * (1.0 + tilt)
        normalise(stage, tilted)
        if follow(stage, x, tilted, tolerance, halt):
            return
    assign(x, weights)
