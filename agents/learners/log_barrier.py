"""BM-OFTRL-LogBar (Algorithm 4).

Sub-learner `a` of a cell plays `M[a] = argmax_x η⟨x, L[a] + m[a]⟩ + Σ_b log x[b]`. `L[a]` is the
weighted sum of its utilities, over the current weight `w_t`, and `m[a]` is its latest utility.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from markov_ce._support.arrays import Floats, freeze
from markov_ce._support.threads import split
from markov_ce.agents.learners.blocks import log_barrier_round, to_blocks
from markov_ce.agents.learners.protocol import LearnerState
from markov_ce.agents.learners.step_size import check_step_size, least_error
from markov_ce.oracles.protocol import Seat


@dataclass(frozen=True, kw_only=True)
class LogBarrier:
    """The paper's swap-regret learner.

    Parameters
    ----------
    step_size
        "adaptive" gives each sub-learner its own step, from its own prediction errors. "theory"
        is the step of Theorem 2, which is very slow. A number is a fixed step.
    """

    step_size: Literal["adaptive", "theory"] | float = "adaptive"

    def __post_init__(self) -> None:
        check_step_size(self.step_size, rules=("adaptive", "theory"))

    def start(self, seat: Seat, prediction: Floats, rng: np.random.Generator) -> LearnerState:
        theory = 1 / (128 * seat.num_players * math.sqrt(seat.horizon) * seat.max_actions)
        step = {"adaptive": 0.0, "theory": theory}.get(str(self.step_size), self.step_size)
        return _LogBarrierState(seat, prediction, float(step))


class _LogBarrierState:
    def __init__(self, seat: Seat, prediction: Floats, fixed_step: float) -> None:
        self._shape, self._fixed_step = seat.shape, fixed_step
        self._least_error = least_error(seat)
        actions = seat.shape[2]
        self._played = to_blocks(seat.uniform(), fill=1 / actions)
        self._matrices = self._played[:, None].repeat(actions, axis=1)
        self._sums = np.where(self._matrices > 0, 0.0, -np.inf)
        self._errors = np.zeros_like(self._played)
        self._roots = np.ones_like(self._played)

        # The first prediction sets m and N but must not enter L. So cancel it there beforehand,
        # and observe it as a round with no decay.
        self._predictions = np.zeros_like(self._matrices)
        self._sums -= self._played[:, :, None] * to_blocks(prediction, fill=0.0)[:, None]
        self.observe(prediction, 1.0)

    def act(self) -> Floats:
        return self._policy

    def observe(self, utility: Floats, decay: float) -> None:
        # The next policy is found in the same pass, while each block is in the cache.
        policy = np.empty(self._shape)
        actions = self._shape[2]
        split(
            log_barrier_round,
            len(self._sums),
            20 * self._sums.size,
            np.ascontiguousarray(utility, np.float64).reshape(self._shape).reshape(-1, actions),
            decay,
            self._fixed_step,
            self._least_error,
            self._sums,
            self._errors,
            self._roots,
            self._matrices,
            self._predictions,
            self._played,
            policy.reshape(-1, actions),
        )
        self._policy = freeze(policy)
