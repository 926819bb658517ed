"""Optimistic Hedge, the learner of Zhang, Liu, Wang, Xiong, Li and Bai (2022).

A cell plays `x ∝ exp(η (L + m))`, where `L` is the weighted sum of its utilities over `w_t` and
`m` is the latest one. It has no sub-learners, so it bounds external regret and not swap regret.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from markov_ce._support.arrays import Floats, freeze
from markov_ce.agents.learners.protocol import LearnerState, StartsMany
from markov_ce.agents.learners.step_size import check_step_size, least_errors
from markov_ce.oracles.protocol import Seats


@dataclass(frozen=True, kw_only=True)
class OptimisticHedge(StartsMany):
    """A baseline that promises only a *coarse* correlated equilibrium.

    A run's `gap` is still the CE bound, which need not fall. `evaluate` gives the CCE bound.

    Parameters
    ----------
    step_size
        A fixed step, or "adaptive": one over the root of the cell's weighted squared misses.

    Raises
    ------
    ValueError
        If the step size is neither.
    """

    step_size: Literal["adaptive"] | float = "adaptive"

    def __post_init__(self) -> None:
        check_step_size(self.step_size, rules=("adaptive",))

    def start_many(self, seats: Seats, prediction: Floats) -> LearnerState:
        """:meta private:"""
        step = None if self.step_size == "adaptive" else float(self.step_size)
        return _HedgeState(seats, prediction, step)


class _HedgeState:
    def __init__(self, seats: Seats, prediction: Floats, fixed_step: float | None) -> None:
        self._fixed_step, self._least_error = fixed_step, least_errors(seats)[:, None]
        self._legal = seats.legal
        self._sums = np.where(seats.legal, np.zeros(seats.shape), -np.inf)
        self._prediction = prediction
        self._errors = self._squared_norm(prediction)

    def act(self) -> Floats:
        step = self._fixed_step or 1 / np.sqrt(self._errors + self._least_error)
        scores = step * (self._sums + self._prediction)
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return freeze(weights / weights.sum(axis=-1, keepdims=True))

    def observe(self, utility: Floats, decay: float) -> None:
        self._errors = decay**2 * (self._errors + self._squared_norm(utility - self._prediction))
        self._sums, self._prediction = decay * (self._sums + utility), utility

    def snapshot(self) -> dict[str, Floats]:
        return {"sums": self._sums, "prediction": self._prediction, "errors": self._errors}

    def restore(self, arrays: Mapping[str, Floats]) -> None:
        self._sums, self._prediction = arrays["sums"], arrays["prediction"]
        self._errors = arrays["errors"]

    def _squared_norm(self, miss: Floats) -> Floats:
        """The sup norm, after the best shift by a constant."""
        high = miss.max(axis=-1, keepdims=True, where=self._legal, initial=-np.inf)
        low = miss.min(axis=-1, keepdims=True, where=self._legal, initial=np.inf)
        return ((high - low) / 2) ** 2
