"""Predictive regret matching+ (Farina, Kroer and Sandholm 2021), in the Blum–Mansour frame.

Sub-learner `a` of a cell is paid `u[a] = x[a]·u`, and has the regrets `g = u[a] − ⟨M[a], u[a]⟩`:

    R[a] ← max(R[a] + g, 0)        M[a] ∝ max(R[a] + g, 0)

The second `g` predicts the next round's. There is no step size, and `R` is not discounted.
"""

from dataclasses import dataclass

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.agents.learners.blum_mansour import regret_matching_round
from markov_ce.agents.learners.blum_mansour_state import BlumMansourState
from markov_ce.agents.learners.protocol import LearnerState, StartsMany
from markov_ce.oracles.protocol import Seats

# Added to each weight, so that `M` has just one stationary distribution.
_FLOOR = 1e-30


@dataclass(frozen=True)
class PredictiveRegretMatching(StartsMany):
    """A swap-regret learner with no step size, which usually needs far fewer iterations.

    The paper's rate is not proved for it. Its guarantee is the certificate.
    """

    def start_many(self, seats: Seats, prediction: Floats) -> LearnerState:
        """:meta private:"""
        return _RegretMatchingState(seats, prediction)


class _RegretMatchingState(BlumMansourState):
    def __init__(self, seats: Seats, prediction: Floats) -> None:
        super().__init__(seats)
        self._blocks["legal"] = np.where(self._blocks["played"] > 0, 1.0, 0.0)
        self._blocks["regrets"] = np.zeros_like(self._blocks["matrices"])
        self._match(prediction, memory=0.0)

    def observe(self, utility: Floats, decay: float) -> None:
        self._match(utility, memory=1.0)

    def _match(self, utility: Floats, memory: float) -> None:
        blocks = self._blocks["legal"], self._blocks["regrets"]
        self._run(regret_matching_round, utility, memory, _FLOOR, *blocks)
