"""A player who does not learn."""

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, freeze
from markov_ce._support.checks import real_array
from markov_ce._support.distributions import policy_table
from markov_ce.agents.learners.protocol import LearnerState
from markov_ce.oracles.protocol import Seat


class FixedPlay(FrozenArrays):
    """Takes a learner's seat, and plays one policy in every round.

    Its agent still certifies it, so its `gap` bounds what it loses by not learning.

    Parameters
    ----------
    table
        The probabilities `[H, S, A]`, or `[S, A]` for all steps, or `[A]` for all states too.
    """

    def __init__(self, table: ArrayLike) -> None:
        self._table = freeze(real_array(table, "table").astype(np.float64))

    def start(self, seat: Seat, prediction: Floats, rng: np.random.Generator) -> LearnerState:
        table = self._table
        if table.ndim and table.shape == seat.shape[-table.ndim :]:
            table = np.broadcast_to(table, seat.shape)
        name = f"The fixed policy of {seat.name}"
        return _FixedState(policy_table(table, name, seat.shape, seat.legal))

    def __repr__(self) -> str:
        return f"FixedPlay(shape={self._table.shape})"


class _FixedState:
    def __init__(self, policy: Floats) -> None:
        self._policy = policy

    def act(self) -> Floats:
        return self._policy

    def observe(self, utility: Floats, decay: float) -> None:
        pass
