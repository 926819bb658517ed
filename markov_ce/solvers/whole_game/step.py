"""One step back, for all states: the operator's programs, on threads, and their answers as arrays."""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, spans, starts_of
from markov_ce._support.kernels import tiered_kernel
from markov_ce._support.threads import halt_flag, haltable, split
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.operator import Later
from markov_ce.solvers.whole_game.plays import Plays, no_plays
from markov_ce.solvers.whole_game.columns import Answers
from markov_ce.solvers.whole_game.programs import Task, new_work, solve_states
from markov_ce.solvers.whole_game.sets import Directions, Outer, Sets, best_points, hulls

LOST_DIGITS = (
    "Rounding has spoilt the bound on this game's equilibria. If a huge penalty forbids an "
    "action, make the action illegal instead. solve_lp finds one equilibrium without a bound."
)
# The tables of answers get at first no more room than this. Pages that stay unused cost nothing.
_ROOM = 2**21


class Multipliers(NamedTuple):
    """Those of the rows that bind, in the order of their programs."""

    keys: Ints  # The direction times `J`, and in public, the program's joint action more.
    rows: Ints  # [·, 3]: `i`, `a` and `b`.
    values: Floats  # [·, 1 + n]: for the direction, and for each player's value alone.


class Solved(NamedTuple):
    """One step's programs, by direction."""

    points: Floats  # NaN in a state where some program has no answer.
    bounds: Floats  # NaN in a state where it is proved that there is none.
    plays: Plays
    multipliers: Multipliers


class Bounded(NamedTuple):
    """One step's outer sets. The points of their programs need not be attained."""

    outer: Outer
    solved: Solved
    usable: Bools  # The rows that an equilibrium may tell.


class Attained(NamedTuple):
    """One step's inner sets."""

    sets: Sets
    solved: Solved
    inertia: float  # What it took for an endless game's points to come to rest.


def bound_step(
    stage: Stage,
    sets: Sets,
    minmax: Floats | None,
    usable: Bools,
    directions: Directions,
    slack: float,
) -> Bounded:
    """From the next outer sets, and with any threats, lower bounds on the next `minmax` values."""
    later = looking_ahead(
        stage, sets, sets.least if minmax is None else minmax, usable, credible=minmax is None
    )
    later = later._replace(usable=_undominated(stage, *later[1:]))
    leeway = min(max(stage.leeway, slack / 100), 100 * stage.leeway)
    solved = _solve(stage, later, Task(directions, 0.0, slack, leeway, no_plays(len(directions.states)), 0.0, halt_flag()))
    if not (stage.public or np.isfinite(solved.bounds).all()):
        raise ValueError(LOST_DIGITS)
    return Bounded(Outer(directions, solved.bounds, stage.noise), solved, later.usable)


def attain_step(
    stage: Stage,
    sets: Sets,
    minmax: Floats | None,
    bounded: Bounded,
    taste: float,
    habits: Plays | None = None,
    inertia: float = 0.0,
) -> Attained:
    """From the next inner sets, and with any threats, the next `minmax` values."""
    threats = sets.least if minmax is None else np.fmin(minmax, sets.least)
    later, directions = (
        looking_ahead(stage, sets, threats, bounded.usable, credible=minmax is None),
        bounded.outer.directions,
    )
    solved = _solve(stage, later, Task(directions, taste, 0.0, stage.leeway, habits or no_plays(len(directions.states)), inertia, halt_flag()))
    return Attained(hulls(directions, solved.points), solved, inertia)


def threat_points(sets: Sets, minmax: Floats | None, noise: float) -> Ints:
    """Each player's worst point `[S, n]`, or −1 if there is none that is as harsh as its `minmax`."""
    (count, players), taste = sets.least.shape, 100 * noise
    aims = np.tile(-np.eye(players), (count, 1))
    points = best_points(sets, np.arange(count).repeat(players), aims, taste).reshape(count, -1)
    return np.where(sets.least <= (np.inf if minmax is None else minmax + taste), points, -1)


def looking_ahead(
    stage: Stage, sets: Sets, threats: Floats, usable: Bools, *, credible: bool
) -> Later:
    """A row that may lead to an empty set is no use. Nor is any of its state's, if threats must hold."""
    threatened, rewarded = _expect(stage, threats, sets.most)
    if sets.empty.any() or np.isnan(threats).any():
        is_lost = np.isnan(rewarded[0]).reshape(len(stage.legal), -1)
        usable = usable & ~(is_lost | credible * is_lost.any(axis=1, keepdims=True)).ravel()
    return Later(sets, threatened, rewarded, usable)


