"""An infinite-horizon game's inner sets, iterated until they are self-generating.

Each *pass* solves the programs with continuation values among the present points. Its *residual* is
how far the answers are from those points. Once that is only rounding, each point is what its own
lottery is worth, so the points are the values of equilibria.

The points start as those of the outer programs, since sets that grow from one equilibrium get
stuck. Between two passes they take a policy-iteration step, within a trust region.

A point may jump for ever between two lotteries that nearly tie. So it keeps its lottery unless
another is better by a *switching cost*. That starts as a small share of what the points lie below
their cuts anyway, and is raised whenever the residual stops falling. It makes the sets a little
smaller, but no less valid, since the lottery that stays still meets the incentive constraints.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce.solvers.whole_game.fixed_point.policy_iteration import (
    Movement,
    TrustRegion,
    policy_iteration_step,
)
from markov_ce.solvers.whole_game.geometry.sets import NO_POINT, hulls
from markov_ce.solvers.whole_game.problem.rounding import coarseness_of
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.step import (
    InnerStep,
    OuterStep,
    inner_step,
    threat_points,
)

# The sets are self-generating at a residual of the first figure times the rounding, or of the
# second if it has stopped falling.
_SETTLED_ROUNDINGS = 1 / 8
_STALLED_ROUNDINGS = 100
# The points may lie this many times the rounding beyond the ranges of the outer sets.
_RANGE_ROUNDINGS = 2e3

# The switching cost's first share of the points' mean distance below their cuts, a step.
_FIRST_COST_SHARE = 0.1
_COST_GROWTH = 4
_LARGEST_COST = 1.0
# The cost grows if the residual does not halve in this many full policy-iteration steps. A shorter
# step counts in proportion, but as at least the second figure.
_PATIENCE = 2
_LEAST_WAIT = 0.3

# The trust region's largest radius, as a share of the widest set, and the least width that counts.
_RADIUS_SHARE = 0.2
_LEAST_WIDTH = 1e-3
# The radius shrinks, by this factor, if a pass takes back over this share of the last step.
_RADIUS_SHRINKING = 3
_UNDONE_SHARE = 0.1
# A step may always move a point inward by this share of the effective horizon.
_INWARD_SHARE = 1e-3


class Pass(NamedTuple):
    step: InnerStep
    residual: float  # The largest, over the points that serve as continuation values or threats.


class Settling:
    """One iteration toward self-generating sets, for the directions of `bounded`.

    It takes up where the pass `start` left off, if there is one. `minmax` is as for `inner_step`.
    """

    def __init__(
        self,
        stage: Stage,
        bounded: OuterStep,
        minmax: Floats | None,
        tie_weight: float,
        start: InnerStep | None,
    ) -> None:
        self._stage = stage
        self._bounded = bounded
        self._minmax = minmax
        self._tie_weight = tie_weight
        self._directions = bounded.outer.directions
        outer = bounded.outer.sets
        states = self._directions.states
        self._coarseness = coarseness_of(stage, outer.least, outer.most)[states, None]
        # Within the outer sets' ranges, the programs need no row that those have ruled out.
        margins = _RANGE_ROUNDINGS * stage.rounding * self._coarseness
        self._least = outer.least[states] - margins
        self._most = outer.most[states] + margins

        self._points = self._within_range((start or bounded).answers.points)
        self._incumbents = start.answers.lotteries if start else None
        self._switching_cost = start.switching_cost if start else 0.0
        self._cost_share = _FIRST_COST_SHARE
        self._residual_to_halve = np.inf
        self._waited = 0.0
        widest = np.fmax.reduce(self._most - self._least, axis=None, initial=_LEAST_WIDTH)
        self._largest_radius = _RADIUS_SHARE * widest
        self._radius = self._largest_radius
        self._last_movement = Movement(np.zeros(self._points.shape), 0)

    def passes(self) -> Iterator[Pass]:
        """Each pass. They end once the sets are self-generating, which may be never."""
        stage = self._stage
        while True:
            sets = hulls(self._directions, self._points)
            step = inner_step(
                stage,
                sets,
                self._minmax,
                self._bounded,
                self._tie_weight,
                self._incumbents,
                self._switching_cost,
            )
            if (step.sets.is_empty != sets.is_empty).any():
                yield Pass(step, np.inf)
                self._start_again(step)
                continue

            threats = threat_points(sets, self._minmax, stage.rounding)
            is_used = self._used_points(step, threats)
            residuals = np.where(np.isnan(self._points), 0.0, step.answers.points - self._points)
            residual = float(abs(residuals / self._coarseness)[is_used].max(initial=0.0))
            yield Pass(step, residual)
            if self._has_settled(residual):
                return

            was_undone = self._was_undone(residuals, is_used)
            self._adapt_radius(was_undone)
            depths = self._depths()
            self._adapt_switching_cost(residual, was_undone, depths)
            self._incumbents = step.answers.lotteries
            region = self._region(is_used, depths)
            self._last_movement = policy_iteration_step(
                stage, self._directions, step.answers, threats, residuals, region
            )
            self._points = self._within_range(self._points + self._last_movement.shifts)

    def _within_range(self, points: Floats) -> Floats:
        return points.clip(self._least, self._most)

    def _start_again(self, step: InnerStep) -> None:
        """A set has emptied or filled, so the lotteries' continuation values mean nothing now."""
        self._points = self._within_range(step.answers.points)
        self._incumbents = None
        self._switching_cost = 0.0

    def _used_points(self, step: InnerStep, threats: Ints) -> Bools:
        """Only the points that others rest on need stand still. The rest follow in one pass."""
        is_used = np.zeros(len(self._points), bool)
        is_used[step.answers.lotteries.next_points] = True
        is_used[threats[threats != NO_POINT]] = True
        return is_used

    def _has_settled(self, residual: float) -> bool:
        rounding = self._stage.rounding
        has_stalled = self._residual_to_halve / 2 <= residual
        return residual <= rounding * (_STALLED_ROUNDINGS if has_stalled else _SETTLED_ROUNDINGS)

    def _was_undone(self, residuals: Floats, is_used: Bools) -> bool:
        """Whether this pass points back along the last step, which had then gone too far."""
        shifts = self._last_movement.shifts[is_used]
        return bool(-(residuals[is_used] * shifts).sum() > _UNDONE_SHARE * (shifts**2).sum())

    def _adapt_radius(self, was_undone: bool) -> None:
        if was_undone and self._last_movement.passes > 1:
            self._radius /= _RADIUS_SHRINKING
        else:
            self._radius = min(2 * self._radius, self._largest_radius)

    def _adapt_switching_cost(self, residual: float, was_undone: bool, depths: Floats) -> None:
        horizon = self._stage.effective_horizon
        step_share = 1.0 if was_undone else self._last_movement.passes / horizon
        self._waited += min(max(step_share, _LEAST_WAIT), 1.0)
        if residual < self._residual_to_halve / 2:
            self._residual_to_halve = residual
            self._waited = 0.0
        if self._waited >= _PATIENCE:
            self._cost_share *= _COST_GROWTH
            self._residual_to_halve = residual
            self._waited = 0.0
        depth_a_step = max(depths.mean() / horizon, self._tie_weight)
        self._switching_cost = float(min(self._cost_share * depth_a_step, _LARGEST_COST))

    def _depths(self) -> Floats:
        """How far each point lies below its direction's cut."""
        heights = (self._points * self._directions.vectors).sum(axis=1)
        return np.fmax(self._bounded.outer.bounds - heights, 0.0)

    def _region(self, is_used: Bools, depths: Floats) -> TrustRegion:
        return TrustRegion(
            least_shifts=self._least - self._points,
            most_shifts=self._most - self._points,
            radii=np.where(is_used, self._radius, np.inf),
            most_inward=max(depths.max(), _INWARD_SHARE * self._stage.effective_horizon),
        )
