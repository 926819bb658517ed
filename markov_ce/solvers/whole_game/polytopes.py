"""Convex sets of payoffs, given by points or by bounds.

A set of bounds is `{y: normals[:, l]·y ≤ bounds[l]}`. Of its normals, the first `n` are `−e_i` and
the next `n` are `e_i`. The sets are often a point or a segment, so nothing here needs an interior.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import in_place_kernel, tiered_kernel
from markov_ce._support.vectors import place_of_extreme

# A coefficient this small is no pivot.
_LEAST_PIVOT = 1e-11


class Corner(NamedTuple):
    """Working arrays for a corner of a set of bounds, where `n` of them meet."""

    point: Floats
    tight: Ints
    inverse: Floats  # Column `m` is how the point moves with the bound `tight[m]`.
    duals: Floats
    entries: Floats
    excess: Floats  # How far the point is beyond each bound.


def new_corner(players: int, count: int) -> Corner:
    point, duals, entries = np.zeros((3, players))
    return Corner(
        point, np.zeros(players, np.int64), np.eye(players), duals, entries, np.zeros(count)
    )


@in_place_kernel
def farthest(normals: Floats, bounds: Floats, w: Floats, noise: float, corner: Corner) -> float:
    """An upper bound on `w·y` over the set, or −∞ if it is empty by more than `noise`.

    The dual simplex method starts at a corner of the set's box, and leaves its answer in
    `corner.point`. The bound comes from the duals, so it holds wherever the method stops.
    """
    (players, count), (point, tight, inverse, duals, entries, excess) = normals.shape, corner
    for i in range(players):
        sign = 1.0 if w[i] > 0.0 else -1.0
        tight[i], duals[i] = i + players * (w[i] > 0.0), abs(w[i])
        point[i] = sign * bounds[tight[i]]
        for m in range(players):
            inverse[i, m] = sign * (i == m)
    for _ in range(30 * players):
        for k in range(count):
            excess[k] = normals[0, k] * point[0] - bounds[k]
        for i in range(1, players):
            coordinate = point[i]
            for k in range(count):
                excess[k] += normals[i, k] * coordinate
        cutting = place_of_extreme(excess, count, -1)
        depth = excess[cutting]
        if not depth > noise:
            break
        leaving, step, size = -1, np.inf, 1.0
        for m in range(players):
            entries[m] = 0.0
            for i in range(players):
                entries[m] += normals[i, cutting] * inverse[i, m]
            size += abs(entries[m])
            if entries[m] > _LEAST_PIVOT and duals[m] < step * entries[m]:
                leaving, step = m, duals[m] / entries[m]
        if leaving < 0:
            if depth > 100.0 * noise * size:
                return -np.inf
            break
        for m in range(players):
            duals[m] = max(duals[m] - step * entries[m], 0.0)
        duals[leaving], tight[leaving] = step, cutting
        for i in range(players):
            moved = inverse[i, leaving] / entries[leaving]
            for m in range(players):
                inverse[i, m] -= entries[m] * moved
            inverse[i, leaving] = moved
            point[i] -= depth * moved
    total = 0.0
    for i in range(players):
        left = w[i]  # What rounding leaves of `w` is bounded by the box.
        for m in range(players):
            left -= duals[m] * normals[i, tight[m]]
        total += duals[i] * bounds[tight[i]] + abs(left) * bounds[i + players * (left > 0.0)]
    return total


def corners(directions: Floats, bounds: Floats, inside: Floats, margin: float) -> Floats:
    """The vertices `[m, n]` of a set of bounds, widened to clear `inside` by `margin`."""
    from scipy.spatial import ConvexHull, QhullError

    room = np.maximum(bounds - directions @ inside, margin)
    if len(inside) == 1:
        return inside + np.array([[-room[0]], [room[1]]])
    # The vertices are the faces of the polar set.
    polar = directions * (room.max() / room[:, None])
    try:
        faces = ConvexHull(polar).equations
    except QhullError:
        faces = ConvexHull(polar, qhull_options="QJ").equations
    return inside + room.max() * faces[:, :-1] / -faces[:, -1:]


def nearest(points: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """For each of `targets[m, n]`, its nearest point in the hull of `points[K, n]`.

    That is given as the way `[m, n]` from there to the target, and as weights `[m, K]`.
    """
    ways, weights = np.empty(targets.shape), np.zeros((len(targets), len(points)))
    # Squares must not overflow, and dividing by a power of 2 loses nothing.
    unit = 2.0 ** np.frexp(max(abs(points).max(), abs(targets).max(initial=0.0)))[1]
    _nearest(np.divide(points, unit, order="C"), np.divide(targets, unit, order="C"), ways, weights)
    return unit * ways, weights


def _hull_vertices(points: Floats, margin: float) -> Ints:
    """The points that are left, once each within `margin` of the others' hull has gone."""
    kept = np.ones(len(points), bool)
    for k in reversed(range(len(points))):
        kept[k] = False
        kept[k] = not kept.any() or np.linalg.norm(nearest(points[kept], points[[k]])[0]) > margin
    return np.flatnonzero(kept)


