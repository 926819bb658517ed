"""The operator of Abreu, Pearce and Stacchetti: how far a state's set reaches, given the next sets.

For a direction `d`, choose a lottery over joint actions `a`, each with a *promise* of a point
`w(t)` of the next set for each signal `t`:

    maximise    E d · Q(a)                 Q(a) = r(a) + γ Σ_t P(t | a) w(t)
    subject to  E [D_i(b, a_-i) − Q_i(a); i is told a_i] ≤ 0      with the multiplier μ(i, a_i, b)

    seen:    D_i(a') = r_i(a') + γ Σ_t P(t | a') T_i(t)           T_i is the threat to player i
    hidden:  D_i(a') = r_i(a') + γ Σ_t P(t | a') w_i(t)

Given `μ`, the best promise is the farthest point in a direction `λ(a, t)`. For any `μ ≥ 0`, the
greatest `lagrangian` over the joint actions bounds the program, and is the next column to try.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import inlined
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.polytopes import Corner, new_corner
from markov_ce.solvers.whole_game.sets import Sets, reach

# A gain that is this small a share of a payoff is rounding.
_LAST_DIGITS = 1e-15


class Later(NamedTuple):
    """The next sets, and what they mean for each row of a stage."""

    sets: Sets
    threatened: Floats  # [n, rows]: the reward, and then the threat. With seen actions it is D.
    rewarded: Floats  # [n, rows]: the most that Q can be.
    usable: Bools  # [rows]: whether it may be told.


class Deviations(NamedTuple):
    """Some deviations from one joint action."""

    players: Ints
    rows: Ints  # What is played instead.
    multipliers: Floats


class Promise(NamedTuple):
    """A point for each of some signals. Those that follow the joint action itself come first."""

    signals: Ints
    places: Ints  # By signal: its place in `signals`, if it is there.
    aims: Floats  # [·, n + 1]: λ.
    points: Floats  # [·, n + 1]
    indices: Ints  # Of the points, among all of the next step's.
    corner: Corner


@inlined
def lagrangian(
    stage: Stage,
    later: Later,
    row: int,
    d: Floats,
    deviations: Deviations,
    count: int,
    promise: Promise,
) -> tuple[float, int]:
    """The most of `d · Q − Σ μ (D − Q)` over promises, and the size of the best promise."""
    deviating = stage.rewards if stage.hidden else later.threatened
    total = reward_terms(stage, deviating, row, d, deviations, count)
    size = aim_promise(stage, row, d, deviations, count, promise)
    for k in range(size):
        state, aim, point = stage.states[promise.signals[k]], promise.aims[k], promise.points[k]
        most, promise.indices[k] = reach(later.sets, state, aim, point, stage.noise, promise.corner)
        total += most
    return total, size


@inlined
def aim_promise(
    stage: Stage, row: int, d: Floats, deviations: Deviations, count: int, promise: Promise
) -> int:
    """λ(a, t) = γ P(t | a) (d + Σ μ e_i) − [if actions are hidden] γ Σ μ P(t | b, a_-i) e_i."""
    players, aims, size = len(stage.discounts), promise.aims, 0
    for move in range(stage.starts[row], stage.starts[row + 1]):
        promise.signals[size], promise.places[stage.signals[move]] = stage.signals[move], size
        for i in range(players):
            aims[size, i] = stage.discounts[i] * stage.chances[move] * d[i]
        aims[size, players], size = stage.chances[move] * d[players], size + 1
    for m in range(count):
        i, other = deviations.players[m], deviations.rows[m]
        weight, first = stage.discounts[i] * deviations.multipliers[m], stage.starts[row]
        for k in range(stage.starts[row + 1] - first):
            aims[k, i] += weight * stage.chances[first + k]
        for move in range(stage.starts[other], stage.starts[other + stage.hidden]):
            size = include(promise, stage.signals[move], size)
            aims[promise.places[stage.signals[move]], i] -= weight * stage.chances[move]
    return size


@inlined
def reward_terms(
    stage: Stage, deviating: Floats, row: int, d: Floats, deviations: Deviations, count: int
) -> float:
    """The terms of the Lagrangian that no promise moves, rounded up."""
    total = scale = 0.0
    for i in range(len(d)):
        total = total + d[i] * stage.rewards[i, row]
        scale = scale + abs(d[i] * stage.rewards[i, row])
    for m in range(count):
        i, multiplier = deviations.players[m], deviations.multipliers[m]
        loss = multiplier * (stage.rewards[i, row] - deviating[i, deviations.rows[m]])
        total, scale = total + loss, scale + abs(loss)
    return total + _LAST_DIGITS * scale


@inlined
def weigh(
    stage: Stage, later: Later, row: int, promise: Promise, values: Floats, gains: Floats
) -> None:
    """A column of the program: `values` is Q, and `gains[i, b]` is D − Q."""
    players, (s, joint) = len(stage.discounts), divmod(row, stage.actions.shape[1])
    values[players] = stage.rewards[players, row] + _promised(stage, row, promise, players)
    for i in range(players):
        values[i] = stage.rewards[i, row] + stage.discounts[i] * _promised(stage, row, promise, i)
        for b in range(gains.shape[1]):
            other, gain = row + (b - stage.actions[i, joint]) * stage.strides[i], 0.0
            if other != row and stage.legal[s, i, b]:
                deviating = later.threatened[i, other]
                if stage.hidden:
                    onward = _promised(stage, other, promise, i)
                    deviating = stage.rewards[i, other] + stage.discounts[i] * onward
                if abs(deviating - values[i]) > stage.noise + _LAST_DIGITS * abs(deviating):
                    gain = deviating - values[i]
            gains[i, b] = gain


@inlined
def _promised(stage: Stage, row: int, promise: Promise, i: int) -> float:
    total = 0.0
    for move in range(stage.starts[row], stage.starts[row + 1]):
        total += stage.chances[move] * promise.points[promise.places[stage.signals[move]], i]
    return total


@inlined
def include(promise: Promise, signal: int, size: int) -> int:
    """Add a signal with no aim, unless the promise has it. Give the new size."""
    place = promise.places[signal]
    if place < size and promise.signals[place] == signal:
        return size
    promise.signals[size], promise.places[signal] = signal, size
    for i in range(promise.aims.shape[1]):
        promise.aims[size, i] = 0.0
    return size + 1


def new_promise(stage: Stage, cuts: int, *, with_deviations: bool) -> Promise:
    """One for sets of at most this many cuts, with room for the signals that deviations lead to."""
    _, players, actions = stage.legal.shape
    rows = 1 + players * actions * with_deviations
    size = min(stage.most_signals * rows, len(stage.states)) + 1
    signals, indices = np.zeros((2, size), np.int64)
    places, (aims, points) = np.zeros(len(stage.states), np.int64), np.zeros((2, size, players + 1))
    return Promise(signals, places, aims, points, indices, new_corner(players, cuts))


def new_deviations(stage: Stage) -> Deviations:
    size = 3 * stage.legal[0].size + 1
    return Deviations(np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size))
