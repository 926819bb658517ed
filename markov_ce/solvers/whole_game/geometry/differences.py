"""Where the outer sets reach beyond the inner ones, and so which directions to add.

The distance between two convex sets, one within the other, is greatest at a corner of the outer
one. The offset from the inner set to that corner is the direction that would cut most of it off.
"""

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.threads import check_halt
from markov_ce.solvers.whole_game.geometry.directions import WantedDirections
from markov_ce.solvers.whole_game.geometry.hulls import project
from markov_ce.solvers.whole_game.geometry.outer import OuterSets
from markov_ce.solvers.whole_game.geometry.sets import farthest_points, hulls

# So many corners are projected between two looks at the time limit.
_CORNERS_AT_ONCE = 2048


def corner_offsets(outer: OuterSets, points: Floats, margin: float) -> WantedDirections:
    """From the hull of each state's `points[N, n]` to each corner of its outer set.

    The errors are the offsets' lengths. `margin` is as in `OuterSets.corners`.
    """
    check_halt()
    starts = outer.directions.starts
    has_points = ~np.isnan(points[starts[:-1], 0])
    states, corners = outer.corners(has_points & ~outer.sets.is_empty, points, margin)
    offsets = np.empty(corners.shape)
    for first in range(0, len(corners), _CORNERS_AT_ONCE):
        check_halt()
        some = slice(first, first + _CORNERS_AT_ONCE)
        offsets[some], _, _ = project(starts, points, states[some], corners[some].copy())
    return WantedDirections(states, offsets, np.linalg.norm(offsets, axis=1))


def own_offsets(outer: OuterSets, points: Floats, margin: float) -> WantedDirections:
    """The same, once each cut is moved in until it touches the hull of the `points`.

    That leaves out the error that the sets inherit from later steps. What remains is the part that
    more directions at this step can remove.
    """
    directions = outer.directions
    farthest = farthest_points(hulls(directions, points), directions.states, directions.vectors)
    supports = (directions.vectors * points[farthest]).sum(axis=1)
    touching = OuterSets(directions, supports + outer.rounding, outer.rounding)
    return corner_offsets(touching, points, margin)


def bisectors(outer: OuterSets, wanted: WantedDirections) -> WantedDirections:
    """The directions halfway from each wanted one to each of the `n` cuts that now bound it.

    Cutting a corner off leaves new corners, and these are about what those would want a round
    later. Each has the error of the direction that it comes from.
    """
    players = wanted.vectors.shape[1]
    vectors = wanted.vectors / np.linalg.norm(wanted.vectors, axis=1, keepdims=True)
    cuts = outer.supports(wanted.states, vectors).cuts
    sums = vectors[:, None] + outer.directions.vectors[cuts]
    return WantedDirections(
        wanted.states.repeat(players), sums.reshape(-1, players), wanted.errors.repeat(players)
    )
