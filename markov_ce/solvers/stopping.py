"""When a run stops, and what to tell a user whose target was missed."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import real_number, whole_number
from markov_ce._support.memory import free_memory
from markov_ce._support.text import upper_bound
from markov_ce.envs.spec import GameSpec
from markov_ce.solvers.history import Record
from markov_ce.solvers.solution import Solution, StopReason

DEFAULT_ITERATIONS = 20_000
DEFAULT_MEMORY = 4 * 10**9


def targets_of(spec: GameSpec, target_gap: float | None) -> Floats:
    """Each player's target: the one given, or 1% of the scale of its rewards."""
    if target_gap is None:
        return spec.reward_scales / 100
    return np.full(spec.num_players, real_number(target_gap, "target_gap", least=0))


@dataclass(frozen=True)
class Limits:
    targets: Floats
    iterations: int
    storable: float  # How many iterates fit in the memory limit.

    @classmethod
    def checked(
        cls,
        spec: GameSpec,
        target_gap: float | None,
        max_iterations: int | None,
        memory_limit: float | None,
        keep_iterates: bool,
    ) -> Self:
        if max_iterations is None:
            max_iterations = DEFAULT_ITERATIONS
        if memory_limit is None:
            memory_limit = min(DEFAULT_MEMORY, free_memory() // 2)
        iterate_bytes = 8 * spec.horizon * spec.num_states * sum(spec.action_counts)
        storable = int(real_number(memory_limit, "memory_limit", least=1)) // iterate_bytes
        return cls(
            targets_of(spec, target_gap),
            whole_number(max_iterations, "max_iterations", least=1),
            storable if keep_iterates else np.inf,
        )

    def reached(self, record: Record) -> StopReason | None:
        if self.targets.any() and (record.gaps <= self.targets).all():
            return "target"
        if record.iteration >= self.iterations:
            return "max_iterations"
        return "memory_limit" if record.iteration >= self.storable else None


def warn_if_missed(solution: Solution[Any]) -> None:
    if solution.stop_reason == "memory_limit":
        advice = "Raise memory_limit, or pass keep_iterates=False if you need no policy."
    elif solution.stop_reason == "max_iterations" and solution.targets.any():
        advice = "Raise max_iterations or target_gap, and use the adaptive step if you did not."
    else:
        return
    worst = int(np.argmax(solution.gaps - solution.targets))
    warnings.warn(
        f"The run stopped at {solution.stop_reason}, in iteration {solution.iterations:,}, with a "
        f"gap of {upper_bound(solution.gaps[worst])} for {solution.game.spec.labels.players[worst]}"
        f" against a target of {solution.targets[worst]:.3g}. {advice}",
        stacklevel=3,
    )
