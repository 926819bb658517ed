"""Finding the joint action with the greatest Lagrangian, which is a program's next column."""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.operator import (
    Deviations,
    Later,
    Promise,
    lagrangian,
    new_deviations,
    new_promise,
)
from markov_ce.solvers.whole_game.sets import reach
from markov_ce.solvers.whole_game.simplex import Basis

# A multiplier that only tells where a promise that is otherwise free should punish.
_NEGLIGIBLE = 1e-100
# The search takes the rows in batches, and ends in the first that has this many to choose from.
_BATCH, _CHOICES = 32, 2


class Pricing(NamedTuple):
    """Working arrays for one state and direction."""

    promise: Promise
    deviations: Deviations
    d: Floats  # [n + 1]
    rows: Ints  # The state's usable rows.
    unconstrained: Floats  # For each of those, its Lagrangian with no multipliers.
    hopes: Floats  # For a batch of those, a quick bound on its Lagrangian.
    reaches: Floats  # [2, signal]: how far its set reaches along `γ d`, and for which direction.
    heads: Ints  # [n, A + 1]: the first row of the basis that has this `i` and `a`, or 0.
    links: Ints  # By row of the basis: the next such row.


def new_pricing(stage: Stage, cuts: int, most: int) -> Pricing:
    """For sets of at most this many cuts, and bases of at `most` so many rows."""
    (_, players, actions), width = stage.legal.shape, stage.actions.shape[1]
    return Pricing(
        new_promise(stage, cuts, with_deviations=stage.hidden),
        new_deviations(stage),
        np.zeros(players + 1),
        np.zeros(width, np.int64),
        np.zeros(width),
        np.zeros(min(width, _BATCH)),
        np.full((2, len(stage.states)), -1.0),
        np.zeros((players, actions + 1), np.int64),
        np.zeros(most + 2, np.int64),
    )


@inlined
def turn_to(stage: Stage, later: Later, work: Pricing, j: int, count: int) -> float:
    """Begin direction `j`, which is in `work.d`. Give a *floor* well below any value in it."""
    players, d, floor = len(stage.strides), work.d, 0.0
    aim, point, corner = work.promise.aims[0], work.promise.points[0], work.promise.corner
    for i in range(players + 1):
        aim[i] = d[i] * (stage.discounts[i] if i < players else 1.0)
    for a in range(count):
        row = work.rows[a]
        total, least = d[players] * stage.rewards[players, row], 0.0
        for i in range(players):
            total += d[i] * stage.rewards[i, row]
            least += min(d[i] * later.threatened[i, row], d[i] * later.rewarded[i, row])
        for move in range(stage.starts[row], stage.starts[row + 1]):
            t = stage.signals[move]
            if work.reaches[1, t] != j:
                most, _ = reach(later.sets, stage.states[t], aim, point, stage.noise, corner)
                work.reaches[0, t], work.reaches[1, t] = most, j
            total += stage.chances[move] * work.reaches[0, t]
        work.unconstrained[a], floor = total, min(floor, least)
    return floor - 2.0


@inlined
def price(
    stage: Stage,
    later: Later,
    work: Pricing,
    basis: Basis,
    first: int,
    end: int,
    cursor: int,
    level: float,
) -> tuple[float, int, int]:
    """Search the usable rows `first` to `end`, from `cursor` on, for a Lagrangian above `level`.

    It gives a bound on all of theirs. Then comes the place of a row above the level, whose promise
    it leaves in `work`, and that promise's size, which is −1 if there is no such row.
    """
    deviations, best, chosen, size, a = work.deviations, -np.inf, -1, -1, cursor
    for r in range(1, basis.counts[0]):
        if basis.duals[r] > 0.0:
            work.links[r] = work.heads[basis.rows[r, 0], basis.rows[r, 1]]
            work.heads[basis.rows[r, 0], basis.rows[r, 1]] = r
    left = end - first
    while left and size < 0:
        batch, top = min(left, _BATCH), 0
        for k in range(batch):
            row, most = work.rows[a], work.unconstrained[a]
            # No promise beats the best for the direction, for each player and as a threat.
            for m in range(_binding_deviations(stage, work, basis, row)):
                i, other = deviations.players[m], deviations.rows[m]
                spare = later.rewarded[i, row] - later.threatened[i, other]
                most += deviations.multipliers[m] * spare
            work.hopes[k], top = most, k if most > work.hopes[top] else top
            a = a + 1 if a + 1 < end else first
        left, found, tries = left - batch, level, 0
        while work.hopes[top] > found and tries < _CHOICES:
            place = a - batch + top + (end - first) * (a - batch + top < first)
            row, work.hopes[top] = work.rows[place], -np.inf
            count = _binding_deviations(stage, work, basis, row)
            most, size = lagrangian(stage, later, row, work.d, deviations, count, work.promise)
            best = max(best, most)
            if most > found:
                found, chosen = most, place
            else:
                size = -1
            tries += chosen >= 0
            for k in range(batch):
                top = k if work.hopes[k] > work.hopes[top] else top
        best = max(best, work.hopes[top])
        if chosen >= 0 and (size < 0 or stage.hidden):
            row = work.rows[chosen]
            count = _binding_deviations(stage, work, basis, row)
            count = _all_deviations(stage, row, deviations, count) if stage.hidden else count
            size = lagrangian(stage, later, row, work.d, deviations, count, work.promise)[1]
    for r in range(1, basis.counts[0]):
        work.heads[basis.rows[r, 0], basis.rows[r, 1]] = 0
    return np.inf if left else best, chosen, size


@inlined
def _binding_deviations(stage: Stage, work: Pricing, basis: Basis, row: int) -> int:
    count, joint, deviations = 0, row % stage.actions.shape[1], work.deviations
    for i in range(len(stage.strides)):
        a = stage.actions[i, joint]
        for r in (work.heads[i, a], work.heads[i, stage.legal.shape[2]]):
            while r:
                deviations.players[count], deviations.multipliers[count] = i, basis.duals[r]
                deviations.rows[count] = row + (basis.rows[r, 2] - a) * stage.strides[i]
                count, r = count + (basis.rows[r, 2] != a), work.links[r]
    return count


@inlined
def _all_deviations(stage: Stage, row: int, deviations: Deviations, count: int) -> int:
    """A hidden deviation needs a promise wherever it may lead."""
    s, joint = divmod(row, stage.actions.shape[1])
    for i in range(len(stage.strides)):
        for b in range(stage.legal.shape[2]):
            if stage.legal[s, i, b] and b != stage.actions[i, joint]:
                deviations.players[count], deviations.multipliers[count] = i, _NEGLIGIBLE
                deviations.rows[count] = row + (b - stage.actions[i, joint]) * stage.strides[i]
                count += 1
    return count
