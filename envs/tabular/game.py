"""A Markov game with explicit tables.

`n` players play for `H` steps. At step `h` in state `s` they choose a joint action `a`, player
`i` gets `r_i,h(s, a)`, and the game moves to `s' ~ P_h(· | s, a)`. A terminal state ends it early.
"""

import dataclasses
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints, freeze
from markov_ce._support.checks import whole_number
from markov_ce._support.memory import require_memory
from markov_ce.envs.boards import BoardRule
from markov_ce.envs.protocol import Marginals
from markov_ce.envs.spec import GameSpec, initial_distribution, player_discounts
from markov_ce.envs.tabular.exploration import MAX_STATES, ActionsRule, StepRule
from markov_ce.envs.tabular.from_arrays import read_arrays
from markov_ce.envs.tabular.from_rule import read_rule
from markov_ce.envs.tabular.marginals import TabularMarginals
from markov_ce.envs.tabular.tables import Tables


class TabularGame(FrozenArrays):
    """An immutable game, made by `from_arrays` or `from_rule`."""

    def __init__(self, _spec: GameSpec, _tables: Tables, /) -> None:
        if not isinstance(_spec, GameSpec):
            raise ValueError("Make a game with TabularGame.from_arrays or TabularGame.from_rule.")
        self._spec = _spec
        self._tables = _tables
        self._counts = freeze(np.array(_spec.action_counts))

    @classmethod
    def from_arrays(
        cls,
        rewards: ArrayLike,
        transitions: Any,
        *,
        horizon: int | None = None,
        initial: Any = 0,
        legal: Sequence[ArrayLike] | None = None,
        terminal: ArrayLike | None = None,
        discount: ArrayLike = 1.0,
        player_names: Iterable[str] | None = None,
        state_names: Iterable[Hashable] | None = None,
        action_names: Iterable[Iterable[Hashable]] | None = None,
    ) -> Self:
        """Make a game from copies of arrays.

        Parameters
        ----------
        rewards
            `[S, A_1, ..., A_n, n]`, with an optional leading axis of `H` steps.
        transitions
            `[S, A_1, ..., A_n, S]`, with an optional leading axis of steps. Or a SciPy sparse
            matrix `[S·A_1···A_n, S]` with rows in C order, or a list of `H` of those. A row
            within 1e-6 of summing to 1 is renormalised.
        horizon
            The number of steps. It may be left out if a table has a step axis.
        initial
            A state's index or name, a distribution `[S]`, or a dict of states to probabilities.
        legal
            One boolean array `[S, A_i]` a player. Entries for illegal actions are never read.
        terminal
            Boolean `[S]`. These states end the game, and their entries are never read.
        discount
            One number from 0 to 1, or one a player.
        player_names, state_names, action_names
            For reports and messages. `action_names` holds one list a player.
        """
        return cls(
            *read_arrays(
                rewards,
                transitions,
                horizon=horizon,
                initial=initial,
                legal=legal,
                terminal=terminal,
                discount=discount,
                player_names=player_names,
                state_names=state_names,
                action_names=action_names,
            )
        )

    @classmethod
    def from_rule(
        cls,
        start: Any,
        actions: ActionsRule,
        step: StepRule,
        *,
        horizon: int,
        discount: ArrayLike = 1.0,
        max_states: int = MAX_STATES,
        player_names: Iterable[str] | None = None,
        board: BoardRule | None = None,
    ) -> Self:
        """Make a game by visiting every state that a rule can reach.

        States and actions are any hashable objects, numbered in the order that they are met.

        Parameters
        ----------
        start
            A state, or a dict of states to probabilities. A probability of 0 only adds the state.
        actions
            `actions(state)` gives a list of legal actions for each player.
        step
            `step(state, joint_action)` gives `(probability, next_state, rewards)` triples. A next
            state of None ends the game, and is the last of `game.states`.
        horizon, discount, player_names
            As in `from_arrays`.
        max_states
            The search stops with an error beyond this many states.
        board
            For rendering a game on a grid: `board(state)` gives rows of cells, each a short string.
        """
        return cls(
            *read_rule(
                start,
                actions,
                step,
                horizon=horizon,
                discount=discount,
                max_states=max_states,
                board=board,
                player_names=player_names,
            )
        )

    @property
    def spec(self) -> GameSpec:
        return self._spec

    @property
    def horizon(self) -> int:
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
        self, *, horizon: int | None = None, initial: Any = None, discount: ArrayLike | None = None
    ) -> Self:
        """A game with the same tables and another horizon, start or discount."""
        changes: dict[str, Any] = {}
        if horizon is not None:
            changes["horizon"] = whole_number(horizon, "horizon", least=1)
            if horizon != self.horizon and not self._tables.stationary:
                raise ValueError(
                    f"This game's tables vary over its {self.horizon} steps, so its horizon is "
                    f"fixed. Make a new game from tables of {horizon} steps."
                )
            if horizon > (self._spec.longest_horizon or horizon):
                raise ValueError(
                    f"This game was explored for only {self._spec.longest_horizon} steps. "
                    "Import it again with the longer horizon."
                )
        if initial is not None:
            changes["initial"] = initial_distribution(initial, self._spec.labels)
        if discount is not None:
            changes["discounts"] = player_discounts(discount, self.num_players)
        return type(self)(dataclasses.replace(self._spec, **changes), self._tables)

    def to_arrays(self) -> tuple[Floats, Floats]:
        """Dense expected rewards `[H, S, A_1..A_n, n]` and transitions `[H, S, A_1..A_n, S]`.

        Entries for illegal actions and terminal states are 0.
        """
        states, players = self.num_states, self.num_players
        shape = (self.horizon, states, *self.action_counts)
        require_memory(
            8 * math.prod(shape) * (states + players),
            "This game's dense arrays",
            "If it is stationary, game.replace(horizon=1).to_arrays() gives one step.",
        )
        rewards, transitions = np.empty((*shape, players)), np.zeros((*shape, states))
        for h in range(self.horizon):
            payoffs, successors = self._tables.at(h)
            rewards[h] = payoffs.T.reshape(rewards[h].shape)
            successors.matrix(states).toarray(out=transitions[h].reshape(-1, states))
        return rewards, transitions

    def sample(
        self, h: int, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Play legal `actions[B, n]` in `states[B]`: next states `[B]` and rewards `[B, n]`."""
        states, actions = np.array(states, np.int64), np.array(actions, np.int64, order="C")
        if states.ndim != 1 or actions.shape != (len(states), len(self._counts)):
            raise ValueError(
                f"states and actions have shapes {states.shape} and {actions.shape}. "
                f"They must be (B,) and (B, {self.num_players})."
            )
        if not 0 <= h < self.horizon:
            raise ValueError(f"There is no step {h}. Steps run from 0 to {self.horizon - 1}.")
        next_states, rewards, fault = self._tables.sample(
            h, states, actions, self._counts, self._spec.terminal, rng.random(len(states))
        )
        if fault >= 0:
            raise ValueError(
                f"Actions {actions[fault].tolist()} cannot be played in state {states[fault]}. "
                "Give the indices of a state and of its legal actions."
            )
        return next_states, rewards

    def marginals(self, policies: Sequence[Floats]) -> Marginals:
        """The expectations that oracles answer with, under one array `[H, S, A_i]` a player."""
        shapes = [(self.horizon, *legal.shape) for legal in self._spec.legal]
        if [policy.shape for policy in policies] != shapes:
            raise ValueError(f"The players' policies must have the shapes {shapes}.")
        return TabularMarginals(self._spec, self._tables, policies)

    def _joint_tables(self) -> Tables:
        return self._tables

    def __repr__(self) -> str:
        return repr(self._spec).replace("GameSpec", type(self).__name__)
