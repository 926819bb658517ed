"""Policies for partially observable games in which each player looks only at its current view.

A view is an observation together with the legal actions. The policy keeps the labels of both, and
is fitted to another game by those, so the numbering of that game does not matter.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays, Ints, freeze
from markov_ce._support.distributions import policy_table
from markov_ce._support.text import abridged
from markov_ce._support.trees import Tree, listed
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.views import NO_VIEW, Views, as_label
from markov_ce.policies.controllers import Controller
from markov_ce.policies.product import ProductPolicy
from markov_ce.policies.tables import player_index


@dataclass(frozen=True, eq=False)
class ViewController(FrozenArrays):
    """The `Controller` whose node is the player's last view."""

    probabilities: Floats  # [V, A_i]

    def next_nodes(self, nodes: Ints, actions: Ints, views: Ints) -> Ints:
        return views

    def only_nodes(self, view_count: int) -> Ints:
        return np.arange(view_count)

    def is_memoryless(self) -> None:
        pass


@dataclass(frozen=True, eq=False)
class _Part(FrozenArrays):
    """One player's part of a policy, in the numbering of the game that it was made for."""

    views: Views
    action_labels: Sequence[tuple[Hashable, ...]]  # By view: those of its legal actions.
    table: Floats  # [V, A_i]

    @cached_property
    def views_by_observation(self) -> dict[Hashable, list[int]]:
        found: dict[Hashable, list[int]] = {}
        for view, observation in enumerate(self.views.observations):
            found.setdefault(observation, []).append(view)
        return found

    def views_with(self, observation: Hashable, actions: Collection[Hashable] | None) -> list[int]:
        """The views that have this observation and, if they are given, these legal actions."""
        views = self.views_by_observation.get(observation, [])
        if actions is None:
            return views
        return [view for view in views if set(self.action_labels[view]) == set(actions)]

    def strategy(self, view: int) -> dict[Hashable, float]:
        chances = self.table[view, self.views.legal[view]].tolist()
        return dict(zip(self.action_labels[view], chances, strict=True))

    def table_for(self, views: Views, spec: GameSpec, player: int) -> Floats:
        """The probabilities `[V, A_i]` for another game's views."""
        if views is self.views:
            return self.table
        table = views.legal.astype(np.float64)
        for view, actions in enumerate(views.action_labels(spec, player)):
            if len(actions) == 1:
                continue
            observation = views.observations[view]
            known = self.views_with(observation, actions)
            if not known:
                raise ValueError(
                    f"This policy is for another game. It does not say what "
                    f"{spec.labels.players[player]} does on observing {observation!r:.200} with "
                    f"the legal actions {list(actions)!r:.200}. Tabulate it for this game."
                )
            strategy = self.strategy(known[0])
            table[view, views.legal[view]] = [strategy[action] for action in actions]
        return freeze(table)


class ObservationPolicy(FrozenArrays):
    """Each player draws its own action, given its current observation and its legal actions.

    `tabulate` makes one for a `PartiallyObservableGame`. It fits any game in which each player's
    observations and actions have labels that it knows.
    """

    def __init__(self, _game: PartiallyObservableGame, _tables: Sequence[Floats], /) -> None:
        if not isinstance(_game, PartiallyObservableGame):
            raise ValueError("Make this policy with tabulate(game, fn).")
        spec = _game.reveal().spec
        self._players = _game.players
        self._parts = tuple(
            _Part(views, views.action_labels(spec, player), _tables[player])
            for player, views in enumerate(_game.views)
        )

    @property
    def observations(self) -> tuple[tuple[Hashable, ...], ...]:
        """For each player, the observation of each row of its table.

        One that comes with different sets of legal actions has a row for each.
        """
        return tuple(part.views.observations for part in self._parts)

    @property
    def tables(self) -> tuple[Floats, ...]:
        """One read-only array of probabilities `[rows, A_i]` a player."""
        return tuple(part.table for part in self._parts)

    def strategy(
        self,
        player: int | str,
        observation: Hashable,
        *,
        actions: Collection[Hashable] | None = None,
    ) -> dict[Hashable, float]:
        """What a player does on one observation, by name.

        Parameters
        ----------
        player
            Its index or its name.
        observation
            The label that `observe` gave.
        actions
            The labels of the legal actions, if the observation comes with several sets of them.

        Returns
        -------
        dict
            The actions that it plays, with their probabilities.

        Raises
        ------
        ValueError
            If there is no such player or observation, or `actions` is needed.
        """
        player = player_index(player, self._players)
        part = self._parts[player]
        label = as_label(observation)
        views = part.views_with(label, actions) if isinstance(label, Hashable) else []
        if not views:
            offer = "" if actions is None else f" with the legal actions {actions!r:.200}"
            raise ValueError(
                f"{self._players[player]} never observes {observation!r:.200}{offer}. Give one of "
                f"policy.observations[{player}]."
            )
        if len(views) > 1:
            raise ValueError(
                f"{self._players[player]} observes {observation!r:.200} with several sets of legal "
                f"actions. Name one, as in actions={list(part.action_labels[views[0]])!r}."
            )
        return {action: chance for action, chance in part.strategy(views[0]).items() if chance}

    def reveal(self, game: PartiallyObservableGame) -> ProductPolicy:
        """The same play, as a stationary `ProductPolicy` for `game.reveal()`.

        It raises `ValueError` if this policy does not fit the partially observable `game`.
        """
        if not isinstance(game, PartiallyObservableGame):
            raise ValueError(f"Give the partially observable game itself, not {game!r:.200}.")
        spec = game.reveal().spec
        tables = []
        for player, controller in enumerate(self.controllers(game)):
            legal = spec.legal[player]
            views = game.views[player].of_states
            table = legal / legal.sum(axis=1, keepdims=True)
            table[views != NO_VIEW] = controller.probabilities[views[views != NO_VIEW]]
            tables.append(table)
        return ProductPolicy(tables).with_labels(spec)

    def controllers(self, game: PartiallyObservableGame) -> Sequence[Controller]:
        """:meta private:"""
        if game.num_players != len(self._parts):
            raise ValueError(
                f"This policy is for {len(self._parts)} players, and the game has "
                f"{game.num_players}. Tabulate it for this game."
            )
        spec = game.reveal().spec
        return [
            ViewController(part.table_for(game.views[player], spec, player))
            for player, part in enumerate(self._parts)
        ]

    def to_tree(self) -> Tree:
        """:meta private:"""
        return {"tables": list(self.tables)}

    @classmethod
    def from_tree(cls, tree: Tree, game: Any) -> Self:
        """:meta private:"""
        tables = []
        for table, views in zip(listed(tree["tables"]), game.views, strict=True):
            shape = (1, *views.legal.shape)
            tables.append(policy_table(table[None], "its policy", shape, views.legal)[0])
        return cls(game, tables)

    def __repr__(self) -> str:
        rows = abridged([len(part.table) for part in self._parts])
        return f"ObservationPolicy({len(self._parts)} players, rows=({rows}))"
