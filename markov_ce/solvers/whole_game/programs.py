"""Solving the operator's programs by column generation, for each direction of some states.

With private recommendations a state has one program, and each direction starts from the last one's
basis. With public ones each joint action has its own, and has only to beat the best so far.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import in_place_kernel, inlined
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.operator import (
    Deviations,
    Later,
    Promise,
    lagrangian,
    new_deviations,
    new_promise,
    weigh,
)
from markov_ce.solvers.whole_game.plays import Plays, recall
from markov_ce.solvers.whole_game.sets import Directions, reach
from markov_ce.solvers.whole_game.simplex import (
    Basis,
    find_duals,
    is_feasible,
    new_basis,
    pivot,
    reduced_score,
    restart,
)

_MOST_COLUMNS = 1000
# A multiplier that only tells where a promise that is otherwise free should punish.
_NEGLIGIBLE = 1e-100


class Task(NamedTuple):
    directions: Directions
    taste: float  # The weight of the tastes.
    slack: float  # How far short of its optimum a program may stop.
    habits: Plays  # These are kept if they are feasible, and lose no more than `inertia`.
    inertia: float
    halt: Bools


class Answers(NamedTuple):
    """The tables are filled as far as they have room. `counts` has the lengths that they need."""

    points: Floats  # [N, n], or NaN if nothing is feasible.
    bounds: Floats  # [N], or NaN if that is proved.
    counts: Ints
    entries: Ints  # [·, 3]: the direction, the joint action and the size of the promise.
    chances: Floats
    promises: Ints  # [·, 2]: a signal and its point.
    rows: Ints  # [·, 4]: the key of its program, and the `i`, `a` and `b` of a row that binds.
    multipliers: Floats  # [·, 1 + n]: for the direction, and for each player's value alone.


class Columns(NamedTuple):
    """A basis, and by slot what its columns stand for."""

    basis: Basis
    joints: Ints
    values: Floats  # [slot, n + 1]
    sizes: Ints
    promises: Ints  # [slot, ·, 2]


class Work(NamedTuple):
    columns: Columns
    habitual: Columns
    promise: Promise
    deviations: Deviations
    d: Floats
    rows: Ints  # The state's usable rows.
    unconstrained: Floats  # For each of those, its Lagrangian with no multipliers.
    reaches: Floats  # By next state: how far it reaches along `γ d`, or NaN if not yet asked.
    ranges: Floats  # [2, n]: the state's least and greatest Q.
    heads: Ints  # [n, A]: the first row of the basis that has this `i` and `a`, or 0.
    links: Ints  # By row of the basis: the next such row.


def new_work(stage: Stage, cuts: int) -> Work:
    """For sets of at most this many cuts."""
    _, players, actions = stage.legal.shape
    promise, width = new_promise(stage, cuts, with_deviations=stage.hidden), stage.actions.shape[1]
    most = min(players * (actions - 1) * (1 if stage.public else actions) + 2, _MOST_COLUMNS)

    def columns() -> Columns:
        joints, sizes = np.zeros((2, most + 2), np.int64)
        promises = np.empty((most + 2, len(promise.signals), 2), np.int64)
        return Columns(
            new_basis(players, actions, most),
            joints,
            np.zeros((most + 2, players + 1)),
            sizes,
            promises,
        )

    return Work(
        *(columns(), columns(), promise, new_deviations(stage), np.zeros(players + 1)),
        *(np.zeros(width, np.int64), np.zeros(width), np.full(len(stage.legal), np.nan)),
        *(
            np.zeros((2, players)),
            np.zeros((players, actions), np.int64),
            np.zeros(most + 2, np.int64),
        ),
    )


@in_place_kernel
def solve_states(
    stage: Stage, later: Later, task: Task, states: Ints, work: Work, answers: Answers
) -> None:
    directions, counts = task.directions, answers.counts
    for s in states:
        count, leader = _list_rows(stage, later, work, s), 0
        restart(work.columns.basis, 0)
        for j in directions.order[directions.starts[s] : directions.starts[s + 1]]:
            if task.halt[0]:
                return
            floor = _aim(stage, later, task, work, j, count)
            value, bound, marks, first_tried = (
                floor,
                floor,
                (counts[0], counts[1], counts[2]),
                leader,
            )
            programs = count if stage.public else min(count, 1)
            for turn in range(programs + (task.inertia > 0.0)):
                a, is_habit = (first_tried + turn) % max(count, 1), turn == programs
                if stage.public and not is_habit and work.unconstrained[a] <= value + task.slack:
                    bound = max(bound, work.unconstrained[a] + 2.0 * stage.noise)
                    continue
                columns = work.habitual if is_habit else work.columns
                if stage.public or is_habit:
                    restart(columns.basis, 0)
                first, end = (a, a + 1) if stage.public else (0, count)
                least = value - task.inertia * is_habit
                most = _optimise(
                    stage, later, task, work, columns, s, first, end, j if is_habit else -1, least
                )
                bound = bound if is_habit else max(bound, most)
                if is_feasible(columns.basis):
                    counts[0], counts[1], counts[2] = (
                        marks[0],
                        marks[1],
                        marks[2] if is_habit else counts[2],
                    )
                    value, leader = (
                        columns.basis.duals[0],
                        a if stage.public and not is_habit else leader,
                    )
                    _write_play(columns, j, answers)
                elif is_habit:
                    continue
                _write_multipliers(stage, columns, j, answers)
            # No feasible value is within 1 of the floor.
            answers.bounds[j] = bound if bound > floor + 0.5 else np.nan


@inlined
def _optimise(
    stage: Stage,
    later: Later,
    task: Task,
    work: Work,
    columns: Columns,
    s: int,
    first: int,
    end: int,
    habit: int,
    least: float,
) -> float:
    """Look for a value above `least`, among some of the usable rows, and give a bound on all.

    Unless `habit` is −1, the only columns are those that this direction is used to.
    """
    basis, bound, restarts = columns.basis, np.inf, 0
    for q in range(basis.counts[0]):
        _score(columns, basis.slots[q], work.d, least)
    for _ in range(2000 + 200 * len(basis.slots)):
        released = find_duals(basis, stage.noise)
        if not released:
            rounding = stage.noise
            for r in range(basis.counts[0]):
                rounding += stage.noise * (basis.duals[r] if r else 1.0)
            enough = task.slack + rounding
            if habit < 0:
                most, row, count = _price(stage, later, work, basis, first, end)
                bound = min(bound, most + rounding)
                if not most > basis.duals[0] + enough or task.halt[0]:
                    break
                count = (
                    _all_deviations(stage, row, work.deviations, count) if stage.hidden else count
                )
                size = lagrangian(stage, later, row, work.d, work.deviations, count, work.promise)[
                    1
                ]
                _offer(stage, later, work, columns, row, size)
            elif not _offer_habit(stage, later, task.habits, work, columns, s, habit, enough):
                break
            if not reduced_score(basis) > rounding:
                break
        if not pivot(basis, released, stage.noise):
            restarts += 1
            restart(basis, restarts)
            _score(columns, basis.slots[0], work.d, least)
            if restarts > 3:
                break
    find_duals(basis, stage.noise)
    return bound


@inlined
def _price(
    stage: Stage, later: Later, work: Work, basis: Basis, first: int, end: int
) -> tuple[float, int, int]:
    """The greatest Lagrangian, its row, and how many of its deviations have been listed."""
    deviations, best, chosen, count = work.deviations, basis.duals[0], first, 0
    for r in range(1, basis.counts[0]):
        if basis.duals[r] > 0.0:
            work.links[r] = work.heads[basis.rows[r, 0], basis.rows[r, 1]]
            work.heads[basis.rows[r, 0], basis.rows[r, 1]] = r
    for a in range(first, end):
        row, most = work.rows[a], work.unconstrained[a]
        count = _binding_deviations(stage, work, basis, row)
        # No promise can be the best for the direction and for each player, and punish better too.
        for m in range(count):
            i = deviations.players[m]
            most += deviations.multipliers[m] * (
                later.rewarded[i, row] - later.threatened[i, deviations.rows[m]]
            )
        if count and most > best:
            most = lagrangian(stage, later, row, work.d, deviations, count, work.promise)[0]
        if most > best:
            best, chosen = most, a
    count = _binding_deviations(stage, work, basis, work.rows[chosen])
    for r in range(1, basis.counts[0]):
        work.heads[basis.rows[r, 0], basis.rows[r, 1]] = 0
    return best, work.rows[chosen], count


@inlined
def _binding_deviations(stage: Stage, work: Work, basis: Basis, row: int) -> int:
    count, joint, deviations = 0, row % stage.actions.shape[1], work.deviations
    for i in range(len(stage.strides)):
        r = work.heads[i, stage.actions[i, joint]]
        while r:
            deviations.players[count], deviations.multipliers[count] = i, basis.duals[r]
            deviations.rows[count] = row + (basis.rows[r, 2] - basis.rows[r, 1]) * stage.strides[i]
            count, r = count + 1, work.links[r]
    return count


@inlined
def _all_deviations(stage: Stage, row: int, deviations: Deviations, count: int) -> int:
    """A hidden deviation needs a promise wherever it may lead."""
    s, joint = divmod(row, stage.actions.shape[1])
    for i in range(len(stage.strides)):
        for b in range(stage.legal.shape[2]):
            if stage.legal[s, i, b] and b != stage.actions[i, joint]:
                deviations.players[count], deviations.multipliers[count] = i, _NEGLIGIBLE
                deviations.rows[count] = row + (b - stage.actions[i, joint]) * stage.strides[i]
                count += 1
    return count


@inlined
def _offer(stage: Stage, later: Later, work: Work, columns: Columns, row: int, size: int) -> None:
    """Put a row, with the promise at hand, in the first free slot."""
    basis, promise, joint = columns.basis, work.promise, row % stage.actions.shape[1]
    slot = basis.slots[basis.counts[0]]
    columns.joints[slot], columns.sizes[slot] = joint, size
    for i in range(len(stage.strides)):
        basis.told[slot, i] = stage.actions[i, joint]
    for k in range(size):
        columns.promises[slot, k, 0], columns.promises[slot, k, 1] = (
            promise.signals[k],
            promise.indices[k],
        )
    weigh(stage, later, row, promise, columns.values[slot], basis.gains[slot])
    _score(columns, slot, work.d, 0.0)


@inlined
def _offer_habit(
    stage: Stage,
    later: Later,
    habits: Plays,
    work: Work,
    columns: Columns,
    s: int,
    j: int,
    enough: float,
) -> bool:
    """Offer the first of a direction's old entries that would add more than `enough`."""
    for entry in range(habits.starts[j], habits.starts[j + 1]):
        row = s * stage.actions.shape[1] + habits.joints[entry]
        if later.usable[row]:
            _offer(
                stage,
                later,
                work,
                columns,
                row,
                recall(habits, entry, later.sets.columns, work.promise),
            )
            if reduced_score(columns.basis) > enough:
                return True
    return False


