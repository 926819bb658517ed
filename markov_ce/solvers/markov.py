"""The backward pass that `solve_backward` and `solve_lp` share."""

import math
from collections.abc import Callable

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.memory import require_memory
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.induction import Induction
from markov_ce.envs.tabular.tables import Tables
from markov_ce.policies.joint import JointPolicy
from markov_ce.solvers.solution import Certified

# Given a step and the steps after it, fills the live states' rows of the joint play `[S, J]`.
Chooser = Callable[[int, Induction, Floats], object]


def require_joint_room(spec: GameSpec, steps: int, beside: int) -> None:
    needed = 8 * steps * spec.num_states * (math.prod(spec.action_counts) + 6 * spec.num_players)
    require_memory(needed + beside, "This game's joint policy", "Use a shorter horizon, or solve.")


def backward_pass(spec: GameSpec, tables: Tables, choose: Chooser) -> Certified[JointPolicy]:
    """The policy that `choose` makes from the last step back, with its exact gaps."""
    later = Induction(spec, tables)
    joint = np.zeros((spec.horizon, spec.num_states, math.prod(spec.action_counts)))
    joint[:, spec.terminal, 0] = 1.0
    values, gains = np.empty((2, spec.num_players, spec.horizon, spec.num_states))
    for h in reversed(range(spec.horizon)):
        choose(h, later, joint[h])
        later.back_up(h, joint[h])
        values[:, h], gains[:, h] = later.values[..., 0].T, later.gains
    values += spec.offset_values()[..., None]
    gains = gains.clip(0) + spec.rounding_allowances(0)[:, None, None]
    at_start = values[:, 0] @ spec.initial, gains[:, 0] @ spec.initial
    return Certified(JointPolicy._solved(joint, spec), *at_start, values, gains)
