"""One player's values under a policy, obeying and deviating, from the last step to the first.

Each is a running average over a state's parts (see `policies.unrolled`), of a column of `q`:

    V = Σ_a x[a] q[a, a]                           it obeys
    W = Σ_a max_b G[a, b],  G = x[a] q[a, b]       it knows where play arrived: the upper bound
    C = max_b Σ_a G[a, b]                          the same, but it ignores what it is told
    D = Σ_a x[a] q[a, φ(a)]                        it follows one Markov rule: the lower bound

The maxima are taken after averaging. `φ` is best against the parts that obedient play draws.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import kernel
from markov_ce.policies.unrolled import Parts, Unrolled, draw_parts

V, W, C, D = range(4)

# Where obedient play never goes, φ answers the parts of an episode that starts there.
_OFF_PATH = 1e-12


class Prospects(NamedTuple):
    """Arrays by step and state, net of the player's reward offset."""

    values: Floats  # [H, S, 4]
    regrets: Floats  # [H, S]: Σ_a max_b of G fed with q[V], less V.
    rule: Ints  # [H, S, told]: φ.
    gains: Floats  # [H, S, told]: the terms of D − V at the start of the game.


def prospects(
    play: Unrolled, drawn: Sequence[Floats], players: Sequence[int], ends: Sequence[Floats]
) -> list[Prospects]:
    """`ends` has each player's values `[S, 4]` after the last step.

    The players go through the parts together, so that a game can share work among them.
    """
    spec = play.spec
    found = [
        Prospects(
            np.zeros((*shape[:2], 4)),
            np.empty(shape[:2]),
            np.empty(shape, np.int64),
            np.zeros(shape),
        )
        for shape in (spec.policy_shapes[i] for i in players)
    ]
    later = [own[play.parts(spec.steps - 1).states] for own in ends]
    for h in reversed(range(spec.steps)):
        parts = play.parts(h)
        weights = drawn[h] + _OFF_PATH * draw_parts(parts, parts.starts, spec.num_states)
        steps = [_Step(parts, spec.legal[i], weights) for i in players]
        utilities = [play.utilities(i, h, own) for i, own in zip(players, later, strict=True)]
        for runs in zip(*utilities, strict=True):
            for i, step, own, (x, q) in zip(players, steps, found, runs, strict=True):
                step.add(x, q)
                if play.markov:
                    own.regrets[h] = _regrets(x, q[..., V], spec.legal[i])
        starting = np.flatnonzero(parts.starts)
        for k, (i, step, own) in enumerate(zip(players, steps, found, strict=True)):
            own.rule[h] = _best_rule(step.scores, spec.legal[i])
            later[k] = step.finish(own.rule[h], drawn[h], own.gains[h])
            own.gains[h] *= spec.discounts[i] ** h
            at_start = parts.starts[starting, None] * later[k][starting]
            np.add.at(own.values[h], parts.states[starting], at_start)
    return found


class _Step:
    """The running averages of one step. `D` takes a second pass, once `φ` is known."""

    def __init__(self, parts: Parts, legal: Bools, weights: Floats) -> None:
        states, actions = legal.shape
        self._parts, self._legal, self._weights = parts, legal, weights
        self._obeying, self._coarse = np.zeros(states), np.zeros((states, actions))
        self._swaps = np.zeros((states, actions, actions))
        self._values = np.empty((len(weights), 4))
        self._runs: list[tuple[slice, Floats, Floats]] = []
        self.scores = np.zeros_like(self._swaps)

    def add(self, x: Floats, q: Floats) -> None:
        start = self._runs[-1][0].stop if self._runs else 0
        run, parts = slice(start, start + len(x)), self._parts
        _average(
            *(parts.states[run], parts.rates[run], self._weights[run], x, q, self._legal),
            *(self._obeying, self._swaps, self._coarse, self.scores, self._values[run]),
        )
        self._runs.append((run, x, q[..., D].copy()))

    def finish(self, rule: Ints, drawn: Floats, gains: Floats) -> Floats:
        """The values `[C, 4]` of arriving at each part."""
        parts, deviating = self._parts, np.zeros(len(rule))
        for run, x, q in self._runs:
            part = (parts.states[run], parts.rates[run], drawn[run], x, q)
            _follow(*part, rule, deviating, gains, self._values[run])
        return self._values


def _regrets(x: Floats, q: Floats, legal: Bools) -> Floats:
    swaps = x[:, :, None] * q
    best = swaps.max(axis=2, where=legal[:, None], initial=-np.inf)
    return (best - swaps.diagonal(axis1=1, axis2=2)).sum(axis=1)


def _best_rule(scores: Floats, legal: Bools) -> Ints:
    """Obey unless another action is better. If never told `a`, play what is best regardless."""
    allowed = np.where(legal[:, None], scores, -np.inf)
    obeys = allowed.diagonal(axis1=1, axis2=2) == allowed.max(axis=2)
    rule = np.where(obeys, np.arange(legal.shape[1]), allowed.argmax(axis=2))
    return np.where(scores.any(axis=2), rule, allowed.sum(axis=1).argmax(axis=1)[:, None])


@kernel
def _average(
    states: Ints,
    rates: Floats,
    weights: Floats,
    x: Floats,
    q: Floats,
    legal: Bools,
    obeying: Floats,
    swaps: Floats,
    coarse: Floats,
    scores: Floats,
    values: Floats,
) -> None:
    actions = x.shape[1]
    for c in range(len(states)):
        s, rate = np.uint64(states[c]), rates[c]
        mean = informed = 0.0
        for b in range(actions):
            coarse[s, b] *= 1.0 - rate
        for a in range(actions):
            told, best = np.uint64(min(a, q.shape[1] - 1)), -np.inf
            share, weight = rate * x[c, a], weights[c] * x[c, a]
            mean += share * q[c, told, a, V]
            for b in range(actions):
                swap = (1.0 - rate) * swaps[s, a, b] + share * q[c, told, b, W]
                swaps[s, a, b] = swap
                best = swap if legal[s, b] & (swap > best) else best
                coarse[s, b] += share * q[c, told, b, C]
                scores[s, a, b] += weight * q[c, told, b, D]
            informed += best
        best = -np.inf
        for b in range(actions):
            best = coarse[s, b] if legal[s, b] & (coarse[s, b] > best) else best
        obeying[s] = (1.0 - rate) * obeying[s] + mean
        values[c, V], values[c, W], values[c, C] = obeying[s], informed, best


@kernel
def _follow(
    states: Ints,
    rates: Floats,
    drawn: Floats,
    x: Floats,
    q: Floats,
    rule: Ints,
    deviating: Floats,
    gains: Floats,
    values: Floats,
) -> None:
    for c in range(len(states)):
        s, mean = np.uint64(states[c]), 0.0
        for a in range(x.shape[1]):
            told = np.uint64(min(a, q.shape[1] - 1))
            better = q[c, told, np.uint64(rule[s, a])]
            mean += x[c, a] * better
            gains[s, a] += drawn[c] * x[c, a] * (better - q[c, told, a])
        deviating[s] = (1.0 - rates[c]) * deviating[s] + rates[c] * mean
        values[c, D] = deviating[s]
