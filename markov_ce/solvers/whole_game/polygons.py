"""Two players' outer sets. Their cuts are kept in order of angle, so a search finds any corner."""

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined, tiered_kernel


@tiered_kernel
def polygons(
    starts: Ints, order: Ints, normals: Floats, bounds: Floats
) -> tuple[Ints, Ints, Floats]:
    """The cuts that each polygon needs, as starts and items, and the corner `[3, ·]` after each."""
    kept, ends = np.empty(len(order), np.int64), np.zeros(len(starts), np.int64)
    corners, before, after = np.zeros((3, len(order))), order.copy(), order.copy()
    for s in range(len(starts) - 1):
        first, count = starts[s], starts[s + 1] - starts[s]
        for m in range(count):
            k, next_k = order[first + m], order[first + (m + 1) % count]
            after[k], before[next_k] = next_k, k
        # Go round until a whole turn drops no cut that its two neighbours imply.
        k, unchecked = order[first], count
        while unchecked:
            a, b = before[k], after[k]
            # Of two cuts that are parallel but for rounding, either will do.
            apart = abs(normals[a, 0] - normals[k, 0]) + abs(normals[a, 1] - normals[k, 1])
            turn = _cross(normals[a, 0], normals[a, 1], normals[b, 0], normals[b, 1])
            is_implied = apart < 1e-13
            if not is_implied and turn > 1e-9:
                left, right = _shares(normals, a, b, normals[k, 0], normals[k, 1])
                is_implied = left * bounds[a] + right * bounds[b] <= bounds[k]
            if is_implied:
                after[a], before[b], after[k] = b, a, -1
                k, count, unchecked = a, count - 1, min(unchecked + 2, count - 1)
            else:
                k, unchecked = b, unchecked - 1
        end = ends[s]
        for a in order[first : starts[s + 1]]:
            b, x, y = after[a], normals[a, 0], normals[a, 1]
            if b >= 0:
                along = bounds[b] - bounds[a] * (x * normals[b, 0] + y * normals[b, 1])
                along /= _cross(x, y, normals[b, 0], normals[b, 1])
                corners[0, end] = bounds[a] * x - along * y
                corners[1, end] = bounds[a] * y + along * x
                kept[end], end = a, end + 1
        ends[s + 1] = end
    return ends, kept[: ends[-1]], corners


@tiered_kernel
def polygon_supports(
    starts: Ints, kept: Ints, normals: Floats, bounds: Floats, states: Ints, aims: Floats
) -> tuple[Floats, Ints, Floats]:
    """As `Outer.supports`."""
    reaches, weights = np.zeros(len(states)), np.zeros(aims.shape)
    tight, angles = np.zeros(aims.shape, np.int64), np.empty(len(kept))
    for m, cut in enumerate(kept):
        angles[m] = _angle(normals[cut, 0], normals[cut, 1])
    for k, s in enumerate(states):
        first, end, x, y = starts[s], starts[s + 1], aims[k, 0], aims[k, 1]
        if x == 0.0 and y == 0.0:
            continue
        low, high, angle = first - 1, end, _angle(x, y)
        while high - low > 1:
            middle = (low + high) // 2
            if angles[middle] <= angle:
                low = middle
            else:
                high = middle
        a, b = kept[low if low >= first else end - 1], kept[high if high < end else first]
        left, right = _shares(normals, a, b, x, y)
        tight[k, 0], tight[k, 1], weights[k, 0], weights[k, 1] = a, b, left, right
        reaches[k] = left * bounds[a] + right * bounds[b]
    return reaches, tight, weights


@inlined
def _angle(x: float, y: float) -> float:
    """A number that grows with the angle from −π to π, and needs only arithmetic."""
    across = x / (abs(x) + abs(y))
    return 1.0 - across if y >= 0.0 else across - 1.0


@inlined
def _cross(x: float, y: float, u: float, v: float) -> float:
    return x * v - y * u


@inlined
def _shares(normals: Floats, a: int, b: int, x: float, y: float) -> tuple[float, float]:
    """The weights of two normals that add up to `(x, y)`, even if those are nearly parallel."""
    left = max(_cross(x, y, normals[b, 0], normals[b, 1]), 0.0)
    right = max(_cross(normals[a, 0], normals[a, 1], x, y), 0.0)
    left, right = left / (left + right), right / (left + right)
    u = left * normals[a, 0] + right * normals[b, 0]
    v = left * normals[a, 1] + right * normals[b, 1]
    length = (x * u + y * v) / (u * u + v * v)
    return left * length, right * length
