"""Many runs, side by side, as one table."""

import csv
import inspect
import itertools
import multiprocessing
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from markov_ce._support.files import PathLike, file_errors, replacing, writable_path
from markov_ce._support.text import described
from markov_ce.agents.learners.log_barrier import LogBarrier
from markov_ce.envs.catalogue import make_game
from markov_ce.solvers.self_play.solve import solve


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
    learners: Iterable[Any] | Mapping[str, Any] = (LogBarrier(),),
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
        `solve` or `solve_backward`, which gets any further `options`.
    executor
        Any `concurrent.futures` executor, such as Dask's `client.get_executor()`. The default is
        local processes, so call this under `if __name__ == "__main__":`.
    output
        A CSV file for the table. If the sweep is interrupted, it gets the runs that finished.
    """
    file = None if output is None else writable_path(output, "output")
    taken = inspect.signature(method).parameters
    if unknown := [name for name in [*options, "learner", "seed"] if name not in taken]:
        raise ValueError(f"The sweep's method has no option {unknown[0]!r}.")
    lean = {
        name: value for name, value in [("threads", 1), ("keep_iterates", False)] if name in taken
    }
    grid = itertools.product(
        _named(games, "games"), _named(learners, "learners"), _named(seeds, "seeds")
    )
    runs = [
        (
            Row(game_name, name, seed),
            method,
            game,
            {**lean, **options, "learner": learner, "seed": seed},
        )
        for (game_name, game), (name, learner), (_, seed) in grid
    ]
    results: dict[int, list[Row]] = {}
    with ExitStack() as stack:
        pool = executor or stack.enter_context(_local_pool(None))
        futures = [pool.submit(_run, *run) for run in runs]
        try:
            for k, (run, future) in enumerate(zip(runs, futures, strict=True)):
                if executor is None and isinstance(future.exception(), BrokenExecutor):
                    # One dead process breaks the whole pool, so find out whose it was.
                    with _local_pool(1) as alone:
                        future = alone.submit(_run, *run)
                results[k] = _rows(run[0], future)
        finally:
            for k, future in enumerate(futures):
                if not future.cancel() and future.done() and k not in results:
                    results[k] = _rows(runs[k][0], future)
            rows = [row for k in sorted(results) for row in results[k]]
            if file is not None:
                _write_csv(file, rows)
    return rows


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
        warnings.filterwarnings("ignore", "The run stopped")  # The rows tell of a missed target.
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


def _write_csv(file: Path, rows: list[Row]) -> None:
    def guarded(cell: Any) -> Any:
        """A spreadsheet would run text that starts as a formula does."""
        risky = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return f"'{cell}" if risky else cell

    with (
        file_errors(file),
        replacing(file) as partial,
        partial.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as stream,
    ):
        csv.writer(stream).writerows([Row._fields, *(map(guarded, row) for row in rows)])
