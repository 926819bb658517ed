"""What the rest of the library needs from a game."""

from collections.abc import Sequence
from typing import Protocol, TypeGuard, cast, runtime_checkable

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce.envs.spec import GameSpec


class Marginals(Protocol):
    """A game's expectations over the other players, under one product policy."""

    def expect(self, player: int, h: int, values: Floats, *, rewards: bool = True) -> Floats:
        """Reward plus later value, by a player's own action: `[(r_h + γ P_h V) π_-i](s, a_i)`.

        Several threads may ask at once.

        Parameters
        ----------
        player, h
            The player's index, and the step.
        values
            `K` columns `V` of values of the next state, `[S, K]`.
        rewards
            Whether to include `r`, which is net of the player's `spec.reward_offsets`.

        Returns
        -------
        numpy.ndarray
            `[S, A, K]`. Illegal actions and terminal states get 0.
        """

    def advance(self, h: int, chances: Floats) -> Floats:
        """Move a distribution of states on by one step.

        Parameters
        ----------
        h
            The step.
        chances
            The chance of each state before it, `[S]`.

        Returns
        -------
        numpy.ndarray
            The chances `[S]` after it. What was in a terminal state has left the game, and is
            dropped.
        """


@runtime_checkable
class MarkovGame(Protocol):
    """What a game must have: any object with these members is one.

    Steps `h` count from 0.
    """

    @property
    def spec(self) -> GameSpec:
        """Everything about the game but its rewards and transitions."""

    def sample(
        self, h: int, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Play one step of `B` episodes. A terminal state stays where it is and pays nothing.

        Parameters
        ----------
        h
            The step.
        states
            State indices, `[B]`.
        actions
            The indices of legal actions, `[B, n]`.
        rng
            A `numpy.random.Generator`.

        Returns
        -------
        tuple
            The next states `[B]` and the rewards `[B, n]`.
        """

    def marginals(self, policies: Sequence[Floats]) -> Marginals:
        """Fix one round's policies, to take expectations under them.

        Parameters
        ----------
        policies
            One read-only array `[H, S, A_i]` a player.

        Returns
        -------
        Marginals
            The expectations that oracles answer with.
        """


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


def is_game(candidate: object) -> TypeGuard[MarkovGame]:
    """A game's class has the members too."""
    return isinstance(candidate, MarkovGame) and not isinstance(candidate, type)


# These two are not inherited, because a subclass may have changed `marginals` or `sample`.
def answers_many(game: MarkovGame) -> TypeGuard[AnswersMany]:
    return "many_marginals" in vars(type(game))


def is_stationary(game: MarkovGame) -> bool:
    return "is_stationary" in vars(type(game)) and cast(MayBeStationary, game).is_stationary
