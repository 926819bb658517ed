"""BM-OFTRL-LogBar (Algorithm 4).

Sub-learner `a` of a cell plays `M[a] = argmax_x η⟨x, L[a] + m[a]⟩ + Σ_b log x[b]`. `L[a]` is the
weighted sum of its utilities, over the current weight `w_t`, and `m[a]` is its latest utility.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.lanes import to_blocks
from markov_ce.agents.learners.blum_mansour import log_barrier_round
from markov_ce.agents.learners.blum_mansour_state import BlumMansourState
from markov_ce.agents.learners.protocol import LearnerState, StartsMany
from markov_ce.agents.learners.step_size import check_step_size, least_errors
from markov_ce.oracles.protocol import Seats


@dataclass(frozen=True, kw_only=True)
class LogBarrier(StartsMany):
    """The paper's swap-regret learner.

    Parameters
    ----------
    step_size
        "adaptive" gives each sub-learner its own step, from its own prediction errors. "theory"
        is the step of Theorem 2, which is very slow. A number is a fixed step.

    Raises
    ------
    ValueError
        If the step size is none of these.
    """

    step_size: Literal["adaptive", "theory"] | float = "adaptive"

    advice = (
        "Raise max_iterations or target_gap. PredictiveRegretMatching() usually needs fewer "
        "iterations, and solve_lp is faster still on a game with tables."
    )

    def __post_init__(self) -> None:
        check_step_size(self.step_size, rules=("adaptive", "theory"))

    def start_many(self, seats: Seats, prediction: Floats) -> LearnerState:
        """:meta private:"""
        seat = seats[0]
        theory = 1 / (128 * seat.num_players * math.sqrt(seat.horizon) * seat.max_actions)
        step = {"adaptive": 0.0, "theory": theory}.get(str(self.step_size), self.step_size)
        return _LogBarrierState(seats, prediction, float(step))


class _LogBarrierState(BlumMansourState):
    def __init__(self, seats: Seats, prediction: Floats, fixed_step: float) -> None:
        super().__init__(seats)
        floors = to_blocks(np.tile(least_errors(seats), seats.shape[0])[:, None], 1.0)
        self._steps = fixed_step, floors
        played, matrices = self._blocks["played"], self._blocks["matrices"]
        # The first prediction sets m and N but must not enter L. So cancel it there beforehand,
        # and observe it as a round with no decay.
        cancelled = -played[:, :, None] * to_blocks(prediction, fill=0.0)[:, None]
        self._blocks |= {
            "sums": np.where(matrices > 0, cancelled, -np.inf),
            "errors": np.zeros_like(played),
            "roots": np.ones_like(played),
            "predictions": np.zeros((len(played), 2, *played.shape[1:])),
        }
        self.observe(prediction, 1.0)

    def observe(self, utility: Floats, decay: float) -> None:
        blocks = (self._blocks[name] for name in ("sums", "errors", "roots", "predictions"))
        self._run(log_barrier_round, utility, decay, *self._steps, *blocks)
