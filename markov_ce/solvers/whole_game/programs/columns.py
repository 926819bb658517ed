"""What a program's columns stand for: each is a joint action with a continuation."""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined, spliced
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.basis import Basis
from markov_ce.solvers.whole_game.programs.operator import Continuation, evaluate_column


class Columns(NamedTuple):
    """By the slots of a `Basis`."""

    values: Floats  # [slot, n + 1]: `Q`, and the tie-break score.
    joints: Ints  # [slot]
    sizes: Ints  # [slot]: of its continuation.
    signals: Ints  # [slot, place]
    points: Ints  # [slot, place]: the indices of its continuation values.


def new_columns(players: int, most_signals: int, slots: int) -> Columns:
    return Columns(
        values=np.zeros((slots, players + 1)),
        joints=np.empty(slots, np.int64),
        sizes=np.empty(slots, np.int64),
        signals=np.empty((slots, most_signals), np.int64),
        points=np.empty((slots, most_signals), np.int64),
    )


@spliced
def write_entering(
    stage: Stage,
    punished_values: Floats,
    basis: Basis,
    columns: Columns,
    row: int,
    continuation: Continuation,
    size: int,
) -> int:
    """Make a row, with a continuation of this size, the entering column. Give its slot."""
    tables = stage.tables
    joint = row % tables.actions.shape[1]
    slot = basis.slots[basis.size[0]]
    columns.joints[slot] = joint
    columns.sizes[slot] = size
    for place in range(size):
        columns.signals[slot, place] = continuation.signals[place]
        columns.points[slot, place] = continuation.points[place]
    any_action = tables.legal.shape[2]
    for i in range(len(tables.strides)):
        # A public program has one joint action, so its constraints are the coarse ones.
        basis.recommended[slot, i] = any_action if stage.public else tables.actions[i, joint]
    evaluate_column(
        stage, punished_values, row, continuation, columns.values[slot], basis.gains[slot]
    )
    return slot


@inlined
def score(values: Floats, direction: Floats, bonus: float) -> float:
    """`d · Q` for a column's `values`, plus a bonus."""
    total = bonus
    for i in range(len(direction)):
        total += direction[i] * values[i]
    return total
