"""The backward pass, which makes a Markov policy from the answers of any stage solver."""

import math

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.memory import require_memory
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import tables_of
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.policies.joint import JointPolicy
from markov_ce.solvers.induction.protocol import StageSolver
from markov_ce.solvers.induction.step import Step, gains_of
from markov_ce.solvers.solution import Certified


def require_joint_room(spec: GameSpec, steps: int, beside: int) -> None:
    needed = 8 * steps * spec.num_states * (math.prod(spec.action_counts) + 6 * spec.num_players)
    require_memory(
        needed + beside,
        "This game's joint policy",
        "Raise target_gap." if spec.endless else "Use a shorter horizon, or solve.",
    )


def backward_pass(
    game: MarkovGame,
    spec: GameSpec,
    solver: StageSolver,
    targets: Floats,
    drifts: Floats | float = math.inf,
) -> Certified[JointPolicy]:
    """The policy that `solver` makes from the last step back, with its exact gaps.

    In an endless game this is value iteration, whose latest step often settles on a stationary
    equilibrium. But it may cycle for ever, and then the policy is the whole period. The pass
    stops early at a stationary policy that meets the targets, but only once the iteration has
    settled: that policy's values and the pass's own must differ by a constant, to within `drifts`.
    """
    tables, later = (
        tables_of(game, "A backward pass"),
        np.zeros((spec.num_states, spec.num_players, 2)),
    )
    joint = np.zeros((spec.steps, spec.num_states, math.prod(spec.action_counts)))
    values, gains = np.empty((2, spec.num_players, spec.steps, spec.num_states))
    trials = _trials(spec.steps) if spec.endless else set()
    offsets, stationary = spec.offset_values(), None
    for h in reversed(range(spec.steps)):
        joint[h, spec.terminal, 0] = 1.0
        step = Step(spec, tables, h, later)
        solver.solve(step, joint[h])
        later = step.back_up(joint[h])
        values[:, h], gains[:, h] = later[..., 0].T + offsets[:, h, None], gains_of(later)
        if spec.steps - h in trials:
            found = _evaluated(game, joint[h].copy())
            if (found.gaps <= targets).all():
                stationary = found
                if (np.ptp(found.state_values - values[:, h], axis=1) <= drifts).all():
                    break
    if spec.endless:
        return stationary or _evaluated(game, joint)
    gains = gains.clip(0) + spec.rounding_allowances(0)[:, None, None]
    at_start = values[:, 0] @ spec.initial, gains[:, 0] @ spec.initial
    return Certified(JointPolicy.solved(joint, spec), *at_start, values, gains)


def _trials(period: int) -> set[int]:
    """After how many steps to try the latest one as a stationary policy."""
    return {math.ceil(period / 1.3**k) for k in range(int(math.log(period, 1.3)) + 2)}


def _evaluated(game: MarkovGame, joint: Floats) -> Certified[JointPolicy]:
    policy, rounding = JointPolicy.solved(joint, game.spec), game.spec.rounding_allowances(0)
    exact = evaluate(game, policy, deviations=0)
    state_gaps = (exact.state_gaps.T + rounding).T
    return Certified(policy, exact.values, exact.gaps + rounding, exact.state_values, state_gaps)
