"""The normal fan of a polytope with many cuts, which finds its farthest corner in a few steps.

A corner, where `n` cuts meet, is the farthest point along every vector in the *cone* of those cuts'
normals. The cones of all the corners fill the space, and make the *fan*. To find a vector's cone,
start at one nearby. Write the vector as a combination of its normals, and while some weight is
negative, cross to the neighbour that lacks that normal.

Qhull gives the cones, but no bound rests on its accuracy: weights that are not negative prove a
bound whatever cuts they are on (see `polytopes`).
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints, freeze, starts_of
from markov_ce._support.kernels import spliced

NO_CONE = -1
# Two rows of a cone's frame.
_MIDDLE = -2
CORNER = -1

# A set gets a fan only if its nearest cut is this share as far from its centre as its farthest.
# Qhull would lose the digits of a flatter one.
_LEAST_THICKNESS = 1e-4
# A cone is left out if the inverse of its normals has an entry over this. Up to that, one step of
# iterative refinement gives weights their last digits.
_LARGEST_INVERSE = 1e8
# A walk starts at the nearest of about this many cones, and gives up after this many steps.
_STARTS_TRIED = 32
_MOST_STEPS = 200


class Fans(NamedTuple):
    """The `M` cones of some states' sets. A state may have none, or lack some."""

    starts: Ints  # [S + 1], or empty if `M` is 0.
    cuts: Ints  # [M, n], counted from the set's first cut.
    neighbours: Ints  # [M, n]: across the side that lacks each cut, from the set's first cone.
    # [M, n + 2, n]. Row `m` times a vector is the weight of normal `m` in it. The last two rows are
    # `_MIDDLE`, a unit vector in the middle of the cone, and `CORNER`, where its cuts meet.
    frames: Floats

    @classmethod
    def joined(cls, by_state: dict[int, "Fans"], states: int) -> "Fans":
        """For so many states, from the fans of some of them, in order."""
        if not by_state:
            return NO_FANS
        counts = np.zeros(states, np.int64)
        counts[list(by_state)] = [len(fan.cuts) for fan in by_state.values()]
        _, *tables = map(np.concatenate, zip(*by_state.values(), strict=True))
        return cls._make(map(freeze, [starts_of(counts), *tables]))


# Kernels get only read-only fans, since numba would compile them again for the other kind.
NO_FANS = Fans(
    starts=freeze(np.zeros(0, np.int64)),
    cuts=freeze(np.zeros((0, 0), np.int64)),
    neighbours=freeze(np.zeros((0, 0), np.int64)),
    frames=freeze(np.zeros((0, 0, 0))),
)


def fan_of(normals: Floats, bounds: Floats, centre: Floats) -> Fans | None:
    """The fan of one set, given a point near its `centre`, or None if the set is too flat.

    The cones are spanned by the faces of the polar set, which is the hull of each normal divided by
    its cut's distance from the centre.
    """
    from scipy.spatial import ConvexHull, QhullError

    clearances = bounds - normals @ centre
    if not clearances.min() > _LEAST_THICKNESS * clearances.max():
        return None
    radius = clearances.max()
    try:
        polar = ConvexHull(normals * (radius / clearances[:, None]))
    except QhullError:
        return None

    matrices = normals[polar.simplices]
    kept = np.flatnonzero(np.linalg.det(matrices))
    inverses = np.linalg.inv(matrices[kept])
    is_accurate = abs(inverses).max(axis=(1, 2)) < _LARGEST_INVERSE
    kept = kept[is_accurate]
    numbers = np.full(len(matrices), NO_CONE)
    numbers[kept] = np.arange(len(kept))
    middles = matrices[kept].sum(axis=1)
    middles /= np.linalg.norm(middles, axis=1, keepdims=True)
    faces = polar.equations[kept]
    corners = centre + radius * faces[:, :-1] / -faces[:, -1:]
    frames = np.dstack([inverses[is_accurate], middles, corners]).transpose(0, 2, 1)
    return Fans(
        starts=np.array([0, len(kept)]),
        cuts=polar.simplices[kept].astype(np.int64),
        neighbours=numbers[polar.neighbors[kept]],
        frames=np.ascontiguousarray(frames),
    )


@spliced
def find_cone(fans: Fans, s: int, vector: Floats, weights: Floats) -> int:
    """The cone of state `s` that holds `vector`, or `NO_CONE`. It writes the `weights[n]` there."""
    if len(fans.cuts) == 0:
        return NO_CONE
    players = len(weights)
    first = fans.starts[s]
    count = fans.starts[s + 1] - first
    if count == 0:
        return NO_CONE
    cone = first
    most = -np.inf
    for tried in range(first, first + count, count // _STARTS_TRIED + 1):
        along = 0.0
        for i in range(players):
            along += vector[i] * fans.frames[tried, _MIDDLE, i]
        if along > most:
            cone = tried
            most = along

    for _ in range(_MOST_STEPS):
        lowest = 0
        for m in range(players):
            weight = 0.0
            for i in range(players):
                weight += vector[i] * fans.frames[cone, m, i]
            weights[m] = weight
            if weight < weights[lowest]:
                lowest = m
        if weights[lowest] >= 0.0:
            return cone
        if fans.neighbours[cone, lowest] == NO_CONE:
            break
        cone = first + fans.neighbours[cone, lowest]
    return NO_CONE
