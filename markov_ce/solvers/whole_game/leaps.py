"""Many passes of the inner operator at the cost of one, as in Abreu, Brooks and Sannikov (2020).

While the programs keep their bases, the points are a smooth function of the next points. A *leap*
repeats that function's linear part, until it comes to rest or leaves the region where it is
trusted. Near the fixed point that is Newton's method.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import tiered_kernel
from markov_ce.solvers.whole_game.answers import Solved
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.plays import Plays
from markov_ce.solvers.whole_game.sets import Directions
from markov_ce.solvers.whole_game.terms import Terms, expand

# A leap ends once its sweeps move the points by this share of its first, or have read this many
# slopes.
_REST, _MOST_READ = 1e-5, 2e8


class Limits(NamedTuple):
    low: Floats  # [N, n]: a point stops here, and the others go on.
    high: Floats
    radii: Floats  # [N]: all stop once one has come this far.
    inward: float  # Or this far against its direction, since a set that collapses may not recover.


def leap(
    stage: Stage,
    directions: Directions,
    solved: Solved,
    threats: Ints,
    moves: Floats,
    limits: Limits,
) -> tuple[Floats, int]:
    """How far the points go if they set out by `moves`, and how many passes that stands for.

    By the envelope theorem, the slopes of a player's value are the terms of the Lagrangian that has
    that value as its objective.
    """
    players, entries = moves.shape[1], solved.plays.entries(stage, directions.states)
    owners, rows = (part.repeat(players) for part in entries)
    valued = np.arange(len(rows)) % players
    terms = expand(stage, solved.multipliers, owners, rows, np.eye(players)[valued], 1 + valued)
    starts, links, slopes = _slopes(terms, solved.plays, stage.states, threats)
    sweeps = int(min(30 / (1 - stage.discounts.max()), 10 + _MOST_READ / (len(slopes) + 1)))
    rest = _REST * abs(moves).max()
    return _sweep(starts, links, slopes, moves, directions.vectors, limits, sweeps, rest)


@tiered_kernel
def _slopes(terms: Terms, plays: Plays, states: Ints, threats: Ints) -> tuple[Ints, Ints, Floats]:
    """By point, each slope's player and the coordinate of a next point that it is along."""
    players, room = threats.shape[1], 2 * terms.aims.size
    starts, promised = np.zeros(len(plays.starts), np.int64), np.zeros(len(states), np.int64)
    links, slopes, count, k = np.empty((room, 2), np.int64), np.empty(room), 0, 0
    for point in range(len(starts) - 1):
        for entry in range(plays.starts[point], plays.starts[point + 1]):
            for item in range(plays.promises[entry], plays.promises[entry + 1]):
                promised[plays.signals[item]] = plays.promised[item]
            while k < len(terms.owners) and terms.owners[k] // players == entry:
                for m in range(2 * players):
                    i, signal = m % players, terms.signals[k]
                    slope = terms.aims[k, i] if m < players else -terms.pressures[k, i]
                    later = promised[signal] if m < players else threats[states[signal], i]
                    if slope != 0.0 and later >= 0:
                        links[count, 0] = terms.owners[k] % players
                        links[count, 1] = later * players + i
                        slopes[count], count = slope * plays.chances[entry], count + 1
                k += 1
        starts[point + 1] = count
    return starts, links[:count], slopes[:count]


@tiered_kernel
def _sweep(
    starts: Ints,
    links: Ints,
    slopes: Floats,
    moves: Floats,
    vectors: Floats,
    limits: Limits,
    sweeps: int,
    rest: float,
) -> tuple[Floats, int]:
    (count, players), leaps = moves.shape, moves.copy()
    flat, is_stopped, new = leaps.reshape(-1), np.zeros(count, np.bool_), np.zeros(players)
    for sweep in range(sweeps):
        for k in range(count):
            outward = 0.0
            for i in range(players):
                outward += vectors[k, i] * leaps[k, i]
                if abs(leaps[k, i]) > limits.radii[k]:
                    return leaps, sweep
            if outward < -limits.inward:
                return leaps, sweep
        moved = 0.0
        for k in range(count):
            if is_stopped[k]:
                continue
            share = 1.0
            for i in range(players):
                new[i] = moves[k, i] - leaps[k, i]
            for m in range(starts[k], starts[k + 1]):
                new[links[m, 0]] += slopes[m] * flat[links[m, 1]]
            for i in range(players):
                room = (limits.high[k, i] if new[i] > 0.0 else limits.low[k, i]) - leaps[k, i]
                if new[i] != 0.0 and room / new[i] < share:
                    share = max(room / new[i], 0.0)
            for i in range(players):
                leaps[k, i] += share * new[i]
                moved = max(moved, abs(share * new[i]))
            is_stopped[k] = share < 1.0
        if moved <= rest:
            break
    return leaps, sweeps
