"""The description that every kind of game shares.

Finite and endless games differ only in what follows the last step: nothing, or step 0 again. Code
that goes by `successive_steps` and `period_discounts` serves both kinds.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from markov_ce._support.arrays import Bools, Floats, FrozenArrays, freeze
from markov_ce._support.checks import (
    SUM_TOLERANCE,
    real_array,
    real_number,
    unknown_name,
    whole_number,
)
from markov_ce._support.text import abridged
from markov_ce._support.units import discounted_steps, rounding_allowance
from markov_ce.envs.labels import Labels

# Any work on a longer game would take hours, however small the game.
MOST_STEPS = 10**7

Monitoring = Literal["actions", "states"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GameSpec(FrozenArrays):
    """Everything about a game but its rewards and transitions.

    It is `game.spec`. For a game of your own, make it with `game_spec`.

    Attributes
    ----------
    steps, endless
        `steps` is the horizon `H`. In an endless game it is the period of the play in question:
        the number of steps after which that starts again.
    labels
        Its `players`, `states` and `actions` are their names, in the order of their indices.
    legal
        One boolean array `[S, A_i]` a player. Every row has a legal action.
    terminal
        Boolean `[S]`. A terminal state pays nothing and ends the game.
    initial
        The distribution `[S]` of the first state.
    discounts
        Each player's discount, `[n]`.
    reward_bounds
        Each player's least and greatest expected one-step reward, `[n, 2]`. They include 0 if
        the game has terminal states.
    payoff_bounds
        The same for the rewards that the env pays, which may depend on the next state.
    reward_scales
        The size of each player's typical rewards, `[n]`. The default target is 1% of it.
    reward_offsets
        What `Marginals` takes off each player's rewards, `[n]`, to keep the digits of rewards
        like `10⁹ + small`. It is 0 in ordinary games, and in all that have terminal states.
    fingerprint
        Equal for games with the same rewards, transitions, legal actions and terminal states.
    query_size
        About how many rewards an oracle reads to answer for one step. It decides on threads.
    boards
        For a game on a grid, each state as text: rows of cells, split by spaces.
    monitoring
        What all players learn after a step: with "actions", what was played and the next state,
        and with "states", only the next state.
    """

    steps: int
    endless: bool
    labels: Labels
    legal: tuple[Bools, ...]
    terminal: Bools
    initial: Floats
    discounts: Floats
    reward_bounds: Floats
    payoff_bounds: Floats
    reward_scales: Floats
    reward_offsets: Floats
    fingerprint: str
    query_size: int
    boards: tuple[str, ...] | None = None
    monitoring: Monitoring = "actions"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.endless and self.discounts.max() >= 1:
            raise ValueError(
                "An endless game needs discounts below 1, or its values could be infinite, and "
                f"that of {self.labels.players[self.discounts.argmax()]} is 1. "
                "Give a lower discount, or a finite horizon."
            )

    @property
    def horizon(self) -> float:
        """The number of steps: a whole number, or `math.inf`."""
        return math.inf if self.endless else self.steps

    @property
    def stationary(self) -> bool:
        """Whether the play in question has no steps to tell apart.

        :meta private:
        """
        return self.endless and self.steps == 1

    @property
    def hides_actions(self) -> bool:
        """:meta private:"""
        return self.monitoring == "states"

    def with_period(self, period: int) -> Self:
        """If the game is endless, the spec for play that starts again every `period` steps.

        :meta private:
        """
        return replace(self, steps=period) if self.endless else self

    def shapes_for(self, steps: int) -> tuple[tuple[int, ...], ...]:
        """The `policy_shapes` that a policy with so many steps must have. Any period will do.

        :meta private:
        """
        return tuple((steps if self.endless else self.steps, *legal.shape) for legal in self.legal)

    def by_step(self, table: Any, axis: int = 0) -> Any:
        """A table as users get it: without its `axis` of steps if play is stationary.

        :meta private:
        """
        return table.squeeze(axis) if self.stationary else table

    @property
    def clock(self) -> int:
        """How many times a player can tell apart: from 0 to `H`, or none in an endless game.

        :meta private:
        """
        return 0 if self.endless else self.steps + 1

    def goes_on_after(self, h: int) -> bool:
        """:meta private:"""
        return self.endless or h + 1 < self.steps

    def successive_steps(self) -> Iterator[tuple[int, int]]:
        """Each step that has a next one, with that.

        :meta private:
        """
        return ((h, (h + 1) % self.steps) for h in range(self.steps) if self.goes_on_after(h))

    def period_discounts(self) -> Floats:
        """What a value after the last step is worth at the first, `[n]`: `γ^H`, or 0 at an end.

        :meta private:
        """
        return self.discounts**self.steps * self.endless

    def lengths(self) -> Floats:
        """Each player's effective horizon, `[n]`: the steps, or `1/(1 − γ)` if they have no end.

        :meta private:
        """
        if self.endless:
            return 1 / (1 - self.discounts)
        return np.full(self.num_players, 1.0 * self.steps)

    def require_finite(self, method: str, advice: str = "") -> None:
        """:meta private:"""
        if self.endless:
            raise ValueError(
                f"{method} needs a finite horizon. Cut it with game.replace(horizon=...){advice}."
            )

    @property
    def num_players(self) -> int:
        """The number of players, `n`."""
        return len(self.legal)

    @property
    def num_states(self) -> int:
        """The number of states, `S`."""
        return len(self.terminal)

    @cached_property
    def action_counts(self) -> tuple[int, ...]:
        """Each player's number of actions, `(A_1, ..., A_n)`."""
        return tuple(legal.shape[1] for legal in self.legal)

    @cached_property
    def max_actions(self) -> int:
        """The largest of `action_counts`."""
        return max(self.action_counts)

    @cached_property
    def policy_shapes(self) -> tuple[tuple[int, ...], ...]:
        """`(H, S, A_i)` for each player."""
        return tuple((self.steps, *legal.shape) for legal in self.legal)

    @property
    def agent_names(self) -> list[str]:
        """The players' keys in the env and among the oracles."""
        return [f"player_{i}" for i in range(self.num_players)]

    def allowed(self) -> list[Bools]:
        """Where a policy may put weight: on legal actions, and anywhere once the game is over.

        :meta private:
        """
        return [freeze(legal | self.terminal[:, None]) for legal in self.legal]

    def discounted_steps(self) -> Floats:
        """What a reward of 1 at every step is worth to each player from each step on, `[n, H]`.

        :meta private:
        """
        return discounted_steps(self.discounts[:, None], self.steps, self.endless)

    def averages(self, values: Floats) -> Floats:
        """Values `[..., n]` from the start, as the constant rewards that would be worth as much.

        :meta private:
        """
        return freeze(values / self.discounted_steps()[:, 0])

    def offset_values(self) -> Floats:
        """What each player's reward offset is worth from each step on, `[n, H]`.

        :meta private:
        """
        return self.reward_offsets[:, None] * self.discounted_steps()

    def largest_rewards(self) -> Floats:
        """The size of each player's largest reward, net of its offset, `[n]`.

        :meta private:
        """
        return abs(self.reward_bounds - self.reward_offsets[:, None]).max(axis=1)

    def rounding_allowances(self, rounds: int) -> Floats:
        """What each player's bound adds for rounding after this many rounds, `[n]`.

        :meta private:
        """
        return rounding_allowance(self.lengths(), self.largest_rewards(), rounds)

    def __repr__(self) -> str:
        return (
            f"GameSpec(players={self.num_players}, states={self.num_states}, "
            f"actions=({abridged(self.action_counts)}), horizon={self.horizon}"
            f"{', hidden actions' * self.hides_actions})"
        )


