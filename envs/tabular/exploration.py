"""Visiting every state of a game that is given as a rule."""

import itertools
import math
from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from markov_ce._support.checks import ROUNDING
from markov_ce.envs.tabular.from_arrays import require_table_room
from markov_ce.envs.tabular.listing import Listing

ActionsRule = Callable[[Any], Sequence[Iterable[Hashable]]]
StepRule = Callable[[Any, Any], Iterable[tuple[float, Any, Sequence[float]]]]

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
        self._actions, self._step, self._max_states = actions, step, max_states
        self._indices: dict[Hashable, int] = {None: -1}
        self._checked_rows = 0
        self.states: list[Hashable] = []
        self.options: list[list[list[Hashable]]] = []  # The labels, by state and player.
        self.widths: list[int] = []  # The most actions that each player has in a state.
        # These grow into the arrays of a `Listing`.
        self.rows, self.successors = array("q"), array("q")
        self.chances, self.rewards = array("d"), array("d")

    def explore(self, starts: Iterable[Hashable]) -> None:
        for state in starts:
            self._number(state)
        for s, state in enumerate(self.states):  # The list grows as states are found.
            options = self._options(state)
            self.options.append(options)
            self._require_room(options)
            places = itertools.product(*(range(len(labels)) for labels in options))
            for joint, place in zip(itertools.product(*options), places, strict=True):
                self._record(state, joint, (s, *place))

    def listing(self) -> Listing:
        by_outcome = (len(self.chances), -1)
        return Listing(
            self.states,
            self.options,
            np.reshape(self.rows, by_outcome),
            np.array(self.successors),
            np.array(self.chances),
            np.reshape(self.rewards, by_outcome),
        )

    def _number(self, state: Hashable) -> int:
        if state not in self._indices:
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
        if 4 * max(rows, len(self.chances)) > 5 * self._checked_rows:
            require_table_room(len(self.states), self.widths, len(self.chances) // rows + 1)
            self._checked_rows = max(rows, len(self.chances))

    def _record(self, state: Hashable, joint: tuple[Hashable, ...], row: tuple[int, ...]) -> None:
        answer, recorded = self._step(state, joint), len(self.chances)

        def fault(given: object) -> ValueError:
            return ValueError(
                f"step({state!r}, {joint!r}) gave {given!r}. It must give a list of "
                "(probability, next_state, rewards), with probabilities that sum to 1, hashable "
                f"states, and a list of {len(joint)} finite rewards each."
            )

        # A generator runs outside the `try`, so that an error in the user's code stays their own.
        for triple in answer if isinstance(answer, Iterable) else ():
            try:
                chance, successor, paid = triple
                chance, rewards, _ = float(chance), array("d", paid), hash(successor)
            except (TypeError, ValueError):
                raise fault(triple) from None
            ordered = not isinstance(paid, Mapping | Set)
            if not (ordered and len(rewards) == len(joint) and all(map(math.isfinite, rewards))):
                raise fault(triple)
            if not -ROUNDING <= chance <= 0:
                self.rows.extend(row)
                self.successors.append(self._number(successor))
                self.chances.append(chance)
                self.rewards.extend(rewards)
        if len(self.chances) == recorded:
            raise fault(answer)
