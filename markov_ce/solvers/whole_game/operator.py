"""One step back, for all states: the operator of Abreu, Pearce and Stacchetti on each kind of set.

All values here are net of the reward offsets. A terminal state's set is the point 0.
"""

import math
import threading
from typing import Literal, NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.checks import unknown_name
from markov_ce._support.threads import haltable, spread
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.joint import legal_table
from markov_ce.solvers.whole_game.stage import solve_states
from markov_ce.solvers.whole_game.workspace import Answers, Model, Task, new_workspace

Threats = Literal["credible", "any"]
Recommendations = Literal["private", "public"]

# These are shares of a player's greatest likely value. Differences below the first are rounding.
_NOISE, _BONUS = 1e-14, 1e-9
# A batch of states takes about this many operations, so that an interrupt is soon heard.
_BATCH_WORK = 5e6


class Sets(NamedTuple):
    """One step's sets. The point of direction `k` is the best that was found in it."""

    points: Floats  # [S, K, n]
    bounds: Floats  # [S, K], or −∞ where the set is empty.

    @property
    def empty(self) -> Bools:
        return self.bounds[:, 0] == -np.inf


class Entries(NamedTuple):
    """The play that attains one step's points, cell after cell."""

    sizes: Ints  # [S, K]
    told: Ints
    following: Ints
    chances: Floats


class Operator:
    def __init__(self, game: TabularGame, threats: str, recommendations: str) -> None:
        if threats not in ("credible", "any"):
            raise unknown_name("threats", threats, ["credible", "any"])
        if recommendations not in ("private", "public"):
            raise unknown_name("recommendations", recommendations, ["private", "public"])
        self.spec, self.tables = game.spec, game.joint_tables()
        self.credible, self.public = threats == "credible", recommendations == "public"
        self.units = self.spec.reward_scales * self.spec.discounted_steps()[:, 0]
        self._local, self._room = threading.local(), 8
        self._legal, self._live = legal_table(self.spec), np.flatnonzero(~self.spec.terminal)
        self._guarded, self._noise = 1 / self.units, _NOISE * self.units
        self._least_slack = 10 * float(self._noise.max())

    def ends(self, count: int) -> Sets:
        """The sets after the last step."""
        spec = self.spec
        return Sets(
            np.zeros((spec.num_states, count, spec.num_players)), np.zeros((spec.num_states, count))
        )

    def outer_task(
        self, later: Sets, directions: Floats, minmax: Floats | None, slack: float
    ) -> Task:
        empty = later.empty
        bounds = np.where(empty[:, None], 0.0, later.bounds)
        threats = -bounds[:, : len(self.units)] if minmax is None else minmax
        task = self._task(bounds[:, None], empty, threats, directions)
        return task._replace(are_bounds=True, slack=max(slack, task.slack))

    def inner_task(
        self, later: Sets, directions: Floats, minmax: Floats | None, friction: float = 0.0
    ) -> Task:
        own = np.arange(len(self.units))
        threats = later.points[:, own, own] if minmax is None else minmax
        task = self._task(later.points.swapaxes(1, 2), later.empty, threats, directions)
        if friction:
            return task._replace(friction=friction)
        return task._replace(bonus=_BONUS * float(self.units.min()))

    def minmax_task(self, later: Sets, player: int) -> Task:
        """The others hold a player down for ever, whatever it costs them."""
        own = np.eye(len(self.units))[[player]]
        task = self._task(later.points.swapaxes(1, 2), later.empty, later.points[:, 0], -own)
        return task._replace(guarded=self._guarded * own[0], credible=False)

    def _task(self, later: Floats, empty: Bools, threats: Floats, directions: Floats) -> Task:
        later, threats, normals = map(np.ascontiguousarray, (later, threats, directions.T))
        rules = self._guarded, self.public, self.credible, self._noise, self._least_slack, 0.0
        return Task(later, False, empty, threats, normals, 0.0, *rules)

    def step(self, h: int, task: Task) -> Sets:
        return self._step(h, task, False)[0]

    def step_with_entries(self, h: int, task: Task) -> tuple[Sets, Entries]:
        sets, batches = self._step(h, task, True)
        sizes = np.zeros(sets.bounds.shape, np.int64)
        sizes[self._live] = np.concatenate([own.sizes for own in batches])
        return sets, Entries(sizes, *map(np.concatenate, list(zip(*batches, strict=True))[1:]))

    def _step(self, h: int, task: Task, with_entries: bool) -> tuple[Sets, list[Entries]]:
        count = task.directions.shape[1]
        sets, work = self.ends(count), math.prod(self.spec.action_counts) * count * (count + 30)

        def solve(states: Ints) -> Entries:
            found = self.answers(h, task, states, np.ones((len(states), count), bool), with_entries)
            sets.points[states], sets.bounds[states] = found.points, found.bounds
            used = np.arange(found.told.shape[2]) < found.sizes[..., None]
            return Entries(
                found.sizes, found.told[used], found.following[used], found.chances[used]
            )

        size = max(min(int(_BATCH_WORK / work), -(-len(self._live) // 8)), int(2e4 / work), 1)
        return sets, spread(
            solve, [self._live[k : k + size] for k in range(0, len(self._live) or 1, size)]
        )

    def answers(
        self, h: int, task: Task, states: Ints, wanted: Bools, with_entries: bool
    ) -> Answers:
        spec, nodes, (rewards, successors) = self.spec, task.later.shape[2], self.tables.at(h)
        if getattr(self._local, "nodes", None) != nodes:
            self._local.nodes, self._local.work = nodes, new_workspace(spec.action_counts, nodes)
        model = Model(rewards, spec.reward_offsets, spec.discounts, *successors.arrays, self._legal)
        while True:
            cells, entries = wanted.shape, (*wanted.shape, self._room * with_entries)
            found = Answers(
                *(np.zeros((*cells, spec.num_players)), np.empty(cells), np.empty(cells, np.int64)),
                *(np.empty(entries, np.int32), np.empty(entries, np.int32), np.empty(entries)),
                np.empty((*entries, spec.num_players)),
            )
            arguments = model, task, self._local.work, states, wanted, found
            is_long = wanted.size * math.prod(spec.action_counts) ** 2 > 10**5
            haltable(solve_states, *arguments, is_long=is_long)
            if not with_entries or found.sizes.max(initial=0) <= entries[2]:
                return found
            self._room = 2 * int(found.sizes.max())
