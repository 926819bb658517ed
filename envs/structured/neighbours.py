"""A polymatrix game's expectations. Its rewards and transitions are sums, taken term by term."""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import inlined, kernel

# Loops up to this length are compiled for their length, so that they are unrolled.
_SHORT = 4
Length = tuple[int, ...]


class Graph(NamedTuple):
    """The edges that pay player `i` run from `starts[i]` to `starts[i + 1]`."""

    starts: Ints
    neighbours: Ints  # [E]
    unary: Floats  # [n, S, A]: for a player's action alone, net of the reward offset.
    pairs: Floats  # [E, S, A, A]
    moves: Floats  # [n, S, A, S], times the chance that the player is drawn.
    played: Bools  # [n, S, A]


class PolymatrixAnswers:
    def __init__(self, graph: Graph, x: Floats, discounts: Floats) -> None:
        self._graph, self._x, self._discounts = graph, x, discounts
        # numba knows the length of a tuple when it compiles.
        self._lengths = tuple((0,) * min(count, _SHORT + 1) for count in x.shape[1:])
        self._moves = _mean_moves(x, graph.moves, self._lengths).sum(axis=1)

    def expect(self, players: Ints, values: Floats, reward_weight: float) -> Floats:
        shared = self._x, self._moves, self._discounts
        return _expect(players, values, reward_weight, self._graph, self._lengths, *shared)

    def advance(self, chances: Floats) -> Floats:
        return chances @ self._moves


@inlined
def _sizes(x: Floats, lengths: tuple[Length, ...]) -> tuple[int, int]:
    """`S` and `A`, as constants if they are short."""
    states, actions = len(lengths[0]), len(lengths[1])
    return states if states <= _SHORT else x.shape[1], actions if actions <= _SHORT else x.shape[2]


@kernel
def _mean_moves(x: Floats, moves: Floats, lengths: tuple[Length, ...]) -> Floats:
    """`P[s, s']` when everyone follows `x`, by the action that moves it: `[S, A, S]`."""
    players, (states, actions) = len(x), _sizes(x, lengths)
    totals = np.zeros((states, actions, states))
    for i in range(players):
        for s in range(states):
            for a in range(actions):
                for to in range(states):
                    totals[s, a, to] += x[i, s, a] * moves[i, s, a, to]
    return totals


@kernel
def _expect(
    players: Ints,
    values: Floats,
    reward_weight: float,
    graph: Graph,
    lengths: tuple[Length, ...],
    x: Floats,
    mean_moves: Floats,
    discounts: Floats,
) -> Floats:
    """The transitions are everyone's, with a player's own term replaced by that of its action."""
    starts, neighbours, unary, pairs, moves, played = graph
    (states, actions), columns = _sizes(x, lengths), values.shape[2]
    answer = np.empty((len(players), states, actions, columns))
    rewards = np.empty((states, actions))
    for m in range(len(players)):
        i = np.uint64(players[m])
        for s in range(states):
            for a in range(actions):
                rewards[s, a] = unary[i, s, a]
        for edge in range(starts[i], starts[i + np.uint64(1)]):
            e = np.uint64(edge)
            j = np.uint64(neighbours[e])
            for s in range(states):
                for a in range(actions):
                    paid = 0.0
                    for b in range(actions):
                        paid += pairs[e, s, a, b] * x[j, s, b]
                    rewards[s, a] += paid
        for s in range(states):
            for k in range(columns):
                others = 0.0
                for to in range(states):
                    others += mean_moves[s, to] * values[m, to, k]
                for a in range(actions):
                    later = 0.0
                    for to in range(states):
                        later += moves[i, s, a, to] * values[m, to, k]
                    answer[m, s, a, k] = later
                    others -= x[i, s, a] * later
                for a in range(actions):
                    q = reward_weight * rewards[s, a] + discounts[i] * (others + answer[m, s, a, k])
                    answer[m, s, a, k] = q if played[i, s, a] else 0.0
    return answer