@inlined
def _score(columns: Columns, slot: int, d: Floats, of_null: float) -> None:
    total = 0.0
    for i in range(len(d)):
        total += d[i] * columns.values[slot, i]
    columns.basis.scores[slot] = total if columns.basis.told[slot, 0] >= 0 else of_null


@inlined
def _list_rows(stage: Stage, later: Later, work: Work, s: int) -> int:
    width, count, ranges = stage.actions.shape[1], 0, work.ranges
    for i in range(len(stage.strides)):
        ranges[0, i] = ranges[1, i] = 0.0
    for row in range(s * width, (s + 1) * width):
        if later.usable[row]:
            work.rows[count], count = row, count + 1
            for i in range(len(stage.strides)):
                ranges[0, i] = min(ranges[0, i], later.threatened[i, row])
                ranges[1, i] = max(ranges[1, i], later.rewarded[i, row])
    return count


@inlined
def _aim(stage: Stage, later: Later, task: Task, work: Work, j: int, count: int) -> float:
    """Turn to direction `j`, and give a *floor* that is well below any value in it."""
    players, d, promise, floor = len(stage.strides), work.d, work.promise, -2.0
    aim, d[players] = promise.aims[0], task.taste
    for i in range(players):
        d[i] = task.directions.vectors[j, i]
        aim[i], floor = (
            stage.discounts[i] * d[i],
            floor + min(d[i] * work.ranges[0, i], d[i] * work.ranges[1, i]),
        )
    aim[players] = task.taste
    for a in range(count):
        for move in range(stage.starts[work.rows[a]], stage.starts[work.rows[a] + 1]):
            work.reaches[stage.states[stage.signals[move]]] = np.nan
    for a in range(count):
        row, total = work.rows[a], 0.0
        for i in range(players + 1):
            total += d[i] * stage.rewards[i, row]
        for move in range(stage.starts[row], stage.starts[row + 1]):
            t = stage.states[stage.signals[move]]
            if work.reaches[t] != work.reaches[t]:
                work.reaches[t] = reach(
                    later.sets, t, aim, promise.points[0], stage.noise, promise.corner
                )[0]
            total += stage.chances[move] * work.reaches[t]
        work.unconstrained[a] = total
    return floor


