"""Which of a stage's correlated equilibria to select."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.checks import real_array, unknown_name
from markov_ce.envs.spec import GameSpec

Objective = (
    Literal["welfare", "egalitarian", "republican"]
    | Sequence[float]
    | Callable[[int, Hashable, Floats], ArrayLike]
    | None
)


class Stages(NamedTuple):
    """One step's one-shot games."""

    h: int
    states: Ints
    q: Floats  # [stage, player, joint action], net of `offsets`.
    offsets: Floats  # [player]

    def comparable(self) -> Floats:
        """`q` with the differences between the players' offsets put back."""
        return self.q + (self.offsets - self.offsets.min())[:, None]


# Scores [stage, candidate, term, joint action]. A distribution is worth the least of a candidate's
# expected terms, and the best candidate wins.
Scorer = Callable[[Stages], Floats]

_NAMED: dict[str, Scorer] = {
    "welfare": lambda stages: stages.q.sum(axis=1)[:, None, None],
    "egalitarian": lambda stages: stages.comparable()[:, None],
    "republican": lambda stages: stages.comparable()[:, :, None],
}


def scorer_of(objective: Any, spec: GameSpec) -> Scorer:
    if objective is None:
        # Any equilibrium will do, and HiGHS finds one sooner with an objective than without.
        return _NAMED["welfare"]
    if isinstance(objective, str):
        if objective not in _NAMED:
            raise unknown_name("objective", objective, _NAMED)
        return _NAMED[objective]
    if callable(objective):
        return lambda stages: _ask(objective, stages, spec)
    weights = real_array(objective, "objective")
    if weights.shape != (spec.num_players,) or not np.isfinite(weights).all():
        raise ValueError(
            f"objective is {objective!r}. As weights, it must be {spec.num_players} finite numbers."
        )
    return lambda stages: (weights @ stages.q)[:, None, None]


def _ask(objective: Callable[..., Any], stages: Stages, spec: GameSpec) -> Floats:
    scores, shape = np.empty((len(stages.q), 1, 1, stages.q.shape[2])), spec.action_counts
    for k, s in enumerate(stages.states):
        state, payoffs = spec.labels.states[s], stages.q[k].T + stages.offsets
        name = f"The objective's answer at step {stages.h}, state {state!r}"
        weights = real_array(objective(stages.h, state, payoffs.reshape(*shape, -1)), name)
        if weights.shape != shape or not np.isfinite(weights).all():
            raise ValueError(f"{name} must be finite weights of shape {shape}.")
        scores[k] = weights.ravel()
    return scores
