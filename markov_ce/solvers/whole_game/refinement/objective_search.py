"""Rounds that close in on the best value of an objective, from above and from below.

The bound comes from the outer sets and the value from the inner ones. Only the sets that the bound
rests on are refined. While the two are far apart, estimates of the inner sets will do. Once they
meet, the inner sets are finalised, and the policy is made and certified by `evaluate`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.policies.automaton.policy import AutomatonPolicy
from markov_ce.solvers.core.objectives import objective_value
from markov_ce.solvers.core.run import Run, Step
from markov_ce.solvers.core.solution import Certified, StopReason
from markov_ce.solvers.whole_game.fixed_point.protocol import Round, Shortfall
from markov_ce.solvers.whole_game.geometry.differences import own_offsets
from markov_ce.solvers.whole_game.geometry.directions import WantedDirections, worthwhile
from markov_ce.solvers.whole_game.problem.problem import Problem
from markov_ce.solvers.whole_game.problem.rounding import NEGLIGIBLE
from markov_ce.solvers.whole_game.programs.step import InnerStep, OuterStep
from markov_ce.solvers.whole_game.refinement.accuracy import accuracy_of
from markov_ce.solvers.whole_game.refinement.rounds import Rounds
from markov_ce.solvers.whole_game.refinement.selection import Selected, Selection
from markov_ce.solvers.whole_game.refinement.tracing import traced_directions
from markov_ce.solvers.whole_game.strategies.automata import Start, automaton_of
from markov_ce.solvers.whole_game.strategies.certificate import certify

# A round's iteration is as precise as this share of the last error, since its multipliers steer.
_ERROR_PRECISION = 1 / 20
# Once the objective is within its tolerance, a fairer start may take this many more rounds.
_FAIR_ROUNDS = 12
# A policy that misses only its target gap ends the search, once there are this many. Such a gap
# comes of rounding or of sets that did not settle, which more directions seldom mend.
_MOST_POLICIES = 3
# A search that need only decide a level gives up after this many rounds of slow progress.
_MOST_SLOW_ROUNDS = 8
# A gap of this share of the values is what the programs' feasibility tolerances may add up to.
_EXACT_GAP = 1e-8

# The traced directions with the least errors are left out, up to a share of the total. That share
# is the part of the error that may remain, divided by the first figure to leave room for the errors
# that new directions still have. It is kept between the other two.
_SPARING_CAUTION = 3
_LEAST_SPARED = 0.02
_MOST_SPARED = 0.1
# Of directions from off the traced path, half the total error is left out, and any error of only a
# few margins.
_SPARED_OFF_PATH = 0.5
_LEAST_MARGINS = 10
_TINY = 1e-300  # Stands for 0 as a divisor.


class FoundPolicy(NamedTuple):
    """A policy that `evaluate` has certified."""

    certified: Certified[AutomatonPolicy]
    value: float  # Its objective.
    gap_ratio: float  # The greatest of the players' gaps, each divided by its target.


class ObjectiveSearch:
    """One search, for `weights` as in `solvers.core.objectives`.

    `results` has each policy that was certified, and `round_count` the rounds so far.
    """

    def __init__(
        self, problem: Problem, run: Run, weights: Floats, tolerance: float | None
    ) -> None:
        self._problem = problem
        self._run = run
        self._weights = weights
        self.accuracy = accuracy_of(problem, tolerance, weights)
        self._rounds = Rounds(problem, run, self.accuracy, _ERROR_PRECISION)
        self._selection = Selection(problem, self.accuracy, weights)
        self._first_vectors = self._selection.first_vectors()
        self._value_set_aside = -np.inf
        self._near_rounds = 0  # Those whose estimate was within the tolerance of the bound.
        self.results: list[FoundPolicy] = []
        self.round_count = 0

    @property
    def bound(self) -> float:
        """What no equilibrium's objective exceeds, by the rounds so far."""
        return self._selection.bound

    def maximise(self, targets: Floats) -> StopReason:
        """Refine until a policy with gaps within `targets` is within the tolerance of the bound.

        If the search stops short of that, its best round becomes a result.
        """
        reason = self._run.follow(self._steps(targets))
        if reason != "target":
            self._rounds.finish_aside(lambda solved: self._finish(solved, targets))
        return reason

    def reaches(self, level: float) -> bool | None:
        """Whether an equilibrium attains `level`, but for rounding, or None if it cannot tell."""
        rounds = self._rounds
        rounding = self.accuracy.rounding
        slow_rounds = 0
        for outer in rounds.outer_rounds(self._first_vectors):
            shortfall = self._shortfall_from(level, outer)
            solved = rounds.estimated(outer, shortfall)
            selected = self._select(solved)
            if self.rules_out(level):
                return False
            if selected.value >= level - rounding:
                solved = rounds.finalised(solved, shortfall)
                selected = self._select(solved)
                if selected.value >= level - rounding and self._is_exact(solved):
                    return True
            if rounds.is_slow:
                slow_rounds += 1
            if slow_rounds > _MOST_SLOW_ROUNDS:
                break
            self._refine(solved, selected.vectors, self.bound - selected.value)
        return None

    def rules_out(self, level: float) -> bool:
        """Whether the bound so far shows that no equilibrium attains `level`."""
        # `reaches` accepts a value one rounding short. The two tests overlap, so one must hold.
        return self.bound < level - self.accuracy.rounding / 2

    def _steps(self, targets: Floats) -> Iterator[Step]:
        """One for each round: estimate the sets, make a policy if they will do, and refine."""
        rounds = self._rounds
        for outer in rounds.outer_rounds(self._first_vectors):
            solved = rounds.estimated(outer, self._shortfall(outer))
            selected = self._select(solved)
            if self.bound == -np.inf:  # There is no equilibrium.
                return
            self.round_count += 1
            self._set_aside_if_best(solved, selected)
            if self._is_near(selected.value):
                self._near_rounds += 1

            if self._will_do(selected):
                solved, selected = self._finalised(solved)
            # The final sets may offer less than their estimate did, so they are judged again.
            if selected.start and self._will_do(selected):
                result = self._add_result(solved, selected.start, targets)
                self._clear_aside()
                error = self.bound - result.value
                step = self._step_for(result)
            else:
                error = self.bound - selected.value
                step = Step(None, None)
            rounds.show(error)
            yield step
            self._refine(solved, selected.vectors, error)
        yield Step(None, rounds.reason)

    def _is_near(self, value: float) -> bool:
        return self.bound - value <= self.accuracy.tolerance

    def _will_do(self, selected: Selected) -> bool:
        """Whether the start is near the bound, and no fairer one is still sought."""
        seeks_fairness = not selected.is_fair and self._near_rounds <= _FAIR_ROUNDS
        return self._is_near(selected.value) and not seeks_fairness

    def _finalised(self, estimated: Round) -> tuple[Round, Selected]:
        """The round with its final inner sets, and their best start."""
        final = self._rounds.finalised(estimated, self._shortfall(estimated.outer))
        selected = self._select(final)
        # The value that was set aside is an estimate's, which may promise too much.
        self._value_set_aside = -np.inf
        self._set_aside_if_best(final, selected)
        return final, selected

    def _step_for(self, result: FoundPolicy) -> Step:
        """Add a policy to the run's history, and say whether it ends the search."""
        certified = result.certified
        record = self._run.history.add(self.round_count, certified.gaps, certified.values)
        return Step(record, self._verdict(result))

    def _verdict(self, result: FoundPolicy) -> StopReason | None:
        if self.bound - result.value > self.accuracy.tolerance:
            return None
        if result.gap_ratio <= 1:
            return "target"
        return "max_iterations" if len(self.results) >= _MOST_POLICIES else None

    def _clear_aside(self) -> None:
        self._rounds.clear_aside()
        self._value_set_aside = -np.inf

    def _set_aside_if_best(self, solved: Round, selected: Selected) -> None:
        if selected.value > self._value_set_aside:
            self._value_set_aside = selected.value
            self._rounds.set_aside(solved)

    def _select(self, solved: Round) -> Selected:
        return self._selection.select(solved.outer[0].outer, solved.inner[0].sets)

    def _shortfall(self, outer: list[OuterStep]) -> Shortfall:
        """From the bound, in tolerances."""

        def shortfall(inner: InnerStep) -> float:
            value = self._select(Round(outer, [inner])).value
            return (self.bound - value) / max(self.accuracy.tolerance, _TINY)

        return shortfall

    def _shortfall_from(self, level: float, outer: list[OuterStep]) -> Shortfall:
        """From a level, in roundings."""
        rounding = self.accuracy.rounding
        return lambda inner: (level - self._select(Round(outer, [inner])).value) / rounding

    def _refine(self, solved: Round, vectors: Floats, error: float) -> None:
        tolerance = self.accuracy.tolerance
        may_remain = tolerance / max(error, _TINY)
        spared = float(np.clip(may_remain / _SPARING_CAUTION, _LEAST_SPARED, _MOST_SPARED))
        sources = []
        with self._run.abandonable():
            for inner in self._rounds.solver.sets_to_trace(solved):
                traced = Round(solved.outer, inner)
                on_path = worthwhile(traced_directions(self._problem, traced, vectors), spared)
                sources.append(on_path)
                if self._rounds.is_slow or not any(len(step.errors) for step in on_path):
                    sources.append(self._off_path_directions(traced))
            self._rounds.refine(max(error, tolerance), sources)

    def _off_path_directions(self, solved: Round) -> list[WantedDirections]:
        """Where tracing finds too little, the trouble may lie in any set."""
        margin = self.accuracy.margin
        by_step = [
            own_offsets(outer.outer, inner.sets.points.copy(), margin).above(
                _LEAST_MARGINS * margin
            )
            for outer, inner in zip(solved.outer, solved.inner, strict=True)
        ]
        return worthwhile(by_step, _SPARED_OFF_PATH)

    def _finish(self, estimated: Round, targets: Floats) -> None:
        """Make a result of a round, unless its inner set is empty."""
        solved = self._rounds.finalised(estimated, self._shortfall(estimated.outer))
        start = self._select(solved).start
        if start:
            self._add_result(solved, start, targets)

    def _add_result(self, final: Round, start: Start, targets: Floats) -> FoundPolicy:
        problem = self._problem
        game = self._run.tabular
        steps = self._rounds.strategies(final)
        automaton = automaton_of(game, problem.classes, steps, start, len(self._first_vectors))
        policy = AutomatonPolicy.solved(automaton, game)
        # The gaps are the same without the penalised moves, which would only add their rounding.
        exact = evaluate(problem.game, policy, deviations=0)
        rounding = problem.spec.rounding_allowances(0)
        judged_gaps = (exact.subgame_gaps if problem.credible else exact.gaps) + rounding
        result = FoundPolicy(
            certified=Certified.of(policy, exact, rounding),
            value=objective_value(self._weights, exact.values),
            gap_ratio=float((judged_gaps / targets).max()),
        )
        self.results.append(result)
        return result

    def _is_exact(self, final: Round) -> bool:
        """Whether the points are the values of equilibria, but for rounding."""
        certificate = certify(self._problem, self._rounds.strategies(final))
        points = final.inner[0].answers.points
        drift = np.nanmax(abs(certificate.values[: len(points)] - points))
        size = max(self._problem.length, np.nanmax(abs(points)))
        return bool(drift <= NEGLIGIBLE * size and certificate.gaps.max() <= _EXACT_GAP * size)
