"""What the methods that learn from play share: training, with an exact evaluation now and then."""

from dataclasses import replace
from typing import Any, Protocol, TypeVar

import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce.envs.protocol import MarkovGame
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.policies.protocol import Policy
from markov_ce.solvers.history import History
from markov_ce.solvers.progress import progress_bar
from markov_ce.solvers.solution import Certified, Solution, solution_of
from markov_ce.solvers.stopping import Callback, Limits, targets_of, warn_if_missed

_Policy = TypeVar("_Policy", bound=Policy, covariant=True)


class Trainer(Protocol[_Policy]):
    def play_until(self, episodes: int) -> int:
        """Learn until this many episodes are over. Give the env steps so far."""

    def policy(self) -> _Policy: ...


def train(
    game: MarkovGame,
    method: str,
    trainer: Trainer[_Policy],
    target_gap: float | None,
    progress: bool,
    callback: Callback | None,
    *,
    episodes: int,
    **settings: Any,
) -> Solution[_Policy]:
    """The history has a row after 1, 2, 4, 8... episodes, and at the end."""
    episodes = whole_number(episodes, "episodes", least=1)
    targets = targets_of(game.spec, target_gap)
    limits = Limits(targets * (target_gap is not None), episodes, np.inf)
    history, env_steps, played, reason = History(), [], 0, None
    with progress_bar(progress, targets, episodes) as show:
        while not reason:
            played = min(max(2 * played, 1), episodes)
            env_steps.append(trainer.play_until(played))
            exact = evaluate(game, policy := trainer.policy(), deviations=0)
            show(record := history.add(played, exact.gaps, exact.values))
            reason = limits.reached(record, callback)

    found = Certified(policy, exact.values, exact.gaps, exact.state_values, exact.state_gaps)
    solution = solution_of(
        game, method, found, targets, reason, history, episodes=episodes, **settings
    )
    if target_gap is not None:
        warn_if_missed(solution, "Raise episodes or target_gap, or use solve.", depth=1)
    return replace(solution, env_steps=np.array(env_steps))
