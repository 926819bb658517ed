"""The default responder, which keeps a table over the player's own history."""

import random
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, spans, totals
from markov_ce._support.compiling import work_clock
from markov_ce.auditing.planning import FOLLOW, Moves, best_arms, memories
from markov_ce.auditing.practice import Practice
from markov_ce.auditing.response import Memory, TableResponse
from markov_ce.auditing.views import ViewIndex
from markov_ce.wrappers.match import Match, Player

# The shares of the steps by which each round of learning ends. The rest are held out.
_ROUNDS = 0.12, 0.3, 0.55, 0.8
# A bold table suits a weak agent, and a careful one a good agent.
_BOLD, _CAREFUL = 0.3, 2.5
# An episode's chance of a random action at each move.
_EXPLORATION = 1.0, 0.5, 0.25, 0.1
# The most moves and env steps of the probe, and the share of views that must have been seen before.
_PROBE, _REPEATS = (1500, 10_000), 0.1


def views_repeat(match: Match, name: Any, rng: np.random.Generator, deadline: float) -> bool:
    """Whether a table could serve this player, by a short probe."""
    if (actions := match.actions_of(name)) is None:
        return False
    explorer, end = _Explorer(match, name, actions, rng), match.steps + _PROBE[1]
    firsts, others = list[int](), list[int]()
    while len(explorer.arms) < _PROBE[0] and match.steps < end and work_clock() < deadline:
        views = explorer.play(int(rng.integers(2**31)), None, 0.5)
        firsts, others = firsts + views[:1], others + views[1:]
        if len(explorer.arms) > 2 * len(explorer.views.legal) + 100:
            break
    # Every episode may begin alike, and then the later moves tell.
    views = others if len(others) >= len(firsts) / 2 else firsts + others
    return len(set(views)) <= (1 - _REPEATS) * len(views) or len(views) < 100


def table_response(practice: Practice) -> Player:
    """Each round explores around the tables of the round before, and around the agent itself."""
    actions: Any = practice.match.actions_of(practice.name)
    explorer = _Explorer(practice.match, practice.name, actions, practice.rng)
    responses: list[TableResponse] = []
    for end in _ROUNDS:
        guides, played = [None, *responses, *responses], 0
        while practice.lasts_until(end):
            guide, rate = divmod(played, len(_EXPLORATION))
            explorer.play(practice.seed(), guides[guide % len(guides)], _EXPLORATION[rate])
            played += 1
        responses = explorer.responses(practice.discount, [_CAREFUL, _BOLD][end < _ROUNDS[-1] :])
    plain = TableResponse(practice.agent, explorer.views, Memory(0), {})
    return practice.best_of([plain, *responses], _ROUNDS[-1])


class _Explorer:
    """An agent that tries things, and records all that it sees, does and earns."""

    def __init__(self, match: Match, name: Any, actions: range, rng: np.random.Generator) -> None:
        self._match, self._name, self.agent = match, name, match.agents[name]
        self._index, self._draw = match.names.index(name), random.Random(rng.bytes(16)).random
        self.views, self._rate = ViewIndex(actions, name), 0.0
        self._guide: tuple[Memory, dict[Hashable, int]] = Memory(0), {}
        self.arms: list[int] = []
        self._history: list[int] = []
        self._past: list[int] = []  # The histories of all episodes, end to end.
        self._times: list[int] = []  # By move: its env step, counted over all episodes.
        self._rewards: list[float] = []  # By env step.
        # By episode: its moves, its end, and whether it was cut.
        self._episodes: list[tuple[int, int, bool]] = []

    def play(self, seed: int, guide: TableResponse | None, rate: float) -> list[int]:
        """Play an episode, and give its views."""
        self._guide, self._rate = (guide.memory, guide.table) if guide else (Memory(0), {}), rate
        match, index = self._match, self._index
        match.episode(seed, {self._name: self})
        self._rewards += [rewards[index] for rewards in match.paid]
        if self._history:
            self._past += self._history
            is_cut = match.is_cut_for(self._name)
            self._episodes.append((len(self._history) // 2, len(self._rewards), is_cut))
        return self._history[::2]

    def reset(self) -> None:
        self._history = []
        if hasattr(self.agent, "reset"):
            self.agent.reset()

    def __call__(self, observation: Any, info: Any) -> int:
        history, (memory, table) = self._history, self._guide
        history.append(view := self.views.add(observation, info))
        usual, action = self.agent(observation, info), None
        if self._draw() < self._rate:
            legal = self.views.legal[view]
            k = int(self._draw() * (len(legal) + 1))
            action = legal[k] if k < len(legal) else None
        elif table:
            action = table.get(memory.key(history))
        self.arms.append(FOLLOW if action is None else 1 + action - self.views.actions.start)
        self._times.append(len(self._rewards) + len(self._match.paid))
        history.append(int(usual) if action is None else action)
        return history[-1]

    def responses(self, discount: float, cautions: Sequence[float]) -> list[TableResponse]:
        """Those that differ, the shorter memories first."""
        found, start = list[TableResponse](), self.views.actions.start
        if not self._episodes:
            return found
        moves = self._moves(discount)
        for memory, firsts, keys in memories(moves):
            for arms in best_arms(moves, keys, cautions):
                changed, table = np.c_[firsts, moves.places[firsts], arms], dict[Hashable, int]()
                for move, place, arm in changed[arms != FOLLOW].tolist():
                    history = self._past[2 * (move - place) : 2 * move + 1]
                    table[memory.key(history)] = start + arm - 1
                if table and not (found and (found[-1].memory, found[-1].table) == (memory, table)):
                    found.append(TableResponse(self.agent, self.views, memory, table))
        return found

    def _moves(self, discount: float) -> Moves:
        lengths, ends, cuts = np.array(self._episodes).T
        (views, actions), times = np.reshape(self._past, (-1, 2)).T, np.array(self._times)
        lasts, until, is_cut = lengths.cumsum() - 1, np.roll(times, -1), np.zeros(len(times), bool)
        until[lasts], is_cut[lasts] = ends, cuts
        owners, steps = spans(np.stack([times, until], axis=1).ravel(), 2 * np.arange(len(times)))
        paid: Floats = np.take(self._rewards, steps) * discount ** (steps - times[owners])
        if not np.isfinite(paid).all():
            raise ValueError(f"The env paid {self._name} a reward that is not finite.")
        discounts = discount ** (until - times)
        discounts[lasts] = 0.0
        places = np.arange(len(times)) - (lasts + 1 - lengths).repeat(lengths)
        played = views, actions - self.views.actions.start, np.array(self.arms), places
        return Moves(*played, totals(owners, paid, len(times)), discounts, is_cut)
