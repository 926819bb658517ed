"""A controller that remembers everything: it has one node for each of a player's histories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays, Ints
from markov_ce._support.distributions import policy_table
from markov_ce._support.trees import Tree
from markov_ce.envs.views import Views
from markov_ce.policies.controllers import BEGINNING


@dataclass(frozen=True, eq=False)
class HistoryTable(FrozenArrays):
    """A node is the node before it, the action that was played there, and the view that followed.

    A node comes after its parent. Those of a player's first view have `BEGINNING` for both.
    """

    parents: Ints  # [nodes]
    actions: Ints  # [nodes]
    views: Ints  # [nodes]
    probabilities: Floats  # [nodes, A]

    def next_nodes(self, nodes: Ints, actions: Ints, views: Ints) -> Ints:
        """As in `Controller`. It raises `ValueError` for a history that the table lacks."""
        codes = self._codes(nodes, actions, views)
        sorted_codes, sorted_nodes = self._index
        slots = sorted_codes.searchsorted(codes)
        if (sorted_codes[slots] != codes).any() or (views >= self._view_count).any():
            raise ValueError(
                "Play has reached a history for which this policy has no action. It was made for "
                "a game with another start, a shorter horizon or other rules. Solve this game."
            )
        return sorted_nodes[slots]

    def only_nodes(self, view_count: int) -> Ints:
        """As in `Controller`."""
        nodes = np.full(view_count, BEGINNING)
        is_alone = np.bincount(self.views)[self.views] == 1
        nodes[self.views[is_alone]] = np.flatnonzero(is_alone)
        return nodes

    def path_to(self, node: int) -> list[int]:
        """The nodes of a history, from the first to this one."""
        path = []
        while node != BEGINNING:
            path.append(node)
            node = int(self.parents[node])
        return path[::-1]

    def to_tree(self) -> Tree:
        return {
            "parents": self.parents,
            "actions": self.actions,
            "views": self.views,
            "probabilities": self.probabilities,
        }

    @classmethod
    def from_tree(cls, tree: Tree, views: Views) -> Self:
        """It raises `ValueError` unless this can be the table of a player with these `views`."""
        columns = np.array([tree["parents"], tree["actions"], tree["views"]], np.int64)
        parents, actions, seen = columns
        follows_parents = (parents < np.arange(len(parents))).all()
        if not follows_parents or (columns < BEGINNING).any() or (seen < 0).any():
            raise ValueError("its histories do not form a tree")
        legal = views.legal[seen]
        table = policy_table(tree["probabilities"][None], "its policy", (1, *legal.shape), legal)
        return cls(parents, actions, seen, table[0])

    @cached_property
    def _view_count(self) -> int:
        return int(self.views.max(initial=0)) + 1

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        """The nodes' codes in order, with a last one that no search passes, and their nodes."""
        codes = self._codes(self.parents, self.actions, self.views)
        order = np.argsort(codes)
        return np.append(codes[order], np.iinfo(np.int64).max), order

    def _codes(self, nodes: Ints, actions: Ints, views: Ints) -> Ints:
        moves = (nodes.astype(np.int64) + 1) * (self.probabilities.shape[1] + 1) + (actions + 1)
        return moves * self._view_count + views
