"""Which of the correlated equilibria to select."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import real_array, unknown_name
from markov_ce.envs.spec import GameSpec
from markov_ce.solvers.induction.protocol import Stages

ValueObjective = Literal["welfare", "utilitarian", "egalitarian", "republican"] | Sequence[float]
StageObjective = Callable[[int, Hashable, Floats], ArrayLike]


def objective_weights(objective: Any, players: int) -> Floats:
    """An objective as weights `[candidate, term, player]`.

    A *term* is a weighted sum of the players' values. A *candidate* is worth the least of its
    terms, and the objective is the value of the best candidate.
    """
    total, each = np.ones((1, 1, players)), np.eye(players)
    named = {"welfare": total, "utilitarian": total, "egalitarian": each[None]}
    named["republican"] = each[:, None]
    if objective is None:  # Any equilibrium will do.
        return total
    if isinstance(objective, str):
        if objective not in named:
            raise unknown_name("objective", objective, named)
        return named[objective].copy()
    weights = real_array(objective, "objective")
    if weights.shape != (players,) or not np.isfinite(weights).all():
        raise ValueError(
            f"objective is {objective!r}. As weights, it must be {players} finite numbers."
        )
    return weights * total


def objective_value(weights: Floats, values: Floats) -> float:
    return float((weights @ values).min(axis=1).max())


def stage_scores(objective: StageObjective, spec: GameSpec, stages: Stages) -> Floats:
    """A user's weight for each joint action of each stage, `[B, 1, J]`."""
    scores, shape = np.empty((len(stages.q), 1, stages.q.shape[2])), spec.action_counts
    offsets = spec.offset_values()[:, stages.h]
    for k, s in enumerate(stages.states):
        state, payoffs = spec.labels.states[s], stages.q[k].T + offsets
        name = f"The objective's answer at step {stages.h}, state {state!r}"
        weights = real_array(objective(stages.h, state, payoffs.reshape(*shape, -1)), name)
        if weights.shape != shape or not np.isfinite(weights).all():
            raise ValueError(f"{name} must be finite weights of shape {shape}.")
        scores[k] = weights.ravel()
    return scores
