"""One step's sets as kernels read them, and the one thing that is asked of them: their support.

The *support* of a set `W` along a vector `λ` is the greatest `λ · w` for `w` in `W`.

A point has one more coordinate than there are players: its *tie-break* score. A vector gives that a
weight so small that it only decides between points that are equally good.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import inlined, spliced, tiered_kernel
from markov_ce._support.vectors import place_of_extreme
from markov_ce.solvers.whole_game.geometry.directions import Directions
from markov_ce.solvers.whole_game.geometry.fans import NO_FANS, Fans
from markov_ce.solvers.whole_game.geometry.polytopes import Corner, polytope_support

NO_POINT = -1
# A hull of at least this many points is searched by vector code, which takes longer to start.
_MANY_POINTS = 48
_GREATEST = -1  # For `place_of_extreme`.


class Sets(NamedTuple):
    """Each state's set, as the hull of some points, or as what some cuts leave."""

    starts: Ints  # [S + 1]
    columns: Floats  # [n + 1, ·]: points with their tie-break scores, or cuts `(d, u)`.
    are_cuts: bool
    least: Floats  # [S, n]: each player's least value, or NaN if the set is empty.
    most: Floats  # [S, n]: its greatest.
    fans: Fans = NO_FANS  # Of cuts. They only speed up the search.

    @property
    def is_empty(self) -> Bools:
        """`[S]`."""
        return np.isnan(self.least[:, 0])

    @property
    def points(self) -> Floats:
        """`[·, n]`, if the sets are hulls."""
        return self.columns[:-1].T


def hulls(directions: Directions, points: Floats) -> Sets:
    """Each state's convex hull of its `points[N, n]`, where point `k` belongs to direction `k`.

    Each point takes its direction's tie-break score.
    """
    columns = np.empty((points.shape[1] + 1, len(points)))
    columns[:-1] = points.T
    columns[-1] = directions.tie_breaks
    return Sets(
        starts=directions.starts,
        columns=columns,
        are_cuts=False,
        least=directions.reduce_by_state(np.minimum, points),
        most=directions.reduce_by_state(np.maximum, points),
    )


@spliced
def support(
    sets: Sets, s: int, vector: Floats, point: Floats, rounding: float, corner: Corner
) -> tuple[float, int]:
    """The support of state `s`'s set along `vector[n + 1]`, and the index of a point that has it.

    That point is written to `point[n + 1]`. A corner of cuts has the index `NO_POINT`.
    `corner` must have room for as many cuts as the set has cuts or points.
    """
    first = sets.starts[s]
    end = sets.starts[s + 1]
    players = len(vector) - 1
    if sets.are_cuts:
        most = polytope_support(sets.starts, sets.columns, sets.fans, s, vector, rounding, corner)
        for i in range(players):
            point[i] = corner.point[i]
        point[players] = 0.0
        return most, NO_POINT
    if end - first >= _MANY_POINTS:
        first = _farthest_of_many(sets.columns, first, end, vector, corner.violations)
        end = first + 1
    most, farthest = _hull_support(sets.columns, first, end, vector)
    for i in range(players + 1):
        point[i] = sets.columns[i, farthest]
    return most, farthest


@inlined
def _hull_support(columns: Floats, first: int, end: int, vector: Floats) -> tuple[float, int]:
    most = -np.inf
    farthest = first
    if len(vector) == 3:  # Two players are the usual case, and this loop is far quicker for them.
        xs = columns[0, first:end]
        ys = columns[1, first:end]
        tie_breaks = columns[2, first:end]
        for k in range(end - first):
            total = vector[0] * xs[k] + vector[1] * ys[k] + vector[2] * tie_breaks[k]
            if total > most:
                most = total
                farthest = first + k
        return most, farthest
    for k in range(first, end):
        total = 0.0
        for i in range(len(vector)):
            total += vector[i] * columns[i, k]
        if total > most:
            most = total
            farthest = k
    return most, farthest


@inlined
def _farthest_of_many(columns: Floats, first: int, end: int, vector: Floats, leads: Floats) -> int:
    """The index that `_hull_support` gives, but for rounding. `leads` is room for a number a point.

    Its loops have no branches, so they become vector code.
    """
    count = end - first
    # Only sets of two or more players have many points, so there are at least three coordinates.
    xs = columns[0, first:end]
    ys = columns[1, first:end]
    zs = columns[2, first:end]
    x_weight = vector[0]
    y_weight = vector[1]
    z_weight = vector[2]
    level = x_weight * xs[0] + y_weight * ys[0] + z_weight * zs[0]
    for k in range(count):
        leads[k] = x_weight * xs[k] + y_weight * ys[k] + z_weight * zs[k] - level
    for i in range(3, len(vector)):
        coordinates = columns[i, first:end]
        weight = vector[i]
        level = weight * coordinates[0]
        for k in range(count):
            leads[k] += weight * coordinates[k] - level
    # The first point's lead is 0, so the greatest is not negative, as `place_of_extreme` needs.
    return first + place_of_extreme(leads, count, _GREATEST)


def farthest_points(sets: Sets, states: Ints, vectors: Floats, tie_weight: float = 0.0) -> Ints:
    """The index of the farthest point of each of the `states`' hulls, along its `vectors[m, n]`."""
    with_ties = np.full((len(vectors), len(sets.columns)), tie_weight)
    with_ties[:, :-1] = vectors
    return _farthest_points(sets.starts, sets.columns, states, with_ties)


@tiered_kernel
def _farthest_points(starts: Ints, columns: Floats, states: Ints, vectors: Floats) -> Ints:
    indices = np.empty(len(states), np.int64)
    for k, s in enumerate(states):
        _, indices[k] = _hull_support(columns, starts[s], starts[s + 1], vectors[k])
    return indices
