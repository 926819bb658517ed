"""What the built-in kinds of game have in common."""

import copy
import dataclasses
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints
from markov_ce._support.memory import require_memory
from markov_ce.envs.estimate import Estimate
from markov_ce.envs.periods import default_cycles
from markov_ce.envs.protocol import Marginals
from markov_ce.envs.spec import GameSpec, initial_distribution, player_discounts, read_horizon


class Game(FrozenArrays, ABC):
    """An immutable `MarkovGame` that checks what it is asked."""

    _spec: GameSpec

    @property
    def spec(self) -> GameSpec:
        return self._spec

    @property
    def horizon(self) -> Any:
        """The number of steps: a whole number, or `math.inf`."""
        return self._spec.horizon

    @property
    def num_players(self) -> int:
        return self._spec.num_players

    @property
    def num_states(self) -> int:
        return self._spec.num_states

    @property
    def action_counts(self) -> tuple[int, ...]:
        return self._spec.action_counts

    @property
    def initial(self) -> Floats:
        """The distribution `[S]` of the first state."""
        return self._spec.initial

    @property
    def players(self) -> tuple[str, ...]:
        """The players' names."""
        return self._spec.labels.players

    @property
    def states(self) -> Sequence[Hashable]:
        """The states' labels, in the order of their indices."""
        return self._spec.labels.states

    @property
    def actions(self) -> tuple[Sequence[Hashable], ...]:
        """Each player's action labels, in the order of their indices."""
        return self._spec.labels.actions

    @property
    def estimate(self) -> Estimate | None:
        """How much play the tables rest on, if they were estimated by sampling an env."""
        return self._spec.estimate

    def actions_at(self, state: Hashable) -> tuple[dict[int, Hashable], ...]:
        """For each player, its legal actions in one of `states`: their labels by their indices."""
        s, labels = self.index(state), self._spec.labels
        return tuple(
            {a: labels.action(s, player, a) for a in np.flatnonzero(legal[s]).tolist()}
            for player, legal in enumerate(self._spec.legal)
        )

    def index(self, state: Hashable) -> int:
        """The index of one of `states`."""
        return self._spec.labels.index(state)

    def replace(
        self,
        *,
        horizon: float | None = None,
        initial: Any = None,
        discount: ArrayLike | None = None,
    ) -> Self:
        """A game with the same rewards and transitions, and another horizon, start or discount."""
        changes: dict[str, Any] = {}
        if horizon is not None:
            changes |= read_horizon(horizon)
            if horizon != self.horizon and not self.is_stationary:
                raise ValueError(
                    f"This game's tables vary over its {self.horizon} steps, so its horizon is "
                    "fixed. Another horizon, or none, needs tables that are the same at every step."
                )
            if horizon > (self._spec.longest_horizon or horizon):
                raise ValueError(
                    f"This game was explored for only {self._spec.longest_horizon} steps. "
                    "Import it again with the longer horizon."
                )
        if initial is not None:
            changes["initial"] = initial_distribution(initial, self._spec.labels)
            changes["estimate"] = self.estimate and dataclasses.replace(self.estimate, resets=0)
        if discount is not None:
            changes["discounts"] = player_discounts(discount, self.num_players)
        game, checked = self.with_spec(**changes), self._spec.checked_horizon
        if self._spec.longest_horizon and game.initial[self.initial == 0].any():
            warnings.warn(
                f"This game was explored for only {self._spec.longest_horizon} steps from its own "
                "start. From another, play may reach unexplored states, where the game ends.",
                stacklevel=2,
            )
        if checked and default_cycles(game.spec) > max(checked, default_cycles(self._spec)):
            warnings.warn(
                f"This game was compared with its source for only {checked} steps, and later ones "
                "are taken to be alike. To check that, import it again with the longer horizon.",
                stacklevel=2,
            )
        return game

    def with_spec(self, **changes: Any) -> Self:
        """The same game with these fields of its spec changed, without any check.

        :meta private:
        """
        game: Self = copy.copy(self)
        game._spec = dataclasses.replace(self._spec, **changes)
        return game

    def to_arrays(self) -> tuple[Floats, Floats]:
        """Dense expected rewards `[H, S, A_1..A_n, n]` and transitions `[H, S, A_1..A_n, S]`.

        Entries for illegal actions and terminal states are 0. An endless game gives one step.
        """
        states, players = self.num_states, self.num_players
        shape = (self._spec.steps, states, *self.action_counts)
        require_memory(
            8 * math.prod(shape) * (states + players),
            "This game's dense arrays",
            "Use solve, which needs none. For one step's, use game.replace(horizon=1).to_arrays().",
        )
        rewards, transitions = np.zeros((*shape, players)), np.zeros((*shape, states))
        for h in range(self._spec.steps):
            self._dense_step(h, rewards[h].reshape(-1, players), transitions[h].reshape(-1, states))
        return rewards, transitions

    def sample(
        self, h: int, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Play legal `actions[B, n]` in `states[B]`: next states `[B]` and rewards `[B, n]`."""
        states, actions = np.array(states, np.int64), np.array(actions, np.int64, order="C")
        if states.ndim != 1 or actions.shape != (len(states), self.num_players):
            raise ValueError(
                f"states and actions have shapes {states.shape} and {actions.shape}. "
                f"They must be (B,) and (B, {self.num_players})."
            )
        if not 0 <= h < self.horizon:
            raise ValueError(f"There is no step {h}. Steps run from 0 to {self.horizon - 1}.")
        next_states, rewards, fault = self._sample(h, states, actions, rng)
        if fault >= 0:
            raise ValueError(
                f"Actions {actions[fault].tolist()} cannot be played in state {states[fault]}. "
                "Give the indices of a state and of its legal actions."
            )
        return next_states, rewards

    def marginals(self, policies: Sequence[Floats]) -> Marginals:
        """The expectations that oracles answer with, under one array `[H, S, A_i]` a player."""
        shapes = self._spec.policy_shapes
        if self._spec.endless and len(policies):
            shapes = tuple((len(policies[0]), *shape[1:]) for shape in shapes)
        if tuple(policy.shape for policy in policies) != shapes:
            raise ValueError(f"The players' policies must have the shapes {list(shapes)}.")
        return self._marginals(policies)

    @property
    def is_stationary(self) -> bool:
        """:meta private:"""
        return True

    @abstractmethod
    def _dense_step(self, h: int, rewards: Floats, transitions: Floats) -> None:
        """Fill the played rows of `rewards[rows, n]` and `transitions[rows, S]`, which are 0."""

    @abstractmethod
    def _sample(
        self, h: int, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats, int]:
        """As `sample`, and the first sample that cannot be played, or −1."""

    @abstractmethod
    def _marginals(self, policies: Sequence[Floats]) -> Marginals: ...

    def __repr__(self) -> str:
        return repr(self._spec).replace("GameSpec", type(self).__name__)
