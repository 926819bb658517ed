"""A deterministic env as a simulator.

A copy of an env is often a fresh or a broken one, so each move is reached by a reset and a replay.
"""

import itertools
import math
from typing import Any, NamedTuple

from markov_ce.envs.importers.drivers import UNNAMED, Driver
from markov_ce.envs.importers.findings import Joint
from markov_ce.envs.importers.information import Views
from markov_ce.envs.importers.keys import BETTER_KEY, SMALLER
from markov_ce.envs.importers.search import Branch, Node

# Every move is played under two seeds, and the first moves under many, to show up rare events.
_FIRST_MOVES, _SEEDS_OF_FIRST_MOVES = 100, 20


class _Path(NamedTuple):
    moves: tuple[Joint, ...]
    actions: list[list[Any]]  # What is legal at its end.


class Replay:
    whole, smaller, better_key = False, SMALLER, BETTER_KEY

    def __init__(self, driver: Driver, views: Views, seed: int, max_steps: int | None) -> None:
        self._driver, self._views, self._max_steps = driver, views, max_steps or math.inf
        self._seeds, self._moves_tried, self._steps = itertools.count(seed), 0, 0

    def starts(self) -> list[tuple[float, Node]]:
        node, _ = self._agreed(())
        assert node is not None
        return [(1.0, node)]

    def actions(self, node: Node) -> list[list[Any]]:
        return node.history.actions

    def branches(self, node: Node, joint: Joint) -> list[Branch]:
        return [(1.0, *self._agreed((*node.history.moves, joint)))]

    def _agreed(self, moves: tuple[Joint, ...]) -> tuple[Node | None, tuple[float, ...]]:
        self._moves_tried += 1
        node, paid = self._play(moves)
        for _ in range(1, _SEEDS_OF_FIRST_MOVES if self._moves_tried <= _FIRST_MOVES else 2):
            other, paid_again = self._play(moves)
            if node and other and node.truncated and other.truncated and node != other:
                node = other = node._replace(key=UNNAMED)  # Only the last observation is random.
            if (other, paid_again) != (node, paid):
                raise ValueError(
                    f"This env behaves randomly: a reset and the actions {list(moves)} gave two "
                    "different results. Give samples=, such as 25, to estimate its chances, or "
                    "write them out with TabularGame.from_rule."
                )
        if node and not node.truncated:
            self._views.see(node.key, self.actions(node))
        return node, paid

    def _play(self, moves: tuple[Joint, ...]) -> tuple[Node | None, tuple[float, ...]]:
        driver, paid = self._driver, tuple[float, ...]()
        if self._steps + len(moves) > self._max_steps:
            raise ValueError(
                f"max_steps={self._max_steps:,} allowed only {self._moves_tried - 1:,} moves to be "
                "replayed. Raise it, or give samples=1, which needs far fewer steps. An endless "
                "game needs a key with no clock."
            )
        self._steps += len(moves)
        driver.reset(next(self._seeds))
        for joint in moves:
            if driver.over:  # It went on the last time.
                return None, ()
            paid = driver.play(joint)
        if (key := driver.state()) is None:
            return None, paid
        path = _Path(moves, [] if driver.truncated else driver.actions())
        return Node(key, len(moves), path, driver.truncated), paid
