"""How a tabular game is stored, and how it is sampled.

A *row* is a state and a joint action, numbered in C order. A row is *played* if its state is not
terminal and all its actions are legal. The other rows have no successors and a reward of 0.
"""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markov_ce._support.arrays import Bools, Floats, FrozenArrays, Ints
from markov_ce._support.kernels import tiered_kernel


@dataclass(frozen=True, eq=False)
class Successors(FrozenArrays):
    """Compressed sparse rows. The indices are unsigned, which spares the kernels a sign test."""

    starts: NDArray[np.uint64]
    states: NDArray[np.uint32]
    probabilities: Floats

    @classmethod
    def of(cls, starts: Ints, states: Ints, probabilities: Floats) -> Self:
        return cls(starts.astype(np.uint64), states.astype(np.uint32), probabilities)

    @classmethod
    def of_dense(cls, matrix: Floats) -> Self:
        rows, states = matrix.nonzero()
        return cls.of(rows.searchsorted(np.arange(len(matrix) + 1)), states, matrix[rows, states])

    @property
    def arrays(self) -> tuple[NDArray[Any], NDArray[Any], Floats]:
        return self.starts, self.states, self.probabilities

    def advance(self, flows: Floats, num_states: int) -> Floats:
        """The chances `[S]` of the next states, given those of the rows."""
        chances = np.zeros(num_states)
        _advance(flows.ravel(), self.starts, self.states, self.probabilities, chances)
        return chances

    def matrix(self, num_states: int) -> Any:
        """A SciPy matrix `[rows, S]` of these rows."""
        from scipy.sparse import csr_array

        parts = self.probabilities, self.states.astype(np.int64), self.starts.astype(np.int64)
        return csr_array(parts, shape=(len(self.starts) - 1, num_states))


@dataclass(frozen=True, eq=False)
class Outcomes(FrozenArrays):
    """Successors that each pay their own rewards `[n, entries]`, as a goal pays only if scored."""

    successors: Successors
    rewards: Floats


@dataclass(frozen=True, eq=False)
class Tables(FrozenArrays):
    """Expected rewards `[n, rows]` and transitions: one of each a step, or one for all steps."""

    rewards: tuple[Floats, ...]
    transitions: tuple[Successors, ...]
    outcomes: Outcomes | None = None

    @property
    def stationary(self) -> bool:
        return len(self.rewards) == len(self.transitions) == 1

    def at(self, h: int) -> tuple[Floats, Successors]:
        return self.rewards[h % len(self.rewards)], self.transitions[h % len(self.transitions)]

    def fingerprint(self, action_counts: tuple[int, ...]) -> str:
        # The rows' starts tell which actions are legal and which states are terminal.
        digest = hashlib.sha256(repr(action_counts).encode())
        for array in (*self.rewards, *(part for step in self.transitions for part in step.arrays)):
            digest.update(array.data)
        return digest.hexdigest()

    def sample(
        self, h: int, states: Ints, actions: Ints, counts: Ints, terminal: Bools, draws: Floats
    ) -> tuple[Ints, Floats, int]:
        """Next states, rewards, and the first sample that cannot be played (-1 if none)."""
        if self.outcomes is None:
            rewards, successors = self.at(h)
        else:
            rewards, successors = self.outcomes.rewards, self.outcomes.successors
        next_states = np.empty(len(states), np.int64)
        paid = np.zeros(actions.shape)
        table = (counts, terminal, *successors.arrays, rewards, self.outcomes is not None)
        arguments: Any = (states, actions, draws, *table, next_states, paid)
        fault = _sample(*arguments)
        return next_states, paid, fault


@tiered_kernel
def _advance(
    flows: Floats, starts: Ints, successors: Ints, probabilities: Floats, chances: Floats
) -> None:
    for row in range(len(flows)):
        if flows[row] > 0.0:
            for entry in range(starts[row], starts[row + 1]):
                chances[successors[entry]] += flows[row] * probabilities[entry]


@tiered_kernel
def _sample(
    states: Ints,
    actions: Ints,
    draws: Floats,
    counts: Ints,
    terminal: Bools,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
    rewards: Floats,
    pay_by_outcome: bool,
    next_states: Ints,
    paid: Floats,
) -> int:
    """The passes are kept apart and nearly free of branches, so that many loads run at once."""
    rows, entries = np.empty((2, len(states)), np.uint64)
    one = np.uint64(1)
    for k in range(len(states)):
        row = states[k]
        if not 0 <= row < len(terminal):
            return k
        is_over, is_known = terminal[np.uint64(row)], True
        for i in range(len(counts)):
            is_known &= (actions[k, i] >= 0) & (actions[k, i] < counts[i])
            row = row * counts[i] + actions[k, i] * (not is_over)
        rows[k] = row
        if not (is_over or (is_known and starts[rows[k]] < starts[rows[k] + one])):
            return k
    for k in range(len(states)):
        entry, end = starts[rows[k]], starts[rows[k] + one]
        if entry < end:  # A terminal state has no entries.
            left = draws[k] - probabilities[entry]
            entry += np.uint64((left >= 0.0) & (entry + one < end))
            while (left - probabilities[entry] >= 0.0) & (entry + one < end):
                left, entry = left - probabilities[entry], entry + one
        entries[k] = entry
    for k in range(len(states)):
        next_states[k] = states[k]
        if not terminal[np.uint64(states[k])]:
            next_states[k] = successors[entries[k]]
            for i in range(len(counts)):
                paid[k, i] = rewards[i, entries[k] if pay_by_outcome else rows[k]]
    return -1
