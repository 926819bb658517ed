"""Turning another library's game into tables, given a key that tells its states apart."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce._support.seeds import stream
from markov_ce.envs.tabular.game import TabularGame

Joint = tuple[int, ...]

# Long histories are checked along this many random plays, for at most so many steps in all.
_PLAYS, _PLAYED_STEPS = 50, 2000
# Each action profile is a call to the simulator, so `max_states` limits those too.
_PROFILES_A_STATE, _LEAST_PROFILES = 20, 2_000_000


class Node(NamedTuple):
    """One history: the key of its state, its length, and whatever its simulator needs to go on."""

    key: Hashable
    step: int
    history: Any


Outcome = tuple[float, Node | None, Sequence[float]]


class Simulator(Protocol):
    better_key: str  # What to tell a user whose key is not Markov.
    smaller: str  # What to tell one whose game is too large.
    endless: bool  # Whether new keys may appear for ever, so the search must stop at the horizon.

    def starts(self) -> list[tuple[float, Node]]: ...

    def actions(self, node: Node) -> list[list[int]]: ...

    def outcomes(self, node: Node, joint: Joint) -> list[Outcome]:
        """Chances, next nodes (None at the end) and rewards."""


def import_game(
    simulator: Simulator, horizon: int, *, max_states: int, **options: Any
) -> TabularGame:
    """The tables come from each key's shortest history. Other histories must then agree."""
    rule = _Rule(simulator, whole_number(horizon, "horizon", least=1), max_states)
    start: dict[Hashable, float] = {}
    for chance, node in rule.starts:
        key = rule.meet(node)
        start[key] = start.get(key, 0.0) + chance
    game = TabularGame.from_rule(
        start, rule.actions, rule.step, horizon=horizon, max_states=max_states, **options
    )
    for node in itertools.chain(rule.others.values(), rule.long_histories()):
        rule.check(node)
    return game.with_spec(longest_horizon=horizon) if rule.cut_short else game


class _Rule:
    def __init__(self, simulator: Simulator, horizon: int, max_states: int) -> None:
        self._simulator, self._horizon, self._max_states = simulator, horizon, max_states
        self._profiles, self.cut_short = 0, False
        self._firsts: dict[Hashable, Node] = {}
        self._known: dict[
            tuple[Hashable, Joint], list[tuple[float, Hashable, Sequence[float]]]
        ] = {}
        self.starts = simulator.starts()
        self.others: dict[Hashable, Node] = {}  # Each key's latest history within the horizon.

    def meet(self, node: Node | None) -> Hashable:
        """The node's key, or None if the game is over there."""
        if node is None:
            return None
        try:
            seen = node.key in self._firsts
        except TypeError:
            seen = None
        if seen is None or node.key is None:
            raise ValueError(f"key gave {node.key!r}. It must give a hashable value, not None.")
        if not seen:
            if self._simulator.endless and node.step >= self._horizon:
                self.cut_short = True
                return None
            self._firsts[node.key] = node
            self._require_small(node)
        elif node.step < self._horizon:
            self.others[node.key] = node
        return node.key

    def _require_small(self, new: Node) -> None:
        """Count a state's profiles when it is first met, long before they are all played."""
        self._profiles += math.prod(map(len, self._simulator.actions(new)))
        most = max(_PROFILES_A_STATE * self._max_states, _LEAST_PROFILES)
        if len(self._firsts) > self._max_states or self._profiles > most:
            raise ValueError(
                f"This game has at least {len(self._firsts):,} states and {self._profiles:,} "
                f"action profiles, and max_states={self._max_states:,} allows {most:,} profiles. "
                f"{self._simulator.smaller}, or raise max_states."
            )

    def actions(self, key: Hashable) -> list[list[int]]:
        return self._simulator.actions(self._firsts[key])

    def step(self, key: Hashable, joint: Joint) -> list[tuple[float, Hashable, Sequence[float]]]:
        outcomes = self._simulator.outcomes(self._firsts[key], joint)
        self._known[key, joint] = [(p, self.meet(node), paid) for p, node, paid in outcomes]
        return self._known[key, joint]

    def long_histories(self) -> Iterator[Node]:
        """Random plays that put off the end. They find a clock or a count that the key omits."""
        rng, steps, checked = stream(0, "import"), 0, set[tuple[Hashable, int]]()
        for _ in range(_PLAYS):
            choices = [node for _, node in self.starts]
            while choices and steps < max(_PLAYED_STEPS, self._horizon):
                node, steps = choices[rng.integers(len(choices))], steps + 1
                if (node.key, node.step) not in checked:
                    checked.add((node.key, node.step))
                    yield node
                joints = list(itertools.product(*self.actions(node.key)))
                onward = [
                    j for j in joints if any(o[1] is not None for o in self._known[node.key, j])
                ]
                if not onward or node.step + 1 == self._horizon:
                    break
                outcomes = self._simulator.outcomes(node, onward[rng.integers(len(onward))])
                choices = [after for _, after, _ in outcomes if after is not None]

    def check(self, node: Node) -> None:
        first = self._firsts[node.key]
        if self._simulator.actions(node) != self.actions(node.key):
            raise self._not_markov(first, node, "they allow different actions")
        # What follows the last step does not matter.
        last = node.step + 1 == self._horizon
        for joint in itertools.product(*self.actions(node.key)):
            outcomes = self._simulator.outcomes(node, joint)
            theirs = [(p, after and after.key, paid) for p, after, paid in outcomes]
            ours = self._known[node.key, joint]
            if theirs != ours and not _alike(_summary(ours, last), _summary(theirs, last)):
                raise self._not_markov(first, node, f"the actions {joint} have different results")

    def _not_markov(self, first: Node, other: Node, difference: str) -> ValueError:
        return ValueError(
            f"The state key is not Markov: histories of {first.step} and of {other.step} steps "
            f"both have the key {first.key!r:.200}, but {difference}. {self._simulator.better_key}"
        )


def _summary(
    outcomes: Sequence[tuple[float, Hashable, Sequence[float]]], last: bool
) -> dict[Any, Any]:
    """For each next key, its chance and its share of the expected rewards."""
    totals: dict[Any, Any] = {}
    for chance, key, paid in outcomes:
        key = None if last else key
        totals[key] = totals.get(key, 0.0) + chance * np.array([1.0, *paid])
    return totals


def _alike(one: dict[Any, Any], other: dict[Any, Any]) -> bool:
    return one.keys() == other.keys() and all(
        np.allclose(one[key], other[key], rtol=1e-9, atol=1e-12) for key in one
    )
