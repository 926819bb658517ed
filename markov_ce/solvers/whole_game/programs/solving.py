"""All the programs of one step, solved on threads, and their answers in order of direction."""

from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints, starts_of
from markov_ce._support.threads import halt_flag, haltable, split, threads_for
from markov_ce.envs.spec import GameSpec
from markov_ce.solvers.whole_game.geometry.directions import Directions
from markov_ce.solvers.whole_game.problem.rounding import coarsened, program_coarseness
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.generation import Task, new_workspace, solve_states
from markov_ce.solvers.whole_game.programs.lookahead import Lookahead
from markov_ce.solvers.whole_game.programs.lotteries import Lotteries
from markov_ce.solvers.whole_game.programs.output import Output, Room, new_output, room_needed

# A table of the output gets at first no more room than this, and so much more for each direction.
_FIRST_ROOM = 2**21
_ROOM_A_DIRECTION = 16
# A direction takes about this many multiply-adds for each transition of its state.
_WORK_A_TRANSITION = 30
# A call with more work than this is long enough for a user to want to interrupt it.
_LONG_WORK = 10**7


class Multipliers(NamedTuple):
    """Those of the binding incentive constraints, in the order of their programs."""

    programs: Ints  # The direction's number times `J`, plus in public the joint action.
    constraints: Ints  # [·, 3]: `(i, a, b)`.
    # [·, n + 1]. Column `n` has μ. Column `i` has what μ would be at the same basis, if the
    # objective were player `i`'s value alone.
    values: Floats


class Answers(NamedTuple):
    """Those of one step's programs, by direction."""

    points: Floats  # [N, n]: the optimal values, or NaN in a state where some program has none.
    bounds: Floats  # [N]: on `d · v`, or NaN in a state where it is proved that there is none.
    lotteries: Lotteries
    multipliers: Multipliers


def default_threads(spec: GameSpec, asked: int | None) -> int:
    """The threads that were asked for, or else as many as this game's programs repay."""
    return threads_for(_WORK_A_TRANSITION * spec.query_size, asked)


def solve_programs(stage: Stage, lookahead: Lookahead, task: Task) -> Answers:
    directions = task.directions
    terminal = stage.tables.terminal
    points = np.full(directions.vectors.shape, np.nan)
    points[terminal[directions.states]] = 0.0
    bounds = np.zeros(len(points))
    work = _WORK_A_TRANSITION * len(points) * len(stage.tables.chances) // stage.num_states

    def solve_some(start: int, stop: int, states: Ints, own_stage: Stage) -> Output:
        tolerance = max(task.feasibility_tolerance, own_stage.feasibility_tolerance)
        own_task = task._replace(feasibility_tolerance=tolerance)
        some = states[start:stop]
        return _solve(own_stage, lookahead, own_task, some, points, bounds, work > _LONG_WORK)

    coarseness = program_coarseness(stage, lookahead.sets, lookahead.usable)
    outputs: list[Output] = []
    for own_coarseness in sorted(set(coarseness.tolist())):
        states = np.flatnonzero((coarseness == own_coarseness) & ~terminal)
        outputs += split(solve_some, len(states), work, states, coarsened(stage, own_coarseness))

    _spread_nan(directions, points)
    _spread_nan(directions, bounds)
    return Answers(points, bounds, _lotteries(outputs, points), _multipliers(outputs))


def _solve(
    stage: Stage,
    lookahead: Lookahead,
    task: Task,
    states: Ints,
    points: Floats,
    bounds: Floats,
    is_long: bool,
) -> Output:
    """Write these states' points and bounds, and give an output whose tables were long enough."""
    sets = lookahead.sets
    largest_set = int(np.diff(sets.starts).max())
    workspace = new_workspace(stage, largest_set, halt_flag())
    slots, most_signals = workspace.columns.signals.shape
    columns = int(np.diff(task.directions.starts)[states].sum()) * slots
    programs_each = stage.num_joint_actions if stage.public else 1
    limit = _FIRST_ROOM + _ROOM_A_DIRECTION * len(points)
    room = Room(
        outcomes=min(columns, limit),
        continuations=min(columns * most_signals, limit),
        multipliers=min(columns * programs_each, limit),
    )
    while True:
        output = new_output(points, bounds, room)
        haltable(solve_states, stage, lookahead, task, states, workspace, output, is_long=is_long)
        needed = room_needed(output)
        if all(length <= given for length, given in zip(needed, room, strict=True)):
            return output
        room = Room._make(2 * length for length in needed)


def _spread_nan(directions: Directions, answers: Floats) -> None:
    """A state that has no answer for one direction has none for any."""
    if np.isnan(answers).any():
        has_nan = directions.reduce_by_state(np.maximum, np.isnan(answers))
        answers[has_nan[directions.states] > 0] = np.nan


def _filled(tables: list[Any]) -> list[Any]:
    """The columns of some tables of one kind, each cut to its length and joined to the others."""
    cut = [[column[: needed[0]] for column in columns] for needed, *columns in tables]
    if len(cut) == 1:
        return cut[0]
    return [np.concatenate(parts) for parts in zip(*cut, strict=True)]


def _lotteries(outputs: list[Output], points: Floats) -> Lotteries:
    directions, joints, chances, sizes = _filled([output.outcomes for output in outputs])
    signals, next_points = _filled([output.continuations for output in outputs])
    as_solved = Lotteries(
        np.array([0, len(joints)]), joints, chances, starts_of(sizes), signals, next_points
    )
    kept = np.flatnonzero(~np.isnan(points[directions, 0]))
    kept = kept[directions[kept].argsort(kind="stable")]
    return as_solved.regrouped(kept, directions[kept], len(points))


def _multipliers(outputs: list[Output]) -> Multipliers:
    programs, constraints, values = _filled([output.multipliers for output in outputs])
    order = programs.argsort(kind="stable")
    return Multipliers(programs[order], constraints[order], values[order])
