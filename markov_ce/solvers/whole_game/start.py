"""An objective over the sets at the start of the game, where the first node may be drawn.

An objective is weights `[candidate, term, player]`, as `objective_weights` gives them. Only one
with several terms needs a linear program, since its best point need not be a vertex.
"""

from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.solvers.whole_game.operator import Sets
from markov_ce.solvers.whole_game.polytopes import farthest, new_corner


def best_mixture(weights: Floats, points: Floats) -> Floats:
    """The best distribution `[K]` over the points `[K, n]`. It is one point if that is as good."""
    terms = weights @ points.T
    candidate = terms.min(axis=1).max(axis=1).argmax()
    # Of points that tie, prefer that of the objective's own direction, which follows the axes.
    order = np.roll(np.arange(len(points)), -2 * points.shape[1])
    pure = np.eye(len(points))[order[terms[candidate].min(axis=0)[order].argmax()]]
    if weights.shape[1] == 1:
        return pure
    own = _centred(terms[0])
    found = _solve(own, np.zeros(len(own)), A_eq=[[*np.ones(len(points)), 0]], b_eq=[1], least=0)
    mixture = found.x[:-1].clip(0) / found.x[:-1].clip(0).sum()
    # A smaller gain is within the LP's own error, and is not worth a further node.
    return mixture if (own @ mixture).min() > (own @ pure).min() + 1e-8 else pure


def best_bound(
    weights: Floats, offsets: Floats, directions: Floats, outer: Sets
) -> tuple[float, Floats, Floats]:
    """A bound over one outer set, a point that nearly attains it, and its duals `[K]`."""
    aims, corner = weights[:, 0], new_corner(len(offsets), len(directions))
    if weights.shape[1] > 1:
        # The least term is at most any mean of the terms, and the duals give the best mean.
        centre = outer.points.mean(axis=0)
        room = outer.bounds - directions @ centre
        scale, levels = abs(room).max() or 1.0, weights[0] @ (centre + offsets)
        cuts = np.c_[directions, np.zeros(len(directions))], room.clip(0) / scale
        found = _solve(weights[0], ((levels - levels.min()) / scale).clip(max=1e6), cuts=cuts)
        shares = -found.ineqlin.marginals[: weights.shape[1]].clip(max=0)
        aims = (shares / shares.sum())[None] @ weights[0]
    normals = np.ascontiguousarray(directions.T)
    best: tuple[float, Floats, Any] = -np.inf, offsets, offsets
    for aim in np.ascontiguousarray(aims):
        reach = farthest(normals, outer.bounds, aim, 1e-13 * abs(outer.bounds).max(), corner)
        reach = (reach if reach > -np.inf else np.inf) + aim @ offsets
        if reach > best[0]:
            point = corner.point.copy() if weights.shape[1] == 1 else centre + scale * found.x[:-1]
            best = float(reach), point, np.bincount(corner.tight, corner.duals, len(directions))
    return best


def _centred(terms: Floats) -> Floats:
    terms = terms - terms.max(axis=1).min()
    return (terms / (np.ptp(terms, axis=1).max() or 1.0)).clip(max=1e6)


def _solve(
    terms: Floats, levels: Floats, *, cuts: Any = None, least: float | None = None, **rows: Any
) -> Any:
    """Maximise the least of `terms @ x + levels`, which is the last unknown."""
    from scipy.optimize import linprog

    left, right = np.c_[-terms, np.ones(len(terms))], levels
    if cuts:
        left, right = np.vstack([left, cuts[0]]), np.append(right, cuts[1])
    limits = [(least, None)] * terms.shape[1] + [(None, None)]
    exact = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    return linprog(np.append(0 * terms[0], -1), left, right, bounds=limits, options=exact, **rows)
