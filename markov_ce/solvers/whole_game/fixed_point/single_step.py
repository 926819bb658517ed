"""The sets of a game with one step, where one program gives both a point and its cut.

Those cuts are loose by about the tie weight. A longer game cannot afford that at its last step,
since a penalty at an earlier one may multiply it by a billion.
"""

from markov_ce.solvers.whole_game.fixed_point.protocol import Minmax, Round, Shortfall
from markov_ce.solvers.whole_game.geometry.directions import Directions
from markov_ce.solvers.whole_game.geometry.sets import hulls
from markov_ce.solvers.whole_game.problem.problem import Problem
from markov_ce.solvers.whole_game.programs.step import InnerStep, OuterStep, only_step


class SingleStep:
    """The `SetSolver` of such a game. Its outer programs' points are the values of equilibria."""

    def __init__(self, problem: Problem, minmax: list[Minmax], tie_weight: float) -> None:
        self._problem = problem
        self.minmax = minmax
        self._tie_weight = tie_weight

    def outer_sets(self, directions: list[Directions], precision: float) -> list[OuterStep]:
        problem = self._problem
        return [only_step(problem.stage(0), problem.played, directions[0], self._tie_weight)]

    def estimated_inner_sets(self, outer: list[OuterStep]) -> list[InnerStep]:
        [step] = outer
        return [InnerStep(hulls(step.outer.directions, step.answers.points), step.answers)]

    def final_inner_sets(self, estimated: Round, shortfall: Shortfall) -> list[InnerStep]:
        return estimated.inner

    def sets_to_trace(self, solved: Round) -> list[list[InnerStep]]:
        return [solved.inner]
