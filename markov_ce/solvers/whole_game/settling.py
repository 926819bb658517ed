"""An endless game's inner sets. Their points are equilibria's values once they generate themselves.

They start near the outer sets, since sets that grow from one equilibrium get stuck. While the
programs keep their bases, the points solve a smooth system, so Newton's method takes the place of
most passes, as policy iteration does in Abreu, Brooks and Sannikov (2020).

A point may jump for ever between two plays that nearly tie. Then each play is kept for as long as it
loses less than an *inertia*, which grows until the points come to rest.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dgesv
from scipy.sparse.linalg import bicgstab

from markov_ce._support.arrays import Bools, Floats, Ints, owners_of
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.plays import NO_PLAYS, Plays
from markov_ce.solvers.whole_game.sets import Directions, hulls
from markov_ce.solvers.whole_game.step import Attained, Bounded, Solved, attain_step, threat_points
from markov_ce.solvers.whole_game.terms import expand

_MOST_DENSE = 250


def settled(
    stage: Stage,
    bounded: Bounded,
    minmax: Floats | None,
    taste: float,
    residual: float,
    passes: Iterator[None],
    rough: Attained | None,
) -> Attained:
    """Take `passes` until no point that is promised or threatened moves by more than `residual`."""
    length, directions, box = (
        1 / (1 - stage.discounts.max()),
        bounded.outer.directions,
        bounded.outer.sets,
    )
    least, most, points = (
        box.least[directions.states],
        box.most[directions.states],
        (rough or bounded).solved.points,
    )
    habits, inertia = (rough.solved.plays, rough.inertia) if rough else (NO_PLAYS, 0.0)
    # A leap stands for `stride` passes. One that does harm is taken back.
    stride, harm, fallback, record, waited = 4 * length, np.inf, points, np.inf, 0.0
    best: tuple[float, Attained] | None = None
    for _ in passes:
        # Within the outer sets' ranges, the programs need no row that those have ruled out.
        sets = hulls(directions, points := np.clip(points, least, most))
        attained = attain_step(stage, sets, minmax, bounded, taste, habits, inertia)
        solved, threats = attained.solved, threat_points(sets, minmax, stage.noise)
        moves = np.where(np.isnan(points) & np.isnan(solved.points), 0.0, solved.points - points)
        outward = abs((moves * directions.vectors).sum(axis=1)).max()
        if not outward <= harm and harm < np.inf:
            points, stride, harm = fallback, max(stride / 8, 1.0), np.inf
            continue
        size = abs(moves[_is_used(solved.plays, threats, len(moves))]).max(initial=0.0)
        size = float(np.inf if np.isnan(outward) else size)
        if best is None or size <= best[0]:
            best = size, attained
        if size <= residual:
            break
        record, waited = (
            (size, 0.0) if size < record / 2 else (record, waited + min(stride / length, 1.0))
        )
        if waited >= 4 and size < 1e3 * stage.noise:
            break
        if waited >= 4:
            inertia, record, waited = (
                max(8 * inertia, 10 * taste, size / length / 1e4 if size < np.inf else 0.0),
                size,
                0.0,
            )
        habits, fallback, harm = solved.plays, solved.points, np.inf
        if stride > 1 and size < np.inf:
            harm = 2 * outward + 10 * stage.noise
            points = points + _leap(stage, directions, solved, threats, moves, 1 - 1 / stride)
        else:
            points = solved.points
        stride = min(stride * (8 if stride >= length else 2), 1e12)
    assert best is not None
    return best[1]


def _is_used(plays: Plays, threats: Ints, count: int) -> Bools:
    is_used = np.zeros(count + 1, bool)
    is_used[plays.promised] = is_used[threats] = True
    return is_used[:-1]


def _leap(
    stage: Stage,
    directions: Directions,
    solved: Solved,
    threats: Ints,
    moves: Floats,
    damping: float,
) -> Floats:
    """Newton's step `(I − damping · J)⁻¹ moves`.

    By the envelope theorem, the row of `J` for a player's value is in the terms of the Lagrangian
    that has that value as its objective.
    """
    plays, players, size = solved.plays, moves.shape[1], moves.size
    owners, rows = plays.entries(stage, directions.states)
    codes = owners_of(plays.promises) * len(stage.states) + plays.signals
    order, parts = codes.argsort(kind="stable"), []
    for i, unit in enumerate(np.eye(players)):
        terms = expand(
            stage, solved.multipliers, owners, rows, np.tile(unit, (len(rows), 1)), 1 + i
        )
        places = codes.searchsorted(terms.owners * len(stage.states) + terms.signals, sorter=order)
        promised = plays.promised[order.take(places, mode="clip"), None].repeat(players, axis=1)
        points = np.hstack([promised, threats[stage.states[terms.signals]]])
        slopes = np.hstack([terms.aims, -terms.pressures]) * (points >= 0)
        k, m = np.nonzero(slopes)
        entries = terms.owners[k]
        parts.append(
            (
                owners[entries] * players + i,
                points[k, m] * players + m % players,
                slopes[k, m] * plays.chances[entries],
            )
        )
    heads, tails, slopes = map(np.concatenate, zip(*parts, strict=True))
    scale = abs(moves).max()
    with np.errstate(all="ignore"):
        if size <= _MOST_DENSE:
            system = np.eye(size) - damping * np.bincount(
                heads * size + tails, slopes, size**2
            ).reshape(size, size)
            leap = dgesv(system, moves.ravel() / scale)[2]
        else:
            system = sparse.eye_array(size) - sparse.csr_array(
                (damping * slopes, (heads, tails)), (size, size)
            )
            leap = bicgstab(system, moves.ravel() / scale, rtol=1e-6, maxiter=200)[0]
    return scale * leap.reshape(moves.shape) if np.isfinite(leap).all() else moves
