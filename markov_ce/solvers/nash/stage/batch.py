"""The two kernels that Python calls, each of which goes through the stage games of one step.

The stage game of the state `r` pays `q = reward + γ P V`, for given continuation values `V`.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import in_place_kernel, inlined, spliced
from markov_ce.envs.tabular.prepared import StepTables
from markov_ce.solvers.nash.stage.arrays import Scratch, Stage, System
from markov_ce.solvers.nash.stage.interior_path import follow_path
from markov_ce.solvers.nash.stage.lemke_howson import lemke_howson
from markov_ce.solvers.nash.stage.newton import polish
from markov_ce.solvers.nash.stage.pure import pure_equilibrium
from markov_ce.solvers.nash.stage.strategies import assign, differentiate, expect, normalise

# The interior paths that are tried in one stage, each from other weights.
_MOST_PATHS = 6
# Two players have a sure method to fall back on. So they get fewer paths, and get the quick
# methods only if neither has more actions than these.
_MOST_PATHS_FOR_TWO = 2
_WIDEST_PATH = 32
_WIDEST_PIVOTING = 64
# The fractional parts of its multiples are spread evenly, and stand in for random numbers.
_GOLDEN_RATIO = 0.618034


class Task(NamedTuple):
    """What `solve_stages` is given beside the tables."""

    states: Ints  # [K]: those whose stages are to be solved. One may come more than once.
    leaders: Ints  # [R, n]
    continuation_values: Floats  # [S, n]
    guesses: Floats  # [G, K, n, A]: strategies whose supports are tried first.
    weights: Floats  # [K, n, A]: positive on the legal actions. They select among equilibria.
    tolerance: float  # The most that anyone may gain by deviating.


@in_place_kernel
def solve_stages(
    start: int,
    stop: int,
    tables: StepTables,
    task: Task,
    stage: Stage,
    system: System,
    scratch: Scratch,
    x: Floats,
    values: Floats,
    is_solved: Bools,
) -> None:
    """Solve the stage games of `task.states[start:stop]`.

    `x[K, n, A]` holds strategies to stay near, and gets the equilibria, whose values go to
    `values[K, n]`. Where no method succeeds, `is_solved[K]` gets False and `x` gets the weights.
    """
    for k in range(start, stop):
        _load(tables, task.leaders, task.continuation_values, task.states[k], stage)
        strategies = x[k]
        weights = task.weights[k]
        is_solved[k] = (
            _from_guesses(stage, system, scratch, strategies, task.guesses, k, task.tolerance)
            or pure_equilibrium(stage, scratch.deviations, strategies, weights, task.tolerance)
            or _mixed_equilibrium(stage, system, scratch, strategies, weights, task.tolerance)
        )
        if stage.halt[0]:
            return
        if not is_solved[k]:
            assign(strategies, weights)
        expect(stage, strategies)
        for i in range(len(strategies)):
            values[k, i] = stage.values[i]


@in_place_kernel
def value_stages(
    tables: StepTables,
    leaders: Ints,
    continuation_values: Floats,
    stage: Stage,
    x: Floats,
    action_values: Floats,
    values: Floats,
    slopes: Floats,
) -> None:
    """Fill `action_values[R, n, A]` and `values[R, n]` for the strategies `x[R, n, A]`.

    Unless it is empty, `slopes[R, n·A, n·A]` gets what `differentiate` gives. `leaders` and
    `continuation_values` are as in a `Task`.
    """
    for r in range(len(x)):
        _load(tables, leaders, continuation_values, r, stage)
        expect(stage, x[r])
        assign(action_values[r], stage.action_values)
        for i in range(len(stage.values)):
            values[r, i] = stage.values[i]
        if len(slopes):
            differentiate(stage, x[r], slopes[r])


@inlined
def _load(
    tables: StepTables, leaders: Ints, continuation_values: Floats, r: int, stage: Stage
) -> None:
    """Make `stage` the stage game of the state `r`."""
    players, joints = stage.payoffs.shape
    for i in range(players):
        stage.leaders[i] = leaders[r, i]
        for a in range(stage.legal.shape[1]):
            stage.legal[i, a] = tables.legal[r, i, a]
        for j in range(joints):
            row = r * joints + j
            expected = 0.0
            # Unsigned indices spare this, the hottest loop, a test of their sign.
            for entry in range(np.uint64(tables.starts[row]), np.uint64(tables.starts[row + 1])):
                expected += tables.chances[entry] * continuation_values[tables.successors[entry], i]
            stage.payoffs[i, j] = tables.rewards[i, row] + tables.discounts[i] * expected


@spliced
def _from_guesses(
    stage: Stage,
    system: System,
    scratch: Scratch,
    x: Floats,
    guesses: Floats,
    k: int,
    tolerance: float,
) -> bool:
    """Replace `x[n, A]` by the nearest equilibrium that one of `guesses[:, k]` leads to, if any."""
    guess = scratch.guess
    least_distance = np.inf
    for g in range(len(guesses)):
        if stage.halt[0]:
            return False
        assign(guess, guesses[g, k])
        if polish(stage, system, guess, tolerance):
            distance = 0.0
            for i in range(x.shape[0]):
                for a in range(x.shape[1]):
                    distance += abs(guess[i, a] - x[i, a])
            if distance < least_distance:
                least_distance = distance
                assign(scratch.nearest, guess)
    if least_distance == np.inf:
        return False
    assign(x, scratch.nearest)
    return True


@spliced
def _mixed_equilibrium(
    stage: Stage, system: System, scratch: Scratch, x: Floats, weights: Floats, tolerance: float
) -> bool:
    """Write an equilibrium to `x[n, A]` by pivots or the interior path, and say if that worked."""
    players, width = x.shape
    choosers = 0  # The players with more than one legal action.
    widest = 0
    for i in range(players):
        options = 0
        for a in range(width):
            if stage.legal[i, a]:
                options += 1
        if options > 1:
            choosers += 1
        widest = max(widest, options)

    if players == 2 and stage.leaders[1] == 1:  # The pivots would not keep a symmetry.
        return (
            widest <= _WIDEST_PIVOTING
            and lemke_howson(stage, system, scratch.basic, scratch.free, x, weights)
            and polish(stage, system, x, tolerance)
        )
    if choosers <= 2 and widest > _WIDEST_PATH:
        return False
    paths = _MOST_PATHS if choosers > 2 else _MOST_PATHS_FOR_TWO
    for attempt in range(paths):
        # Equal weights may lead to a fork, or along a ridge of ties. So each later attempt tilts
        # them, by multiples that have no pattern among the players and actions.
        for i in range(players):
            for a in range(width):
                multiple = attempt * (3 + i + a) * (7 + a * a + 2 * i)
                scratch.weights[i, a] = weights[i, a] * (1.0 + multiple * _GOLDEN_RATIO % 1.0)
        normalise(stage, scratch.weights)
        if follow_path(stage, system, scratch, x, tolerance):
            return True
        if stage.halt[0]:
            break
    return False
