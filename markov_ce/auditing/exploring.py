"""An agent that explores in one player's seat, and records all that it sees, does and earns.

It is ε-greedy (Sutton and Barto 2018): with the chance ε it makes a random choice, and otherwise it
plays as a guiding table does, or as the player's own agent does.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from markov_ce._support.arrays import Floats, Ints, spans, totals
from markov_ce.auditing.moves import FOLLOW, Moves
from markov_ce.auditing.response import TableResponse
from markov_ce.auditing.views import ViewIndex
from markov_ce.play.agents import Cue, Player, Relay, overrule
from markov_ce.play.arena import Arena, Episode
from markov_ce.play.match import Match

_SEED_BYTES = 16


class Style(NamedTuple):
    """How one episode is explored. With no `guide`, any choice that is not random is to follow."""

    guide: TableResponse | None
    epsilon: float


class _Ending(NamedTuple):
    moves: int
    end: int  # The env steps that had been recorded by its end.
    is_cut: bool


class _Explorer(Relay):
    """It plays one episode at a time, in the style that `next_style` gives at its start.

    `history` is as in a `TableResponse`, and `choices` has each move's, as in `Moves`.
    """

    def __init__(
        self,
        agent: Player,
        views: ViewIndex,
        next_style: Callable[[], Style],
        uniform: Callable[[], float],
    ) -> None:
        self.agent = agent
        self.history: list[int] = []
        self.choices: list[int] = []
        self._views = views
        self._next_style = next_style
        self._uniform = uniform

    def begin(self, cue: Cue | None) -> None:
        self.history = []
        self.choices = []
        self._guide, self._epsilon = self._next_style()
        super().begin(cue)

    def decide(self, observation: Any, info: Any, proposal: Any) -> int:
        view = self._views.add(observation, info)
        self.history.append(view)
        action = self._own_action(view)
        if action is None:
            action = int(proposal)
            self.choices.append(FOLLOW)
        else:
            overrule(self.agent, action)
            self.choices.append(1 + action - self._views.actions.start)
        self.history.append(action)
        return action

    def copied(self, copy_of: Callable[[Player], Player]) -> Self:
        return type(self)(copy_of(self.agent), self._views, self._next_style, self._uniform)

    def _own_action(self, view: int) -> int | None:
        """An action, or None to follow the agent. A random choice may be to follow, too."""
        if self._uniform() < self._epsilon:
            legal = self._views.legal[view]
            drawn = int(self._uniform() * (len(legal) + 1))
            return legal[drawn] if drawn < len(legal) else None
        if self._guide is None:
            return None
        return self._guide.table.get(self._guide.memory.key(self.history))


class Exploration:
    """All that was explored for `name`, around its own `agent`. `views` has all that it saw."""

    def __init__(self, arena: Arena, name: Any, actions: range, rng: np.random.Generator) -> None:
        self.agent = arena.first.agents[name]
        self.views = ViewIndex(actions, name)
        self._arena = arena
        self._name = name
        self._index = arena.first.names.index(name)
        # Python's generator is much quicker than NumPy's for one number at a time.
        self._uniform = random.Random(rng.bytes(_SEED_BYTES)).random
        # All episodes', end to end.
        self._histories: list[int] = []
        self._choices: list[int] = []  # By move.
        self._move_steps: list[int] = []  # By move: the env step at which it was made.
        self._rewards: list[float] = []  # By env step.
        self._endings: list[_Ending] = []

    @property
    def move_count(self) -> int:
        return len(self._choices)

    def play(self, seeds: Iterable[int], styles: Iterator[Style]) -> list[list[int]]:
        """Play and record an episode under each seed. Give the views at each one's moves."""
        explorer = _Explorer(self.agent, self.views, styles.__next__, self._uniform)
        episodes = (Episode(seed, {self._name: explorer}) for seed in seeds)
        return [self._record(match) for _, match in self._arena.play(episodes)]

    def _record(self, match: Match) -> list[int]:
        name = self._name
        explorer: Any = match.playing[name]
        steps = enumerate(match.chosen, start=len(self._rewards))
        self._move_steps += [step for step, movers in steps if name in movers]
        self._rewards += [rewards[self._index] for rewards in match.paid]
        if explorer.choices:
            self._choices += explorer.choices
            self._histories += explorer.history
            ending = _Ending(len(explorer.choices), len(self._rewards), match.is_cut_for(name))
            self._endings.append(ending)
        return explorer.history[::2]

    def history_at(self, move: int, number: int) -> list[int]:
        """The history that led to a recorded `move`, which had this `number` in its episode."""
        return self._histories[2 * (move - number) : 2 * move + 1]

    def moves(self, discount: float) -> Moves:
        """All that it has recorded, which must be at least one move."""
        views, actions = np.reshape(self._histories, (-1, 2)).T
        move_counts, episode_ends, episode_cuts = np.array(self._endings).T
        last_moves = move_counts.cumsum() - 1
        first_moves = last_moves + 1 - move_counts
        # A move earns all from its own env step until the next move's, or the episode's end.
        starts = np.array(self._move_steps)
        ends = np.roll(starts, -1)
        ends[last_moves] = episode_ends
        discounts = discount ** (ends - starts)
        discounts[last_moves] = 0.0
        is_cut = np.zeros(len(starts), bool)
        is_cut[last_moves] = episode_cuts
        return Moves(
            views=views,
            actions=actions - self.views.actions.start,
            choices=np.array(self._choices),
            numbers=np.arange(len(starts)) - first_moves.repeat(move_counts),
            rewards=self._rewards_between(starts, ends, discount),
            discounts=discounts,
            is_cut=is_cut,
        )

    def _rewards_between(self, starts: Ints, ends: Ints, discount: float) -> Floats:
        """The sum of the rewards from each start until its end, discounted to that start."""
        boundaries = np.stack([starts, ends], axis=1).ravel()
        earning_moves, steps = spans(boundaries, 2 * np.arange(len(starts)))
        delays = steps - starts[earning_moves]
        discounted: Floats = np.take(self._rewards, steps) * discount**delays
        if not np.isfinite(discounted).all():
            raise ValueError(f"The env paid {self._name} a reward that is not finite.")
        return totals(earning_moves, discounted, len(starts))
