"""The record of a run."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from markov_ce._support.arrays import Floats, freeze


class Certified(Protocol):
    """One player's results so far."""

    @property
    def value(self) -> float: ...
    @property
    def gap(self) -> float: ...
    @property
    def state_values(self) -> Floats: ...
    @property
    def state_gaps(self) -> Floats: ...


class Record(NamedTuple):
    """One row of `Solution.history`, as a callback gets it."""

    iteration: int
    seconds: float
    gaps: Floats
    values: Floats


class History:
    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._records: list[Record] = []

    def add(self, iteration: int, players: Sequence[Certified]) -> Record:
        gaps = freeze(np.array([player.gap for player in players]))
        values = freeze(np.array([player.value for player in players]))
        self._records.append(Record(iteration, time.perf_counter() - self._began, gaps, values))
        return self._records[-1]

    def table(self) -> np.recarray[Any, Any]:
        by_player = (np.float64, self._records[0].gaps.shape)
        columns = np.dtype(
            {"names": Record._fields, "formats": [np.int64, np.float64, by_player, by_player]}
        )
        return np.array(list(map(tuple, self._records)), columns).view(np.recarray)
