"""Solving the operator's programs by column generation, for each direction of some states.

With private recommendations a state has one program for each direction. The directions are taken in
their `tour`, so that each starts from a basis that was optimal nearby. With public ones each
joint action has a program of its own, which need only beat the best value so far, less a headroom.

A direction may have an *incumbent*: the lottery that it had in the last pass of an iteration. The
incumbent's outcomes are offered first, and score a bonus, the *switching cost*. So they stay unless
something is better by that much.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import in_place_kernel, inlined, spliced
from markov_ce.solvers.whole_game.geometry.directions import Directions
from markov_ce.solvers.whole_game.problem.rounding import LAST_DIGITS
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.basis import (
    NO_CONSTRAINT,
    NULL,
    Basis,
    find_duals,
    is_feasible,
    new_basis,
    reduced_score,
    restart,
)
from markov_ce.solvers.whole_game.programs.columns import (
    Columns,
    new_columns,
    score,
    write_entering,
)
from markov_ce.solvers.whole_game.programs.lookahead import Lookahead
from markov_ce.solvers.whole_game.programs.lotteries import Lotteries, recall_continuation
from markov_ce.solvers.whole_game.programs.output import Output, write_lottery, write_multipliers
from markov_ce.solvers.whole_game.programs.pricing import (
    INFEASIBLE_MARGIN,
    NO_COLUMN,
    Pricing,
    begin_direction,
    new_pricing,
    price,
)
from markov_ce.solvers.whole_game.programs.simplex import (
    RatioTest,
    exact_chances,
    new_ratio_test,
    pivot,
)

_MOST_COLUMNS = 1000
# A program whose pivot fails starts again with other tolerances, at most this many times.
_MOST_RESTARTS = 3
# An incumbent's outcome with less than this chance gets only a share of the switching cost.
_FULL_BONUS_CHANCE = 0.1
# A program usually takes fewer pivots than the first figure, plus the second times its basis's
# size squared. Its *lateness* is how many times that it has taken, and it gives up at the third.
_USUAL_PIVOTS = 500.0
_USUAL_PIVOTS_BY_SIZE = 20.0
_MOST_LATENESS = 50.0
# At a lateness of 1, a pivot must improve the value by this many times the rounding.
_LATE_ROUNDINGS = 1e3
# A Lagrangian is allowed this many times a value's rounding, and one more a unit of multiplier.
_LAGRANGIAN_ROUNDINGS = 2.0


class Task(NamedTuple):
    """What is asked of one step's programs."""

    directions: Directions
    tie_weight: float  # The weight of the tie-break scores.
    optimality_tolerance: float  # How far short of its optimum a program may stop.
    feasibility_tolerance: float  # By how much it may break an incentive constraint.
    incumbents: Lotteries  # By direction. They may be empty.
    switching_cost: float
    # In public, a joint action is given up once it is shown to be this far short of the best.
    headroom: float = 0.0


class Workspace(NamedTuple):
    basis: Basis
    ratio_test: RatioTest
    columns: Columns
    pricing: Pricing
    chances: Floats  # [q]: of the finished lottery.


def most_columns(stage: Stage) -> int:
    """A basis has at most one column for each constraint."""
    heard = 1 if stage.public else stage.most_actions
    return min(stage.num_players * heard * stage.most_actions + 2, _MOST_COLUMNS)


def new_workspace(stage: Stage, most_cuts: int, halt: Bools) -> Workspace:
    """For next sets of up to so many cuts or points. Once `halt[0]` is set, the kernel gives up."""
    most = most_columns(stage)
    basis = new_basis(stage.num_players, stage.most_actions, most, halt)
    pricing = new_pricing(stage, most_cuts, most)
    slots = len(basis.slots)
    return Workspace(
        basis=basis,
        ratio_test=new_ratio_test(stage.most_actions, most),
        columns=new_columns(stage.num_players, len(pricing.continuation.signals), slots),
        pricing=pricing,
        chances=np.zeros(slots),
    )


