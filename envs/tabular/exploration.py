"""Visiting every state of a game that is given as a rule."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Ints
from markov_ce.envs.tabular.from_arrays import require_table_room
from markov_ce.envs.tabular.listing import Listing
from markov_ce.envs.tabular.rule_outcomes import OutcomeReader, StepRule

ActionsRule = Callable[[Any], Sequence[Iterable[Hashable]]]

MAX_STATES = 100_000


def read_start(start: Any) -> Mapping[Any, float]:
    """A rule's `start` as a mapping of states to probabilities."""
    try:
        chances = start if isinstance(start, Mapping) else {start: 1.0}
    except TypeError:
        raise ValueError(
            f"start is {start!r}. Give one hashable state, or a dict of states to probabilities."
        ) from None
    if not chances or None in chances:
        raise ValueError("start must be a state other than None, or a dict of such to chances.")
    return chances


class Exploration:
    """A breadth-first search that numbers the states in the order that it meets them."""

    def __init__(self, actions: ActionsRule, step: StepRule, max_states: int) -> None:
        self._actions = actions
        self._max_states = max_states
        self._indices: dict[Hashable, int] = {None: -1}
        self._outcomes = OutcomeReader(step, self._indices, self._add)
        self._checked_rows = 0
        self.states: list[Hashable] = []
        self.options: list[list[list[Hashable]]] = []  # The labels, by state and player.
        self.widths: list[int] = []  # The most actions that each player has in a state.

    def explore(self, starts: Iterable[Hashable]) -> None:
        for state in starts:
            if state not in self._indices:
                self._add(state)
        for state in self.states:  # The list grows as states are found.
            options = self._options(state)
            self.options.append(options)
            self._require_room(options)
            self._outcomes.read(state, options)

    def listing(self) -> Listing:
        counts = np.array([list(map(len, options)) for options in self.options])
        sizes, successors, chances, rewards = self._outcomes.arrays()
        return Listing(
            self.states, self.options, _rows(counts), sizes, successors, chances, rewards
        )

    def _add(self, state: Hashable) -> int:
        """Number a state that is new."""
        if len(self.states) == self._max_states:
            raise ValueError(
                f"The rule reaches more than max_states={self._max_states:,} states, the next "
                f"being {state!r}. All reachable states count, whatever the horizon: bound "
                "any counter in the state, or raise max_states."
            )
        self._indices[state] = len(self.states)
        self.states.append(state)
        return self._indices[state]

    def _options(self, state: Hashable) -> list[list[Hashable]]:
        answer = self._actions(state)
        try:
            options = [list(dict.fromkeys(x)) for x in answer if not isinstance(x, str)]
            well_formed = len(options) == len(answer) == (len(self.widths) or len(options))
        except TypeError:
            options, well_formed = [], False
        if not (well_formed and options):
            raise ValueError(
                f"actions({state!r}) gave {answer!r}. It must give a list of hashable labels for "
                "each player, with the same players in every state."
            )
        if not all(options):
            raise ValueError(
                f"actions({state!r}) gives player {options.index([])} no legal action. "
                "Give one, or end the game before this state with a next state of None."
            )
        return options

    def _require_room(self, options: list[list[Hashable]]) -> None:
        counts = list(map(len, options))
        self.widths = list(map(max, self.widths or counts, counts))
        rows = len(self.states) * math.prod(self.widths)
        # Asking the system for its free memory is slow, so ask only after some growth.
        outcomes = self._outcomes.count
        if 4 * max(rows, outcomes) > 5 * self._checked_rows:
            require_table_room(len(self.states), self.widths, outcomes // rows + 1)
            self._checked_rows = max(rows, outcomes)


def _rows(counts: Ints) -> Ints:
    """A `Listing`'s rows for all joint actions in C order, from the numbers of options `[S, n]`."""
    joint_counts = counts.prod(axis=1)
    states = np.repeat(np.arange(len(counts)), joint_counts)
    firsts = joint_counts.cumsum() - joint_counts
    joints = np.arange(len(states)) - firsts[states]
    places = []
    for own_counts in counts.T[::-1]:
        joints, place = np.divmod(joints, own_counts[states])
        places.append(place)
    return np.transpose([states, *reversed(places)])
