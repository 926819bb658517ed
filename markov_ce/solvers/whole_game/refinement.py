"""What `solve_best` and `payoff_set` share: rounds of ever more directions, within limits."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import real_number
from markov_ce._support.memory import free_memory, require_memory
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.solvers.run import Run, Step
from markov_ce.solvers.whole_game.directions import extended
from markov_ce.solvers.whole_game.lumping import lumped, rescaled, unit_factors
from markov_ce.solvers.whole_game.operator import Operator, Sets
from markov_ce.solvers.whole_game.passes import Approximation, Passes

LIMITS = {
    "max_iterations": "its limit of directions, rounds or digits",
    "memory_limit": "the limit of the free memory",
    "time_limit": "its time limit",
}
# A round's work grows as the square of the directions. So their limit is the most whose work is
# within `_MOST_WORK`, kept between the two figures.
_MOST_DIRECTIONS, _MOST_WORK, _MOST_ROUNDS = (1000, 4000), 2e9, 60
# The sets are never worked out more closely than this share of the greatest likely value.
_FINEST = 1e-10
# Values that differ by this share of the greatest likely value are the same but for rounding.
ROUNDING = 1e-9

# Given an approximation, and its inner or its outer sets, it gives the ways out of their hulls.
Candidates = Callable[[Approximation, list[Sets]], Floats]


class Refinement:
    """The sets are those of `lumped`, whose rewards are the game's times `factors`.

    Errors and the tolerance are distances, or with `weights`, in the units of that objective.
    A run that is cut short drops its round. An endless game's first round is hurried instead.
    """

    def __init__(
        self,
        game: TabularGame,
        run: Run,
        threats: str,
        recommendations: str,
        tolerance: float | None,
        weights: Floats | None = None,
    ) -> None:
        spec, tables = game.spec, game.joint_tables()
        self._spec, self._run = spec, run
        self.counted = threats, recommendations
        scale, length = spec.reward_scales.max(), spec.discounted_steps()[:, 0].max()
        unit, self.factors, self._slope = float(scale * length), unit_factors(spec), 1.0
        # The smallest player sets the tolerance, so that a large one cannot hide its share.
        scales = spec.reward_scales * self.factors
        if weights is not None and weights.any():
            scales = spec.reward_scales * abs(weights).max(axis=(0, 1))
            self._slope = float(abs(weights / self.factors).max())
        if tolerance is None:
            counted = (scales > 0) & (np.ptp(spec.reward_bounds, axis=1) > 0)
            values = scales * spec.discounted_steps()[:, 0]
            tolerance = float(f"{values.min(where=counted, initial=values.max()) / 1000:.12g}")
        self.tolerance = real_number(tolerance, "tolerance", least=0)
        merged, self.classes = lumped(spec, tables)
        self.lumped = rescaled(merged, self.factors)
        self._operator = Operator(self.lumped, threats, recommendations)
        require_memory(
            self._bytes(4 * spec.num_players),
            f"For this game, {run.method}",
            "Use a shorter horizon, or solve_lp.",
        )
        # Sets are widened, and their vertices thinned out, by this much.
        self.margin = min(max(self.tolerance / self._slope / 100, 1e-11 * unit), 1e-8 * unit)
        self._errors: list[float] = []
        self._candidates: Candidates | None = None

    def steps(self, directions: Floats, judge: Callable[[Approximation], Step]) -> Iterator[Step]:
        """Unless `judge` stops the search, it gives `report` the error of each round."""
        found, spec = None, self.lumped.spec
        with self._abandonable(found):
            self.passes = passes = Passes(self._operator, lambda: bool(self._run.cut_short()))
        steps = 10 * passes.length if spec.endless else spec.steps
        work = steps * spec.num_states * math.prod(spec.action_counts)
        limit = int(np.clip(math.sqrt(_MOST_WORK / work), *_MOST_DIRECTIONS))
        needed, finest = self.tolerance / self._slope, _FINEST * passes.unit
        self.precision = max(passes.unit / 300, needed)
        for _ in range(_MOST_ROUNDS):
            with self._abandonable(found):
                found = passes.approximate(directions, max(self.precision, finest), found)
            self._latest = found
            yield judge(found)
            assert self._candidates is not None
            if self._errors[-1] <= finest * self._slope:
                return
            # The outer sets' own points say where the bounds are loose, even if the inner sets have
            # collapsed. The inner sets' points say which vertices no direction holds on to.
            with self._run.abandonable():
                for known in (self._latest.outer, self._latest.inner):
                    if most := min(len(found.directions) // 4 + 3, limit - len(directions)):
                        candidates = self._candidates(self._latest, known)
                        directions = extended(directions, candidates, most)
            self.precision = min(self.precision, max(self._errors[-1] / self._slope / 30, needed))
            if len(directions) == len(found.directions):
                if len(directions) >= limit or self.precision <= finest:
                    return
                self.precision /= 10
            if self._bytes(len(directions)) > free_memory():
                yield Step(None, "memory_limit")

    def _abandonable(self, found: Approximation | None) -> AbstractContextManager[None]:
        return nullcontext() if self._spec.endless and found is None else self._run.abandonable()

    def report(self, error: float, candidates: Candidates) -> None:
        self._errors, self._candidates = [*self._errors, error], candidates

    @property
    def is_slow(self) -> bool:
        """Whether the last three rounds have hardly cut the error."""
        return len(self._errors) > 3 and not min(self._errors[-3:]) < 0.8 * self._errors[-4]

    def share(self, error: float) -> float:
        """How far the search has come, if the error falls as the square of the directions."""
        return math.sqrt(self.tolerance / error) if error > self.tolerance else 1.0

    def settled(
        self, found: Approximation, gaps_of: Callable[[Approximation], Any], target: float
    ) -> Any:
        """What `gaps_of` makes of an approximation whose inner sets have stopped moving.

        It gives a result and how many times its target the gap is. An endless game's sets are
        iterated until that is at most 1, or until it falls no more.
        """
        passes = self.passes
        if not passes.spec.endless:
            return gaps_of(found)[0]
        residual, best = (
            min(target, self.tolerance / self._slope) / passes.length / 4,
            (None, math.inf),
        )
        finest, wish = 1e-13 * passes.unit, ROUNDING * passes.unit / passes.length / 4
        while True:
            found = passes.settle(found, max(residual, finest), max(wish, finest))
            self._latest = found
            last, tried = best[1], gaps_of(found)
            best = tried if best[0] is None or tried[1] < last else best
            if tried[1] <= 1 or self._run.cut_short() or not tried[1] < last / 2:
                return best[0]
            residual /= 4 * tried[1]

    def _bytes(self, directions: int) -> int:
        """About what the sets, the automaton and its certificate take."""
        spec, solved = self._spec, self.lumped.spec.num_states
        players, actions, width = (
            spec.num_players,
            max(spec.action_counts),
            math.prod(spec.action_counts),
        )
        kept = spec.steps * (
            solved * (32 * players + 400) + spec.num_states * (32 * players * actions + 64)
        )
        certifying = spec.num_states * players * actions**2 * 100
        return (
            directions * (kept + certifying + 8 * width * players)
            + 2000 * width * players * actions
        )
