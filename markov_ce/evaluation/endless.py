"""Endless games, in which the last step of a policy's period leads back to the first.

One period's backward pass maps the values after it to the values before it, and shrinks their
error by `γ^H`. The true values are its fixed point. If the graph can list its edges, policy
iteration finds that point by a few sparse linear solves, and one pass then confirms it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.linear import fixed_point
from markov_ce.evaluation.backward import C, D, StepValues, V, W, backward_values
from markov_ce.evaluation.forward import drawn_nodes, first_arrivals, next_period
from markov_ce.policies.graphs.protocol import HasMoves, PolicyGraph

# If a period discounts to less than this, plain passes are quicker than one large system.
_QUICK = 0.1
# Periods that are discounted below this are left out of the deviations' weights.
_UNWEIGHED = 1e-12
# The gain of one rule is only reported, so it leaves out rewards below this share of the scale.
_SHOWN = 1e-7


def endless_values(graph: PolicyGraph, players: Sequence[int]) -> list[list[StepValues]]:
    """The results of players with one discount, to within their rounding allowances."""
    spec, team, first = graph.spec, list(players), first_arrivals(graph)
    discount, noise = spec.discounts[team[0]], spec.rounding_allowances(0)[team]
    if isinstance(graph, HasMoves) and (spec.steps == 1 or discount**spec.steps > _QUICK):
        cycle = _Cycle(graph)
        obeying = cycle.moves(team[0], np.arange(spec.action_counts[team[0]]))
        starts = np.pad(first, (0, obeying.shape[0] - len(first)))
        visits = fixed_point(obeying.T, starts)[: len(first)].clip(0)
        settled = [cycle.settle(*pair) for pair in zip(team, noise, strict=True)]
        later, errors = [end for end, _ in settled], np.array([error for _, error in settled])
    else:
        visits, later = period_starts(graph, discount), [np.zeros((len(first), 4))] * len(team)
        errors = spec.largest_rewards()[team] / (1 - discount)
    drawn = list(drawn_nodes(graph, visits))
    while True:
        found, errors = backward_values(graph, drawn, team, later), errors * discount**spec.steps
        if (errors <= noise / 2).all():
            return found


def gain_of_rule(graph: PolicyGraph, player: int, rules: Sequence[Ints]) -> float:
    """What the player gains by playing `rules[step][group, told]` in every period."""
    spec, first = graph.spec, first_arrivals(graph)
    shrinking = spec.discounts[player] ** spec.steps
    if isinstance(graph, HasMoves) and (spec.steps == 1 or shrinking > _QUICK):
        return float(first @ _Cycle(graph).gains(player, np.concatenate(rules))[: len(first)])
    later, drawn = [np.zeros((len(first), 4))], list(drawn_nodes(graph, first))
    error = spec.largest_rewards()[player]
    while error > _SHOWN * spec.reward_scales[player]:
        backward_values(graph, drawn, [player], later, rules)
        error *= shrinking
    return float(first @ (later[0][:, D] - later[0][:, V]))


def period_starts(graph: PolicyGraph, discount: float) -> Floats:
    """The discounted chances that a period begins at each node of step 0."""
    chances, steps = first_arrivals(graph), graph.spec.steps
    total = np.zeros(len(chances))
    while chances.sum() > _UNWEIGHED:
        total += chances
        chances = discount**steps * next_period(graph, chances)
    return total


def joined_steps(steps: Sequence[Any]) -> Any:
    """Each step's sparse moves as one matrix over all nodes. The last step leads to the first."""
    if len(steps) == 1:
        return steps[0]
    moves = sparse.block_diag(steps, "coo")
    places = moves.row, (moves.col + steps[0].shape[0]) % moves.shape[0]
    return sparse.csr_array((moves.data, places), moves.shape)


class _Cycle:
    """All the nodes of a period in one list, step after step, as a Markov decision process."""

    def __init__(self, graph: HasMoves) -> None:
        self._graph, self._spec = graph, graph.spec
        states = [graph.nodes(h).states for h in range(graph.spec.steps)]
        self._states, self._ends = np.concatenate(states), np.cumsum(list(map(len, states)))

    def moves(self, player: int, rule: Ints) -> Any:
        """The sparse transitions when the player follows `rule[node, told]`, times its discount."""
        size = len(self._states)
        rules = np.split(np.broadcast_to(rule, (size, rule.shape[-1])), self._ends[:-1])
        steps = [self._graph.moves(h, player, step_rule) for h, step_rule in enumerate(rules)]
        return self._spec.discounts[player] * joined_steps(steps)

    def settle(self, player: int, noise: float) -> tuple[Floats, float]:
        """The player's values `[C, 4]` at step 0, and a bound on their error from the residual."""
        values, discount = np.zeros((len(self._states), 4)), self._spec.discounts[player]
        residuals, tolerance = [], noise * (1 - discount) / 2
        for column in (V, W, C):
            values[:, column], residual = self._improved(player, values[:, V], column, tolerance)
            residuals.append(residual)
        values[:, D] = values[:, W]
        return values[: self._ends[0]], max(residuals) / (1 - discount)

    def gains(self, player: int, rule: Ints) -> Floats:
        """What following `rule[node, told]` gains over obeying, from each node."""
        tolerance = self._spec.rounding_allowances(0)[player] * (1 - self._spec.discounts[player])
        obeying = self._improved(player, np.zeros(len(self._states)), V, tolerance)[0]
        swaps = self._swaps(player, obeying)
        changed = np.take_along_axis(swaps, rule[..., None], 2)[..., 0]
        return fixed_point(
            self.moves(player, rule), (changed - swaps.diagonal(0, 1, 2)).sum(axis=1)
        )

    def _improved(
        self, player: int, values: Floats, column: int, tolerance: float
    ) -> tuple[Floats, float]:
        """Policy iteration, which at worst carries a distant reward back by one node a round."""
        last, legal = np.inf, self._spec.legal[player][self._states, None]
        for _ in range(len(values) + 100):
            swaps = self._swaps(player, values)
            scores = swaps.sum(axis=1, keepdims=True) if column == C else swaps
            best = np.where(legal, scores, -np.inf).argmax(axis=2)
            rule = np.broadcast_to(range(legal.shape[2]) if column == V else best, swaps.shape[:2])
            change = np.take_along_axis(swaps, rule[..., None], 2).sum(axis=(1, 2)) - values
            residual = float(abs(change).max())
            if residual <= tolerance or last <= residual <= 32 * tolerance:
                return values, min(residual, tolerance)  # What is left is rounding.
            values, last = values + fixed_point(self.moves(player, rule), change), residual
        return np.zeros_like(values), self._spec.largest_rewards()[player]

    def _swaps(self, player: int, values: Floats) -> Floats:
        """`G[node, told, played]`, with these values of the nodes."""
        first, *rest = np.split(values[:, None], self._ends[:-1])
        runs = (self._graph.q_values(player, h, later) for h, later in enumerate([*rest, first]))
        return np.concatenate([x[..., None] * q[..., 0] for step in runs for x, q in step])
