"""Endless games, in which a policy starts again after each period.

One period's backward pass maps the values after it to the values before it, and shrinks their
error by `γ^H`. The true values are its fixed point. For a Markov policy on tables, policy
iteration finds that point by a few sparse linear solves, and one pass then confirms it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab, spsolve

from markov_ce._support.arrays import Floats
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.joint import has_tables, joint_values, tables_of
from markov_ce.evaluation.backward import C, D, Prospects, V, W, prospects
from markov_ce.evaluation.forward import drawn_parts
from markov_ce.policies.unrolled import Unrolled

# A random graph's factors are dense, so larger systems are solved by iteration.
_MOST_DIRECT = 1000
# If a period discounts to less than this, plain passes are quicker than one large system.
_QUICK = 0.1
# Periods that are discounted below this are left out of the deviations' weights.
_UNWEIGHED = 1e-12


def endless_prospects(game: MarkovGame, play: Unrolled, players: Sequence[int]) -> list[Prospects]:
    """The prospects of players with one discount, to within their rounding allowances."""
    spec, own = play.spec, list(players)
    discount, noise = spec.discounts[own[0]], spec.rounding_allowances(0)[own]
    if play.markov and has_tables(game) and (spec.steps == 1 or discount**spec.steps > _QUICK):
        chain = _Chain(game, play)
        starts = np.pad(spec.initial, (0, len(chain.joint) - spec.num_states))
        visits = _solve(discount * chain.moves(chain.joint).T, starts)[: spec.num_states].clip(0)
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
    """The Markov chains of a policy, obeyed and not, on its cells: each step with each state."""

    def __init__(self, game: MarkovGame, play: Unrolled) -> None:
        self._game, self._spec = game, play.spec
        self._rows = tables_of(game, "evaluate").at(0)[1].matrix(self._spec.num_states)
        states = np.arange(self._spec.num_states)
        self.joint = np.vstack([play.joint(h, states) for h in range(self._spec.steps)])

    def moves(self, joint: Floats) -> Any:
        """The sparse transitions among the cells, under `joint[cells, J]`."""
        states, (cells, played) = self._spec.num_states, joint.nonzero()
        rows = cells % states * joint.shape[1] + played
        flows = sparse.csr_array(
            (joint[cells, played], (cells, rows)), (len(joint), self._rows.shape[0])
        )
        found = (flows @ self._rows).tocoo()
        after = ((found.row // states + 1) * states + found.col) % len(joint)
        return sparse.csr_array((found.data, (found.row, after)), (len(joint),) * 2)

    def settle(self, player: int, noise: float) -> tuple[Floats, float]:
        """The player's values `[S, 4]`, and a bound on their error from the Bellman residual."""
        ends, discount = np.zeros((len(self.joint), 4)), self._spec.discounts[player]
        residuals, tolerance = [], noise * (1 - discount) / 2
        for column in (V, W, C):
            ends[:, column], residual = self._improved(player, ends[:, V], column, tolerance)
            residuals.append(residual)
        ends[:, D] = ends[:, W]
        return ends[: self._spec.num_states], max(residuals) / (1 - discount)

    def _improved(
        self, player: int, values: Floats, column: int, tolerance: float
    ) -> tuple[Floats, float]:
        """Policy iteration. News of a distant reward may travel only one cell an improvement."""
        spec, last = self._spec, np.inf
        for _ in range(len(values) + 100):
            later = np.roll(values.reshape(spec.steps, -1), -1, axis=0).T
            q = np.moveaxis(joint_values(self._game, player, 0, later), -1, 0).reshape(
                self.joint.shape
            )
            joint = self.joint if column == V else self._deviated(player, q, informed=column == W)
            change = (joint * q).sum(axis=1) - values
            residual = float(abs(change).max())
            if residual <= tolerance or last <= residual <= 32 * tolerance:
                return values, min(residual, tolerance)  # What is left is rounding.
            values, last = (
                values + _solve(spec.discounts[player] * self.moves(joint), change),
                residual,
            )
        return np.zeros_like(values), spec.largest_rewards()[player]

    def _deviated(self, player: int, q: Floats, *, informed: bool) -> Floats:
        """The joint play when the player swaps what it is told for what is best under `q`."""
        counts, legal = (
            self._spec.action_counts,
            np.tile(self._spec.legal[player], (self._spec.steps, 1)),
        )
        shape = (len(q), math.prod(counts[:player]), counts[player], -1)
        joint = self.joint.reshape(shape)
        told = joint if informed else joint.sum(axis=2, keepdims=True)
        swaps = np.einsum("sxay,sxby->sab", told, q.reshape(shape))
        rule = np.where(legal[:, None], swaps, -np.inf).argmax(axis=2)
        return np.einsum("sxay,sab->sxby", told, np.eye(shape[2])[rule]).reshape(q.shape)


def _solve(moves: Any, right: Floats) -> Floats:
    """`x = right + moves @ x`, perhaps only roughly."""
    system = sparse.eye_array(len(right)) - moves
    if len(right) <= _MOST_DIRECT:
        return spsolve(system.tocsc(), right)
    scale = abs(right).max()
    found, trouble = bicgstab(system, right / scale, rtol=1e-12, maxiter=1000)
    return spsolve(system.tocsc(), right) if trouble else found * scale
