"""Finding a game exactly, from a simulator that can go on from any history.

The tables come from each key's shortest history. Other histories must then agree.
"""

import itertools
import math
import warnings
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from markov_ce._support.progress import Show
from markov_ce._support.seeds import stream
from markov_ce.envs.importers.findings import Findings, Joint, Outcome, checked_steps

# Long histories are checked along this many random plays, for at most so many steps in all.
_PLAYS, _PLAYED_STEPS = 50, 2000
# Further random plays go on until the lengths of their histories add up to this.
_REPLAYED_STEPS = 5000
# Each action profile is a call to the simulator, so `max_states` limits those too.
_PROFILES_A_STATE, _LEAST_PROFILES = 20, 2_000_000


class Node(NamedTuple):
    """One history: the key of its state, its length, and whatever its simulator needs to go on."""

    key: Hashable
    step: int
    history: Any
    truncated: bool = False  # The simulator cannot go on from here, although the game does.


Branch = tuple[float, Node | None, Sequence[float]]


class Simulator(Protocol):
    better_key: str  # What to tell a user whose key is not Markov.
    smaller: str  # What to tell one whose game is too large.
    whole: bool  # Whether to search past the horizon, as long as the states fit.

    def starts(self) -> list[tuple[float, Node]]: ...

    def actions(self, node: Node) -> list[list[Any]]: ...

    def branches(self, node: Node, joint: Joint) -> list[Branch]:
        """Chances, next nodes (None at the end) and rewards."""


def too_large(states: int, profiles: int, max_states: int, smaller: str) -> ValueError | None:
    most = max(_PROFILES_A_STATE * max_states, _LEAST_PROFILES)
    if states <= max_states and profiles <= most:
        return None
    return ValueError(
        f"This game has at least {states:,} states and {profiles:,} action profiles, and "
        f"max_states={max_states:,} allows {most:,} profiles. {smaller}, or raise max_states."
    )


def search(simulator: Simulator, horizon: Any, max_states: int, show: Show) -> Findings:
    searcher = _Search(simulator, horizon, max_states)
    searcher.explore(show)
    show(1.0, "checking the key")
    for node in itertools.chain(searcher.others.values(), searcher.long_histories()):
        searcher.check(node)
    try:
        searcher.check_random_plays()
    except ValueError as error:
        warnings.warn(f"The imported game may not be the env's own. {error}", stacklevel=3)
    return searcher.found