@in_place_kernel
def solve_states(
    stage: Stage, lookahead: Lookahead, task: Task, states: Ints, work: Workspace, output: Output
) -> None:
    """Solve the programs of all the directions of these states, and write the answers."""
    basis = work.basis
    pricing = work.pricing
    directions = task.directions
    incumbents = task.incumbents
    players, joint_count = stage.tables.actions.shape
    pricing.direction[players] = task.tie_weight
    for s in states:
        options = 0
        for row in range(s * joint_count, (s + 1) * joint_count):
            if lookahead.usable[row]:
                pricing.rows[options] = row
                options += 1
        programs = options if stage.public else min(options, 1)
        # In public, the joint action that was best for the last direction is tried first.
        best_option = 0
        restart(basis, 0.0)
        work.ratio_test.seed[0] = 0

        for j in directions.tour[directions.starts[s] : directions.starts[s + 1]]:
            for i in range(players):
                pricing.direction[i] = directions.vectors[j, i]
            null_score = begin_direction(stage, lookahead, pricing, j, options)
            incumbent = incumbents.starts[j]
            incumbent_size = incumbents.starts[j + 1] - incumbent
            if stage.public and incumbent_size > 0:
                for option in range(options):
                    if pricing.rows[option] == s * joint_count + incumbents.joints[incumbent]:
                        best_option = option

            value = null_score
            bound = null_score
            first_tried = best_option
            outcomes_before = output.outcomes.needed[0]
            continuations_before = output.continuations.needed[0]
            for turn in range(programs):
                first = 0
                end = options
                if stage.public:
                    first = first_tried + turn
                    if first >= options:
                        first -= options
                    end = first + 1
                to_beat = max(value - task.headroom, null_score)
                if turn > 0:
                    incumbent_size = 0
                    if pricing.unconstrained[first] <= to_beat + task.optimality_tolerance:
                        bound = max(
                            bound,
                            pricing.unconstrained[first] + _LAGRANGIAN_ROUNDINGS * stage.rounding,
                        )
                        continue
                own_bound, has_lottery = _solve_program(
                    stage, lookahead, task, work, first, end, incumbent, incumbent_size, to_beat
                )
                if basis.halt[0]:
                    return
                bound = max(bound, own_bound)
                # With no headroom, any lottery that the program finds is the best so far.
                if has_lottery and (to_beat == value or basis.duals[0] > value):
                    value = basis.duals[0]
                    best_option = first
                    # This lottery takes the place of any that the direction has so far.
                    output.outcomes.needed[0] = outcomes_before
                    output.continuations.needed[0] = continuations_before
                    exact_chances(basis, work.ratio_test, task.feasibility_tolerance, work.chances)
                    write_lottery(
                        basis.slots[: basis.size[0]],
                        work.chances,
                        work.columns,
                        j,
                        output.points[j],
                        output.outcomes,
                        output.continuations,
                    )
                program = j * joint_count
                if stage.public:
                    program += pricing.rows[first] - s * joint_count
                write_multipliers(basis, work.columns.values, program, output.multipliers)
            # A bound this far below every feasible value proves that there is none.
            output.bounds[j] = bound if bound > null_score + INFEASIBLE_MARGIN else np.nan


