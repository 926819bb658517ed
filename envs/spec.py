"""`GameSpec`, the description that every kind of game shares.

A game has `n` players, `S` states and `A_i` actions for player `i`, whose discount is `γ_i`. Finite
and infinite-horizon games differ only in what follows the last of the `H` steps: nothing, or step 0
again. Code that goes by `successive_steps` and `period_discounts` serves both kinds.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from markov_ce._support.arrays import Bools, Floats, FrozenArrays, freeze
from markov_ce._support.text import abridged
from markov_ce._support.units import discounted_steps, rounding_allowance
from markov_ce.envs.labels import Labels

# Any work on a longer game would take hours, however small the game.
MOST_STEPS = 10**7

# What all players learn after a step: the joint action and the next state, or only that state.
Monitoring = Literal["actions", "states"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GameSpec(FrozenArrays):
    """Everything about a game but its rewards and transitions.

    It is `game.spec`. For a game of your own, make it with `game_spec`.

    Attributes
    ----------
    steps, endless
        `steps` is the horizon `H`. `endless` says that the horizon is infinite. `steps` is then
        the period of the play in question: the number of steps after which that starts again.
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
                "An infinite-horizon game needs discounts below 1, or its values could be "
                f"infinite, and that of {self.labels.players[self.discounts.argmax()]} is 1. "
                "Give a lower discount, or a finite horizon."
            )

    @cached_property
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
        """Whether the players see only the next state, and not what the others played.

        :meta private:
        """
        return self.monitoring == "states"

    def with_period(self, period: int) -> Self:
        """The spec for play that starts again every `period` steps. A finite game keeps its own.

        :meta private:
        """
        return replace(self, steps=period) if self.endless else self

    def shapes_for(self, steps: int) -> tuple[tuple[int, ...], ...]:
        """The `policy_shapes` that a policy with so many `steps` must have.

        A finite game needs its own horizon. An infinite-horizon game admits any period.

        :meta private:
        """
        required_steps = steps if self.endless else self.steps
        return tuple((required_steps, *legal.shape) for legal in self.legal)

    def by_step(self, table: Any, axis: int = 0) -> Any:
        """A table as users get it: without its `axis` of steps if play is stationary.

        :meta private:
        """
        return table.squeeze(axis) if self.stationary else table

    @property
    def clock(self) -> int:
        """How many times an observation tells apart: 0 to `H`, or none if the horizon is infinite.

        :meta private:
        """
        return 0 if self.endless else self.steps + 1

    def goes_on_after(self, h: int) -> bool:
        """Whether another step follows step `h`.

        :meta private:
        """
        return self.endless or h + 1 < self.steps

    def successive_steps(self) -> Iterator[tuple[int, int]]:
        """The pairs `(h, next step)`. If the horizon is infinite, step 0 follows the last.

        :meta private:
        """
        return ((h, (h + 1) % self.steps) for h in range(self.steps) if self.goes_on_after(h))

    def period_discounts(self) -> Floats:
        """What a value after the last step is worth at the first, `[n]`: `γ^H`, or 0 at an end.

        :meta private:
        """
        if self.endless:
            return self.discounts**self.steps
        return np.zeros(self.num_players)

    def lengths(self) -> Floats:
        """Each player's effective horizon, `[n]`: the steps, or `1/(1 − γ)` if they have no end.

        :meta private:
        """
        if self.endless:
            return 1 / (1 - self.discounts)
        return np.full(self.num_players, float(self.steps))

    def require_finite(self, method: str, advice: str = "") -> None:
        """Refuse an infinite horizon, in the name of `method`. `advice` ends the message.

        :meta private:
        """
        if self.endless:
            raise ValueError(
                f"{method} needs a finite horizon. Cut it with --horizon at the command, or with "
                f"game.replace(horizon=...){advice}."
            )

    @cached_property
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
        monitoring = ", hidden actions" if self.hides_actions else ""
        return (
            f"GameSpec(players={self.num_players}, states={self.num_states}, "
            f"actions=({abridged(self.action_counts)}), horizon={self.horizon}{monitoring})"
        )
