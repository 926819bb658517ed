"""A program's columns, each a joint action with a promise, and the answers read off them."""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.operator import Later, Promise, weigh
from markov_ce.solvers.whole_game.simplex import NULL, Basis, new_basis


class Columns(NamedTuple):
    """A basis, and by slot what its columns stand for."""

    basis: Basis
    values: Floats  # [slot, n + 1]
    # [slot, 1 + ·, 2]: the joint action and the promise's size, then its signals and points.
    plays: Ints


class Answers(NamedTuple):
    """The tables are filled as far as they have room. `counts` has the lengths that they need."""

    points: Floats  # [N, n], or NaN if nothing is feasible.
    bounds: Floats  # [N], or NaN if that is proved.
    counts: Ints
    entries: Ints  # [·, 3]: the direction, the joint action and the size of the promise.
    chances: Floats
    promises: Ints  # [·, 2]: a signal and its point.
    rows: Ints  # [·, 4]: the key of its program, and the `i`, `a` and `b` of a row that binds.
    multipliers: Floats  # [·, 1 + n]: for the direction, and for each player's value alone.


def new_columns(stage: Stage, promise: Promise, most: int) -> Columns:
    _, players, actions = stage.legal.shape
    plays = np.empty((most + 2, 1 + len(promise.signals), 2), np.int64)
    return Columns(new_basis(players, actions, most), np.zeros((most + 2, players + 1)), plays)


@inlined
def offer(
    stage: Stage, later: Later, columns: Columns, row: int, promise: Promise, size: int
) -> None:
    """Put a row, with a promise, in the first free slot."""
    basis, joint = columns.basis, row % stage.actions.shape[1]
    slot = basis.slots[basis.counts[0]]
    play = columns.plays[slot]
    play[0, 0], play[0, 1] = joint, size
    for k in range(size):
        play[1 + k, 0], play[1 + k, 1] = promise.signals[k], promise.indices[k]
    for i in range(len(stage.strides)):
        # A public program has one joint action, so its rows are the coarse ones.
        basis.told[slot, i] = stage.legal.shape[2] if stage.public else stage.actions[i, joint]
    weigh(stage, later, row, promise, columns.values[slot], basis.gains[slot])


@inlined
def score(columns: Columns, q: int, d: Floats, bonus: float, of_null: float) -> None:
    slot, total = columns.basis.slots[q], bonus
    for i in range(len(d)):
        total += d[i] * columns.values[slot, i]
    columns.basis.scores[slot] = of_null if columns.basis.told[slot, 0] == NULL else total


@inlined
def write_play(columns: Columns, j: int, answers: Answers) -> None:
    basis, counts, point = columns.basis, answers.counts, answers.points[j]
    for i in range(len(point)):
        point[i] = 0.0
    for q in range(basis.counts[0]):
        slot, chance = basis.slots[q], basis.exact[q]
        play, entry, first = columns.plays[slot], counts[0], counts[1]
        if chance > 0.0:
            counts[0], counts[1] = entry + 1, first + play[0, 1]
            for i in range(len(point)):
                point[i] += chance * columns.values[slot, i]
        has_room = counts[0] <= len(answers.chances) and counts[1] <= len(answers.promises)
        if chance > 0.0 and has_room:
            answers.entries[entry, 0], answers.chances[entry] = j, chance
            for part in range(2):
                answers.entries[entry, 1 + part] = play[0, part]
                for k in range(play[0, 1]):
                    answers.promises[first + k, part] = play[1 + k, part]


@inlined
def write_multipliers(columns: Columns, key: int, answers: Answers) -> None:
    basis, values = columns.basis, columns.values
    for r in range(1, basis.counts[0]):
        k, answers.counts[2] = answers.counts[2], answers.counts[2] + 1
        if k < len(answers.rows):
            answers.rows[k, 0], answers.multipliers[k, 0] = key, basis.duals[r]
            for part in range(3):
                answers.rows[k, 1 + part] = basis.rows[r, part]
            for i in range(values.shape[1] - 1):
                total, level = 0.0, values[basis.slots[0], i]
                for q in range(basis.counts[0]):
                    total += (values[basis.slots[q], i] - level) * basis.inverse[r, q]
                answers.multipliers[k, 1 + i] = total
