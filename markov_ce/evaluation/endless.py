"""Endless games, in which a policy starts again after each period.

One period's backward pass maps the values after it to the values before it, and shrinks their
error by `γ^H`. The true values are its fixed point. For a stationary policy on tables, policy
iteration finds that point by a few sparse linear solves, and one pass then confirms it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab, spsolve

from markov_ce._support.arrays import Floats, Ints
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.joint import has_tables, joint_values, tables_of
from markov_ce.evaluation.backward import C, D, Prospects, V, W, prospects
from markov_ce.evaluation.forward import drawn_parts
from markov_ce.policies.unrolled import Unrolled

# A random graph's factors are dense, so larger systems are solved by iteration.
_MOST_DIRECT = 1000
_MOST_IMPROVEMENTS = 100
# Periods that are discounted below this are left out of the deviations' weights.
_UNWEIGHED = 1e-12


def endless_prospects(game: MarkovGame, play: Unrolled, players: Sequence[int]) -> list[Prospects]:
    """The prospects of players with one discount, to within their rounding allowances."""
    spec, own = play.spec, list(players)
    discount, noise = spec.discounts[own[0]], spec.rounding_allowances(0)[own]
    if spec.stationary and play.markov and has_tables(game):
        chain = _Chain(game, play)
        visits = _solve(discount * chain.moves(chain.joint).T, spec.initial).clip(0)
        settled = [chain.settle(*pair) for pair in zip(own, noise, strict=True)]
        ends, errors = [end for end, _ in settled], np.array([error for _, error in settled])
    else:
        visits, ends = _visits(play, discount), [np.zeros((spec.num_states, 4))] * len(own)
        errors = spec.largest_rewards()[own] / (1 - discount)
    drawn = list(drawn_parts(play, visits))
    while True:
        found = prospects(play, drawn, own, ends)
        ends, errors = [each.values[0] for each in found], errors * discount**spec.steps
        if (errors <= noise / 2).all():
            return found


def _visits(play: Unrolled, discount: float) -> Floats:
    """The discounted chances `[S]` that a period begins in each state."""
    spec, last = play.spec, play.spec.steps - 1
    total = np.zeros(spec.num_states)
    chances: Any = spec.initial
    while chances.sum() > _UNWEIGHED:
        total += chances
        *_, drawn = drawn_parts(play, chances)
        arrivals = np.bincount(play.parts(last).states, play.advance(last, drawn), len(total))
        chances = discount**spec.steps * arrivals
    return total


class _Chain:
    """The Markov chains of a stationary policy, obeyed and not."""

    def __init__(self, game: MarkovGame, play: Unrolled) -> None:
        self._game, self._states = game, game.spec.num_states
        self._rows = tables_of(game, "evaluate").at(0)[1].matrix(self._states)
        self.joint = play.joint(0, np.arange(self._states))

    def moves(self, joint: Floats) -> Any:
        """The sparse transitions `[S, S]` under `joint[S, J]`."""
        rows = np.flatnonzero(joint)
        shape = (self._states, joint.size)
        return (
            sparse.csr_array((joint.ravel()[rows], (rows // joint.shape[1], rows)), shape)
            @ self._rows
        )

    def settle(self, player: int, noise: float) -> tuple[Floats, float]:
        """The player's values `[S, 4]`, and a bound on their error from the Bellman residual."""
        ends, discount = np.empty((self._states, 4)), self._game.spec.discounts[player]
        ends[:, V], residual = self._improved(player, np.zeros(self._states), self.joint, noise)
        for column in (W, C):
            ends[:, column], own = self._improved(player, ends[:, V], column, noise)
            residual = max(residual, own)
        ends[:, D] = ends[:, W]
        return ends, residual / (1 - discount)

    def _improved(
        self, player: int, values: Floats, play: Any, noise: float
    ) -> tuple[Floats, float]:
        """Policy iteration. `play` is the obedient joint play, or the column of a deviator."""
        discount, residual = self._game.spec.discounts[player], np.inf
        for done in range(_MOST_IMPROVEMENTS + 1):
            q = joint_values(self._game, player, 0, values[:, None]).reshape(self.joint.shape)
            joint = play if np.ndim(play) else self._deviated(player, q, informed=play == W)
            change = (joint * q).sum(axis=1) - values
            residual = float(abs(change).max())
            if residual <= noise * (1 - discount) / 2 or done == _MOST_IMPROVEMENTS:
                break
            values = values + _solve(discount * self.moves(joint), change)
        return values, residual

    def _deviated(self, player: int, q: Floats, *, informed: bool) -> Floats:
        """The joint play when the player swaps what it is told for what is best under `q`."""
        spec = self._game.spec
        shape = (
            self._states,
            int(np.prod(spec.action_counts[:player])),
            spec.action_counts[player],
            -1,
        )
        joint = self.joint.reshape(shape)
        told = joint if informed else joint.sum(axis=2, keepdims=True)
        swaps = np.einsum("sxay,sxby->sab", told, q.reshape(shape))
        rule: Ints = np.where(spec.legal[player][:, None], swaps, -np.inf).argmax(axis=2)
        return np.einsum("sxay,sab->sxby", told, np.eye(shape[2])[rule]).reshape(q.shape)


def _solve(moves: Any, right: Floats) -> Floats:
    """`x = right + moves @ x`, perhaps only roughly."""
    system = sparse.eye_array(len(right)) - moves
    if len(right) <= _MOST_DIRECT:
        return spsolve(system.tocsc(), right)
    scale = abs(right).max()
    found, trouble = bicgstab(system, right / scale, rtol=1e-12, maxiter=1000)
    return spsolve(system.tocsc(), right) if trouble else found * scale
