"""What the rest of the library needs from a game."""

from collections.abc import Sequence
from typing import Protocol, TypeGuard, cast, runtime_checkable

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.overrides import stands_in
from markov_ce.envs.spec import GameSpec


class Marginals(Protocol):
    """A game's expectations over the other players, under one product policy."""

    def expect(self, player: int, h: int, values: Floats, *, rewards: bool = True) -> Floats:
        """`[(r_h + γ P_h V) π_-i](s, a_i)` for each column `V` of `values`: `[S, K] -> [S, A, K]`.

        `r` is net of the player's `spec.reward_offsets`, and is left out if `rewards` is false.
        Illegal actions and terminal states get 0. Several threads may ask at once.
        """

    def advance(self, h: int, chances: Floats) -> Floats:
        """The chances `[S]` of the states after step `h`, given those before it.

        What is in a terminal state beforehand has left the game, and is dropped.
        """


@runtime_checkable
class MarkovGame(Protocol):
    """A general-sum Markov game. Steps `h` count from 0."""

    @property
    def spec(self) -> GameSpec:
        """Everything about the game but its rewards and transitions."""

    def sample(
        self, h: int, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Play legal `actions[B, n]` in `states[B]`: next states `[B]` and rewards `[B, n]`.

        A terminal state stays where it is and pays nothing.
        """

    def marginals(self, policies: Sequence[Floats]) -> Marginals:
        """Fix one round's policies: a read-only array `[H, S, A_i]` for each player."""


class ManyMarginals(Marginals, Protocol):
    def expect_many(self, players: Ints, h: int, values: Floats, *, rewards: bool = True) -> Floats:
        """`expect` for each of `m` players, bit for bit: `[m, S, K] -> [m, S, A, K]`."""


class AnswersMany(MarkovGame, Protocol):
    """A game whose players all have `A` actions, and which can answer many of them in one call."""

    def many_marginals(self, policies: Floats) -> ManyMarginals:
        """`marginals`, for one read-only array `[H, n, S, A]` of all the players' policies."""


class MayBeStationary(Protocol):
    """A game that can say that `sample` is the same at every step."""

    @property
    def is_stationary(self) -> bool: ...


def answers_many(game: MarkovGame) -> TypeGuard[AnswersMany]:
    return stands_in(game, "many_marginals", "marginals")


def is_stationary(game: MarkovGame) -> bool:
    return stands_in(game, "is_stationary", "sample") and cast(MayBeStationary, game).is_stationary
