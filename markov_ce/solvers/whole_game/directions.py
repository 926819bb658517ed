"""Where the inner and the outer sets differ, and so which directions to add."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Floats, Ints
from markov_ce.solvers.whole_game.hulls import project
from markov_ce.solvers.whole_game.lumping import mixed
from markov_ce.solvers.whole_game.model import Model
from markov_ce.solvers.whole_game.sets import Directions, Outer, best_points, hulls
from markov_ce.solvers.whole_game.step import Attained, Bounded
from markov_ce.solvers.whole_game.terms import expand

# How many steps of an endless game a gap is traced through.
_DEPTH = 200


class Gaps(NamedTuple):
    """Some directions that one step's sets lack, and what each lack costs."""

    states: Ints
    vectors: Floats
    sizes: Floats

    def above(self, least: float) -> "Gaps":
        return Gaps._make(part[self.sizes > least] for part in self)


def extended(directions: Directions, found: list[Gaps], limit: int) -> Directions:
    """With each state's costliest new directions: as many as it has, and up to `limit` in all."""
    states, vectors, sizes = map(np.concatenate, zip(*found, strict=True))
    order, counts = np.lexsort((-sizes, states)), np.diff(directions.starts)
    states = np.append(directions.states, states[order])
    vectors = np.vstack(
        [directions.vectors, vectors[order] / np.linalg.norm(vectors[order], axis=1)[:, None]]
    )
    codes = states.astype(np.uint64)
    for column in (vectors * 2.0**36).round().astype(np.int64).T:
        codes = mixed(mixed(codes) + column.astype(np.uint64))
    kept = np.sort(np.unique(codes, return_index=True)[1])
    kept = kept[states[kept].argsort(kind="stable")]
    ages = np.arange(len(kept)) - states[kept].searchsorted(states[kept])
    kept = kept[ages < np.minimum(2 * counts, limit)[states[kept]]]
    return (
        directions
        if len(kept) <= len(directions.states)
        else Directions.of(states[kept], vectors[kept], len(counts))
    )


def least_spared(found: list[Gaps], share: float) -> float:
    """The size below which the gaps add up to at most this share of their total."""
    sizes = np.sort(np.concatenate([[0.0], *(gaps.sizes for gaps in found)]))
    return float(min(sizes[sizes.cumsum().searchsorted(share * sizes.sum(), "right") - 1], sizes[-1] / 2))


def costliest(found: list[Gaps], share: float) -> list[Gaps]:
    least = least_spared(found, share)
    return [gaps.above(least) for gaps in found]


def beyond(outer: Outer, points: Floats, margin: float) -> Gaps:
    """The way from the hull of each state's `points` to each corner of its outer set."""
    starts = outer.directions.starts
    wanted = ~(outer.sets.empty | np.isnan(points[starts[:-1], 0]))
    states, corners = outer.corners(wanted, points, margin)
    offsets = project(starts, points, states, np.ascontiguousarray(corners))[0]
    return Gaps(states, offsets, np.linalg.norm(offsets, axis=1))


def between(outer: Outer, points: Floats, margin: float) -> Gaps:
    """The same for the cuts that touch the `points`. More directions alone can close those gaps."""
    directions, sets = outer.directions, hulls(outer.directions, points)
    farthest = points[best_points(sets, directions.states, directions.vectors, 0.0)]
    reaches = (directions.vectors * farthest).sum(axis=1)
    return beyond(Outer(directions, reaches + outer.noise, outer.noise), points, margin)


