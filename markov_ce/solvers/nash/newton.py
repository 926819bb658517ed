"""Newton's method on all the states of an endless game at once."""

from collections.abc import Iterator

import numpy as np

from markov_ce._support.arrays import Bools, Floats
from markov_ce._support.threads import check_halt
from markov_ce.solvers.nash.coupling import Coupling
from markov_ce.solvers.nash.supports import DAMPING, DUST

_MOST_STEPS = 25


class Point:
    """Strategies, and each action's `advantage`: what it is worth beyond its player's strategy."""

    def __init__(self, coupling: Coupling, x: Floats) -> None:
        check_halt()
        model, (count, players, width) = coupling.model, x.shape
        self._coupling, self.x, self.values = coupling, x, coupling.values(x)
        self._slopes = np.empty((count, players, width, players, width))
        u = model.valued(model.step(), self.values, x, self._slopes)
        self.advantages = np.where(model.legal, u[..., :-1] - u[..., -1:], 0.0)
        self.rounding = 1e-15 * abs(u[..., -1:])
        self.gain = float((self.advantages - self.rounding).max())
        # How far the actions that are played are from being equally good.
        self.error = float((abs(self.advantages) - self.rounding)[x > 0].max())

    def step(self, used: Bools, damping: Floats | float, *errors: Floats) -> Floats:
        """For each of the `errors[R, n, A]`, the change `dx` of the `used` actions' chances with

            d(advantages) − damping · dx = −error,   Σ dx = 0.

        It raises `LinAlgError` if there is none.
        """
        model, (count, players, width) = self._coupling.model, self.x.shape
        used = used & (model.leaders == np.arange(players))[..., None]
        blocks = np.zeros((count, players, width + 1, players, width + 1))
        blocks[:, :, :-1, :, :-1] = self._slopes * (used[..., None, None] & used[:, None, None])
        for i in range(players):
            blocks[:, i, :-1, i, -1], blocks[:, i, -1, i, :-1] = -1.0 * used[:, i], used[:, i]
        diagonal = np.dstack([np.where(used, -damping, 1.0), ~used.any(axis=2)]).reshape(count, -1)
        blocks, cells = blocks.reshape(count, *diagonal.shape[1:] * 2), range(diagonal.shape[1])
        blocks[:, cells, cells] += diagonal
        right = np.zeros((count, players, width + 1, len(errors)))
        right[:, :, :-1] = -np.stack(errors, axis=-1) * used[..., None]
        found = self._coupling.solve(self.x, blocks, right)[:, :, :-1] * used[..., None]
        if not np.isfinite(found).all():
            raise np.linalg.LinAlgError
        return np.moveaxis(found[np.arange(count)[:, None], model.leaders], -1, 0)


def polishing(coupling: Coupling, x: Floats, tolerance: float) -> Iterator[Point]:
    """Steps on the support of `x`. Actions leave at 0, and join if they are better."""
    model, record, patience = coupling.model, np.inf, 0
    for _ in range(_MOST_STEPS):
        yield (point := Point(coupling, model.symmetric(x)))
        x, advantages, size = point.x, point.advantages, max(point.error, point.gain)
        record, patience = (size, 0) if size < record / 2 else (record, patience + 1)
        if patience > 5:
            return
        best = np.where(x > 0, 0.0, advantages - point.rounding)
        joins = (best > max(3 * point.error, tolerance)) & (best == best.max(axis=2, keepdims=True))
        [dx] = point.step((x > 0) | joins, DAMPING, advantages)
        # Each state goes as far as its own chances allow.
        room = np.divide(x, -dx, out=np.ones(x.shape), where=(dx < -x) & (x > 0))
        shares = np.minimum(room, 1 / abs(dx).clip(1)).min(axis=(1, 2), keepdims=True)
        x = x + shares * dx
        x[x <= DUST] = 0.0
        if not x.any(axis=2).all():  # The matrix was singular but for rounding.
            return
