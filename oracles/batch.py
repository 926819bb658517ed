"""Oracles that answer for many players in one call."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from markov_ce._support.arrays import Floats, freeze
from markov_ce.envs.protocol import AnswersMany, ManyMarginals
from markov_ce.oracles.protocol import Seats
from markov_ce.oracles.rounds import Rounds


def batch_oracles(game: AnswersMany, batches: Sequence[Seats]) -> list["ManyOracle"]:
    """One oracle for each batch. Every player must be in just one."""
    rounds = Rounds(batches, partial(_marginals, game, batches))
    return [ManyOracle(rounds, place, seats) for place, seats in enumerate(batches)]


def _marginals(
    game: AnswersMany, batches: Sequence[Seats], policies: Sequence[Floats]
) -> ManyMarginals:
    horizon, *cells = batches[0][0].shape
    if len(batches) == 1:
        return game.many_marginals(policies[0].reshape(horizon, -1, *cells))
    table = np.empty((horizon, sum(map(len, batches)), *cells))
    for seats, policy in zip(batches, policies, strict=True):
        table[:, seats.players] = policy.reshape(horizon, -1, *cells)
    return game.many_marginals(freeze(table))


class ManyOracle:
    """A `BatchOracle`. Each player's answer depends on no other player's `values`."""

    def __init__(self, rounds: Rounds[ManyMarginals], place: int, seats: Seats) -> None:
        self._rounds, self._place, self._players = rounds, place, seats.players

    def submit(self, t: int, policy: Floats) -> None:
        self._rounds.submit(self._place, t, policy)

    def query(self, t: int, h: int, values: Floats) -> Floats:
        by_player = values.reshape(len(self._players), -1, values.shape[1])
        answers = self._rounds.model(t).expect_many(self._players, h, by_player)
        return answers.reshape(len(values), -1, values.shape[1])

    def skip_to(self, t: int) -> None:
        self._rounds.skip_to(self._place, t)
