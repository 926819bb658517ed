"""A player who does not learn."""

import zlib

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints, freeze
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

    advice = "This player does not learn. Give it math.inf in a list of target_gap."

    def __init__(self, table: ArrayLike) -> None:
        self._table = freeze(real_array(table, "table").astype(np.float64))

    def start(self, seat: Seat, prediction: Floats, rng: np.random.Generator) -> LearnerState:
        """Begin a run. `seat`, `prediction`, `rng` and the result are as in `Learner.start`."""
        table = self._table
        if table.ndim and table.shape == seat.shape[-table.ndim :]:
            table = np.broadcast_to(table, seat.shape)
        name = f"The fixed policy of {seat.name}"
        return _FixedState(policy_table(table, name, seat.shape, seat.legal))

    def on_states(self, states: Ints, count: int) -> "FixedPlay":
        """The same play in some of a game's `count` states, for `solve_backward`.

        :meta private:
        """
        if self._table.ndim > 1 and self._table.shape[:-1] != (count,):
            raise ValueError(
                f"The fixed policy has shape {self._table.shape}. solve_backward takes one that is "
                f"the same at every step, as ({count}, actions). Use solve for any other."
            )
        return FixedPlay(self._table[states]) if self._table.ndim == 2 else self

    def __repr__(self) -> str:
        checksum = zlib.crc32(self._table.tobytes())  # It tells a resumed run of another table.
        return f"FixedPlay(shape={self._table.shape}, checksum={checksum:08x})"


class _FixedState:
    def __init__(self, policy: Floats) -> None:
        self._policy = policy

    def act(self) -> Floats:
        return self._policy

    def observe(self, utility: Floats, decay: float) -> None:
        pass

    def snapshot(self) -> dict[str, Floats]:
        return {}

    def restore(self, arrays: object) -> None:
        pass
