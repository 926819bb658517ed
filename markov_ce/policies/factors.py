"""A policy's play in some of the seats, when other policies hold the rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats


class Factor(NamedTuple):
    """What some `seats` play, independently of all others.

    It has `T` rounds, among which an index moves as in a `MixturePolicy`. Given the round, the
    `tables` draw independently. Each is a list of chunks `[t, H, S, A, ...]` of the rounds, with an
    axis of actions for each of its own seats.
    """

    seats: tuple[int, ...]
    tables: Sequence[Sequence[Floats]]

    @property
    def rounds(self) -> int:
        return sum(map(len, self.tables[0]))

    @property
    def period(self) -> int:
        """The steps after which it starts again."""
        return self.tables[0][0].shape[1]

    def at(self, step: Any) -> Floats:
        """The seats' chances `[T, S, A, ...]`. An array of steps adds an axis after `T`."""
        joint, *others = [
            np.concatenate([chunk[:, step % self.period] for chunk in table])
            for table in self.tables
        ]
        for table in others:  # Each is one seat's.
            earlier_seats = tuple(range(table.ndim - 1, joint.ndim))
            joint = joint[..., None] * np.expand_dims(table, earlier_seats)
        return joint
