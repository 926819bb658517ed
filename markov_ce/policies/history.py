"""Policies for partially observable games in which each player goes by all it has seen and done.

A player's *history* is its first observation, its action, its next observation and so on, up to
the observation on which it must now act. Steps at which it was waiting are no part of it.
"""

from collections.abc import Collection, Hashable, Sequence
from typing import Any, Self

import numpy as np

from markov_ce._support.arrays import FrozenArrays, Ints
from markov_ce._support.text import abridged, printable
from markov_ce._support.trees import Tree, listed
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.views import as_label
from markov_ce.policies.controllers import BEGINNING, Controller
from markov_ce.policies.history_matching import table_for
from markov_ce.policies.history_table import HistoryTable
from markov_ce.policies.tables import player_index

History = tuple[Hashable, ...]

# A policy with more decisions than this prints only their numbers.
_MOST_PRINTED = 40
# An action that is rarer than this is not printed.
_LEAST_PRINTED = 5e-4


class HistoryPolicy(FrozenArrays):
    """Each player draws its own action, given all that it has observed and done.

    `solve_nash` makes one for a finite `PartiallyObservableGame`. It has an action for every
    history, even after a deviation. It fits any game whose histories it knows by their labels.
    A small one prints as a table.
    """

    def __init__(self, _game: PartiallyObservableGame, _tables: Sequence[HistoryTable], /) -> None:
        if not isinstance(_game, PartiallyObservableGame):
            raise ValueError("Get this policy from solve_nash, for a partially observable game.")
        self._game = _game
        self._tables = tuple(_tables)

    def strategy(
        self,
        player: int | str,
        history: Sequence[Hashable],
        *,
        actions: Collection[Hashable] | None = None,
    ) -> dict[Hashable, float]:
        """What a player does after one history, by name.

        Parameters
        ----------
        player
            Its index or its name.
        history
            A list of labels: its first observation, its action, its next observation and so on,
            up to the present observation. The end of a history will do, if no other has that end.
        actions
            The labels of the legal actions, if the history comes with several sets of them.

        Returns
        -------
        dict
            The actions that it plays, with their probabilities.

        Raises
        ------
        ValueError
            If there is no such player or history, or if several histories fit.
        """
        i = player_index(player, self._game.players)
        ending = as_label(history)
        if not isinstance(ending, tuple) or len(ending) % 2 == 0:
            raise ValueError(
                f"history is {history!r:.200}. It must be a list that begins and ends with an "
                "observation, and has an action between each two, such as [observation]."
            )
        histories = self._histories_ending_in(i, ending)
        if actions is not None:
            histories = {
                node: whole
                for node, whole in histories.items()
                if set(self._chances(i, node)) == set(actions)
            }
        nodes = [node for node, whole in histories.items() if whole == ending] or list(histories)
        name = self._game.players[i]
        if not nodes:
            raise ValueError(
                f"No history of {name} ends in {history!r:.200}. policy.decisions({i}) lists "
                "those at which it has a choice."
            )
        if len(nodes) > 1:
            raise ValueError(
                f"{len(nodes):,} histories of {name} end in {history!r:.200}, such as "
                f"{list(histories[nodes[0]])!r:.200}. Give a whole one, and if it comes with "
                "several sets of legal actions, name one with actions=."
            )
        return self._strategy(i, nodes[0])

    def decisions(self, player: int | str) -> list[tuple[History, dict[Hashable, float]]]:
        """Every history at which a player has a choice, with what it does there.

        Parameters
        ----------
        player
            Its index or its name.

        Returns
        -------
        list
            Pairs of a history and its `strategy`. A history comes before those that extend it.

        Raises
        ------
        ValueError
            If there is no such player.
        """
        i = player_index(player, self._game.players)
        nodes = self._decision_nodes(i).tolist()
        return [(self._history(i, node), self._strategy(i, node)) for node in nodes]

    def controllers(self, game: PartiallyObservableGame) -> Sequence[Controller]:
        """:meta private:"""
        if game.num_players != len(self._tables):
            raise ValueError(
                f"This policy is for {len(self._tables)} players, and the game has "
                f"{game.num_players}. Solve this game instead."
            )
        return [table_for(table, i, self._game, game) for i, table in enumerate(self._tables)]

    def to_tree(self) -> Tree:
        """:meta private:"""
        return {"tables": [table.to_tree() for table in self._tables]}

    @classmethod
    def from_tree(cls, tree: Tree, game: Any) -> Self:
        """:meta private:"""
        pairs = zip(listed(tree["tables"]), game.views, strict=True)
        return cls(game, [HistoryTable.from_tree(part, views) for part, views in pairs])

    def __repr__(self) -> str:
        counts = [len(self._decision_nodes(i)) for i in range(len(self._tables))]
        title = f"HistoryPolicy({len(counts)} players, decisions=({abridged(counts)}))"
        if sum(counts) > _MOST_PRINTED:
            return title
        lines = [title]
        for i, name in enumerate(self._game.players):
            lines.append(f"{name}:")
            decisions = self.decisions(i)
            texts = [printable(" > ".join(map(str, history))) for history, _ in decisions]
            width = max(map(len, texts), default=0)
            for text, (_, strategy) in zip(texts, decisions, strict=True):
                played = [f"{a} {p:.3f}" for a, p in strategy.items() if p >= _LEAST_PRINTED]
                lines.append(f"  {text:{width}}  {', '.join(played)}")
        return "\n".join(map(printable, lines))

    def _decision_nodes(self, player: int) -> Ints:
        has_choice = self._game.views[player].legal.sum(axis=1) > 1
        return np.flatnonzero(has_choice[self._tables[player].views])

    def _histories_ending_in(self, player: int, ending: History) -> dict[int, History]:
        """By node."""
        observations = self._game.views[player].observations
        views = [view for view, seen in enumerate(observations) if seen == ending[-1]]
        found = {}
        for node in np.flatnonzero(np.isin(self._tables[player].views, views)).tolist():
            history = self._history(player, node)
            if history[-len(ending) :] == ending:
                found[node] = history
        return found

    def _history(self, player: int, node: int) -> History:
        table = self._tables[player]
        observations = self._game.views[player].observations
        labels = []
        for step in table.path_to(node):
            parent = int(table.parents[step])
            if parent != BEGINNING:
                labels.append(self._action_label(player, parent, int(table.actions[step])))
            labels.append(observations[table.views[step]])
        return tuple(labels)

    def _strategy(self, player: int, node: int) -> dict[Hashable, float]:
        return {action: chance for action, chance in self._chances(player, node).items() if chance}

    def _chances(self, player: int, node: int) -> dict[Hashable, float]:
        """The probability of each legal action."""
        table = self._tables[player]
        legal = np.flatnonzero(self._game.views[player].legal[table.views[node]]).tolist()
        chances = table.probabilities[node].tolist()
        return {self._action_label(player, node, action): chances[action] for action in legal}

    def _action_label(self, player: int, node: int, action: int) -> Hashable:
        state = self._game.views[player].first_states[self._tables[player].views[node]]
        return self._game.reveal().spec.labels.action(int(state), player, action)
