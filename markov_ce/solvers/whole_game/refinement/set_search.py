"""Rounds that bring the inner and outer sets together in every state.

The *error* is the greatest distance from a corner of a first step's outer set to its inner set.
Errors add up from step to step, so the largest own errors of all the steps are narrowed alike.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.envs.tabular.relevance import ever_reached
from markov_ce.solvers.core.run import Run, Step
from markov_ce.solvers.core.solution import StopReason
from markov_ce.solvers.whole_game.fixed_point.protocol import Round, Shortfall
from markov_ce.solvers.whole_game.geometry.differences import bisectors, corner_offsets, own_offsets
from markov_ce.solvers.whole_game.geometry.directions import (
    WantedDirections,
    axes,
    largest_error,
    negligible_error,
)
from markov_ce.solvers.whole_game.geometry.outer import OuterSets
from markov_ce.solvers.whole_game.problem.problem import Problem
from markov_ce.solvers.whole_game.programs.step import OuterStep
from markov_ce.solvers.whole_game.refinement.accuracy import accuracy_of
from markov_ce.solvers.whole_game.refinement.repeated import guessed_directions
from markov_ce.solvers.whole_game.refinement.rounds import Rounds
from markov_ce.solvers.whole_game.strategies.certificate import certify
from markov_ce.solvers.whole_game.strategies.strategies import Strategies

# The vertices that are reported may leave out this many margins.
THINNING_MARGINS = 4

# Each state's set gets this share of the tolerance. The rest is for the mean of several.
_STATE_SHARE = 0.95
# A round aims at this share of that, so as not to fall just short.
_AIMED_SHARE = 0.7
# A round's iteration need only be as precise as this share of the last error.
_ERROR_PRECISION = 1 / 4
# A new direction leaves about this share of the error at its corner.
_ERROR_LEFT = 0.25
# A corner gets its bisectors too if its error must be cut by more than the first factor, and is
# over the second share of the largest.
_BISECTED_FACTOR = 2
_BISECTED_SHARE = 0.2
# The directions that a round leaves out have between these shares of the total error.
_LEAST_SPARED = 0.03
_MOST_SPARED = 0.6
# If the error is this many times what the steps' own errors can add up to, a set has collapsed.
_COLLAPSE_FACTOR = 3
# An error is harmless if making it at each step would add up to this share of the tolerance. It
# must also be under this share of the largest, so that every round has some direction to add.
_HARMLESS_SHARE = 1 / 4
# The sets are widened by a margin anyway, so an error of the margin divided by this is noise.
_NOISE_PARTS = 10
_TINY = 1e-300  # Stands for 0 as a divisor.


class FoundSets(NamedTuple):
    """A round whose points were certified. The errors and the gap are in the game's units."""

    outer: OuterSets  # The first step's.
    points: Floats  # [N, n]: the exact working values of the first step's points.
    steps: list[Strategies]
    gap: float
    error: float
    is_on_target: bool
    # One figure to rank rounds by: the larger of the error and the rescaled gap. The gap is scaled
    # so that one at its target counts as an error at its goal.
    judged_error: float


