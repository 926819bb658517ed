"""Outer sets in any dimension, `{v : d_k · v ≤ u_k for each cut k}`, kept as their cuts.

The support along `w`, which is the greatest `w · v`, is a small linear program. It is solved by the
dual simplex method: any weights `y ≥ 0` with `Σ y_k d_k = w` prove the bound `Σ y_k u_k`. Each
pivot reads every cut. So where a set has many, such weights are first sought in its fan (`fans`).

`cuts[n + 1, ·]` has a column `(d, u)` for each cut. A set's first `n` cuts have `d = −e_i` and its
next `n` have `d = e_i`, so they make a box. The sets are often a point or a segment, so nothing
here needs an interior.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined, spliced, tiered_kernel
from markov_ce._support.vectors import place_of_extreme
from markov_ce.solvers.whole_game.geometry.fans import CORNER, NO_CONE, Fans, find_cone

# A set counts as empty only if its cuts miss each other by this many times the rounding, and also
# by this share of the size of its values.
EMPTY_ROUNDINGS = 1e4
EMPTY_SHARE = 1e-11
# A sum that is this small a share of its terms is no pivot.
_LEAST_PIVOT = 1e-9
_PIVOTS_A_PLAYER = 30
_GREATEST = -1  # For `place_of_extreme`.


class Corner(NamedTuple):
    """The dual simplex method's basis: a corner where `n` cuts meet."""

    point: Floats  # [n]
    tight: Ints  # [n]: those cuts, counted from the set's first.
    inverse: Floats  # [n, n]: column `m` is how the point moves with the bound of `tight[m]`.
    weights: Floats  # [n]: the dual variables `y` of the tight cuts.
    coordinates: Floats  # [n]: an entering cut's normal, as a combination of the tight ones'.
    violations: Floats  # By cut: how far the point is beyond it.


def new_corner(players: int, most_cuts: int) -> Corner:
    return Corner(
        point=np.zeros(players),
        tight=np.zeros(players, np.int64),
        inverse=np.zeros((players, players)),
        weights=np.zeros(players),
        coordinates=np.zeros(players),
        violations=np.zeros(most_cuts),
    )


@inlined
def polytope_support(
    starts: Ints, cuts: Floats, fans: Fans, s: int, vector: Floats, rounding: float, corner: Corner
) -> float:
    """A bound on `vector · v` over state `s`'s cuts, or −∞ if they surely leave nothing.

    The farthest point is left in `corner.point`. The bound comes from the dual variables, so it
    holds wherever the search stops.
    """
    first = starts[s]
    cone = find_cone(fans, s, vector, corner.weights)
    if cone != NO_CONE:
        _take_cone(cuts, first, fans, cone, vector, corner)
    elif not _dual_simplex(cuts, first, starts[s + 1], vector, rounding, corner):
        return -np.inf
    return _proved_bound(cuts, first, vector, corner.tight, corner.weights)


@spliced
def _take_cone(
    cuts: Floats, first: int, fans: Fans, cone: int, vector: Floats, corner: Corner
) -> None:
    """Move `corner` to that of the vector's cone, and refine the weights that `find_cone` left."""
    players = len(corner.point)
    unexplained = corner.coordinates
    for i in range(players):
        corner.tight[i] = fans.cuts[cone, i]
        corner.point[i] = fans.frames[cone, CORNER, i]
        unexplained[i] = vector[i]
        for m in range(players):
            unexplained[i] -= corner.weights[m] * cuts[i, first + fans.cuts[cone, m]]
    for m in range(players):
        weight = corner.weights[m]
        for i in range(players):
            weight += fans.frames[cone, m, i] * unexplained[i]
        corner.weights[m] = max(weight, 0.0)


