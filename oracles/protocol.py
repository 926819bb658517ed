"""What an agent needs from its oracle (Remark 1)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from markov_ce._support.arrays import Bools, Floats, FrozenArrays, Ints, freeze
from markov_ce._support.distributions import uniform_policy


@dataclass(frozen=True, eq=False, kw_only=True)
class Seat(FrozenArrays):
    """All that an agent is told before play. It holds no rewards and no transitions.

    Attributes
    ----------
    player, name
        The player's index, and its name for messages.
    num_players, max_actions
        `n` and `A_max`, which set the step size of Theorem 2.
    horizon
        The number of steps, `H`.
    endless
        Whether the game goes on after those steps, and play then starts again.
    recency
        `k` in the averaging rate `α_t = (k + 1)/(k + t)`. In the paper it is `H` (equation 1).
    states
        The game's own index of each of the seat's `S` states. `solve_backward` seats a learner at
        only some of them.
    legal
        The player's own legal actions, `[S, A]`.
    initial
        The distribution `[S]` of the first state.
    discount
        The player's discount.
    reward_bounds
        The player's least and greatest expected one-step reward.
    reward_scale
        The size of its typical rewards, which ignores outliers.
    reward_offset
        What the oracle takes off each reward. It is 0 unless the rewards are like `10⁹ + small`.
    """

    player: int
    name: str
    num_players: int
    max_actions: int
    horizon: int
    endless: bool
    recency: int
    legal: Bools
    initial: Floats
    discount: float
    reward_bounds: tuple[float, float]
    reward_scale: float
    reward_offset: float
    states: Ints

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """`(H, S, A)`: the shape of the player's policies and utilities."""
        states, actions = self.legal.shape
        return self.horizon, states, actions

    @cached_property
    def reward_range(self) -> float:
        """The width of `reward_bounds`, or 1 if that is 0."""
        low, high = self.reward_bounds
        return high - low or 1.0

    def uniform(self) -> Floats:
        """The uniform policy on the legal actions, `[H, S, A]`."""
        return uniform_policy(self.legal, self.horizon)


class Seats(tuple[Seat, ...]):
    """A *batch*: the seats of `m` players with the same shape, whose states are laid end to end.

    Its policies are `[H, m·S, A]`. Every kernel treats each state alone, so a player's numbers do
    not depend on who else is in its batch.
    """

    @cached_property
    def name(self) -> str:
        return self[0].name + f" and {len(self) - 1:,} more players" * (len(self) > 1)

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        horizon, states, actions = self[0].shape
        return horizon, len(self) * states, actions

    @cached_property
    def players(self) -> Ints:
        return freeze(np.array([seat.player for seat in self]))

    @cached_property
    def legal(self) -> Bools:
        return freeze(np.concatenate([seat.legal for seat in self]))

    def uniform(self) -> Floats:
        return uniform_policy(self.legal, self.shape[0])

    def by_state(self, numbers: Iterable[float]) -> Floats:
        """Spread one number a player over its states, `[m·S]`."""
        return np.fromiter(numbers, np.float64).repeat(self[0].shape[1])

    def by_player(self, array: Floats) -> Floats:
        """The view `[m, H, S, ...]` of an array `[H, m·S, ...]`."""
        return array.reshape(len(array), len(self), -1, *array.shape[2:]).swapaxes(0, 1)


class BatchOracle(Protocol):
    """The calls of an `Oracle`, with `m·S` states for a batch. Any oracle serves a batch of one."""

    def submit(self, t: int, policy: Floats) -> None: ...

    def query(self, t: int, h: int, values: Floats) -> Floats: ...


class Oracle(Protocol):
    """One player's window on the game: it says what each action is worth against the others.

    Those of `make_oracles` also have the two parts of `query`: `reward(t, h)` and
    `transition(t, h, values)`.
    """

    @property
    def seat(self) -> Seat:
        """The `Seat`: all that the player is told before play."""

    def submit(self, t: int, policy: Floats) -> None:
        """Play a policy.

        Parameters
        ----------
        t
            The round, from 1. In round 0 everyone plays uniformly.
        policy
            The probability of each of the player's actions, `[H, S, A]`.

        Raises
        ------
        ValueError
            If the player is out of step with the others, or this is no policy.
        """

    def query(self, t: int, h: int, values: Floats) -> Floats:
        """Reward plus later value, by the player's own action: `[(r_h + γ P_h V) π_-i](s, a_i)`.

        Parameters
        ----------
        t, h
            The round and the step.
        values
            `K` columns `V` of values of the next state, `[S, K]`.

        Returns
        -------
        numpy.ndarray
            `[S, A, K]`. `r` is net of `seat.reward_offset`.

        Raises
        ------
        ValueError
            Unless every player is in round `t`.
        """


class ResumableOracle(Protocol):
    """An oracle that can join a run in the middle."""

    def skip_to(self, t: int) -> None:
        """Take up a run whose round `t` is over."""
