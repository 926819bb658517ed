"""A finite game's sets, by backward induction from the set `{0}` after its last step.

Each step's inner sets continue in the next step's, which are already valid. So they are valid too.
A step is solved again only if its directions have changed, or those of a later step.
"""

import numpy as np

from markov_ce.solvers.whole_game.fixed_point.protocol import Minmax, Round, Shortfall
from markov_ce.solvers.whole_game.geometry.directions import Directions, axes
from markov_ce.solvers.whole_game.geometry.sets import Sets, hulls
from markov_ce.solvers.whole_game.problem.problem import Problem
from markov_ce.solvers.whole_game.programs.step import InnerStep, OuterStep, inner_step, outer_step

# The inner points give up about the tie weight, so the cuts may be loose by this many times that.
_LOOSE_TIE_WEIGHTS = 5


class FiniteHorizon:
    """The `SetSolver` of a finite game."""

    def __init__(self, problem: Problem, minmax: list[Minmax], tie_weight: float) -> None:
        self._problem = problem
        self.minmax = minmax
        self._tie_weight = tie_weight
        directions = Directions.shared(axes(problem.num_players), problem.num_states)
        self._final_sets = hulls(directions, np.zeros(directions.vectors.shape))
        # By step: the latest sets, and the outer step that the inner one was made for.
        self._outer: dict[int, OuterStep] = {}
        self._inner: dict[int, InnerStep] = {}
        self._inner_made_for: dict[int, OuterStep] = {}

    def outer_sets(self, directions: list[Directions], precision: float) -> list[OuterStep]:
        has_changed = False
        for h in reversed(range(len(directions))):
            # `extended` gives the same object back if it adds no direction.
            if h not in self._outer or self._outer[h].outer.directions is not directions[h]:
                has_changed = True
            if has_changed:
                minmax = self._minmax_after(h)
                self._outer[h] = outer_step(
                    self._problem.stage(h),
                    self._outer_sets_after(h),
                    None if minmax is None else minmax.lower_bounds,
                    self._problem.played,
                    directions[h],
                    _LOOSE_TIE_WEIGHTS * self._tie_weight,
                )
        return [self._outer[h] for h in range(len(directions))]

    def estimated_inner_sets(self, outer: list[OuterStep]) -> list[InnerStep]:
        next_sets = self._final_sets
        for h in reversed(range(len(outer))):
            # An outer step that was not solved again is the same object.
            if self._inner_made_for.get(h) is not outer[h]:
                minmax = self._minmax_after(h)
                threats = None if minmax is None else minmax.values
                stage = self._problem.stage(h)
                self._inner[h] = inner_step(stage, next_sets, threats, outer[h], self._tie_weight)
                self._inner_made_for[h] = outer[h]
            next_sets = self._inner[h].sets
        return [self._inner[h] for h in range(len(outer))]

    def final_inner_sets(self, estimated: Round, shortfall: Shortfall) -> list[InnerStep]:
        return estimated.inner

    def sets_to_trace(self, solved: Round) -> list[list[InnerStep]]:
        return [solved.inner]

    def _outer_sets_after(self, h: int) -> Sets:
        is_last = h + 1 == self._problem.spec.steps
        return self._final_sets if is_last else self._outer[h + 1].outer.indexed_sets

    def _minmax_after(self, h: int) -> Minmax | None:
        if not self.minmax:
            return None
        if h + 1 < len(self.minmax):
            return self.minmax[h + 1]
        zeros = self._final_sets.least
        return Minmax(zeros, zeros, [])
