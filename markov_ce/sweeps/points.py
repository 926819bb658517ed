"""One run of a sweep, from its game to the points of its curve. This is what a worker does."""

import copy
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import whole_number
from markov_ce._support.missed import misses_unsaid
from markov_ce._support.progress import task_bar
from markov_ce.envs.any_game import AnyGame, spec_of
from markov_ce.envs.catalogue import make_game
from markov_ce.envs.parallel import any_game_of
from markov_ce.envs.provenance import provenance_of
from markov_ce.envs.shocks import shocks_in_words
from markov_ce.policies.product import ProductPolicy
from markov_ce.solvers.core.evaluated import Evaluator
from markov_ce.solvers.core.solution import Solution
from markov_ce.sweeps.rows import Row

Measure = Callable[[Solution[Any]], object]


class Point(NamedTuple):
    """One point of a run."""

    rows: list[Row]  # One for each player.
    measured: object  # What the user's measure gave. The sweep checks it.


def points_of_run(
    row: Row, method: Callable[..., Any], source: Any, curves: bool, measure: Measure | None
) -> list[Point]:
    """Run a method on the game from `source`, and give its last point, or with `curves` all.

    `row` has the names of the run.
    """
    game = (
        make_game(source) if isinstance(source, str) else source() if callable(source) else source
    )
    with misses_unsaid(), task_bar(False, ""):  # The rows tell of a missed target.
        began = time.perf_counter()
        result = method(game)
        seconds = time.perf_counter() - began

        if isinstance(result, Solution):
            earlier = list(_earlier_points(row, result)) if curves else []
            return [*earlier, _last_point(row, result, result.iterations, measure)]

        evaluator = Evaluator(any_game_of(game))
        if not isinstance(result, Iterator):
            return [_last_point(row, evaluator.solution(result, 0, seconds), None, measure)]

        # A generator may change a policy once it has yielded it, and only then turn out to have
        # ended. So each policy is evaluated and measured at once, even if only the last is kept.
        points = deque[Point](maxlen=None if curves else 1)
        for solution in _yielded_solutions(result, evaluator, seconds):
            points.append(_last_point(row, solution, solution.iterations, measure))
        return list(points)


def failure(row: Row, error: BaseException) -> Point:
    """The one point of a run that failed."""
    return Point([row._replace(error=_in_words(error))], {})


def _yielded_solutions(
    yields: Iterator[Any], evaluator: Evaluator, seconds: float
) -> Iterator[Solution[Any]]:
    """Evaluate each policy as it comes. The clock goes on from `seconds` while the method works."""
    previous = None
    resumed = time.perf_counter()
    for pair in yields:
        seconds += time.perf_counter() - resumed
        iterations = _iterations_in(pair, previous)
        try:
            solution = evaluator.solution(_as_policy(pair[1]), iterations, seconds)
        except ValueError as error:
            raise ValueError(
                f"The policy of iteration {iterations:,} cannot be evaluated. {error}"
            ) from None
        yield solution
        previous = iterations
        resumed = time.perf_counter()
    if previous is None:
        raise ValueError("The method yielded nothing. It must yield (iterations, policy).")


def _iterations_in(pair: object, previous: int | None) -> int:
    """Check the form of a yield, given the iterations of the one before."""
    if not isinstance(pair, tuple | list) or len(pair) != 2 or not np.isscalar(pair[0]):
        raise ValueError(f"The method must yield (iterations, policy), not {pair!r:.100}.")
    iterations = whole_number(pair[0], "The iterations in (iterations, policy)", least=0)
    if previous is not None and iterations <= previous:
        raise ValueError(
            f"The method yielded iteration {iterations:,} after iteration {previous:,}. Yield the "
            "iterations so far, which must rise."
        )
    return iterations


def _as_policy(yielded: Any) -> Any:
    is_tables = isinstance(yielded, list | tuple | np.ndarray)
    return ProductPolicy(yielded) if is_tables else yielded


def _earlier_points(row: Row, solution: Solution[Any]) -> Iterator[Point]:
    """All of a solution's history but its end. No policy is kept of these, so none is measured."""
    row = _with_caveats(row, solution)
    env_steps = solution.env_steps
    # The history has only the gaps from the start, which cannot meet targets for every state.
    can_converge = solution.worst_gaps is None
    for k, record in enumerate(solution.history[:-1]):
        at_point = row._replace(
            converged=can_converge and bool((record["gaps"] <= solution.targets).all()),
            iterations=int(record["iteration"]),
            seconds=float(record["seconds"]),
            env_steps=None if env_steps is None else int(env_steps[k]),
        )
        yield Point(_by_player(at_point, solution.game, record["values"], record["gaps"]), {})


def _last_point(
    row: Row, solution: Solution[Any], iterations: int | None, measure: Measure | None
) -> Point:
    """The point of the solution's own policy."""
    row = _with_caveats(row, solution)._replace(
        converged=solution.converged,
        iterations=iterations,
        seconds=float(solution.history["seconds"][-1]),
        env_steps=None if solution.env_steps is None else int(solution.env_steps[-1]),
        objective_value=solution.objective_value,
        objective_bound=solution.objective_bound,
    )
    try:
        # The copy is for a measure that fills the same dict, or the same array, at every point.
        measured = {} if measure is None else copy.deepcopy(measure(solution))
    except Exception as error:  # A slip in a measure must not cost a long run its results.
        measured = {}
        row = row._replace(error=f"measure raised {_in_words(error)}")
    return Point(_by_player(row, solution.game, solution.values, solution.gaps), measured)


def _with_caveats(row: Row, solution: Solution[Any]) -> Row:
    """Say which game the results are for: an estimated one, a revealed one or one with shocks."""
    caveats = dict[str, Any](provenance_of(solution.game).marks)
    if solution.shocks is not None:
        caveats["shocks"] = shocks_in_words(solution.shocks, solution.scale)
    return row._replace(**caveats)


def _by_player(row: Row, game: AnyGame, values: Floats, gaps: Floats) -> list[Row]:
    cells = zip(spec_of(game).labels.players, values.tolist(), gaps.tolist(), strict=True)
    return [row._replace(player=player, value=value, gap=gap) for player, value, gap in cells]


def _in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
