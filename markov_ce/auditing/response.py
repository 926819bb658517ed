"""A response that is a table of changes to an agent's own play.

A player's *history* `o_0, a_0, o_1, ..., o_t` has its views and its actions in turn, with each view
as its number in a `ViewIndex`. A `Memory` shortens a history to a *key*, and the table maps keys to
actions. After any other history the response plays as the agent does.
"""

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

from markov_ce.auditing.views import ViewIndex
from markov_ce.play.agents import Cue, Player, Relay, overrule


class Memory(Protocol):
    """What a table looks at of a history."""

    def key(self, history: Sequence[int]) -> Hashable:
        """Histories with equal keys get the same action."""

    def text(self, key: Any, views: ViewIndex) -> str:
        """A key in words, for a report."""


@dataclass(frozen=True)
class RecentMoves:
    """The memory of the current view, and of `depth` earlier views and actions."""

    depth: int

    def key(self, history: Sequence[int]) -> Hashable:
        return tuple(history[-2 * self.depth - 1 :])

    def text(self, key: Any, views: ViewIndex) -> str:
        events = []
        for place, event in enumerate(key):
            is_view = place % 2 == 0
            events.append(f"seeing {views.text(event)}" if is_view else f"playing {event}")
        return ", ".join(events)


@dataclass(frozen=True)
class MoveNumber:
    """The memory of the current view and the move's number, and perhaps of the first view."""

    with_first_view: bool

    def key(self, history: Sequence[int]) -> Hashable:
        first_view = history[0] if self.with_first_view else None
        return len(history) // 2, history[-1], first_view

    def text(self, key: Any, views: ViewIndex) -> str:
        move, view, first_view = key
        now = f"seeing {views.text(view)} at move {move}"
        return f"seeing {views.text(first_view)} at first, {now}" if self.with_first_view else now


class Change(NamedTuple):
    """One way in which an audit's response played differently from the agent.

    Attributes
    ----------
    history
        In words, what the response remembered of the player's observations and actions.
    usual
        The action that the agent chose there.
    better
        The action that the response played in its place.
    times
        How often that happened, in the episodes that measured the response.
    """

    history: str
    usual: Any
    better: Any
    times: int


class TableResponse(Relay):
    """An agent that plays as `agent` does, except where its `memory` gives a key of its `table`."""

    def __init__(
        self, agent: Player, views: ViewIndex, memory: Memory, table: dict[Hashable, int]
    ) -> None:
        self.agent = agent
        self.memory = memory
        self.table = table
        self._views = views
        self._history: list[int] = []
        # How often it has overruled the agent, by the key and the agent's action.
        self._changes: Counter[tuple[Hashable, int]] = Counter()

    def begin(self, cue: Cue | None) -> None:
        self._history = []
        super().begin(cue)

    def decide(self, observation: Any, info: Any, proposal: Any) -> Any:
        self._history.append(self._views.find(observation, info))
        key = self.memory.key(self._history)
        usual = int(proposal)
        action = self.table.get(key, usual)
        if action != usual:
            self._changes[key, usual] += 1
            overrule(self.agent, action)
        self._history.append(action)
        return action

    def note_overruled(self, action: Any) -> None:
        self._history[-1] = action
        super().note_overruled(action)

    def copied(self, copy_of: Callable[[Player], Player]) -> Self:
        """The copies count their changes together."""
        twin = copy.copy(self)
        twin.agent = copy_of(self.agent)
        return twin

    def forget_changes(self) -> None:
        self._changes.clear()

    def commonest_changes(self, count: int) -> list[Change]:
        """The `count` changes that it has made most often since it last forgot them."""
        return [
            Change(self.memory.text(key, self._views), usual, self.table[key], times)
            for (key, usual), times in self._changes.most_common(count)
        ]

    def __repr__(self) -> str:
        return f"TableResponse({len(self.table):,} histories, {self.memory})"
