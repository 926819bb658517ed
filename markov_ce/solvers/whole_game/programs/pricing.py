"""Pricing: finding a joint action whose Lagrangian is high enough to improve the basis.

The Lagrangian (5) of `operator` takes a search of a next set for each signal. A *quick bound* on it
takes none. No continuation can beat the best one for the direction alone, and at the same time
reward each constrained player as far as possible. So

    L(a) ≤ L(a) with μ = 0  +  Σ_{i,b} μ(i, a_i, b) (rewarded value of a − punished value of b)

The first term is found once for each direction. Only rows with high quick bounds are priced fully.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined, spliced
from markov_ce.envs.tabular.prepared import StepTables
from markov_ce.solvers.whole_game.geometry.sets import support
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.basis import (
    DEVIATION,
    NO_CONSTRAINT,
    PLAYER,
    RECOMMENDED,
    Basis,
)
from markov_ce.solvers.whole_game.programs.lookahead import Lookahead
from markov_ce.solvers.whole_game.programs.operator import (
    Continuation,
    Deviations,
    lagrangian,
    new_continuation,
    new_deviations,
)

# The size of the continuation, where there is no column to offer.
NO_COLUMN = -1
# The null column's first score is this far below any feasible value.
NULL_MARGIN = 2.0
# A program with no feasible lottery has that score as its bound, but for tolerances. Any other has
# one a whole margin higher. A bound within this of the score is taken as the first kind.
INFEASIBLE_MARGIN = NULL_MARGIN / 4

# This multiplier changes no value. It only makes a continuation that is otherwise free punish.
_NEGLIGIBLE_MULTIPLIER = 1e-100
# The rows are searched in batches of this size, until one holds an improving row.
_BATCH = 32
# After the first improving row of a batch, so many rows in all are compared with it.
_COMPARED = 2


class Pricing(NamedTuple):
    """Room for pricing one state along one direction. An *option* is one of its usable rows."""

    direction: Floats  # [n + 1]: `d`, and the weight of the tie-break score.
    rows: Ints  # By option.
    unconstrained: Floats  # By option: its Lagrangian with no multipliers.
    quick_bounds: Floats  # By place in the present batch.
    supports: Floats  # By signal: that of its set along `γ d`.
    supports_direction: Ints  # By signal: the number of the direction that this was found for.
    # The binding constraints, listed by `(i, a)`. Each list ends with `NO_CONSTRAINT`.
    first_constraints: Ints  # [n, A + 1]
    next_constraints: Ints  # [r]
    deviations: Deviations
    continuation: Continuation  # That of the row that was last priced.


def new_pricing(stage: Stage, most_cuts: int, most_columns: int) -> Pricing:
    """For next sets of at most so many cuts or points, and bases of at most so many columns."""
    joint_count = stage.num_joint_actions
    return Pricing(
        direction=np.zeros(stage.num_players + 1),
        rows=np.zeros(joint_count, np.int64),
        unconstrained=np.zeros(joint_count),
        quick_bounds=np.zeros(min(joint_count, _BATCH)),
        supports=np.zeros(len(stage.next_states)),
        supports_direction=np.full(len(stage.next_states), -1),
        first_constraints=np.full((stage.num_players, stage.most_actions + 1), NO_CONSTRAINT),
        next_constraints=np.zeros(most_columns + 2, np.int64),
        deviations=new_deviations(stage),
        continuation=new_continuation(stage, most_cuts=most_cuts, with_deviations=stage.hidden),
    )


@spliced
def begin_direction(
    stage: Stage, lookahead: Lookahead, pricing: Pricing, number: int, options: int
) -> float:
    """Fill `unconstrained` for `pricing.direction`, which has this number among the step's.

    The result is a score for the null column, `NULL_MARGIN` below any feasible value.
    """
    tables = stage.tables
    players = len(tables.discounts)
    direction = pricing.direction
    # No row is being priced, so the continuation's first place is free.
    vector = pricing.continuation.coefficients[0]
    point = pricing.continuation.values[0]
    corner = pricing.continuation.corner
    for i in range(players):
        vector[i] = direction[i] * tables.discounts[i]
    vector[players] = direction[players]

    lowest = 0.0
    for option in range(options):
        row = pricing.rows[option]
        total = direction[players] * stage.tie_breaks[row]
        least = 0.0
        for i in range(players):
            total += direction[i] * tables.rewards[i, row]
            punished = direction[i] * lookahead.punished_values[i, row]
            rewarded = direction[i] * lookahead.rewarded_values[i, row]
            least += min(punished, rewarded)
        for entry in range(tables.starts[row], tables.starts[row + 1]):
            signal = tables.successors[entry]
            if pricing.supports_direction[signal] != number:
                t = stage.next_states[signal]
                most, _ = support(lookahead.sets, t, vector, point, stage.rounding, corner)
                pricing.supports[signal] = most
                pricing.supports_direction[signal] = number
            total += tables.chances[entry] * pricing.supports[signal]
        pricing.unconstrained[option] = total
        lowest = min(lowest, least)
    return lowest - NULL_MARGIN


@spliced
def price(
    stage: Stage,
    lookahead: Lookahead,
    pricing: Pricing,
    basis: Basis,
    first: int,
    end: int,
    cursor: int,
    level: float,
) -> tuple[float, int, int]:
    """Search the options `first` to `end` for a Lagrangian above `level`, at the basis's duals.

    The search goes round from `cursor`, and may stop early. It gives:

    - a bound on all their Lagrangians, which is infinite if it stopped early;
    - the option that it chose;
    - the size of that one's continuation, which is left in `pricing`, or else `NO_COLUMN`.
    """
    tables = stage.tables
    deviations = pricing.deviations
    continuation = pricing.continuation
    direction = pricing.direction
    quick_bounds = pricing.quick_bounds
    constraints = basis.constraints
    duals = basis.duals
    lists = (pricing.first_constraints, pricing.next_constraints)
    for r in range(1, basis.size[0]):
        if duals[r] > 0.0:
            key = (constraints[r, PLAYER], constraints[r, RECOMMENDED])
            pricing.next_constraints[r] = pricing.first_constraints[key]
            pricing.first_constraints[key] = r

    bound = -np.inf
    chosen = -1
    size = NO_COLUMN
    unsearched = end - first
    while unsearched > 0 and size == NO_COLUMN:
        batch = min(unsearched, _BATCH)
        unsearched -= batch
        for place in range(batch):
            option = _wrapped(cursor + place, first, end)
            row = pricing.rows[option]
            quick_bound = pricing.unconstrained[option]
            for m in range(_list_binding(tables, lists, constraints, duals, row, deviations)):
                i = deviations.players[m]
                punished = lookahead.punished_values[i, deviations.rows[m]]
                most_loss = lookahead.rewarded_values[i, row] - punished
                quick_bound += deviations.multipliers[m] * most_loss
            quick_bounds[place] = quick_bound

        to_beat = level
        compared = 0
        while True:
            top = _place_of_greatest(quick_bounds, batch)
            is_comparing = quick_bounds[top] > to_beat and compared < _COMPARED
            # The chosen row is priced once more, if its continuation has been written over or lacks
            # the deviations' signals. One call does both, since each takes seconds to compile.
            is_incomplete = chosen >= 0 and (size == NO_COLUMN or stage.hidden)
            if not (is_comparing or is_incomplete):
                break
            option = _wrapped(cursor + top, first, end) if is_comparing else chosen
            row = pricing.rows[option]
            count = _list_binding(tables, lists, constraints, duals, row, deviations)
            if stage.hidden and not is_comparing:
                count = _list_all(tables, row, deviations, count)
            value, size = lagrangian(
                stage, lookahead, row, direction, deviations, count, continuation
            )
            if not is_comparing:
                break
            bound = max(bound, value)
            if value > to_beat:
                to_beat = value
                chosen = option
            else:
                size = NO_COLUMN
            if chosen >= 0:
                compared += 1
            quick_bounds[top] = -np.inf
        bound = max(bound, quick_bounds[top])
        cursor = _wrapped(cursor + batch, first, end)

    for r in range(1, basis.size[0]):
        key = (constraints[r, PLAYER], constraints[r, RECOMMENDED])
        pricing.first_constraints[key] = NO_CONSTRAINT
    return (np.inf if unsearched > 0 else bound), chosen, size


@inlined
def _wrapped(option: int, first: int, end: int) -> int:
    """The options form a ring."""
    return option if option < end else option - (end - first)


@inlined
def _place_of_greatest(numbers: Floats, count: int) -> int:
    place = 0
    for k in range(1, count):
        if numbers[k] > numbers[place]:
            place = k
    return place


@inlined
def _list_binding(
    tables: StepTables,
    lists: tuple[Ints, Ints],
    constraints: Ints,
    duals: Floats,
    row: int,
    deviations: Deviations,
) -> int:
    """List the deviations from a row that have a positive multiplier, and give their number."""
    first_constraints, next_constraints = lists
    joint = row % tables.actions.shape[1]
    any_action = tables.legal.shape[2]
    count = 0
    for i in range(len(tables.strides)):
        a = tables.actions[i, joint]
        for r in (first_constraints[i, a], first_constraints[i, any_action]):
            while r != NO_CONSTRAINT:
                b = constraints[r, DEVIATION]
                if b != a:
                    deviations.players[count] = i
                    deviations.rows[count] = row + (b - a) * tables.strides[i]
                    deviations.multipliers[count] = duals[r]
                    count += 1
                r = next_constraints[r]
    return count


@inlined
def _list_all(tables: StepTables, row: int, deviations: Deviations, count: int) -> int:
    """Add every legal deviation, since a hidden one needs continuation values wherever it leads."""
    s, joint = divmod(row, tables.actions.shape[1])
    for i in range(len(tables.strides)):
        a = tables.actions[i, joint]
        for b in range(tables.legal.shape[2]):
            if tables.legal[s, i, b] and b != a:
                deviations.players[count] = i
                deviations.rows[count] = row + (b - a) * tables.strides[i]
                deviations.multipliers[count] = _NEGLIGIBLE_MULTIPLIER
                count += 1
    return count
