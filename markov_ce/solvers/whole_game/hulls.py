"""The convex hulls of points, which are often flat."""

import numpy as np

from markov_ce._support.arrays import Floats, Ints, totals
from markov_ce._support.kernels import inlined, tiered_kernel


def nearest(points: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The offset from the hull of `points[K, n]` to the target, and the nearest point's weights."""
    [offset], [face], [mixture] = _onto_hull(points, target[None])
    return offset, totals(face, mixture, len(points))


def distances(points: Floats, targets: Floats) -> Floats:
    """From the hull of `points[K, n]` to each of `targets[m, n]`."""
    return np.hypot.reduce(_onto_hull(points, targets)[0], axis=1, initial=0.0)


def _onto_hull(points: Floats, targets: Floats) -> tuple[Floats, Ints, Floats]:
    # Squares must not overflow, and dividing by a power of 2 loses nothing.
    unit = 2.0 ** np.frexp(max(abs(points).max(), abs(targets).max()))[1]
    points, targets = (np.divide(part, unit, order="C") for part in (points, targets))
    one_hull = np.zeros(len(targets), np.int64)
    offsets, faces, mixtures = project(np.array([0, len(points)]), points, one_hull, targets)
    return unit * offsets, faces, mixtures


def _hull_vertices(points: Floats, margin: float) -> Ints:
    """The points that are left, once each within `margin` of the others' hull has gone."""
    kept = np.ones(len(points), bool)
    for k in reversed(range(len(points))):
        kept[k] = False
        kept[k] = not kept.any() or np.linalg.norm(nearest(points[kept], points[k])[0]) > margin
    return np.flatnonzero(kept)


def outline(points: Floats, margin: float) -> Floats:
    """The vertices of the points' hull. In two dimensions they go round anticlockwise."""
    points = points[_hull_vertices(points, margin)]
    if points.shape[1] != 2 or not len(points):
        return points
    across, up = (points - points.mean(axis=0)).T
    return points[np.arctan2(up, across).argsort()]


@tiered_kernel
def project(
    starts: Ints, points: Floats, hulls: Ints, targets: Floats
) -> tuple[Floats, Ints, Floats]:
    """Each target's nearest point in its hull, by Wolfe's (1976) method.

    Hull `s` is that of the points from `starts[s]` on. The answer is the offset `[m, n]` from there
    to the target, and the *face* `[m, n + 1]` of points that it is a mixture of, with their
    weights.
    """
    players, offsets = points.shape[1], np.empty(targets.shape)
    faces = np.zeros((len(targets), players + 1), np.int64)
    mixtures, affine = np.zeros((len(targets), players + 1)), np.empty(players + 1)
    axes, triangle = np.empty((players, players)), np.empty((players, players))
    for t in range(len(targets)):
        first, end, offset = starts[hulls[t]], starts[hulls[t] + 1], offsets[t]
        face, mixture = faces[t], mixtures[t]
        # Targets come in order round a hull, so the last one's face is a good start.
        is_next = t > 0 and hulls[t - 1] == hulls[t]
        size, face[0], mixture[0] = 1, faces[t - 1, 0] if is_next else first, 1.0
        for i in range(players):
            offset[i] = targets[t, i] - points[face[0], i]
        is_stuck = False
        for _ in range(20 * (end - first)):
            added, most, length, scale = -1, 0.0, 0.0, 1.0
            for i in range(players):
                length, scale = length + offset[i] ** 2, scale + targets[t, i] ** 2
            for k in range(first, end):
                beyond = apart = 0.0
                for i in range(players):
                    beyond += offset[i] * (points[k, i] - points[face[0], i])
                    apart += (points[k, i] - points[face[0], i]) ** 2
                if beyond > most and beyond > 1e-13 * np.sqrt(length * apart):
                    added, most = k, beyond
            if added < 0 or is_stuck or size > players or length < 1e-29 * scale:
                break
            face[size], mixture[size], size = added, 0.0, size + 1
            while True:
                _onto_face(points, face[:size], targets[t], axes, triangle, affine, offset)
                if size > 1 and not abs(affine[0]) < 1e15:  # The added point is in its plane.
                    size, is_stuck = size - 1, True
                    continue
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
        for m in range(size, players + 1):
            mixture[m] = 0.0
    return offsets, faces, mixtures


@inlined
def _onto_face(
    points: Floats,
    face: Ints,
    target: Floats,
    axes: Floats,
    triangle: Floats,
    affine: Floats,
    offset: Floats,
) -> None:
    """Project onto the plane through the face's points, by Gram–Schmidt done twice.

    So `offset` is square to the face even when it is tiny, and can serve as a new direction.
    """
    players, edges = len(target), len(face) - 1
    for m in range(edges + 1):
        vector, end = (axes[m], points[face[m + 1]]) if m < edges else (offset, target)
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
