"""Automata in different seats make one automaton, whose node holds a node of each.

Each draws a whole joint action as usual, of which only its own seats' parts are played. Where
another seat plays something else than it would have been told, the automaton sees a deviation.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.policies.automaton.policy import AutomatonPolicy
from markov_ce.policies.factors import Factor
from markov_ce.policies.protocol import HasRules

Actions = tuple[Hashable, ...]  # By their labels.
Lottery = Mapping[Any, float]


def joined_automaton(
    game: MarkovGame,
    factors: Sequence[Factor],
    automata: Sequence[tuple[HasRules, tuple[int, ...]]],
) -> AutomatonPolicy:
    """The play of the Markov `factors`, and of the `automata`, each in its seats."""
    parts: list[_Part] = [_TablePart(game.spec, factor) for factor in factors]
    parts += [_AutomatonPart(rules, seats) for rules, seats in automata]
    seating = [seat for part in parts for seat in part.seats]
    order = np.argsort(seating).tolist()

    def recommend(h: int, state: Hashable, nodes: Sequence[Hashable]) -> Lottery:
        pairs = zip(parts, nodes, strict=True)
        told = {}
        for each, chance in _product(part.play(h, state, node) for part, node in pairs).items():
            actions = list(itertools.chain(*each))
            told[tuple(actions[place] for place in order)] = chance
        return told

    def update(
        h: int, state: Hashable, nodes: Sequence[Hashable], told: Actions, played: Actions
    ) -> Lottery:
        pairs = zip(parts, nodes, strict=True)
        return _product(part.update(h, state, node, told, played) for part, node in pairs)

    return AutomatonPolicy(game, _product(part.start for part in parts), recommend, update)


def _product(lotteries: Iterable[Lottery]) -> dict[tuple[Any, ...], float]:
    """The lottery over tuples of independent draws."""
    combinations = itertools.product(*[lottery.items() for lottery in lotteries])
    return {
        tuple(outcome for outcome, _ in each): math.prod(chance for _, chance in each)
        for each in combinations
    }


class _Part(Protocol):
    seats: tuple[int, ...]
    start: Lottery

    def play(self, h: int, state: Hashable, node: Hashable) -> Lottery:
        """Its own seats' actions."""

    def update(
        self, h: int, state: Hashable, node: Hashable, told: Actions, played: Actions
    ) -> Lottery:
        """Its next node. Of `told`, only its own seats' parts are its own draw."""


class _TablePart:
    """A Markov factor, which has the one node None."""

    def __init__(self, spec: GameSpec, factor: Factor) -> None:
        self.seats = factor.seats
        self.start: Lottery = {None: 1.0}
        self._labels = spec.labels
        self._factor = factor

    def play(self, h: int, state: Hashable, node: Hashable) -> Lottery:
        s = self._labels.index(state)
        chances = self._factor.at(h)[0, s]
        lottery = {}
        for actions in np.argwhere(chances).tolist():
            pairs = zip(self.seats, actions, strict=True)
            labels = tuple(self._labels.action(s, seat, action) for seat, action in pairs)
            lottery[labels] = float(chances[tuple(actions)])
        return lottery

    def update(
        self, h: int, state: Hashable, node: Hashable, told: Actions, played: Actions
    ) -> Lottery:
        return self.start


class _AutomatonPart:
    def __init__(self, rules: HasRules, seats: tuple[int, ...]) -> None:
        self.seats = seats
        self.start: Lottery = rules.start
        self._rules = rules

    def play(self, h: int, state: Hashable, node: Hashable) -> Lottery:
        lottery: dict[Actions, float] = defaultdict(float)
        for joint, chance in self._rules.recommend(h, state, node).items():
            lottery[self._own(joint)] += chance
        return lottery

    def update(
        self, h: int, state: Hashable, node: Hashable, told: Actions, played: Actions
    ) -> Lottery:
        """It averages over what it may have drawn for the other seats, by Bayes' rule."""
        recommended = self._rules.recommend(h, state, node)
        drawn = {j: p for j, p in recommended.items() if p and self._own(j) == self._own(told)}
        total = sum(drawn.values())
        lottery: dict[Hashable, float] = defaultdict(float)
        for joint, chance in drawn.items():
            for later, next_chance in self._rules.update(h, state, node, joint, played).items():
                lottery[later] += chance / total * next_chance
        return lottery

    def _own(self, joint: Actions) -> Actions:
        return tuple(joint[seat] for seat in self.seats)