@tiered_kernel
def _expect(stage: Stage, threats: Floats, most: Floats) -> tuple[Floats, Floats]:
    shape = len(stage.strides), len(stage.starts) - 1
    threatened, rewarded = np.empty(shape), np.empty(shape)
    for i in range(shape[0]):
        for row in range(shape[1]):
            low = high = 0.0
            for move in range(stage.starts[row], stage.starts[row + 1]):
                t, chance = stage.states[stage.signals[move]], stage.chances[move]
                low, high = low + chance * threats[t, i], high + chance * most[t, i]
            threatened[i, row] = stage.rewards[i, row] + stage.discounts[i] * low
            rewarded[i, row] = stage.rewards[i, row] + stage.discounts[i] * high
    return threatened, rewarded


@tiered_kernel
def _undominated(stage: Stage, threatened: Floats, rewarded: Floats, usable: Bools) -> Bools:
    """Leave out what pays less, however well it is rewarded, than a deviation that is punished.

    It is in no equilibrium. If a penalty forbids it, pivoting through it would cost many digits.
    """
    (states, players, actions), width = stage.legal.shape, stage.actions.shape[1]
    kept, is_better = usable.copy(), np.empty((actions, actions), np.bool_)
    for s in range(states):
        for i in range(players):
            for a in range(actions):
                for b in range(actions):
                    is_better[a, b] = stage.legal[s, i, b] and a != b
            # In private, a deviation must be better against all that may be told beside `a`.
            for is_judging in (False, True):
                for row in range(s * width, (s + 1) * width):
                    a = stage.actions[i, row - s * width]
                    for b in range(actions if kept[row] else 0):
                        if is_better[a, b]:
                            other = row + (b - a) * stage.strides[i]
                            gains = threatened[i, other] > rewarded[i, row] + 1e4 * stage.noise
                            if is_judging:
                                kept[row] &= not gains
                            elif not stage.public:
                                is_better[a, b] = gains
    return kept


def _solve(stage: Stage, later: Later, task: Task) -> Solved:
    directions, width = task.directions, stage.actions.shape[1]
    states, sizes = np.flatnonzero(~stage.terminal), np.diff(directions.starts)
    points = np.where(stage.terminal[directions.states, None], 0.0, np.nan * directions.vectors)
    bounds, cost = np.zeros(len(points)), 30 * len(points) * len(stage.signals) // len(sizes)
    cuts = int(np.diff(later.sets.starts).max()) * later.sets.are_cuts

    def solve_some(start: int, stop: int) -> list[Ints | Floats]:
        work, some = new_work(stage, cuts), states[start:stop]
        entries = int(sizes[some].sum()) * len(work.pricing.links)
        most = (
            entries,
            entries * len(work.pricing.promise.signals),
            entries * (width if stage.public else 1),
        )
        room = np.minimum(most, _ROOM + 16 * len(points))
        while True:
            answers = Answers(
                *(points, bounds, np.zeros(3, np.int64)),
                *(
                    np.empty((room[0], 3), np.int64),
                    np.empty(room[0]),
                    np.empty((room[1], 2), np.int64),
                ),
                *(np.empty((room[2], 4), np.int64), np.empty((room[2], 1 + points.shape[1]))),
            )
            haltable(solve_states, stage, later, task, some, work, answers, is_long=cost > 10**7)
            if (answers.counts <= room).all():
                return [
                    table[:count]
                    for table, count in zip(
                        answers[3:], answers.counts[[0, 0, 1, 2, 2]], strict=True
                    )
                ]
            room = 2 * answers.counts

    parts = split(solve_some, len(states), cost)
    entries, chances, promises, rows, values = (
        parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    )
    for found in (points, bounds):
        if np.isnan(found).any():
            found[directions.of_states(np.maximum, np.isnan(found))[directions.states]] = np.nan
    # The kernel takes a state's directions by their angles.
    order = np.flatnonzero(~np.isnan(points[entries[:, 0], 0]))
    order, by_key = (
        order[entries[order, 0].argsort(kind="stable")],
        rows[:, 0].argsort(kind="stable"),
    )
    items = spans(starts_of(entries[:, 2]), order)[1]
    plays = Plays(
        starts_of(np.bincount(entries[order, 0], minlength=len(points))),
        *(entries[order, 1], chances[order], starts_of(entries[order, 2])),
        *(promises[items, 0], promises[items, 1]),
    )
    return Solved(
        points, bounds, plays, Multipliers(rows[by_key, 0], rows[by_key, 1:].copy(), values[by_key])
    )
