"""The set solver for a problem, with the minmax punishments that it may need."""

from collections.abc import Callable

import numpy as np

from markov_ce.solvers.whole_game.fixed_point.finite import FiniteHorizon
from markov_ce.solvers.whole_game.fixed_point.infinite import InfiniteHorizon
from markov_ce.solvers.whole_game.fixed_point.protocol import Minmax, Round, SetSolver
from markov_ce.solvers.whole_game.fixed_point.single_step import SingleStep
from markov_ce.solvers.whole_game.geometry.directions import Directions, axes
from markov_ce.solvers.whole_game.problem.problem import Problem

# The share of the game's length to which minmax values are bounded.
_MINMAX_PRECISION = 1e-10


def set_solver(problem: Problem, tie_weight: float, in_hurry: Callable[[], bool]) -> SetSolver:
    """`tie_weight` is that of the tie-break scores. Iterations end early once `in_hurry()`."""
    minmax = [] if problem.credible else _minmax(problem, tie_weight, in_hurry)
    if problem.spec.endless:
        return InfiniteHorizon(problem, minmax, tie_weight, in_hurry)
    if problem.spec.steps == 1:
        return SingleStep(problem, minmax, tie_weight)
    return FiniteHorizon(problem, minmax, tie_weight)


def _minmax(problem: Problem, tie_weight: float, in_hurry: Callable[[], bool]) -> list[Minmax]:
    """By step. A player's minmax value is the lower end of its set if the others obey blindly."""
    steps = problem.spec.steps
    directions = [Directions.shared(axes(1), problem.num_states)] * steps
    by_player = []
    for player in range(problem.num_players):
        solver = set_solver(problem.for_one_player(player), tie_weight, in_hurry)
        outer = solver.outer_sets(directions, _MINMAX_PRECISION * problem.length)
        estimated = Round(outer, solver.estimated_inner_sets(outer))
        by_player.append(Round(outer, solver.final_inner_sets(estimated, lambda _: 0.0)))
    return [
        Minmax(
            values=np.hstack([own.inner[h].sets.least for own in by_player]),
            lower_bounds=np.hstack([own.outer[h].outer.sets.least for own in by_player]),
            punishments=[own.inner[h] for own in by_player],
        )
        for h in range(steps)
    ]
