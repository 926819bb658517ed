"""The search in an infinite-horizon game: two methods guess supports, and Newton's tries them.

A *round* runs value iteration from new strategies. If that finds nothing, it goes some steps
further along an interior path. Value iteration is quick but may cycle. The path is surer, but turns
more often as states are added.
"""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.solvers.nash.guesses import support_guesses, without_rare_actions
from markov_ce.solvers.nash.stationary.coupling import Coupling
from markov_ce.solvers.nash.stationary.interior_path import path_guesses
from markov_ce.solvers.nash.stationary.newton import newton_points
from markov_ce.solvers.nash.stationary.point import Point
from markov_ce.solvers.nash.stationary.value_iteration import iteration_guesses
from markov_ce.solvers.nash.symmetry.reduced_game import ReducedGame

_MOST_ROUNDS = 100
# The share of the way that the values move at each pass of value iteration, by round.
_SHARES = (0.5, 0.5, 0.3, 0.7)

# The path's work in the first round, and how much more it gets in each later one. A step costs 1
# for each state, and `_STEP_OVERHEAD` more.
_FIRST_PATH_WORK = 2000
_MORE_PATH_WORK = 200
_STEP_OVERHEAD = 10
# The first path is dropped after so many steps for each state, and each later one gets more.
_FIRST_STEPS_A_STATE = 600
_MORE_STEPS_A_STATE = 300

# An equilibrium whose probabilities are all this near to the start's needs no iteration to better
# it, and one that is within the second needs no further guess.
_NEAR = 0.1
_NEXT_TO = 1e-5
# The iteration from a start drops the actions with under this share of the likeliest one's.
_RARE = 0.05


class Search:
    """One search for strategies against which nobody gains over `tolerance` in a step.

    The positive `weights[R, n, A]` select among equilibria in the first round. Later ones draw
    theirs from `rng`.
    """

    def __init__(
        self, game: ReducedGame, weights: Floats, rng: np.random.Generator, tolerance: float
    ) -> None:
        self._game = game
        self._coupling = Coupling(game)
        self._weights = weights
        self._rng = rng
        self._tolerance = tolerance
        self._best: Point | None = None  # An equilibrium, or else the point with the least gain.

    def rounds(self, start: Floats | None, first_guesses: Floats) -> Iterator[Point]:
        """The best point so far, after each round. The caller stops at one that is good enough.

        With strategies `start[R, n, A]`, it first looks for an equilibrium near those. If there
        are `first_guesses[G, R, n, A]`, Newton's method tries them, and the first round begins at
        one of them and not at the weights.
        """
        if start is not None:
            self._search_near(start)
            yield self._best_or(start)
        found = self._first_equilibrium(first_guesses)
        if found is not None:
            yield found
        paths = self._paths()
        for done in range(_MOST_ROUNDS):
            next_weights = self._given_weights if done == 0 else self._random_weights
            x = first_guesses[0] if done == 0 and len(first_guesses) else next_weights()
            share = _SHARES[done % len(_SHARES)]
            # A quick run is enough for most games, and in it the weights alone select.
            rng = None if done == 0 else self._rng
            guesses = iteration_guesses(
                self._coupling, x, next_weights, share, self._tolerance, rng
            )
            if self._first_equilibrium(guesses) is None:
                if done == 0:  # A run that is cut short should have something to show.
                    yield self._best_or(x)
                work = _FIRST_PATH_WORK + _MORE_PATH_WORK * done
                steps = work // (_STEP_OVERHEAD + len(x)) + 1
                along = itertools.islice(paths, steps)
                self._first_equilibrium(guess for guess in along if guess is not None)
            yield self._best_or(x)

    def _search_near(self, start: Floats) -> None:
        """Keep the nearest of the equilibria that guesses at the start's support lead to."""
        found: list[Point] = []

        def try_guesses(guesses: Iterable[Floats]) -> None:
            point = self._first_equilibrium(guesses)
            if point is not None:
                found.append(point)

        def has_one_within(distance: float) -> bool:
            return any(abs(point.x - start).max() <= distance for point in found)

        advantages = Point(self._coupling, start).advantages
        for guess in support_guesses(start, advantages, self._game.legal):
            if not has_one_within(_NEXT_TO):
                try_guesses([guess])
        if not has_one_within(_NEAR):
            x = without_rare_actions(start, _RARE)
            share = _SHARES[0]
            try_guesses(
                iteration_guesses(self._coupling, x, self._given_weights, share, self._tolerance)
            )
        if found:
            self._best = min(found, key=lambda point: abs(point.x - start).sum())

    def _first_equilibrium(self, guesses: Iterable[Floats]) -> Point | None:
        """The first that Newton's method reaches from one of these. It keeps the best point too."""
        for guess in guesses:
            with suppress(np.linalg.LinAlgError):
                for point in newton_points(self._coupling, guess, self._tolerance):
                    if point.residual <= self._tolerance:
                        self._best = point
                        return point
                    if self._best is None or point.gain < self._best.gain:
                        self._best = point
        return None

    def _paths(self) -> Iterator[Floats | None]:
        """What `path_guesses` gives, for one path after another without end."""
        for attempt in itertools.count():
            # Ties can spoil a path, and random weights break them.
            weights = self._random_weights()
            if attempt == 0:
                weights = self._game.normalised(self._weights * (1 + weights))
            yield None  # Even a path that fails at once must use up some of the round.
            most_steps = (_FIRST_STEPS_A_STATE + _MORE_STEPS_A_STATE * attempt) * len(weights)
            with suppress(np.linalg.LinAlgError):
                yield from itertools.islice(path_guesses(self._coupling, weights), most_steps)

    def _best_or(self, x: Floats) -> Point:
        return Point(self._coupling, x) if self._best is None else self._best

    def _given_weights(self) -> Floats:
        return self._weights

    def _random_weights(self) -> Floats:
        return self._game.random_strategies(self._rng)
