"""The form in which a policy for a partially observable game is evaluated and played.

Each player's part is a *controller*: a machine whose *node* holds all that it remembers. Whenever
the player gets a view, the controller moves to a new node, and draws its action from that node's
probabilities. While the player is waiting, nothing happens. The players draw independently.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce.envs.partially_observable import PartiallyObservableGame

# The node, and the last action, of a player who has had no view yet.
BEGINNING = -1


class Controller(Protocol):
    """One player's."""

    @property
    def probabilities(self) -> Floats:
        """`[node, A_i]`."""

    def next_nodes(self, nodes: Ints, actions: Ints, views: Ints) -> Ints:
        """The nodes `[m]` after playing `actions` at `nodes`, and then getting `views`.

        It answers for every history that the game allows, whatever the players do.
        """

    def only_nodes(self, view_count: int) -> Ints:
        """For each view `[V]`, the one node to which it can lead, or else `BEGINNING`."""


class NextNodes:
    """A controller's next node for one history at a time. That is slow, so answers are kept."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._known: dict[tuple[int, int, int], int] = {}

    def after(self, node: int, action: int, view: int) -> int:
        key = (node, action, view)
        if key not in self._known:
            nodes, actions, views = np.array(key)[:, None]
            self._known[key] = int(self._controller.next_nodes(nodes, actions, views)[0])
        return self._known[key]


@runtime_checkable
class Memoryless(Protocol):
    """A controller whose node is always its last view. Evaluation then has less to track."""

    def is_memoryless(self) -> None:
        """A mark, which is never called."""


@runtime_checkable
class HasControllers(Protocol):
    """A policy for partially observable games."""

    def controllers(self, game: PartiallyObservableGame) -> Sequence[Controller]:
        """By player, in this game's numbering. It raises `ValueError` unless the policy fits."""
