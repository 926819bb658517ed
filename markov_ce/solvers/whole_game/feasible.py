"""The values that any play can give, whether or not it is an equilibrium."""

import math

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.envs.periods import default_cycles
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.joint import played_rows

# How many Q-values to hold at once.
_BATCH = 2**22


def feasible_points(
    game: TabularGame, start: Floats, players: list[int], directions: Floats
) -> Floats:
    """For each of `directions[M, len(players)]`, those players' values under a planner's best play.

    They are net of the reward offsets. An endless game is cut where rewards are discounted to 1e-4,
    so they are estimates, for drawing.
    """
    spec, tables, found = game.spec, game.joint_tables(), []
    played, states = played_rows(tables).reshape(spec.num_states, -1, 1), spec.num_states
    for own in np.array_split(directions, math.ceil(played.size * directions.size / _BATCH)):
        values = np.zeros((states, len(own), len(players)))
        for h in reversed(range(default_cycles(spec) if len(own) else 0)):
            rewards, successors = tables.at(h)
            # Discounts may differ, so each reward is counted at what it is worth at the start.
            paid = (rewards[players].T - spec.reward_offsets[players]) * spec.discounts[
                players
            ] ** h
            onward = successors.matrix(states) @ values.reshape(states, -1)
            q = (paid[:, None] + onward.reshape(-1, *own.shape)).reshape(states, -1, *own.shape)
            best = np.where(played, (q * own).sum(axis=-1), -np.inf).argmax(axis=1)
            values = np.take_along_axis(q, best[:, None, :, None], 1)[:, 0]
        found.append(np.tensordot(start, values, 1))
    return np.vstack(found)
