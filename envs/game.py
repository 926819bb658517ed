"""What the built-in kinds of game have in common."""

import copy
import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints
from markov_ce._support.memory import require_memory
from markov_ce.envs.estimate import Estimate
from markov_ce.envs.options import (
    initial_distribution,
    player_discounts,
    read_horizon,
    read_monitoring,
)
from markov_ce.envs.protocol import Marginals
from markov_ce.envs.provenance import Provenance
from markov_ce.envs.spec import GameSpec, Monitoring


class Game(FrozenArrays, ABC):
    """An immutable `MarkovGame` that checks what it is asked."""

    _spec: GameSpec
    _provenance = Provenance()

    @property
    def spec(self) -> GameSpec:
        """The `GameSpec`: legal actions, terminal states, discounts and the rest."""
        return self._spec

    @property
    def horizon(self) -> Any:
        """The number of steps: a whole number, or `math.inf`."""
        return self._spec.horizon

    @property
    def num_players(self) -> int:
        """The number of players, `n`."""
        return self._spec.num_players

    @property
    def num_states(self) -> int:
        """The number of states, `S`."""
        return self._spec.num_states

    @property
    def action_counts(self) -> tuple[int, ...]:
        """Each player's number of actions, `(A_1, ..., A_n)`."""
        return self._spec.action_counts

    @property
    def initial(self) -> Floats:
        """The distribution `[S]` of the first state."""
        return self._spec.initial

    @property
    def monitoring(self) -> Monitoring:
        """It is "actions" if all players see every move, or "states" if they see only states."""
        return self._spec.monitoring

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
        return self._provenance.estimate

    @property
    def provenance(self) -> Provenance:
        """:meta private:"""
        return self._provenance

    def actions_at(self, state: Hashable) -> tuple[dict[int, Hashable], ...]:
        """The legal actions in a state: for each player, a dict of action indices to labels.

        `state` is its label. It raises `ValueError` if the game has no such state.
        """
        s, labels = self.index(state), self._spec.labels
        return tuple(
            {a: labels.action(s, player, a) for a in np.flatnonzero(legal[s]).tolist()}
            for player, legal in enumerate(self._spec.legal)
        )

    def index(self, state: Hashable) -> int:
        """A state's place in `states` and on the state axis of every array, from 0 to `S − 1`.

        `state` is its label. It raises `ValueError` if the game has no such state.
        """
        return self._spec.labels.index(state)

    def replace(
        self,
        *,
        horizon: float | None = None,
        initial: Any = None,
        discount: ArrayLike | None = None,
        monitoring: Monitoring | None = None,
        rewards: ArrayLike | Callable[[Floats], ArrayLike] | None = None,
    ) -> Self:
        """The same game but for its horizon, start, discount, monitoring or rewards.

        Parameters
        ----------
        horizon, initial, discount, monitoring
            As in `TabularGame.from_arrays`. None keeps this game's.
        rewards
            For a `TabularGame`: as in `from_arrays`, or a function from the old expected rewards in
            that form to the new. A reward that changes no longer depends on the outcome, unless the
            game is estimated: there it keeps its noise.

        Returns
        -------
        MarkovGame
            A game of the same class, which shares this one's other tables, and keeps its caveats.

        Raises
        ------
        ValueError
            If the horizon cannot change, because the tables vary by step, if play could go beyond
            what an import explored, or if an infinite-horizon game would have a discount of 1.
        """
        changes: dict[str, Any] = {}
        if horizon is not None:
            changes |= read_horizon(horizon)
            if horizon != self.horizon and not self.is_stationary:
                raise ValueError(
                    f"This game's tables vary over its {self.horizon} steps, so its horizon is "
                    "fixed. Another horizon, or none, needs tables that are the same at every step."
                )
        provenance = self._provenance
        if initial is not None:
            changes["initial"] = initial_distribution(initial, self._spec.labels)
            estimate = self.estimate and dataclasses.replace(self.estimate, resets=0)
            provenance = dataclasses.replace(provenance, estimate=estimate)
        if discount is not None:
            changes["discounts"] = player_discounts(discount, self.num_players)
        if monitoring is not None:
            changes["monitoring"] = read_monitoring(monitoring)
        game = self.with_spec(**changes)
        provenance.require_explored(self._spec, game.spec)
        game = game.with_provenance(provenance)
        return game if rewards is None else game._with_rewards(rewards)  # noqa: SLF001

    def _with_rewards(self, rewards: Any) -> Self:
        raise ValueError(
            f"A {type(self).__name__} has no table of rewards. Give its constructor the new ones."
        )

    def with_provenance(self, provenance: Provenance) -> Self:
        """:meta private:"""
        game: Self = copy.copy(self)
        game._provenance = provenance
        return game

    def with_spec(self, **changes: Any) -> Self:
        """The same game with these fields of its spec changed, without any check.

        :meta private:
        """
        game: Self = copy.copy(self)
        game._spec = dataclasses.replace(self._spec, **changes)
        return game

    def to_arrays(self) -> tuple[Floats, Floats]:
        """The game as dense arrays, in which illegal actions and terminal states have 0.

        Returns
        -------
        tuple
            The expected rewards `[H, S, A_1, ..., A_n, n]` and the transitions
            `[H, S, A_1, ..., A_n, S]`. An infinite-horizon game gives one step.

        Raises
        ------
        ValueError
            If they cannot fit in memory.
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
        """Play one step of `B` episodes. A terminal state stays where it is and pays nothing.

        `h`, `states`, `actions`, `rng` and the result are as in `MarkovGame.sample`. It raises
        `ValueError` if the step, a state or an action is out of range or illegal.
        """
        spec = self._spec
        states = np.array(states, np.int64)
        actions = np.array(actions, np.int64, order="C")
        if states.ndim != 1 or actions.shape != (len(states), spec.num_players):
            raise ValueError(
                f"states and actions have shapes {states.shape} and {actions.shape}. "
                f"They must be (B,) and (B, {self.num_players})."
            )
        if not 0 <= h < spec.horizon:
            raise ValueError(f"There is no step {h}. Steps run from 0 to {spec.horizon - 1}.")
        next_states, rewards, fault = self._sample(h, states, actions, rng)
        if fault >= 0:
            raise ValueError(
                f"Actions {actions[fault].tolist()} cannot be played in state {states[fault]}. "
                "Give the indices of a state and of its legal actions."
            )
        return next_states, rewards

    def marginals(self, policies: Sequence[Floats]) -> Marginals:
        """Fix one round's policies, to take expectations under them.

        `policies` and the result are as in `MarkovGame.marginals`. It raises `ValueError` unless
        the arrays have the shapes `[H, S, A_i]`.
        """
        shapes = self._spec.shapes_for(len(policies[0]) if len(policies) else 1)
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
        marks = "".join(f", {name}" for name, holds in self._provenance.marks.items() if holds)
        return f"{repr(self._spec)[:-1].replace('GameSpec', type(self).__name__)}{marks})"