@inlined
def _write_play(columns: Columns, j: int, answers: Answers) -> None:
    basis, counts, point = columns.basis, answers.counts, answers.points[j]
    for i in range(len(point)):
        point[i] = 0.0
    for q in range(basis.counts[0]):
        slot, chance = basis.slots[q], basis.chances[q]
        if chance > 0.0 and basis.told[slot, 0] >= 0:
            size, entry, first = columns.sizes[slot], counts[0], counts[1]
            counts[0], counts[1] = entry + 1, first + size
            for i in range(len(point)):
                point[i] += chance * columns.values[slot, i]
            if counts[0] <= len(answers.chances) and counts[1] <= len(answers.promises):
                answers.entries[entry, 0], answers.entries[entry, 1] = j, columns.joints[slot]
                answers.entries[entry, 2], answers.chances[entry] = size, chance
                for k in range(size):
                    answers.promises[first + k, 0] = columns.promises[slot, k, 0]
                    answers.promises[first + k, 1] = columns.promises[slot, k, 1]


@inlined
def _write_multipliers(stage: Stage, columns: Columns, j: int, answers: Answers) -> None:
    """A program's key is `j · J`, and in public, its joint action more."""
    basis, rows, multipliers = columns.basis, answers.rows, answers.multipliers
    key = j * stage.actions.shape[1]
    for q in range(basis.counts[0] if stage.public else 0):
        if basis.told[basis.slots[q], 0] >= 0:
            key = j * stage.actions.shape[1] + columns.joints[basis.slots[q]]
    for r in range(1, basis.counts[0]):
        k, answers.counts[2] = answers.counts[2], answers.counts[2] + 1
        if k < len(rows):
            rows[k, 0], rows[k, 1], rows[k, 2], rows[k, 3] = (
                key,
                basis.rows[r, 0],
                basis.rows[r, 1],
                basis.rows[r, 2],
            )
            multipliers[k, 0] = basis.duals[r]
            for i in range(len(stage.strides)):
                total, level = 0.0, columns.values[basis.slots[0], i]
                for q in range(basis.counts[0]):
                    total += (columns.values[basis.slots[q], i] - level) * basis.inverse[q, r]
                multipliers[k, 1 + i] = total
