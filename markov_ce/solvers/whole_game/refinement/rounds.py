"""What every search shares: rounds of ever more directions, within limits of time and memory.

A search loops over `outer_rounds`, asks for each round's inner sets, and measures its own error.
If that is too large, it calls `refine` with the directions that it would like.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from markov_ce._support.arrays import Floats
from markov_ce._support.compiling import work_clock
from markov_ce._support.memory import has_room, require_memory
from markov_ce._support.text import bound
from markov_ce._support.threads import HaltedError
from markov_ce.solvers.core.run import Run
from markov_ce.solvers.core.solution import StopReason
from markov_ce.solvers.whole_game.fixed_point.protocol import Round, SetSolver, Shortfall
from markov_ce.solvers.whole_game.fixed_point.solver import set_solver
from markov_ce.solvers.whole_game.geometry.directions import Directions, WantedDirections, extended
from markov_ce.solvers.whole_game.problem.problem import Problem
from markov_ce.solvers.whole_game.problem.rounding import LostDigitsError, lost_digits
from markov_ce.solvers.whole_game.programs.step import OuterStep
from markov_ce.solvers.whole_game.refinement.accuracy import FINEST, Accuracy
from markov_ce.solvers.whole_game.strategies.strategies import Strategies, strategies_of

# How a warning names each limit.
LIMITS = {
    "max_iterations": "its limit of directions, rounds or digits",
    "memory_limit": "the limit of the free memory",
    "time_limit": "its time limit",
}
MOST_DIRECTIONS = 4000  # In one state.
_MOST_ROUNDS = 100

# Progress is slow if this many rounds have not cut the error to this share.
_SLOW_ROUNDS = 3
_SLOW_SHARE = 0.8
# An iteration's *precision* is how near to its fixed point it is run. At first that is a share of
# the game's length, and then of the last error, but it need not be below a share of the tolerance.
_FIRST_PRECISION = 1 / 50
_TOLERANCE_PRECISION = 1 / 8
# It is divided by these after a round that adds no direction, and while progress is slow.
_STUCK_SHARPENING = 10
_SLOW_SHARPENING = 3
# A round that takes no more seconds than this can surely be finished after the time limit.
_QUICK_ROUND = 0.05
# Making a result of a round takes up to this many times as long as the round did.
_FINISHING_FACTOR = 2
# Rough sizes in bytes, of a point with its lottery and of a step's own arrays.
_BYTES_A_COORDINATE = 200
_BYTES_A_SIGNAL = 100
_BYTES_A_STEP = 8000
_BYTES_A_ROW = 2


class Rounds:
    """One run's rounds. `reason` says which limit ended them, if one did.

    An iteration's precision is `error_share` times the error of the round before.
    """

    solver: SetSolver

    def __init__(self, problem: Problem, run: Run, accuracy: Accuracy, error_share: float) -> None:
        self.problem = problem
        self.accuracy = accuracy
        self.reason: StopReason = "max_iterations"
        self._run = run
        self._error_share = error_share
        # A state starts with about `2n` axes, the objective's direction, and `n` tilts of that.
        directions_a_state = 3 * problem.num_players + 1
        first_directions = problem.spec.steps * problem.num_states * directions_a_state
        require_memory(
            self._bytes(first_directions),
            f"For this game, {run.method}",
            "Use a shorter horizon, or solve_lp.",
        )
        self._precision = max(
            _FIRST_PRECISION * problem.length, _TOLERANCE_PRECISION * accuracy.distance
        )
        self._directions: list[Directions] = []
        self._errors: list[float] = []  # Of each round that was refined.
        self._has_next_round = False
        self._round_began = 0.0
        self._set_aside: list[Round] = []

    def expect_one_round(self) -> None:
        """The first directions may suffice, so let the first round be as precise as a last one."""
        self._precision = _TOLERANCE_PRECISION * self.accuracy.distance

    def outer_rounds(self, first_vectors: Floats) -> Iterator[list[OuterStep]]:
        """Each round's outer sets. The first has these directions in every step and state.

        Another comes only if `refine` has been called, and has found a way to go on.
        """
        problem = self.problem
        first = Directions.shared(first_vectors, problem.num_states)
        self._directions = [first] * problem.spec.steps
        with self._solving():
            self.solver = set_solver(problem, self.accuracy.tie_weight, self._is_cut_short)
        for _ in range(_MOST_ROUNDS):
            self._has_next_round = False
            self._round_began = work_clock()
            with self._solving():
                outer = self.solver.outer_sets(self._directions, self._precision)
            yield outer
            if not self._has_next_round:
                return

    def estimated(self, outer: list[OuterStep], shortfall: Shortfall) -> Round:
        """Add inner sets to refine by: final ones if progress is slow, as estimates mislead."""
        with self._solving():
            solved = Round(outer, self.solver.estimated_inner_sets(outer))
            return self.finalised(solved, shortfall) if self.is_slow else solved

    def finalised(self, estimated: Round, shortfall: Shortfall) -> Round:
        """The round with the inner sets to make policies from, which are valid if they can be."""
        return Round(estimated.outer, self.solver.final_inner_sets(estimated, shortfall))

    def strategies(self, final: Round) -> list[Strategies]:
        return strategies_of(final.inner, self.solver.minmax, self.problem.rounding)

    def refine(self, error: float, sources: list[list[WantedDirections]]) -> None:
        """Prepare the next round, unless none could do better.

        `error` is this round's, in the user's units. Each of the `sources` is a list by step.
        """
        has_grown = False
        for h, directions in enumerate(self._directions):
            wanted = [by_step[h] for by_step in sources if len(by_step[h].errors)]
            if wanted:
                longer = extended(directions, WantedDirections.joined(wanted), MOST_DIRECTIONS)
                has_grown |= longer is not directions
                self._directions[h] = longer

        distance = error / self.accuracy.unit
        finest = FINEST * self.problem.length
        # Only an iteration has a precision. It may go one sharpening past the finest distance.
        can_sharpen = self.problem.spec.endless and self._precision > finest / _STUCK_SHARPENING
        if distance <= finest or not (has_grown or can_sharpen):
            return
        if not has_room(self._bytes(self._direction_count())):
            self.reason = "memory_limit"
            return
        if not has_grown:
            self._precision /= _STUCK_SHARPENING
        elif self.is_slow:
            self._precision /= _SLOW_SHARPENING
        needed = max(self._error_share * distance, _TOLERANCE_PRECISION * self.accuracy.distance)
        self._precision = min(self._precision, needed)
        self._errors.append(error)
        self._has_next_round = True

    @property
    def is_slow(self) -> bool:
        """Whether the last few rounds have hardly cut the error."""
        if len(self._errors) <= _SLOW_ROUNDS:
            return False
        before = self._errors[-_SLOW_ROUNDS - 1]
        return not min(self._errors[-_SLOW_ROUNDS:]) < _SLOW_SHARE * before

    def show(self, error: float) -> None:
        """Move the progress bar. The error falls about as the square of the directions."""
        tolerance = self.accuracy.tolerance
        share = math.sqrt(tolerance / error) if error > tolerance else 1.0
        self._run.show(share, f"{self._direction_count():,} directions  error {bound(error)}")

    def set_aside(self, solved: Round) -> None:
        """Keep this round as the one to make a result of, should the search stop short.

        The run reserves the time for that. In case it does not suffice, an earlier round that was
        quick is kept too.
        """
        seconds = work_clock() - self._round_began
        self._run.reserve(_FINISHING_FACTOR * seconds)
        fallback = [] if seconds <= _QUICK_ROUND else self._set_aside[:1]
        self._set_aside = [*fallback, solved]

    def clear_aside(self) -> None:
        """A round has become a result, so none is needed in its place."""
        self._set_aside = []

    def finish_aside(self, finish: Callable[[Round], object]) -> None:
        """Make results of the rounds that were set aside, for as long as the overtime lasts."""
        is_timed = self._run.seconds_left() < math.inf
        with suppress(HaltedError):
            for solved in self._set_aside if is_timed else self._set_aside[-1:]:
                finish(solved)

    @contextmanager
    def _solving(self) -> Iterator[None]:
        """A run that is cut short drops its round, unless that is the first and can be hurried."""
        is_first_round = not self._errors
        can_be_hurried = self.problem.spec.endless and is_first_round
        try:
            with nullcontext() if can_be_hurried else self._run.abandonable():
                yield
        except LostDigitsError:
            raise lost_digits(self.problem.spec) from None

    def _is_cut_short(self) -> bool:
        return self._run.cut_short() is not None

    def _direction_count(self) -> int:
        return sum(len(directions.states) for directions in self._directions)

    def _bytes(self, directions: int) -> int:
        """About what the sets of all steps, their lotteries and the automaton take."""
        problem = self.problem
        by_point = _BYTES_A_COORDINATE * problem.num_players
        by_point += _BYTES_A_SIGNAL * problem.stage(0).most_signals
        by_step = (
            _BYTES_A_STEP
            + _BYTES_A_ROW * len(problem.played)
            + _BYTES_A_SIGNAL * problem.spec.num_states
        )
        return directions * by_point + problem.spec.steps * by_step