def read_horizon(horizon: object) -> dict[str, Any]:
    """The `steps` and `endless` of a spec."""
    if isinstance(horizon, Real) and horizon == math.inf:
        return {"steps": 1, "endless": True}
    try:
        return {"steps": whole_number(horizon, "horizon", least=1), "endless": False}
    except ValueError as error:
        raise ValueError(f"{error} An endless game has math.inf.") from None


def read_monitoring(monitoring: Any) -> Monitoring:
    if not (isinstance(monitoring, str) and monitoring in ("actions", "states")):
        raise unknown_name("monitoring", monitoring, ["actions", "states"])
    return "actions" if monitoring == "actions" else "states"


def initial_distribution(initial: Any, labels: Labels) -> Floats:
    """Read `initial`: a state, a mapping of states to probabilities, or a distribution `[S]`."""
    size = len(labels.states)
    if initial is None:
        initial = {labels.states[0]: 1.0}
    is_index = isinstance(initial, Integral) and 0 <= int(initial) < size
    if is_index and labels.find(initial) not in (None, initial):
        raise ValueError(
            f"initial={initial} is the name of one state and the index of another. "
            "Give a dict of a state's name to 1, or a distribution."
        )
    if labels.find(initial) is not None or np.isscalar(initial):
        initial = {initial: 1.0}
    if isinstance(initial, Mapping):
        chances = np.zeros(size)
        for state, chance in initial.items():
            name = f"The initial probability of state {state!r}"
            chances[labels.index(state)] += real_number(chance, name, least=0)
    else:
        chances = real_array(initial, "initial").astype(np.float64)
    if chances.shape != (size,):
        raise ValueError(
            f"initial is no state of this game, and has shape {chances.shape}. "
            f"Give a state, or a probability for each of the {size} states."
        )
    if not (chances >= 0).all():
        state = int(np.argmin(chances >= 0))
        raise ValueError(
            f"initial gives {chances[state]} to state {labels.states[state]!r}. "
            "Probabilities must be between 0 and 1."
        )
    if abs(chances.sum() - 1) > SUM_TOLERANCE:
        raise ValueError(f"The initial probabilities sum to {chances.sum():.9g}, not to 1.")
    return chances / chances.sum()


def player_discounts(discount: object, num_players: int) -> Floats:
    """Read `discount`: one number, or one a player."""
    discounts = real_array(discount, "discount").astype(np.float64)
    is_within = (discounts >= 0) & (discounts <= 1)
    if discounts.shape not in ((), (num_players,)) or not is_within.all():
        raise ValueError(
            f"discount must be a number from 0 to 1, or one for each of the {num_players} "
            f"players, not {discount!r}."
        )
    return np.full(num_players, discounts)
