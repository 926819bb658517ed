"""What the compiled swap-regret learners have in common."""

from collections.abc import Callable, Mapping

import numpy as np

from markov_ce._support.arrays import Floats, Ints, freeze
from markov_ce._support.lanes import fill_blocks, from_blocks, keep_lanes, to_blocks
from markov_ce._support.threads import split
from markov_ce.oracles.protocol import Seats


class BlumMansourState:
    """A learner's named arrays, in the block layout of `_support.lanes`.

    The policy `x` and each sub-learner's row of `M` start uniform.
    """

    def __init__(self, seats: Seats) -> None:
        self._policy = seats.uniform()
        played = to_blocks(self._policy, fill=1 / seats.shape[2])
        matrices = played[:, None].repeat(seats.shape[2], axis=1)
        self._blocks = {"played": played, "matrices": matrices}

    def act(self) -> Floats:
        return self._policy

    def keep(self, states: Ints) -> None:
        self._blocks = {name: keep_lanes(array, states) for name, array in self._blocks.items()}
        self._policy = freeze(self._policy.take(states, axis=1))

    def snapshot(self) -> dict[str, Floats]:
        steps, states, _ = self._policy.shape
        cells = {name: from_blocks(array, steps * states) for name, array in self._blocks.items()}
        return {name: rows.reshape(steps, states, *rows.shape[1:]) for name, rows in cells.items()}

    def restore(self, arrays: Mapping[str, Floats]) -> None:
        for name, array in self._blocks.items():
            fill_blocks(array, np.concatenate(arrays[name]))
        self._policy = freeze(arrays["played"].copy())

    def _run(self, kernel: Callable[..., None], utility: Floats, *arguments: object) -> None:
        """Observe, and find the next policy in the same pass, while each block is in the cache."""
        utility, matrices = np.asarray(utility, np.float64), self._blocks["matrices"]
        if utility.shape != self._policy.shape:
            raise ValueError(f"utility has shape {utility.shape}, not {self._policy.shape}.")
        policy: Floats = np.empty(self._policy.shape)
        rows = (-1, policy.shape[-1])
        outputs = matrices, self._blocks["played"], policy.reshape(rows)
        work = 20 * matrices.size
        split(kernel, len(matrices), work, utility.reshape(rows), *arguments, *outputs)
        self._policy = freeze(policy)
