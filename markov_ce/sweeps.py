"""Many runs, side by side, as one table."""

import inspect
import itertools
import multiprocessing
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from typing import Any, NamedTuple

from markov_ce._support.files import PathLike, writable_path
from markov_ce._support.text import described
from markov_ce.agents.learners.log_barrier import LogBarrier
from markov_ce.envs.catalogue import make_game
from markov_ce.solvers.self_play.solve import solve
from markov_ce.storage.sweep_file import SweepFile

_LEARNERS = (LogBarrier(),)


class Row(NamedTuple):
    """One player's result in one run. A run that failed has one row, with its `error`."""

    game: str
    learner: str
    seed: int | None
    player: str | None = None
    value: float | None = None
    gap: float | None = None
    converged: bool = False
    iterations: int | None = None
    seconds: float | None = None
    error: str | None = None


def sweep(
    games: Iterable[Any] | Mapping[str, Any],
    *,
    learners: Iterable[Any] | Mapping[str, Any] = _LEARNERS,
    seeds: Iterable[int | None] = (None,),
    method: Callable[..., Any] = solve,
    executor: Executor | None = None,
    output: PathLike | None = None,
    **options: Any,
) -> list[Row]:
    """Solve every game with every learner and seed, and give a row for each run and player.

    Parameters
    ----------
    games
        Games, names from the catalogue, or functions that make a game. A dict also names them.
    learners
        A list, or a dict that names them.
    method
        Any solver, which gets any further `options`. One that has no learner gives rows whose
        `learner` is empty.
    executor
        Any `concurrent.futures` executor, such as Dask's `client.get_executor()`. The default is
        local processes, so call this under `if __name__ == "__main__":`.
    output
        A CSV file for the table. Rows reach the disk as their runs finish. If the file is there
        already, they go to a file beside it until the sweep is done.
    """
    file = None if output is None else writable_path(output, "output")
    taken = inspect.signature(method).parameters
    named_learners, named_seeds = _named(learners, "learners"), _named(seeds, "seeds")
    given = [*options, *["learner"] * (learners is not _LEARNERS)]
    for name in [*given, *["seed"] * any(seed is not None for _, seed in named_seeds)]:
        if name not in taken:
            raise ValueError(f"The sweep's method has no option {name!r}.")
    runs = []
    for (game_name, game), (name, learner), (_, seed) in itertools.product(
        _named(games, "games"), named_learners, named_seeds
    ):
        own = {"threads": 1, "keep_iterates": False, **options, "learner": learner, "seed": seed}
        own = {option: value for option, value in own.items() if option in taken}
        if (
            seed is None
            and "seed" in taken
            and taken["seed"].default is not inspect.Parameter.empty
        ):
            del own["seed"]
        runs.append((Row(game_name, name if "learner" in own else "", seed), method, game, own))

    results: dict[int, list[Row]] = {}
    with ExitStack() as stack:
        table = file and stack.enter_context(SweepFile(file, Row._fields))
        pool = executor or stack.enter_context(_local_pool(None))
        futures = {_submitted(pool, run): k for k, run in enumerate(runs)}
        stack.callback(lambda: [future.cancel() for future in futures])
        for future in as_completed(futures):
            k = futures[future]
            if executor is None and isinstance(future.exception(), BrokenExecutor):
                # One dead process breaks the whole pool, so find out whose it was.
                with _local_pool(1) as alone:
                    future = _submitted(alone, runs[k])
            results[k] = _rows(runs[k][0], future)
            if table:
                table.add(results[k])
        rows = [row for k in sorted(results) for row in results[k]]
        if table:
            table.finish(rows)
    return rows


def _submitted(pool: Executor, run: tuple[Any, ...]) -> Future[list[Row]]:
    """An executor may refuse a run at once, as Dask does one that cannot be pickled."""
    try:
        return pool.submit(_run, *run)
    except Exception as error:
        failed: Future[list[Row]] = Future()
        failed.set_exception(error)
        return failed


def _named(items: Any, argument: str) -> list[tuple[str, Any]]:
    if isinstance(items, Mapping):
        return [(str(name), item) for name, item in items.items()]
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise ValueError(f"{argument} must be a list or a dict, not {items!r}.")
    return [(str(described(item)), item) for item in items]


def _local_pool(processes: int | None) -> Executor:
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))


def _run(row: Row, method: Callable[..., Any], game: Any, options: dict[str, Any]) -> list[Row]:
    game = make_game(game) if isinstance(game, str) else game() if callable(game) else game
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "The run (stopped|is unlikely)"
        )  # The rows tell of a missed target.
        solution = method(game, **options)
    run = solution.converged, solution.iterations, float(solution.history["seconds"][-1])
    players = zip(
        solution.game.spec.labels.players,
        solution.values.tolist(),
        solution.gaps.tolist(),
        strict=True,
    )
    return [Row._make([*row[:3], *player, *run, None]) for player in players]


def _rows(row: Row, future: Future[list[Row]]) -> list[Row]:
    error = future.exception()
    return (
        future.result()
        if error is None
        else [row._replace(error=f"{type(error).__name__}: {error}")]
    )
