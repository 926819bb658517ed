"""`sweep`: hand out the runs, and gather their rows."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import Any

from markov_ce._support.files import PathLike, writable_path
from markov_ce._support.processes import outcomes
from markov_ce._support.progress import task_bar
from markov_ce.solvers.core.solution import Solution
from markov_ce.solvers.self_play.solve import solve
from markov_ce.storage.sweep_file import SweepFile, columns_of
from markov_ce.sweeps.cases import (
    DEFAULT_LEARNERS,
    calls_of_learners,
    calls_of_methods,
    games_of,
    grid_columns,
    named,
)
from markov_ce.sweeps.measures import measured_cells
from markov_ce.sweeps.points import Point, failure, points_of_run
from markov_ce.sweeps.rows import Row, row_of


def sweep(
    games: Any,
    *,
    grid: Mapping[str, Iterable[Any]] | None = None,
    learners: Iterable[Any] | Mapping[str, Any] = DEFAULT_LEARNERS,
    seeds: Iterable[int | None] = (None,),
    method: Callable[..., Any] = solve,
    methods: Mapping[str, Callable[..., Any]] | None = None,
    curves: bool = False,
    measure: Callable[[Solution[Any]], Mapping[str, Any]] | None = None,
    executor: Executor | None = None,
    output: PathLike | None = None,
    progress: bool | None = None,
    **options: Any,
) -> list[Row]:
    """Run every game with every learner or method and every seed, side by side.

    Parameters
    ----------
    games
        A list of games, names from the catalogue, or functions that make a game. A dict also names
        them. With a `grid`, one name or function may stand alone.
    grid
        A dict of the functions' arguments to lists of their values, as `{"discount": [0.5, 0.9]}`.
        Each combination makes a game, and each argument is a column of the rows. One whose name is
        taken, such as `seed`, is `game_seed` there.
    learners
        A list, or a dict that names them.
    seeds
        A list. None leaves the method its own default.
    method
        Any solver, which gets any further `options`. One that has no learner gives rows whose
        `learner` is empty.
    methods
        In place of `learners`, `method` and `options`: a dict of names to functions. Each is called
        as `fn(game, seed=seed)`, without the seed if that is None or it takes none. It returns a
        `Solution`, or a policy to evaluate. `functools.partial` sets its options.

        A method may also be a generator of `(iterations, policy)`, with iterations that rise. Each
        policy is evaluated at once, as a point of the run, and that time is left out of `seconds`.
        A list of tables stands for their `ProductPolicy`.
    curves
        Give rows for every recorded point of a run, and not only for the last.
    measure
        A function of a `Solution` that gives a dict. Each key is a further column, and its value
        stands in the rows of all players. A policy that a method returns or yields is measured as
        a `Solution` too. The earlier points of a solver's history have no policy, and get None. If
        the function raises, the rows keep their results, and their `error` says so.
    executor
        Any `concurrent.futures` executor, such as Dask's `client.get_executor()`. The default is
        a process for each core that this one may use.
    output
        A CSV file for the table. Rows reach the disk as their runs finish. If the file is there
        already, they go to a file beside it until the sweep is done.
    progress
        Show a progress bar on standard error. It is the default with `methods` or `curves`, and
        otherwise on a terminal, after two seconds.
    options
        Further arguments for `method`.

    Returns
    -------
    list
        A `Row` for each run and player. A run that fails or is cancelled has one, with its `error`.

    Raises
    ------
    ValueError
        If the method lacks an option, a function does not take the grid's arguments, or `output`
        cannot be written. No run has begun then. Also, as soon as a run ends, if `measure` gave no
        dict of names, or a name that another column has.
    """
    file = None if output is None else writable_path(output, "output")
    if not (measure is None or callable(measure)):
        raise ValueError(f"measure must be a function of a Solution, not {measure!r}.")
    seeds = [seed for _, seed in named(seeds, "seeds")]
    if methods is None:
        needs_policy = measure is not None
        calls = calls_of_learners(method, learners, seeds, options, keep_iterates=needs_policy)
    elif options or learners is not DEFAULT_LEARNERS or method is not solve:
        raise ValueError(
            "methods= takes the place of learners=, method= and further options. Set each method's "
            "own with functools.partial."
        )
    else:
        calls = calls_of_methods(methods, seeds)
    runs = []
    grid_cells = []
    for game, call in itertools.product(games_of(games, grid), calls):
        row = call.row._replace(game=game.name)
        runs.append((row, call.function, game.source, curves, measure))
        grid_cells.append(game.arguments)
    columns = [*Row._fields, *grid_columns(grid)]
    shown = (bool(methods or curves) or None) if progress is None else progress

    results: dict[int, list[dict[str, Any]]] = {}
    with ExitStack() as stack:
        table = file and stack.enter_context(SweepFile(file, columns))
        show = stack.enter_context(task_bar(shown, "Starting the runs"))
        for k, outcome in stack.enter_context(closing(outcomes(points_of_run, runs, executor))):
            points = (
                [failure(runs[k][0], outcome)] if isinstance(outcome, BaseException) else outcome
            )
            results[k] = _rows_by_column(points, grid_cells[k], columns)
            if table:
                table.add(results[k])
            show(len(results) / len(runs), f"{len(results):,} of {len(runs):,} runs")
        rows = [row for k in sorted(results) for row in results[k]]
        if table:
            table.finish(rows)
    all_columns = columns_of(rows, columns)
    return [row_of(all_columns, row) for row in rows]


def _rows_by_column(
    points: Iterable[Point], grid_cells: dict[str, Any], columns: list[str]
) -> list[dict[str, Any]]:
    """One run's rows, as dicts. `columns` are those that every run has."""
    rows = []
    for point in points:
        further_cells = grid_cells | measured_cells(point.measured, columns)
        rows += [row._asdict() | further_cells for row in point.rows]
    return rows
