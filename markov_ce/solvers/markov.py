"""The backward pass that `solve_backward` and `solve_lp` share."""

import math
from collections.abc import Callable

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.memory import require_memory
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.induction import Induction
from markov_ce.envs.tabular.joint import tables_of
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.policies.joint import JointPolicy
from markov_ce.solvers.solution import Certified

# Given a step and the steps after it, fills the live states' rows of the joint play `[S, J]`.
Chooser = Callable[[int, Induction, Floats], object]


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
    choose: Chooser,
    targets: Floats,
    drifts: Floats | float = math.inf,
) -> Certified[JointPolicy]:
    """The policy that `choose` makes from the last step back, with its exact gaps.

    In an endless game this is value iteration, whose latest step often settles on a stationary
    equilibrium. But it may cycle for ever, and then the policy is the whole period. A
    stationary one is taken early only if its values are, but for a constant, within `drifts` of
    those that it was chosen by.
    """
    later = Induction(spec, tables_of(game, "A backward pass"))
    joint = np.zeros((spec.steps, spec.num_states, math.prod(spec.action_counts)))
    values, gains = np.empty((2, spec.num_players, spec.steps, spec.num_states))
    trials = _trials(spec.steps) if spec.endless else set()
    offsets, stationary = spec.offset_values(), None
    for h in reversed(range(spec.steps)):
        joint[h, spec.terminal, 0] = 1.0
        choose(h, later, joint[h])
        later.back_up(h, joint[h])
        values[:, h], gains[:, h] = later.values[..., 0].T + offsets[:, h, None], later.gains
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
    return Certified(JointPolicy._solved(joint, spec), *at_start, values, gains)


def _trials(period: int) -> set[int]:
    """After how many steps to try the latest one as a stationary policy."""
    return {math.ceil(period / 1.3**k) for k in range(int(math.log(period, 1.3)) + 2)}


def _evaluated(game: MarkovGame, joint: Floats) -> Certified[JointPolicy]:
    policy, rounding = JointPolicy._solved(joint, game.spec), game.spec.rounding_allowances(0)
    exact = evaluate(game, policy, deviations=0)
    state_gaps = (exact.state_gaps.T + rounding).T
    return Certified(policy, exact.values, exact.gaps + rounding, exact.state_values, state_gaps)
