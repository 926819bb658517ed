"""The interior path to an equilibrium of an endless game (Dang, Herings and Li 2022).

With weights `w` that sum to 1 and a *barrier* `τ`, each action has

    advantage(a) + τ (w(a) / x(a) − 1) = 0.

For a large `τ` the only solution is near `w`, and as `τ` falls to 0 the solutions tend to
equilibria. They form a path, but one that may turn back in `τ` for each state in turn.
"""

from collections.abc import Iterator

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.solvers.nash.coupling import Coupling
from markov_ce.solvers.nash.newton import Point

_LAST_BARRIER = 1e-13


def tracing(coupling: Coupling, weights: Floats) -> Iterator[Floats | None]:
    """One item for each step along the path: every so often, the support that it suggests.

    The steps predict and correct in `log x` and `log τ`, and go straight through a fork.
    """
    model, point = coupling.model, Point(coupling, weights)
    first = barrier = 20 * float(abs(point.advantages).max() + 1e-9)
    tangent, length, attempt = np.append(0 * weights, -1.0), 1.0, min(first, 1.0) / 1000
    while length > 1e-8 and _LAST_BARRIER < barrier < 100 * first:
        trial, moved, move, corrections = point, barrier, length * tangent, 0
        while not corrections or (corrections < 6 and 1e-3 < abs(move).max() < 0.5):
            x = model.symmetric(trial.x * np.exp(move[:-1]).reshape(weights.shape))
            trial, moved = Point(coupling, x), moved * np.exp(move[-1])
            x = np.where(model.legal, x, 1.0)
            push = moved * (weights / x - 1)
            steps = trial.step(model.legal, moved * weights / x**2, trial.advantages + push, push)
            move, ahead = np.c_[(steps / x).reshape(2, -1), [0.0, 1.0]]
            ahead /= ahead @ tangent
            move, corrections = move - (move @ tangent) * ahead, corrections + 1
        # The new tangent has a product of 1 with the old, so its length tells the angle.
        norm = np.linalg.norm(ahead)
        if abs(move).max() <= 1e-3 and (norm < 1.1 or barrier == first):
            point, barrier, tangent = trial, moved, ahead / norm
            length = min(length * (2.0 if corrections < 4 else 1.0), 3 / abs(tangent).max())
        else:
            length /= 2
        if barrier < attempt:
            attempt, least = barrier / 5, np.minimum(np.sqrt(barrier * weights), 0.5 / x.shape[2])
            yield point.x * (point.x > least)
        yield None
