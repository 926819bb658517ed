"""Oracles for one step's one-shot games, which agents see as a game of horizon 1."""

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.lanes import keep_lanes
from markov_ce.oracles.protocol import Seat
from markov_ce.solvers.induction.learning.products import expect_stages


class Stages:
    """The games `payoffs[blocks, n, J, lanes]`, and all players' `played` and `paid` this round.

    Those two are `[ΣA_i, stages]`. Its one user keeps the agents in step, so it checks no rounds.
    """

    def __init__(self, payoffs: Floats, seats: list[Seat]) -> None:
        self._payoffs, self._answered = payoffs, -1
        self.firsts = np.cumsum([0, *(seat.shape[2] for seat in seats)])
        self._seat(seats)
        for oracle in self.oracles:
            oracle.submit(0, oracle.seat.uniform())

    def keep(self, stages: Ints, seats: list[Seat]) -> None:
        """Go on with only these stages, and with new `oracles`."""
        self._payoffs = keep_lanes(self._payoffs, stages)
        self._seat(seats)

    def answer(self, t: int) -> None:
        if self._answered != t:
            expect_stages(self._payoffs, self.firsts, self.played, self.paid)
            self._answered = t

    def _seat(self, seats: list[Seat]) -> None:
        self.played, self.paid = np.empty((2, self.firsts[-1], seats[0].shape[1]))
        self.oracles = [StageOracle(self, seat) for seat in seats]
        self._answered = -1


class StageOracle:
    def __init__(self, stages: Stages, seat: Seat) -> None:
        self.seat, self._stages = seat, stages
        own = slice(*stages.firsts[seat.player : seat.player + 2])
        self._played, self._paid = stages.played[own].T[None], stages.paid[own].T[..., None]

    def submit(self, t: int, policy: Floats) -> None:
        self._played[...] = policy

    def query(self, t: int, h: int, values: Floats) -> Floats:
        """Nothing follows the one step, so an agent asks about a single column of zeros."""
        self._stages.answer(t)
        return self._paid