def traced(
    model: Model, bounded: list[Bounded], attained: list[Attained], aims: Floats
) -> list[Gaps]:
    """By step, the gaps that keep the bounds along `aims[m, n]` from the start above the points.

    Take a program's outer lottery, and its inner multipliers. The bound exceeds the point by at most
    the lottery's mean of `Σ_t outer(t, λ) − inner(t, λ)`, and likewise for the threats. Of each
    such term, the cuts that bound `λ` inherit what they themselves exceed their points by. The rest
    is there because `λ` is not a direction.
    """
    steps, starting = len(bounded), np.flatnonzero(model.initial)
    first = (aims[:, None] * model.initial[starting, None]).reshape(-1, model.players)
    gaps, cuts, weights = _split(bounded[0], attained[0], np.tile(starting, len(aims)), first)
    found = [[gaps], *([] for _ in range(steps - 1))]
    masses = np.bincount(cuts.ravel(), weights.ravel(), len(bounded[0].outer.bounds))
    for h in filter(model.spec.goes_on_after, range(steps)):
        stage, plays, directions, after = (
            model.stage(h),
            bounded[h].solved.plays,
            bounded[h].outer.directions,
            (h + 1) % steps,
        )
        owners, rows = plays.entries(stage, directions.states)
        # An inner set that is empty may owe that to any of its directions.
        masses = masses + (attained[h].sets.empty > bounded[h].outer.sets.empty)[directions.states]
        entries = np.flatnonzero((masses[owners] > 0) | (after == h))
        terms = expand(
            stage,
            attained[h].solved.multipliers,
            owners[entries],
            rows[entries],
            directions.vectors[owners[entries]],
        )
        states, sources, chances = (
            stage.states[terms.signals],
            owners[entries][terms.owners],
            plays.chances[entries][terms.owners],
        )
        gaps, cuts, weights = _split(bounded[after], attained[after], states, terms.aims)
        cuts = np.hstack(
            [cuts, bounded[after].outer.directions.starts[states, None] + np.arange(model.players)]
        )
        weights = np.hstack([weights, terms.pressures * model.credible]) * chances[:, None]
        shape = len(bounded[after].outer.bounds), len(masses)
        flows = sparse.csr_array(
            (weights.ravel(), (cuts.ravel(), sources.repeat(cuts.shape[1]))), shape
        )
        arriving = masses
        for _ in range(min(_DEPTH, 3 * int(model.length)) if after == h else 0):
            arriving = flows @ arriving
            arriving /= max(arriving.sum() / masses.sum(), 1.0) if masses.any() else 1.0
            masses = masses + arriving
        found[after].append(
            _merged(
                gaps._replace(sizes=gaps.sizes * masses[sources] * chances),
                cuts[:, : model.players],
            )
        )
        masses = flows @ masses
    return [Gaps._make(map(np.concatenate, zip(*parts, strict=True))) for parts in found]


def _split(
    bounded: Bounded, attained: Attained, states: Ints, aims: Floats
) -> tuple[Gaps, Ints, Floats]:
    """Each aim's own gap, and the cuts that bound it with their weights."""
    _, cuts, weights = bounded.outer.supports(states, aims)
    points, vectors = attained.sets.columns[:-1].T, bounded.outer.directions.vectors
    reaches = (points[best_points(attained.sets, states, aims, 0.0)] * aims).sum(axis=1)
    sizes = (weights * (points * vectors).sum(axis=1)[cuts]).sum(axis=1) - reaches
    # Smaller gaps are rounding, or come of breaking ties.
    is_gap = sizes > 1e-13 * abs(aims).sum(axis=1) * np.nanmax(abs(points), initial=1.0)
    return Gaps(states, aims, np.where(is_gap, sizes, 0.0)), cuts, np.nan_to_num(weights)


def _merged(gaps: Gaps, cuts: Ints) -> Gaps:
    """Of the aims at one corner of an outer set, the costliest stands for all."""
    order = np.flatnonzero(gaps.sizes)
    order = order[(-gaps.sizes[order]).argsort(kind="stable")]
    corners = mixed(cuts[order].astype(np.uint64)).sum(axis=1)
    _, firsts, places = np.unique(corners, return_index=True, return_inverse=True)
    return Gaps(
        gaps.states[order[firsts]],
        gaps.vectors[order[firsts]],
        np.bincount(places, gaps.sizes[order]),
    )
