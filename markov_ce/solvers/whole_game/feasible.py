"""The values that any play can give, whether or not it is an equilibrium."""

import math

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Floats
from markov_ce.envs.periods import episode_length
from markov_ce.solvers.whole_game.model import Model

# How many Q-values to hold at once.
_BATCH = 2**22


def feasible_points(model: Model, start: Floats, players: list[int], directions: Floats) -> Floats:
    """For each of `directions[M, len(players)]`, those players' values under a planner's best play.

    `start` and the values are the game's. An endless game is cut where rewards are discounted to
    1e-4, so they are estimates, for drawing.
    """
    played, states, found = model.played.reshape(model.states, -1, 1), model.states, []
    for batch in np.array_split(directions, math.ceil(played.size * directions.size / _BATCH)):
        values = np.zeros((states, len(batch), len(players)))
        for h in reversed(range(episode_length(model.spec) if len(batch) else 0)):
            stage = model.stage(h)
            # Discounts may differ, so each reward is counted at what it is worth at the start.
            paid = stage.rewards[players].T * stage.discounts[players] ** h
            moves = sparse.csr_array(
                (stage.chances, stage.states[stage.signals], stage.starts), (played.size, states)
            )
            onward = (moves @ values.reshape(states, -1)).reshape(-1, *batch.shape)
            q = (paid[:, None] + onward).reshape(states, -1, *batch.shape)
            best = np.where(played, (q * batch).sum(axis=-1), -np.inf).argmax(axis=1)
            values = np.take_along_axis(q, best[:, None, :, None], 1)[:, 0]
        found.append(np.tensordot(np.bincount(model.classes, start), values, 1))
    return (np.vstack(found) + model.offsets[players]) / model.factors[players]
