"""An automaton's rules by the game's own labels: as a user wrote them, or from its arrays."""

import math
from collections.abc import Callable, Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from markov_ce._support.arrays import spans
from markov_ce._support.checks import SUM_TOLERANCE, whole_number
from markov_ce.envs.spec import GameSpec
from markov_ce.policies.automaton.tables import Automaton

Joint = tuple[Hashable, ...]


def lottery(answer: Any, source: Callable[[], str]) -> dict[Any, float]:
    """One outcome, or a dict of outcomes to probabilities, as a dict with no zeros."""
    if not isinstance(answer, Mapping):
        answer = tuple(answer) if isinstance(answer, list | np.ndarray) else answer
        try:
            return {answer: 1.0}
        except TypeError:
            raise ValueError(f"{source()} gave {answer!r}, which is not hashable.") from None
    chances = list(answer.values())
    are_chances = all(isinstance(p, Real) and float(p) >= 0 for p in chances)
    if not (are_chances and abs((total := math.fsum(chances)) - 1) <= SUM_TOLERANCE):
        raise ValueError(
            f"{source()} gave {answer!r}. The values of a dict must be probabilities that sum to 1."
        )
    return {outcome: float(p) / total for outcome, p in answer.items() if p > 0}


def joint_index(spec: GameSpec, s: int, joint: Any, source: Callable[[], str]) -> int:
    """The number of a legal joint action that is given by its labels."""
    index, labels = 0, spec.labels
    if not isinstance(joint, tuple | list) or len(joint) != spec.num_players:
        raise ValueError(
            f"{source()} has {joint!r} for a joint action. That must be a tuple with an action for "
            f"each of the {spec.num_players} players."
        )
    for i, label in enumerate(joint):
        legal = {labels.action(s, i, a): a for a in np.flatnonzero(spec.legal[i][s]).tolist()}
        if not isinstance(label, Hashable) or label not in legal:
            raise ValueError(
                f"{source()} has {label!r} for {labels.players[i]}, whose legal actions in that "
                f"state are {list(legal)}."
            )
        index = index * spec.action_counts[i] + legal[label]
    return index


class WrittenRules:
    """A user's functions, with their answers as dicts. A dict stands for a constant one."""

    def __init__(self, recommend: Any, update: Any) -> None:
        self._recommend, self._update = (
            rule if callable(rule) else lambda *_, rule=rule: rule for rule in (recommend, update)
        )

    def recommend(self, *where: Any) -> dict[Joint, float]:
        return lottery(self._recommend(*where), lambda: f"recommend{where!r}")

    def update(self, *what: Any) -> dict[Hashable, float]:
        return lottery(self._update(*what), lambda: f"update{what!r}")


class TabulatedRules:
    def __init__(self, spec: GameSpec, automaton: Automaton) -> None:
        self._spec, self._automaton = spec, automaton
        self._nodes = {name: k for k, name in enumerate(automaton.names)}

    def recommend(self, h: int, state: Hashable, node: Hashable) -> dict[Joint, float]:
        s, entries = self._entries(h, state, node)
        rows, labels = self._automaton.rows, self._spec.labels
        told = [labels.joint_action(s, joint) for joint in rows.items[entries].tolist()]
        return _summed(told, rows.chances[entries])

    def update(
        self, h: int, state: Hashable, node: Hashable, told: Joint, played: Joint
    ) -> dict[Hashable, float]:
        (s, entries), automaton = self._entries(h, state, node), self._automaton
        what = h, state, node, told, played
        said, done = (joint_index(self._spec, s, j, lambda: f"update{what!r}") for j in what[3:])
        matches = entries.start + np.flatnonzero(automaton.rows.items[entries] == said)
        if not len(matches):
            raise ValueError(f"Node {node!r} never recommends {told!r} in state {state!r}.")
        nodes, chances = automaton.next_nodes[matches], automaton.rows.chances[matches]
        if said != done:
            lotteries, answers = automaton.lotteries, automaton.answers
            owners, drawn = spans(lotteries.starts, answers[automaton.reactions[matches], done])
            nodes, chances = lotteries.items[drawn], chances[owners] * lotteries.chances[drawn]
        return _summed([automaton.names[k] for k in nodes], chances / chances.sum())

    def _entries(self, h: int, state: Hashable, node: Hashable) -> tuple[int, slice]:
        automaton, s = self._automaton, self._spec.labels.index(state)
        step = 0 if automaton.stationary else whole_number(h, "h", least=0)
        known = step < automaton.shape[0] and node in self._nodes
        row = automaton.row(step, s, self._nodes[node]) if known else -1
        if row < 0:
            raise ValueError(f"No play reaches node {node!r} in state {state!r} at step {h}.")
        return s, automaton.rows.span(row)


def _summed(outcomes: list[Any], chances: Any) -> dict[Any, float]:
    total: dict[Any, float] = {}
    for outcome, chance in zip(outcomes, chances.tolist(), strict=True):
        total[outcome] = total.get(outcome, 0.0) + chance
    return total