@spliced
def _dual_simplex(
    cuts: Floats, first: int, end: int, vector: Floats, rounding: float, corner: Corner
) -> bool:
    """Move `corner` to the farthest of the cuts `first` to `end`. False means there is none."""
    point, tight, inverse, weights, coordinates, violations = corner
    players = len(point)
    count = end - first
    bounds = cuts[players, first:end]
    for i in range(players):  # Start at the box's farthest corner.
        is_upper = vector[i] > 0.0
        sign = 1.0 if is_upper else -1.0
        tight[i] = players + i if is_upper else i
        weights[i] = abs(vector[i])
        point[i] = sign * bounds[tight[i]]
        for m in range(players):
            inverse[i, m] = sign if i == m else 0.0

    for _ in range(_PIVOTS_A_PLAYER * players):
        for k in range(count):
            violations[k] = -bounds[k]
        for i in range(players):
            coordinate = point[i]
            normals = cuts[i, first:end]
            for k in range(count):
                violations[k] += normals[k] * coordinate
        entering = place_of_extreme(violations, count, _GREATEST)
        depth = violations[entering]
        if not depth > rounding:
            break

        leaving = -1
        step = np.inf
        for m in range(players):
            coordinates[m] = 0.0
            magnitude = 0.0
            for i in range(players):
                coordinates[m] += cuts[i, first + entering] * inverse[i, m]
                magnitude += abs(inverse[i, m])
            if coordinates[m] > _LEAST_PIVOT * magnitude and weights[m] < step * coordinates[m]:
                leaving = m
                step = weights[m] / coordinates[m]
        if leaving < 0:
            return not _is_beyond(cuts, first, entering, rounding, corner)

        for m in range(players):
            weights[m] = max(weights[m] - step * coordinates[m], 0.0)
        weights[leaving] = step
        tight[leaving] = entering
        for i in range(players):
            movement = inverse[i, leaving] / coordinates[leaving]
            for m in range(players):
                inverse[i, m] -= coordinates[m] * movement
            inverse[i, leaving] = movement
            point[i] -= depth * movement
    return True


@inlined
def _is_beyond(cuts: Floats, first: int, entering: int, rounding: float, corner: Corner) -> bool:
    """Whether the tight cuts keep the whole set beyond the entering one, which makes it empty."""
    players = len(corner.point)
    bounds = cuts[players, first:]
    # The method stops here either way, so two of its arrays are free to hold the proof.
    proof_weights = corner.coordinates
    opposite = corner.violations
    for i in range(players):
        proof_weights[i] = max(-proof_weights[i], 0.0)
        opposite[i] = -cuts[i, first + entering]
    margin = EMPTY_ROUNDINGS * rounding
    for k in range(2 * players):
        margin += EMPTY_SHARE * abs(bounds[k])
    width = _proved_bound(cuts, first, opposite, corner.tight, proof_weights) + bounds[entering]
    return width < -margin


@inlined
def _proved_bound(cuts: Floats, first: int, vector: Floats, tight: Ints, weights: Floats) -> float:
    """The bound on `vector · v` that these weights on the tight cuts prove.

    Rounding leaves a little of `vector` unexplained by them, and the box bounds that part.
    """
    players = len(tight)
    total = 0.0
    for i in range(players):
        unexplained = vector[i]
        for m in range(players):
            unexplained -= weights[m] * cuts[i, first + tight[m]]
        box_side = players + i if unexplained > 0.0 else i
        total += weights[i] * cuts[players, first + tight[i]]
        total += abs(unexplained) * cuts[players, first + box_side]
    return total


@tiered_kernel
def polytope_supports(
    starts: Ints,
    cuts: Floats,
    fans: Fans,
    states: Ints,
    vectors: Floats,
    rounding: float,
    corner: Corner,
) -> tuple[Floats, Ints, Floats]:
    """The fields of `Supports`."""
    supports = np.empty(len(states))
    tight = np.empty(vectors.shape, np.int64)
    weights = np.empty(vectors.shape)
    for k, s in enumerate(states):
        supports[k] = polytope_support(starts, cuts, fans, s, vectors[k], rounding, corner)
        for m in range(vectors.shape[1]):
            tight[k, m] = starts[s] + corner.tight[m]
            weights[k, m] = corner.weights[m]
    return supports, tight, weights


def polytope_corners(normals: Floats, bounds: Floats, inside: Floats, margin: float) -> Floats:
    """The corners `[m, n]` of one set, once it is widened to clear a point `inside` by `margin`.

    Widening gives it an interior. Its corners are then the faces of its polar set.
    """
    from scipy.spatial import ConvexHull, QhullError

    clearances = np.maximum(bounds - normals @ inside, margin)
    if len(inside) == 1:
        return inside + np.array([[-clearances[0]], [clearances[1]]])
    radius = clearances.max()
    polar_points = normals * (radius / clearances[:, None])
    try:
        faces = ConvexHull(polar_points).equations
    except QhullError:
        faces = ConvexHull(polar_points, qhull_options="QJ").equations
    return inside + radius * faces[:, :-1] / -faces[:, -1:]