class SetSearch:
    """One search. `results` has each round that was certified."""

    def __init__(self, problem: Problem, run: Run, tolerance: float | None) -> None:
        self._problem = problem
        self._run = run
        self.accuracy = accuracy_of(problem, tolerance, None)
        self._rounds = Rounds(problem, run, self.accuracy, _ERROR_PRECISION)
        self._goal = _STATE_SHARE * self.accuracy.tolerance
        # How many times the tolerance each state's error may be.
        self._leniency = _default_leniency(problem) if tolerance is None else None
        self.results: list[FoundSets] = []

    def enclose(self, target_gap: float) -> StopReason:
        """Refine until the error is within the tolerance, and the gap within its target.

        If the search stops short of that, its last round becomes a result.
        """
        target_gap = max(target_gap, _TINY)
        reason = self._run.follow(self._steps(target_gap))
        if reason != "target":
            self._rounds.finish_aside(lambda solved: self._add_result(solved, target_gap))
        return reason

    def _steps(self, target_gap: float) -> Iterator[Step]:
        rounds = self._rounds
        first_vectors = guessed_directions(self._problem, self.accuracy.distance)
        if first_vectors is None:
            first_vectors = axes(self._problem.num_players)
        else:
            rounds.expect_one_round()
        for outer in rounds.outer_rounds(first_vectors):
            solved = rounds.estimated(outer, self._shortfall(outer))
            error = self._error(outer[0].outer, solved.inner[0].answers.points)
            rounds.set_aside(solved)
            if error <= self._goal:
                solved = self._add_result(solved, target_gap)
                rounds.clear_aside()
                error = self.results[-1].judged_error
            rounds.show(error)
            yield Step(None, "target" if error <= self._goal else None)
            self._refine(solved, error)
        yield Step(None, rounds.reason)

    def _add_result(self, estimated: Round, target_gap: float) -> Round:
        """Finalise the round's inner sets, and certify them. Give the round with those sets."""
        problem = self._problem
        solved = self._rounds.finalised(estimated, self._shortfall(estimated.outer))
        steps = self._rounds.strategies(solved)
        certificate = certify(problem, steps)
        claimed = solved.inner[0].answers.points
        points = np.where(np.isnan(claimed), np.nan, certificate.values[: len(claimed)])
        gaps = problem.units.game_gaps(certificate.gaps) + problem.spec.rounding_allowances(0)
        gap = float(gaps.max())
        outer = solved.outer[0].outer
        error = self._error(outer, points)
        judged_error = max(error, gap / target_gap * self._goal)
        self.results.append(
            FoundSets(outer, points, steps, gap, error, judged_error <= self._goal, judged_error)
        )
        return solved

    def _shortfall(self, outer: list[OuterStep]) -> Shortfall:
        goal = max(self._goal, _TINY)
        return lambda inner: self._error(outer[0].outer, inner.answers.points) / goal

    def _error(self, outer: OuterSets, points: Floats) -> float:
        """In the game's units. It is infinite if only the inner set of some state is empty."""
        if (np.isnan(points[:, 0]) & ~np.isnan(outer.bounds)).any():
            return np.inf
        margin = self.accuracy.margin
        distance = largest_error([self._judged(corner_offsets(outer, points, margin))])
        return self.accuracy.unit * (distance + THINNING_MARGINS * margin)

    def _refine(self, solved: Round, error: float) -> None:
        inner_points = [step.answers.points for step in solved.inner]
        sources = [self._wanted_directions(solved.outer, inner_points)]
        explained = self._problem.length * self.accuracy.unit * largest_error(sources[0])
        if self._rounds.is_slow or error > _COLLAPSE_FACTOR * explained:
            # Where inner sets have collapsed, the outer programs' points say what they lack.
            outer_points = [step.answers.points for step in solved.outer]
            sources.append(self._wanted_directions(solved.outer, outer_points))
        share = _AIMED_SHARE * self._goal / error
        sources = [self._enough_of(by_step, share) for by_step in sources]
        sources.append(self._bisectors(solved.outer, sources[0], error))
        self._rounds.refine(error, sources)

    def _bisectors(
        self, outer: list[OuterStep], by_step: list[WantedDirections], error: float
    ) -> list[WantedDirections]:
        """More directions at the worst corners, which one each would not mend. They save rounds."""
        share = max(_BISECTED_FACTOR * self._goal / error, _BISECTED_SHARE)
        least_error = share * largest_error(by_step)
        found = []
        for step, wanted in zip(outer, by_step, strict=True):
            halves = bisectors(step.outer, wanted.above(least_error))
            found.append(halves._replace(errors=_ERROR_LEFT * halves.errors))
        return found

    def _wanted_directions(
        self, outer: list[OuterStep], points: list[Floats]
    ) -> list[WantedDirections]:
        return [
            self._judged(own_offsets(step.outer, own_points, self.accuracy.margin))
            for step, own_points in zip(outer, points, strict=True)
        ]

    def _enough_of(self, by_step: list[WantedDirections], share: float) -> list[WantedDirections]:
        """The directions that should cut both the total and the largest error to this share."""
        spared_share = (share - _ERROR_LEFT) / (1 - _ERROR_LEFT)
        spared_share = float(np.clip(spared_share, _LEAST_SPARED, _MOST_SPARED))
        largest = largest_error(by_step)
        spared = min(negligible_error(by_step, spared_share), max(share, _LEAST_SPARED) * largest)
        harmless = _HARMLESS_SHARE * min(self.accuracy.distance / self._problem.length, largest)
        least_error = max(spared, harmless, self.accuracy.margin / _NOISE_PARTS)
        return [wanted.above(least_error) for wanted in by_step]

    def _judged(self, wanted: WantedDirections) -> WantedDirections:
        if self._leniency is None:
            return wanted
        return wanted._replace(errors=wanted.errors / self._leniency[wanted.states])


def _default_leniency(problem: Problem) -> Floats | None:
    """A state that no play reaches does not set the tolerance. Its own goes by the whole game's."""
    game = problem.game
    inflation = float((game.spec.reward_scales / problem.spec.reward_scales).max())
    if inflation == 1:
        return None
    leniency = np.full(problem.num_states, inflation)
    leniency[problem.classes[ever_reached(game.spec, game.joint_tables())]] = 1.0
    return leniency
