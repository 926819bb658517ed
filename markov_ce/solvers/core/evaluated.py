"""A `Solution` for a policy that none of our solvers found."""

from typing import Any

import numpy as np

from markov_ce.envs.any_game import AnyGame, spec_of, underlying
from markov_ce.envs.periods import default_targets
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.relevance import scaled_from_start
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.policies.automaton.policy import AutomatonPolicy
from markov_ce.policies.controllers import HasControllers
from markov_ce.policies.protocol import labelled, matched
from markov_ce.solvers.core.findings import Findings
from markov_ce.solvers.core.history import History
from markov_ce.solvers.core.solution import Solution

# The `method` of such a solution.
EVALUATED = "evaluate"


class _WithMemory(Findings):
    def period(self, spec: GameSpec, steps: int) -> None:
        """None: a policy that is made of automata never starts again."""


def findings_for(policy: object) -> Findings:
    """Those of a policy that was only evaluated."""
    has_memory = isinstance(policy, AutomatonPolicy | HasControllers)
    return _WithMemory() if has_memory else Findings()


class Evaluator:
    """It makes solutions of policies for one game, and holds them to the default targets."""

    def __init__(self, game: AnyGame) -> None:
        self._game = game
        self._sees_state = underlying(game) is game
        self._targets = default_targets(scaled_from_start(underlying(game), spec_of(game)))

    def solution(self, policy: Any, iterations: int, seconds: float) -> Solution[Any]:
        """The policy with its exact values and gaps. The history has only this one point."""
        game: Any = self._game
        found: Any = evaluate(game, policy, deviations=0)
        if self._sees_state:
            policy = labelled(matched(policy, game), game)
            state_values = found.state_values
            state_gaps = found.state_gaps
        else:
            state_values = state_gaps = np.zeros((len(found.values), 0, 0))
        history = History()
        history.add(iterations, found.gaps, found.values, seconds)
        return Solution(
            game=game,
            method=EVALUATED,
            values=found.values,
            gaps=found.gaps,
            targets=self._targets,
            state_gaps=state_gaps,
            stop_reason="target" if (found.gaps <= self._targets).all() else "max_iterations",
            history=history.table(),
            settings={},
            _findings=findings_for(policy),
            _state_values=state_values,
            _policy=policy,
        )