def outline(points: Floats, margin: float) -> Floats:
    """The vertices of the points' hull. In two dimensions they go round anticlockwise."""
    points = points[_hull_vertices(points, margin)]
    if points.shape[1] != 2 or not len(points):
        return points
    across, up = (points - points.mean(axis=0)).T
    return points[np.arctan2(up, across).argsort()]


@tiered_kernel
def _nearest(points: Floats, targets: Floats, ways: Floats, weights: Floats) -> None:
    """Wolfe's (1976) method. It keeps a *face* of at most `n + 1` points, and a mixture of them."""
    count, players = points.shape
    face, mixture, affine = (
        np.empty(players + 1, np.int64),
        np.empty(players + 1),
        np.empty(players + 1),
    )
    axes, triangle = np.empty((players, players)), np.empty((players, players))
    for t in range(len(targets)):
        way, size, face[0], mixture[0] = ways[t], 1, 0, 1.0
        for i in range(players):
            way[i] = targets[t, i] - points[0, i]
        for _ in range(20 * count):
            added, most, length = -1, 0.0, 0.0
            for i in range(players):
                length += way[i] ** 2
            for k in range(count):
                beyond = apart = 0.0
                for i in range(players):
                    beyond += way[i] * (points[k, i] - points[face[0], i])
                    apart += (points[k, i] - points[face[0], i]) ** 2
                if beyond > most and beyond > 1e-13 * np.sqrt(length * apart):
                    added, most = k, beyond
            if added < 0 or size > players:
                break
            face[size], mixture[size], size = added, 0.0, size + 1
            while True:
                _onto_face(points, face[:size], targets[t], axes, triangle, affine, way)
                leaving, step = -1, 1.0
                for m in range(size):
                    if affine[m] < 0.0 and mixture[m] <= step * (mixture[m] - affine[m]):
                        leaving, step = m, mixture[m] / (mixture[m] - affine[m])
                for m in range(size):
                    mixture[m] = max(mixture[m] + step * (affine[m] - mixture[m]), 0.0)
                if leaving < 0:
                    break
                size -= 1
                face[leaving], mixture[leaving] = face[size], mixture[size]
        for m in range(size):
            weights[t, face[m]] += mixture[m]


@in_place_kernel
def _onto_face(
    points: Floats,
    face: Ints,
    target: Floats,
    axes: Floats,
    triangle: Floats,
    affine: Floats,
    way: Floats,
) -> None:
    """Project onto the plane through the face's points, by Gram–Schmidt done twice.

    So `way` is square to the face even when it is tiny, and can serve as a new direction.
    """
    players, edges = len(target), len(face) - 1
    for m in range(edges + 1):
        vector, end = (axes[m], points[face[m + 1]]) if m < edges else (way, target)
        for i in range(players):
            vector[i] = end[i] - points[face[0], i]
        for other in range(m):
            affine[other + 1] = 0.0
        for turn in range(2 * m):
            along = 0.0
            for i in range(players):
                along += vector[i] * axes[turn % m, i]
            for i in range(players):
                vector[i] -= along * axes[turn % m, i]
            affine[turn % m + 1] += along
        if m < edges:
            length = 0.0
            for i in range(players):
                length += vector[i] ** 2
            triangle[m, m] = np.sqrt(length)
            for i in range(players):
                vector[i] /= triangle[m, m]
            for other in range(m):
                triangle[other, m] = affine[other + 1]
    affine[0] = 1.0
    for m in range(edges - 1, -1, -1):
        for other in range(m + 1, edges):
            affine[m + 1] -= triangle[m, other] * affine[other + 1]
        affine[m + 1] /= triangle[m, m]
        affine[0] -= affine[m + 1]
