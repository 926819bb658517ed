"""The directions along which each state's set is approximated, and how more are added."""

from typing import NamedTuple, Self

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, distinct, mixed, starts_of
from markov_ce._support.threads import check_halt

# Unit vectors that agree to this many binary places are the same direction.
_BITS = 36
# A place on the Z-order curve has at most this many bits, and so many from any one coordinate.
_CURVE_BITS = 52
_COORDINATE_BITS = 8


def axes(players: int) -> Floats:
    """The directions `[2n, n]` of each player's least value, and then of its greatest."""
    return np.vstack([-np.eye(players), np.eye(players)]) + 0.0  # Adding 0 turns −0 into 0.


class Directions(NamedTuple):
    """One step's `N` directions. Each state's come oldest first, and begin with the `axes`.

    So direction `starts[s] + i` is `−e_i`, and tells the least that player `i` gets in state `s`.
    """

    starts: Ints  # [S + 1]
    states: Ints  # [N]
    vectors: Floats  # [N, n], of length 1.
    # [N]: each state's, in an order that keeps neighbours together. For two players it is by angle.
    tour: Ints
    tie_breaks: Floats  # [N]: the tie-break score of each one's point.

    @classmethod
    def of(cls, states: Ints, vectors: Floats, num_states: int) -> Self:
        """From each direction's state and vector. `states` must be sorted."""
        starts = starts_of(np.bincount(states, minlength=num_states))
        tour = np.lexsort((_tour_keys(vectors), states))
        tie_breaks = _tie_breaks(np.arange(len(states)) - starts[states], vectors.shape[1])
        return cls(starts, states, np.ascontiguousarray(vectors), tour, tie_breaks)

    @classmethod
    def shared(cls, vectors: Floats, num_states: int) -> Self:
        """The same `vectors` in every state."""
        states = np.arange(num_states).repeat(len(vectors))
        return cls.of(states, np.tile(vectors, (num_states, 1)), num_states)

    def reduce_by_state(self, reduction: np.ufunc, values: Floats | Bools) -> Floats:
        """Combine `values[N, ...]` within each state, as by `np.maximum`."""
        return reduction.reduceat(values, self.starts[:-1])


def _tie_breaks(ranks: Ints, players: int) -> Floats:
    """Scores that keep policies to few points, by the directions' `ranks` within their states.

    The first two after the axes score highest. In `solve_best` those are usually the objective's
    and the welfare's. Among the rest, an older direction scores higher.
    """
    past_axes = ranks - 2 * players
    is_favoured = (past_axes == 0) | (past_axes == 1)
    favoured_scores = 1 - past_axes / 10  # 1 and 0.9.
    scores_by_age = 1 / (ranks + 2)  # 1/2, 1/3 and so on.
    return np.where(is_favoured, favoured_scores, scores_by_age)


def _tour_keys(vectors: Floats) -> Floats:
    """Numbers that are mostly near where the unit `vectors` are.

    On a circle they are the angles. On a sphere they are places on the Z-order curve, which
    interleaves the bits of the coordinates.
    """
    players = vectors.shape[1]
    if players <= 2:
        return np.arctan2(vectors[:, -1] + 0.0, vectors[:, 0])
    bits = min(_CURVE_BITS // players, _COORDINATE_BITS)
    # A coordinate of 0 falls in the middle of a cell, so that a tilt does not take it to another.
    cells = ((vectors + 1) * (2 ** (bits - 1) - 1)).round().astype(np.int64)
    keys = np.zeros(len(vectors))
    for bit in range(bits):
        keys += (cells >> bit & 1) @ 2.0 ** (bit * players + np.arange(players))
    return keys


class WantedDirections(NamedTuple):
    """Directions that one step's sets lack, and how much error each lack causes."""

    states: Ints  # [m]
    vectors: Floats  # [m, n], of any length.
    errors: Floats  # [m]

    @classmethod
    def joined(cls, parts: list["WantedDirections"]) -> Self:
        return cls._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))

    def above(self, least_error: float) -> "WantedDirections":
        kept = self.errors > least_error
        return WantedDirections(self.states[kept], self.vectors[kept], self.errors[kept])


def extended(directions: Directions, wanted: WantedDirections, limit: int) -> Directions:
    """Add the wanted ones with the largest errors, or give `directions` itself if none is new.

    A state's directions at most double, and number at most `limit`.
    """
    check_halt()
    order = np.lexsort((-wanted.errors, wanted.states))
    new_vectors = wanted.vectors[order]
    new_vectors = new_vectors / np.linalg.norm(new_vectors, axis=1)[:, None]
    states = np.append(directions.states, wanted.states[order])
    vectors = np.vstack([directions.vectors, new_vectors])

    kept = _first_occurrences(states, vectors)
    kept = kept[states[kept].argsort(kind="stable")]
    ranks = np.arange(len(kept)) - states[kept].searchsorted(states[kept])
    allowed = np.minimum(2 * np.diff(directions.starts), limit)
    kept = kept[ranks < allowed[states[kept]]]
    if len(kept) <= len(directions.states):
        return directions
    return Directions.of(states[kept], vectors[kept], len(allowed))


def _first_occurrences(states: Ints, vectors: Floats) -> Ints:
    """The places, in order, of the directions that repeat no earlier one of their state."""
    hashes = states.astype(np.uint64)
    for coordinates in (vectors * 2.0**_BITS).round().astype(np.int64).T:
        hashes = mixed(mixed(hashes) + coordinates.astype(np.uint64))
    firsts, _ = distinct(hashes)
    return np.sort(firsts)


def negligible_error(by_step: list[WantedDirections], share: float) -> float:
    """An error such that the errors no larger add up to at most this share of the total."""
    errors = np.sort(np.concatenate([[0.0], *(wanted.errors for wanted in by_step)]))
    last = errors.cumsum().searchsorted(share * errors.sum(), "right") - 1
    # Errors near the largest are never negligible, even where many tie.
    return float(min(errors[last], errors[-1] / 2))


def worthwhile(by_step: list[WantedDirections], spared_share: float) -> list[WantedDirections]:
    """Leave out the directions with the least errors, up to this share of the total."""
    least = negligible_error(by_step, spared_share)
    return [wanted.above(least) for wanted in by_step]


def largest_error(by_step: list[WantedDirections]) -> float:
    return max(float(wanted.errors.max(initial=0.0)) for wanted in by_step)
