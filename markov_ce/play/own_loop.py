"""Numbering a mix's episodes in a user's own loop, which gives no cue.

Two mixes with equal seeds get equal numbers there, and such a loop names no seats. So a mix takes a
new seat when it finds another in step with it. One that only replays another's episodes does not.
"""

import itertools
import weakref

from markov_ce._support.seeds import stream

_ticks = itertools.count(1)
# By the number and the seat of its present episode.
_counters: weakref.WeakValueDictionary[tuple[int, int], "EpisodeCounter"] = (
    weakref.WeakValueDictionary()
)


class EpisodeCounter:
    """`episode` and `seat` decide a draw. `tick` orders the latest advances of all counters."""

    def __init__(self, seed: int | None) -> None:
        self._numbers = stream(seed, "mix")
        self.episode = 0
        self.seat = 0
        self.tick = 0

    def advance(self) -> None:
        if _counters.get((self.episode, self.seat)) is self:
            del _counters[self.episode, self.seat]
        self.episode = int(self._numbers.integers(2**63))
        while (other := _counters.get((self.episode, self.seat))) and other.tick > self.tick:
            self.seat += 1
        self.tick = next(_ticks)
        _counters[self.episode, self.seat] = self
