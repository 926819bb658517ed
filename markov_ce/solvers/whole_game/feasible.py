"""The values that any play can give, whether or not it is an equilibrium."""

import math

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Floats
from markov_ce.envs.periods import episode_length
from markov_ce.solvers.whole_game.model import Model, Stage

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
            onward = (_moves(stage) @ values.reshape(states, -1)).reshape(-1, *batch.shape)
            q = (paid[:, None] + onward).reshape(states, -1, *batch.shape)
            best = np.where(played, (q * batch).sum(axis=-1), -np.inf).argmax(axis=1)
            values = np.take_along_axis(q, best[:, None, :, None], 1)[:, 0]
        found.append(np.tensordot(np.bincount(model.classes, start), values, 1))
    return (np.vstack(found) + model.offsets[players]) / model.factors[players]


def best_of_any_play(model: Model, weights: Floats, seconds: float) -> float:
    """By a linear program in the discounted chances of each step, state and joint action."""
    from scipy.optimize import linprog

    spec, rows, live = model.spec, np.flatnonzero(model.played), np.flatnonzero(~model.terminal)
    stages, onward = list(map(model.stage, range(spec.steps))), sparse.dok_array((spec.steps,) * 2)
    for h, after in spec.successive_steps():
        onward[after, h] = spec.discounts[0]
    leaving = sparse.eye_array(model.states, format="csr")[live][:, rows // model.width]
    arriving = sparse.block_diag([_moves(stage)[rows][:, live].T for stage in stages])
    shift = sparse.kron(onward.tocsr(), sparse.eye_array(len(live)))
    flows = sparse.block_diag([leaving] * spec.steps) - shift @ arriving
    flows = sparse.hstack([flows, sparse.csr_array((flows.shape[0], 1))])
    starts = np.pad(model.initial[live], (0, flows.shape[0] - len(live)))
    paid = np.hstack([stage.rewards[:-1, rows] for stage in stages])
    weights = weights / model.factors
    unit, best = abs(weights).max() or 1.0, -np.inf
    for terms in weights:
        levels = terms @ model.offsets
        found = linprog(
            -np.eye(1, flows.shape[1], flows.shape[1] - 1)[0],
            *(np.c_[-terms @ paid / unit, np.ones(len(terms))], (levels - levels.min()) / unit),
            *(flows, starts, [(0, None)] * paid.shape[1] + [(None, None)]),
            options={"time_limit": seconds},
        )
        if found.status == 1:
            raise TimeoutError
        if not found.success:
            raise ValueError(f"The best of any play was not found ({found.message}). Give value=.")
        best = max(best, levels.min() - found.fun * unit)
    return best


def _moves(stage: Stage) -> sparse.csr_array:
    """`[rows, S]`."""
    parts = stage.chances, stage.states[stage.signals], stage.starts
    return sparse.csr_array(parts, (len(stage.starts) - 1, len(stage.legal)), copy=True)
