"""Many passes of the inner operator at the cost of one, as in Abreu, Brooks and Sannikov (2020).

While the programs keep their bases, the points `v` are a smooth function `F` of the next points. A
*policy-iteration step* replaces `F` by its linear part at `v`, and iterates that:

    shift ← residual + slopes · shift          residual = F(v) − v                              (1)

Near the fixed point this is Newton's method. Farther away the bases change, so the step ends at the
edge of a trust region. `sensitivity` gives the slopes.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import tiered_kernel
from markov_ce.solvers.whole_game.geometry.directions import Directions
from markov_ce.solvers.whole_game.geometry.sets import NO_POINT
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.lotteries import Lotteries
from markov_ce.solvers.whole_game.programs.sensitivity import Terms, player_terms
from markov_ce.solvers.whole_game.programs.solving import Answers

# The sweeps of (1) end once they change the shifts by this share of the residual.
_PRECISION = 1e-5
# They are at least so many, and end after reading so many slopes, or so many effective horizons.
_LEAST_SWEEPS = 10
_SLOPES_READ = 2e8
_MOST_HORIZONS = 30


class TrustRegion(NamedTuple):
    """How far the `N` points may shift."""

    least_shifts: Floats  # [N, n]: a point stops here, and the others go on.
    most_shifts: Floats  # [N, n]
    radii: Floats  # [N]: all stop once a point has shifted this far in some coordinate.
    # They stop too once a point has shifted this far against its direction, since a set that has
    # collapsed may not recover.
    most_inward: float


class Movement(NamedTuple):
    shifts: Floats  # [N, n]
    passes: int  # How many plain passes that stands for.


class _Slopes(NamedTuple):
    """A sparse matrix, over *coordinates*, which are numbered `point · n + player`."""

    starts: Ints  # By the coordinate that changes.
    sources: Ints  # By slope: the coordinate with which it does.
    values: Floats  # By slope.


def policy_iteration_step(
    stage: Stage,
    directions: Directions,
    answers: Answers,
    threats: Ints,
    residuals: Floats,
    region: TrustRegion,
) -> Movement:
    """Solve (1) for the pass that gave these `answers` and `residuals[N, n]`.

    `threats[S, n]` are the points that served as that pass's threats, as `threat_points` has them.
    """
    lotteries = answers.lotteries
    rows = lotteries.rows(stage, directions.states)
    terms = player_terms(stage, answers.multipliers, lotteries.owners(), rows)
    term_starts = terms.owners.searchsorted(np.arange(len(terms.constants) + 1))
    slopes = _Slopes(*_slopes(terms, term_starts, lotteries, stage.next_states, threats))
    affordable = _LEAST_SWEEPS + _SLOPES_READ / (len(slopes.values) + 1)
    sweeps = int(min(affordable, _MOST_HORIZONS * stage.effective_horizon))
    precision = _PRECISION * abs(residuals).max()
    return Movement(*_sweep(slopes, residuals, directions.vectors, region, sweeps, precision))


@tiered_kernel
def _slopes(
    terms: Terms, term_starts: Ints, lotteries: Lotteries, next_states: Ints, threats: Ints
) -> tuple[Ints, Ints, Floats]:
    """The fields of `_Slopes`, from the `player_terms` of each outcome of the lotteries.

    `term_starts` says where each Lagrangian's terms begin.
    """
    players = threats.shape[1]
    points = len(lotteries.starts) - 1
    room = 2 * terms.coefficients.size  # For each, a continuation value's slope and a threat's.
    starts = np.zeros(points * players + 1, np.int64)
    sources = np.empty(room, np.uint32)
    values = np.empty(room)
    point_after = np.zeros(len(next_states), np.int64)  # By signal, for the present outcome.
    places = np.full(points * players, -1)  # By source: its latest slope.
    count = 0
    for coordinate in range(points * players):
        point, player = divmod(coordinate, players)
        for outcome in range(lotteries.starts[point], lotteries.starts[point + 1]):
            first = lotteries.continuation_starts[outcome]
            for item in range(first, lotteries.continuation_starts[outcome + 1]):
                point_after[lotteries.signals[item]] = lotteries.next_points[item]
            lagrangian = outcome * players + player
            for term in range(term_starts[lagrangian], term_starts[lagrangian + 1]):
                signal = terms.signals[term]
                for is_threat in (False, True):
                    for i in range(players):
                        slope = terms.coefficients[term, i]
                        next_point = point_after[signal]
                        if is_threat:
                            slope = -terms.threat_weights[term, i]
                            next_point = threats[next_states[signal], i]
                        if slope == 0.0 or next_point == NO_POINT:
                            continue
                        # Outcomes share many sources, and one slope for each makes sweeps shorter.
                        source = next_point * players + i
                        if places[source] < starts[coordinate]:
                            places[source] = count
                            sources[count] = source
                            values[count] = 0.0
                            count += 1
                        values[places[source]] += slope * lotteries.chances[outcome]
        starts[coordinate + 1] = count
    return starts, sources[:count], values[:count]


@tiered_kernel
def _sweep(
    slopes: _Slopes,
    residuals: Floats,
    vectors: Floats,
    region: TrustRegion,
    sweeps: int,
    precision: float,
) -> tuple[Floats, int]:
    """Gauss–Seidel sweeps of (1). It gives the fields of `Movement`."""
    starts, sources, values = slopes
    least_shifts, most_shifts, radii, most_inward = region
    points, player_count = residuals.shape
    shifts = residuals.copy()
    coordinates = shifts.reshape(-1)
    has_stopped = np.zeros(points, np.bool_)
    change = np.zeros(player_count)
    for sweep in range(sweeps):
        for k in range(points):
            outward = 0.0
            for i in range(player_count):
                outward += vectors[k, i] * shifts[k, i]
                if abs(shifts[k, i]) > radii[k]:
                    return shifts, sweep
            if outward < -most_inward:
                return shifts, sweep

        largest_change = 0.0
        for k in range(points):
            if has_stopped[k]:
                continue
            for i in range(player_count):
                total = residuals[k, i] - shifts[k, i]
                coordinate = k * player_count + i
                for slope in range(starts[coordinate], starts[coordinate + 1]):
                    total += values[slope] * coordinates[sources[slope]]
                change[i] = total
            share = 1.0  # Of the change, that keeps the point within its range.
            for i in range(player_count):
                limit = most_shifts[k, i] if change[i] > 0.0 else least_shifts[k, i]
                if change[i] != 0.0 and (limit - shifts[k, i]) / change[i] < share:
                    share = max((limit - shifts[k, i]) / change[i], 0.0)
            for i in range(player_count):
                shifts[k, i] += share * change[i]
                largest_change = max(largest_change, abs(share * change[i]))
            has_stopped[k] = share < 1.0
        if largest_change <= precision:
            break
    return shifts, sweeps