class _Search:
    def __init__(self, simulator: Simulator, horizon: Any, max_states: int) -> None:
        self._simulator, self._horizon, self._max_states = simulator, horizon, max_states
        self._depth = math.inf if simulator.whole else horizon
        self._checked, self._profiles = checked_steps(horizon), 0
        self._firsts: dict[Hashable, Node] = {}
        self._pending = deque[Node]()
        self._starts = simulator.starts()
        self.found = Findings()
        self.others: dict[Hashable, Node] = {}  # Each key's latest history within the horizon.

    def explore(self, show: Show) -> None:
        found = self.found
        for chance, node in self._starts:
            found.starts[node.key] = found.starts.get(self._meet(node), 0.0) + chance
        while self._pending and (node := self._pending.popleft()).step < self._depth:
            found.actions[node.key] = self._simulator.actions(node)
            for joint in itertools.product(*found.actions[node.key]):
                branches = self._simulator.branches(node, joint)
                found.outcomes[node.key, joint] = [(p, self._meet(n), r) for p, n, r in branches]
            show(len(found.actions) / len(self._firsts), f"{len(self._firsts):,} states")
        found.actions = {
            key: own for key, own in found.actions.items() if self._firsts[key].step < self._depth
        }

    def _meet(self, node: Node | None) -> Hashable:
        """The node's key, or None if the game is over there."""
        if node is None:
            return None
        if node.truncated:
            self.found.truncated.add(node.key)
        elif node.key in self._firsts:
            if node.step < self._checked:
                self.others[node.key] = node
        elif node.step < self._depth:
            self._firsts[node.key] = node
            self._pending.append(node)
            # A state's profiles count when it is first met, long before they are all played.
            self._profiles += math.prod(map(len, self._simulator.actions(node)))
            sizes = len(self._firsts), self._profiles, self._max_states
            if refusal := too_large(*sizes, self._simulator.smaller):
                if node.step < self._horizon:
                    raise refusal
                self._depth = self._horizon
        return node.key

    def long_histories(self) -> Iterator[Node]:
        """Random plays that put off the end. They find a clock or a count that the key omits."""
        rng, steps, checked = stream(0, "import"), 0, set[tuple[Hashable, int]]()
        actions, outcomes = self.found.actions, self.found.outcomes
        for _ in range(_PLAYS):
            choices = [node for _, node in self._starts]
            while choices and steps < max(_PLAYED_STEPS, self._checked):
                node, steps = choices[rng.integers(len(choices))], steps + 1
                if (node.key, node.step) not in checked:
                    checked.add((node.key, node.step))
                    yield node
                joints = itertools.product(*actions[node.key])
                onward = [j for j in joints if any(o[1] in actions for o in outcomes[node.key, j])]
                if not onward or node.step + 1 == self._checked:
                    break
                branches = self._simulator.branches(node, onward[rng.integers(len(onward))])
                choices = [n for _, n, _ in branches if n and n.key in actions and not n.truncated]

    def check_random_plays(self) -> None:
        """Many more histories, each with one joint action. They find a hidden, delayed effect."""
        rng, actions, left = stream(1, "import"), self.found.actions, _REPLAYED_STEPS
        choices: list[Node] = []
        while left > 0 and self.others:
            choices = choices or [node for _, node in self._starts]
            node = choices[rng.integers(len(choices))]
            joint = tuple(own[rng.integers(len(own))] for own in actions[node.key])
            onward, left = self.check(node, [joint]), left - node.step - 1
            choices = [n for n in onward if n.key in actions and n.step < self._checked]

    def check(self, node: Node, joints: Sequence[Joint] = ()) -> list[Node]:
        """Compare these joint actions, or all, with the tables. Give where the last one leads."""
        first, actions = self._firsts[node.key], self.found.actions[node.key]
        if self._simulator.actions(node) != actions:
            raise self._not_markov(first, node, "they allow different actions")
        last = node.step + 1 == self._horizon
        for joint in joints or itertools.product(*actions):
            branches = self._simulator.branches(node, joint)
            self.found.truncated.update(n.key for _, n, _ in branches if n and n.truncated)
            theirs = [(p, after and after.key, paid) for p, after, paid in branches]
            ours = self.found.outcomes[node.key, joint]
            if theirs != ours and not _alike(
                self._summary(ours, last), self._summary(theirs, last)
            ):
                raise self._not_markov(first, node, f"the actions {joint} have different results")
        return [after for _, after, _ in branches if after and not after.truncated]

    def _summary(self, outcomes: Sequence[Outcome], last: bool) -> dict[Any, Any]:
        """For each next key, its chance and its share of the expected rewards.

        The next key does not matter after the last step, or where the imported game ends.
        """
        totals: dict[Any, Any] = {}
        for chance, key, paid in outcomes:
            if last or (key in self.found.truncated and key not in self.found.actions):
                key = None
            totals[key] = totals.get(key, 0.0) + chance * np.array([1.0, *paid])
        return totals

    def _not_markov(self, first: Node, other: Node, difference: str) -> ValueError:
        return ValueError(
            f"The state key is not Markov: histories of {first.step} and of {other.step} steps "
            f"both have the key {first.key!r:.200}, but {difference}. {self._simulator.better_key}"
        )


def _alike(one: dict[Any, Any], other: dict[Any, Any]) -> bool:
    return one.keys() == other.keys() and all(
        np.allclose(one[key], other[key], rtol=1e-9, atol=1e-12) for key in one
    )
