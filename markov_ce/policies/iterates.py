"""Many rounds of policies, held in chunks that may be in memory or on disk."""

import bisect
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays, Ints, freeze
from markov_ce.envs.spec import GameSpec
from markov_ce.oracles.protocol import Seats
from markov_ce.policies.draws import draw_rows

_CHUNK_BYTES, _CHUNK_ROUNDS = 2**25, 1024
# Each player has a view of each chunk, which must be small beside its part of the chunk.
_BYTES_A_PLAYER = 2048


class Iterates(FrozenArrays, Sequence[tuple[Floats, ...]]):
    """`iterates[k][i]` is player `i`'s array `[H, S, A_i]` in round `k + 1`.

    `chunks[i][c]` is its read-only array `[lengths[c], H, S, A_i]`.
    """

    def __init__(self, chunks: Sequence[Sequence[Floats]], lengths: Sequence[int]) -> None:
        self.chunks, self.lengths = tuple(chunks), tuple(lengths)
        self._starts = [0, *itertools.accumulate(lengths)]
        # NumPy sorts narrow integers in linear time.
        numbers = np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths)))
        self._chunk_of = numbers.repeat(lengths)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, k: Any) -> Any:
        if isinstance(k, slice):
            return [self[j] for j in range(len(self))[k]]
        k = range(len(self))[operator.index(k)]
        c = bisect.bisect(self._starts, k) - 1
        return tuple(chunks[c][k - self._starts[c]] for chunks in self.chunks)

    def of_player(self, player: int) -> "Iterates":
        return Iterates([self.chunks[player]], self.lengths)

    def draw(self, rounds: Ints, h: int, states: Ints, uniforms: Floats) -> Ints:
        """The actions `[n, B]` of `B` plays, each of its own round and state."""
        chunk_of = self._chunk_of[rounds]
        order, ends = np.argsort(chunk_of, kind="stable"), np.bincount(chunk_of).cumsum()
        actions = np.empty(uniforms.shape, np.int64)
        for c in np.flatnonzero(np.diff(ends, prepend=0)).tolist():
            plays = order[ends[c - 1] if c else 0 : ends[c]]
            _, horizon, count, _ = self.chunks[0][c].shape
            rows = ((rounds[plays] - self._starts[c]) * horizon + h) * count + states[plays]
            for i, chunks in enumerate(self.chunks):
                actions[i, plays] = draw_rows(chunks[c], rows, uniforms[i, plays])
        return actions


class Recorder:
    """Collects a run's rounds in memory. A chunk has an array `[m, rounds, H, S, A]` a batch."""

    def __init__(self, batches: Sequence[Seats]) -> None:
        self._batches, self._players = batches, sum(map(len, batches))
        size = max(_CHUNK_BYTES, _BYTES_A_PLAYER * self._players)
        round_bytes = 8 * sum(math.prod(seats.shape) for seats in batches)
        self._size = min(max(size // round_bytes, 1), _CHUNK_ROUNDS)
        self._chunks, self._rounds = [list[Floats]() for _ in batches], [0] * len(batches)

    def add(self, batch: int, policy: Floats) -> None:
        """Each batch may be added to by a thread of its own."""
        seats, chunks = self._batches[batch], self._chunks[batch]
        if not (place := self._rounds[batch] % self._size):
            chunks.append(np.empty((len(seats), self._size, *seats[0].shape)))
        chunks[-1][:, place] = seats.by_player(policy)
        self._rounds[batch] += 1

    def iterates(self) -> Iterates:
        lengths = np.diff([*range(0, self._rounds[0], self._size), self._rounds[0]]).tolist()
        by_player: dict[int, tuple[Floats, ...]] = {}
        for seats, chunks in zip(self._batches, self._chunks, strict=True):
            filled = [freeze(chunk)[:, :k] for chunk, k in zip(chunks, lengths, strict=True)]
            by_player.update(zip(seats.players.tolist(), zip(*filled, strict=True), strict=True))
        return Iterates([by_player[i] for i in range(self._players)], lengths)


def iterate_bytes(spec: GameSpec) -> int:
    return 8 * spec.steps * spec.num_states * sum(spec.action_counts)
