"""What the mediator does to attain each point: a lottery over joint actions with promises."""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints, owners_of, spans, starts_of
from markov_ce._support.kernels import inlined
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.operator import Promise


class Plays(NamedTuple):
    """An *entry* is one outcome of a point's lottery."""

    starts: Ints  # By point: where its entries begin.
    joints: Ints
    chances: Floats
    promises: Ints  # By entry: where its signals and their promised points begin.
    signals: Ints
    promised: Ints

    def entries(self, stage: Stage, states: Ints) -> tuple[Ints, Ints]:
        """Each entry's point and its row of the stage, given each point's state."""
        owners = owners_of(self.starts)
        return owners, states[owners] * stage.actions.shape[1] + self.joints

    def only(self, points: Ints) -> "Plays":
        owners, entries = spans(self.starts, points)
        items, sizes = spans(self.promises, entries)[1], np.diff(self.promises)[entries]
        return Plays(
            starts_of(np.bincount(owners, minlength=len(points))),
            *(self.joints[entries], self.chances[entries], starts_of(sizes)),
            *(self.signals[items], self.promised[items]),
        )


def no_plays(points: int) -> Plays:
    starts, promises, nothing = (np.zeros(size, np.int64) for size in (points + 1, 1, 0))
    return Plays(starts, nothing, np.zeros(0), promises, nothing, nothing)


def joined(parts: list[Plays]) -> Plays:
    """One list of all their points. What they promise keeps its numbers."""
    tables = dict(zip(Plays._fields, zip(*parts, strict=True), strict=True))
    for name in ("starts", "promises"):
        tables[name] = (starts_of(np.concatenate(list(map(np.diff, tables[name])))),)
    return Plays._make(map(np.concatenate, tables.values()))


@inlined
def recall(plays: Plays, entry: int, columns: Floats, promise: Promise) -> int:
    """Write an entry's promise, with its points as they now are in `columns`. Give its size."""
    first, size = plays.promises[entry], plays.promises[entry + 1] - plays.promises[entry]
    for k in range(size):
        promise.signals[k], promise.indices[k] = plays.signals[first + k], plays.promised[first + k]
        promise.places[promise.signals[k]] = k
        for i in range(len(columns)):
            promise.points[k, i] = columns[i, promise.indices[k]]
    return size
