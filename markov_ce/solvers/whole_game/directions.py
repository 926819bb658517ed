"""Choosing the directions to add.

Wherever a point of an outer set lies outside the hull of that set's known points, the way from the
hull to it is a *candidate*. Looking in that direction either cuts the point off or widens the hull.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.solvers.whole_game.operator import Sets
from markov_ce.solvers.whole_game.passes import Approximation, Passes
from markov_ce.solvers.whole_game.polytopes import corners, nearest

# Directions that are nearer than this count as one.
_LEAST_ANGLE = 1e-10
# A candidate is passed over if its way is shorter than this share of the longest new one.
_LEAST_SHARE = 0.03
# How many cells of a step to follow at the least, and how many sets to look at at the most.
_LEAST_CELLS, _MOST_SETS = 48, 300
# How many steps to follow in an endless game.
_PATH_STEPS = 10
# The weight of the threats that follow a cell, beside that of its continuations.
_THREAT_SHARE = 0.3


def first_directions(players: int, extra: Iterable[Floats] = ()) -> Floats:
    """Directions `0..n−1` are `−e_i`, whose nodes are the credible threats. Then come the `e_i`."""
    directions = np.vstack([-np.eye(players), np.eye(players)]) + 0.0
    for weights in extra:
        if weights.any():
            directions = extended(directions, weights[None] / abs(weights).max(), 1)
    return directions


def extended(directions: Floats, ways: Floats, most: int) -> Floats:
    """Add up to `most` of these directions, the longest first, and none too near a new one."""
    lengths = np.linalg.norm(ways, axis=1)
    order = np.argsort(-lengths, kind="stable")[: min(np.count_nonzero(lengths), 40 * most)]
    units, lengths, added = ways[order] / lengths[order, None], lengths[order], list[Floats]()
    closest = directions[(units @ directions.T).argmax(axis=1)]
    room = np.linalg.norm(units - closest, axis=1)
    is_open = room > _LEAST_ANGLE
    is_open &= lengths >= _LEAST_SHARE * lengths.max(where=is_open, initial=0.0)
    while is_open.any() and len(added) < most:
        added.append(units[is_open.argmax()])
        is_open &= np.linalg.norm(units - added[-1], axis=1) > room / 2
    return np.vstack([directions, *added])


def ways_out(
    directions: Floats, bounds: Floats, inside: Floats, points: Floats, margin: float
) -> Floats:
    """The ways from the hull of `points` to each vertex of a set of bounds."""
    return nearest(points, corners(directions, bounds, inside, margin))[0]


def mean_set(sets: Sets, start: Floats) -> Sets | None:
    """The set of one distribution over the states, or None if it is empty."""
    states = np.flatnonzero(start)
    if sets.empty[states].any():
        return None
    return Sets(
        np.tensordot(start[states], sets.points[states], 1), start[states] @ sets.bounds[states]
    )


def everywhere(
    found: Approximation, known: list[Sets], start: Floats, margin: float, steps: int
) -> Floats:
    """Candidates from the start's set, and from a sample of the first steps' states."""
    pairs = list(zip(found.outer, known, strict=True))[:steps]
    cells = np.argwhere([~(outer.empty | own.empty) for outer, own in pairs])
    sample = np.random.default_rng(len(found.directions)).permutation(cells)[:_MOST_SETS]
    sets = [(Sets(*(own[s] for own in found.outer[h])), known[h].points[s]) for h, s in sample]
    if (outer := mean_set(found.outer[0], start)) and (own := mean_set(known[0], start)):
        sets.append((outer, own.points))
    ways = [ways_out(found.directions, o.bounds, o.points.mean(axis=0), p, margin) for o, p in sets]
    return np.vstack([found.directions[:0], *ways])


def along_the_path(
    passes: Passes, found: Approximation, known: list[Sets], flows: Floats, slack: float
) -> Iterator[Floats]:
    """Candidates from the continuations that the bounds of the first step's cells rest on.

    Each is weighed by how much of `flows[S, K]` passes through it. The flow goes on to the
    directions whose bounds hold the continuation in, and to the threats.
    """
    operator, spec, directions = passes.operator, passes.spec, found.directions
    width, most = math.prod(spec.action_counts), max(_LEAST_CELLS, len(directions) // 2)
    players, discounts = spec.num_players, spec.discounts.clip(1e-300)
    for step in range(_PATH_STEPS if spec.endless else spec.steps - 1):
        h = 0 if spec.endless else step
        outer, inner, later = found.outer[h], found.inner[h], found.outer[passes.after(h)]
        flows[spec.terminal | outer.empty] = 0.0
        shortfalls = np.nan_to_num(outer.bounds, neginf=0) - np.einsum(
            "skn,kn->sk", inner.points, directions
        )
        urgency = (flows * np.where(inner.empty[:, None], passes.unit, shortfalls)).ravel()
        cells = np.argsort(-urgency, kind="stable")[: min(most, int((urgency > 0).sum()))]
        wanted = np.zeros(flows.shape, bool)
        wanted.flat[cells] = True
        states, onward = np.flatnonzero(wanted.any(axis=1)), np.zeros_like(flows)
        task = operator.outer_task(later, directions, passes.threats(h, lower=True), slack)
        answers, (rewards, rows) = (
            operator.answers(h, task, states, wanted[states], True),
            operator.tables.at(h),
        )
        for b, k, q in np.argwhere(np.arange(answers.told.shape[2]) < answers.sizes[..., None]):
            row, flow = (
                states[b] * width + answers.told[b, k, q],
                flows[states[b], k] * answers.chances[b, k, q],
            )
            moves = slice(*rows.starts[row : row + 2])
            to, chances = rows.states[moves], rows.probabilities[moves]
            points = np.tensordot(chances, known[passes.after(h)].points[to], 1)
            y = (answers.payoffs[b, k, q] - rewards[:, row] + spec.reward_offsets) / discounts
            yield flow * nearest(points, y[None])[0]
            tight = np.argsort(chances @ later.bounds[to] - directions @ y)[:players]
            onward[np.ix_(to, tight)] += flow * chances[:, None] / players
        for s in states if operator.credible else ():
            moves = slice(*rows.starts[[s * width, (s + 1) * width]])
            shares = np.bincount(rows.states[moves], rows.probabilities[moves], len(flows)) / width
            onward[:, :players] += (
                _THREAT_SHARE * (flows[s] @ wanted[s]) * shares[:, None] / players
            )
        # Incentives pass an error on undiminished, so the flows are not discounted.
        flows = onward
