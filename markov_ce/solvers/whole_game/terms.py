"""The Lagrangians of some joint actions, term by term. They say how a set rests on the next ones.

    L(d, a, μ) = constant + Σ_t reach(t, λ(a, t)) − Σ_t Σ_i pressure(t, i) T_i(t)

A *pressure* is the weight that seen deviations put on a threat.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined, tiered_kernel
from markov_ce.solvers.whole_game.answers import Multipliers
from markov_ce.solvers.whole_game.model import Stage
from markov_ce.solvers.whole_game.operator import (
    Deviations,
    Promise,
    aim_promise,
    include,
    new_deviations,
    new_promise,
    reward_terms,
)


class Terms(NamedTuple):
    constants: Floats  # By Lagrangian.
    owners: Ints  # By term: its Lagrangian.
    signals: Ints
    aims: Floats  # [·, n]
    pressures: Floats  # [·, n]


def expand(
    stage: Stage,
    multipliers: Multipliers,
    owners: Ints,
    rows: Ints,
    vectors: Floats,
    columns: Ints | int = 0,
) -> Terms:
    """The Lagrangians of `rows` along `vectors`, with `columns` of the `owners`' multipliers."""
    width = stage.actions.shape[1]
    keys = owners * width + rows % width * stage.public
    runs = multipliers.keys.searchsorted(keys), multipliers.keys.searchsorted(keys, "right")
    programs = np.stack(np.broadcast_arrays(*runs, columns), axis=1)
    work = new_deviations(stage), new_promise(stage, 0, with_deviations=True)
    vectors = np.ascontiguousarray(vectors)
    return Terms._make(_expand(stage, rows, vectors, programs, multipliers, *work))


@tiered_kernel
def _expand(
    stage: Stage,
    rows: Ints,
    vectors: Floats,
    programs: Ints,
    multipliers: Multipliers,
    deviations: Deviations,
    promise: Promise,
) -> tuple[Floats, Ints, Ints, Floats, Floats]:
    players, room, used = len(stage.strides), 0, 0
    for p, row in enumerate(rows):
        size = stage.starts[row + 1] - stage.starts[row]
        for m in range(_list(stage, row, programs[p], multipliers, deviations)):
            size += stage.starts[deviations.rows[m] + 1] - stage.starts[deviations.rows[m]]
        room += min(size, len(stage.states))
    constants, d = np.empty(len(rows)), np.zeros(players + 1)
    owners, signals = np.empty(room, np.int64), np.empty(room, np.int64)
    aims, pressures = np.zeros((room, players)), np.zeros((room, players))
    for p, row in enumerate(rows):
        for i in range(players):
            d[i] = vectors[p, i]
        count = _list(stage, row, programs[p], multipliers, deviations)
        constants[p] = reward_terms(stage, stage.rewards, row, d, deviations, count)
        size = aim_promise(stage, row, d, deviations, count, promise)
        for m in range(0 if stage.hidden else count):
            i, other = deviations.players[m], deviations.rows[m]
            for move in range(stage.starts[other], stage.starts[other + 1]):
                size = include(promise, stage.signals[move], size)
                weight = stage.discounts[i] * deviations.multipliers[m] * stage.chances[move]
                pressures[used + promise.places[stage.signals[move]], i] += weight
        for k in range(size):
            owners[used + k], signals[used + k] = p, promise.signals[k]
            for i in range(players):
                aims[used + k, i] = promise.aims[k, i]
        used += size
    return constants, owners[:used], signals[:used], aims[:used], pressures[:used]


@inlined
def _list(
    stage: Stage, row: int, program: Ints, multipliers: Multipliers, deviations: Deviations
) -> int:
    """List the deviations from a row that have a multiplier, and give their number.

    `program` has where the multipliers begin and end, and their column.
    """
    count, joint, binding = 0, row % stage.actions.shape[1], multipliers.rows
    for r in range(program[0], program[1]):
        i, b, value = binding[r, 0], binding[r, 2], multipliers.values[r, program[2]]
        a = stage.actions[i, joint]
        if binding[r, 1] in (a, stage.legal.shape[2]) and b != a and value != 0.0:
            deviations.players[count], deviations.multipliers[count] = i, value
            deviations.rows[count], count = row + (b - a) * stage.strides[i], count + 1
    return count