@spliced
def _solve_program(
    stage: Stage,
    lookahead: Lookahead,
    task: Task,
    work: Workspace,
    first: int,
    end: int,
    incumbent: int,
    incumbent_size: int,
    to_beat: float,
) -> tuple[float, bool]:
    """Pivot until no column of the options `first` to `end` improves the basis.

    The outcomes from `incumbent` on, `incumbent_size` of them, are offered before any other column.
    The result is a bound on the program's value, and whether the basis now holds a feasible lottery
    that is worth more than `to_beat`.
    """
    basis = work.basis
    columns = work.columns
    pricing = work.pricing
    joint_count = stage.tables.actions.shape[1]
    # A public program first borrows the multipliers of the last one. They often show at once that
    # its joint action is no better.
    is_borrowing = stage.public and incumbent_size == 0 and basis.size[0] > 1
    if stage.public and not is_borrowing:
        restart(basis, to_beat)
        work.ratio_test.seed[0] = 0
    for q in range(basis.size[0]):
        slot = basis.slots[q]
        is_null = basis.recommended[slot, 0] == NULL
        own_score = score(columns.values[slot], pricing.direction, 0.0)
        basis.scores[slot] = to_beat if is_null else own_score

    bound = np.inf
    cursor = first
    incumbents_offered = 0
    restarts = 0
    pivots = 0
    while restarts <= _MOST_RESTARTS and not basis.halt[0]:
        released = NO_CONSTRAINT
        release_gain = 0.0
        if not is_borrowing:
            released, release_gain = find_duals(basis)
        lateness = pivots / (_USUAL_PIVOTS + _USUAL_PIVOTS_BY_SIZE * basis.size[0] * basis.size[0])
        if lateness > _MOST_LATENESS:
            break
        rounding, least_gain = _roundings(basis, stage.rounding, lateness)
        pivots += 1

        if not release_gain > least_gain:
            released = NO_CONSTRAINT
            was_borrowing = is_borrowing
            is_found = False
            for attempt in range(incumbent_size + 1):
                row = pricing.rows[first]
                size = NO_COLUMN
                bonus = 0.0
                if attempt < incumbent_size:
                    outcome = incumbent + incumbents_offered % incumbent_size
                    incumbents_offered += 1
                    own_row = row - row % joint_count + task.incumbents.joints[outcome]
                    if own_row == row or (lookahead.usable[own_row] and not stage.public):
                        row = own_row
                        size = recall_continuation(
                            task.incumbents, outcome, lookahead.sets.columns, pricing.continuation
                        )
                        share = min(task.incumbents.chances[outcome] / _FULL_BONUS_CHANCE, 1.0)
                        bonus = task.switching_cost * share
                else:
                    level = to_beat - rounding if is_borrowing else basis.duals[0] + least_gain
                    level += task.optimality_tolerance
                    priced_bound, chosen, size = price(
                        stage, lookahead, pricing, basis, first, end, cursor, level
                    )
                    bound = min(bound, priced_bound + rounding)
                    row = pricing.rows[chosen]
                    cursor = max(chosen, first)
                if size == NO_COLUMN:
                    continue
                if is_borrowing:  # The joint action may be better, so it needs a basis of its own.
                    is_borrowing = False
                    restart(basis, to_beat)
                    work.ratio_test.seed[0] = 0
                slot = write_entering(
                    stage,
                    lookahead.punished_values,
                    basis,
                    columns,
                    row,
                    pricing.continuation,
                    size,
                )
                basis.scores[slot] = score(columns.values[slot], pricing.direction, bonus)
                is_found = reduced_score(basis) > least_gain
                if is_found:
                    break
            if not is_found:
                if was_borrowing and not is_borrowing:
                    continue  # That column was chosen by the borrowed multipliers.
                break

        if not pivot(basis, work.ratio_test, released, task.feasibility_tolerance):
            restarts += 1
            restart(basis, to_beat)
            work.ratio_test.seed[0] = restarts
    return bound, is_feasible(basis) and not is_borrowing


@inlined
def _roundings(basis: Basis, value_rounding: float, lateness: float) -> tuple[float, float]:
    """The rounding of a Lagrangian at the basis's duals, and the least gain that is worth a pivot.

    Rounding may make the method cycle, so a program that is late asks more of a pivot.
    """
    rounding = _LAGRANGIAN_ROUNDINGS * value_rounding
    for r in range(1, basis.size[0]):
        rounding += value_rounding * basis.duals[r]
    # The basis's own value has more rounding if it gives a penalty a real chance.
    magnitude = 0.0
    for q in range(basis.size[0]):
        magnitude += basis.chances[q] * abs(basis.scores[basis.slots[q]])
    strictness = 1.0 + _LATE_ROUNDINGS * lateness * lateness * lateness * lateness
    return rounding, (rounding + LAST_DIGITS * magnitude) * strictness
