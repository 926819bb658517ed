"""Many runs, side by side, as one table."""

import inspect
import itertools
import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import cloudpickle

from markov_ce._support.files import PathLike, writable_path
from markov_ce._support.progress import task_bar
from markov_ce._support.text import described
from markov_ce.agents.learners.log_barrier import LogBarrier
from markov_ce.envs.catalogue import make_game
from markov_ce.envs.parallel import game_of
from markov_ce.envs.periods import default_targets
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.solvers.self_play.solve import solve
from markov_ce.storage.sweep_file import SweepFile

_LEARNERS = (LogBarrier(),)


class Row(NamedTuple):
    """One player's result in one run. A run that failed has one row, with its `error`.

    Attributes
    ----------
    game, learner, seed, player
        Their names, and the seed.
    value, gap
        The player's value and certified gap.
    converged, iterations, seconds
        As in the run's `Solution`.
    error
        Why the run failed, or None.
    """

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


class MethodRow(NamedTuple):
    """A `Row` of a comparison, for one recorded point of a run.

    Attributes
    ----------
    game, learner, seed, player, value, gap, converged, iterations, seconds, error
        As in `Row`, but at that point.
    method
        The method's name.
    env_steps
        The steps played so far, or None for a method that does not learn from play.
    """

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
    method: str = ""
    env_steps: int | None = None


class _Outcome(NamedTuple):
    """A run's rows, and the caveat of its game, which only the worker may have made."""

    rows: list[MethodRow]
    caveat: str = ""


def sweep(
    games: Iterable[Any] | Mapping[str, Any],
    *,
    learners: Iterable[Any] | Mapping[str, Any] = _LEARNERS,
    seeds: Iterable[int | None] = (None,),
    method: Callable[..., Any] = solve,
    methods: Mapping[str, Callable[..., Any]] | None = None,
    curves: bool = False,
    executor: Executor | None = None,
    output: PathLike | None = None,
    progress: bool | None = None,
    **options: Any,
) -> list[Any]:
    """Run every game with every learner or method and every seed, side by side.

    Parameters
    ----------
    games
        Games, names from the catalogue, or functions that make a game. A dict also names them.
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
    curves
        Give rows for every recorded point of a run, and not only for the last.
    executor
        Any `concurrent.futures` executor, such as Dask's `client.get_executor()`. The default is
        local processes, so call this under `if __name__ == "__main__":`.
    output
        A CSV file for the table. Rows reach the disk as their runs finish. If the file is there
        already, they go to a file beside it until the sweep is done.
    progress
        Show a progress bar on standard error. It is the default with `methods` or `curves`.
    options
        Further arguments for `method`.

    Returns
    -------
    list
        A `Row` for each run and player, or with `methods` or `curves` a `MethodRow`. A run that
        fails has one row, with its `error`.

    Raises
    ------
    ValueError
        If the method lacks an option, or `output` cannot be written. No run has begun then.
    """
    file = None if output is None else writable_path(output, "output")
    named_seeds = [seed for _, seed in _named(seeds, "seeds")]
    if methods is None:
        calls = list(_calls_of_learners(method, learners, named_seeds, options))
    elif options or learners is not _LEARNERS or method is not solve:
        raise ValueError(
            "methods= takes the place of learners=, method= and further options. Set each method's "
            "own with functools.partial."
        )
    else:
        calls = list(_calls_of_methods(methods, named_seeds))
    kind = Row if methods is None and not curves else MethodRow
    runs = [
        (row._replace(game=name), call, game, bool(curves))
        for (name, game), (row, call) in itertools.product(_named(games, "games"), calls)
    ]

    results: dict[int, list[Any]] = {}
    caveats: dict[str, str] = {}
    with ExitStack() as stack:
        table = file and stack.enter_context(SweepFile(file, kind._fields))
        pool = executor or stack.enter_context(_LocalPool(None))
        show = stack.enter_context(task_bar(kind is MethodRow if progress is None else progress))
        futures = {_submitted(pool, run): k for k, run in enumerate(runs)}
        stack.callback(lambda: [future.cancel() for future in futures])
        for future in as_completed(futures):
            k = futures[future]
            if executor is None and isinstance(future.exception(), BrokenExecutor):
                # One dead process breaks the whole pool, so find out whose it was.
                with _LocalPool(1) as alone:
                    future = _submitted(alone, runs[k])
            outcome = _outcome(runs[k][0], future)
            results[k] = [kind._make(row[: len(kind._fields)]) for row in outcome.rows]
            if outcome.caveat:
                caveats[runs[k][0].game] = outcome.caveat
            if table:
                table.add(results[k])
            show(len(results) / len(runs), f"{len(results):,} of {len(runs):,} runs")
        rows = [row for k in sorted(results) for row in results[k]]
        if table:
            table.finish(rows)
    for name, caveat in sorted(caveats.items()):
        warnings.warn(f"The sweep's game {name!r} is an estimate.{caveat}", stacklevel=2)
    return rows


def _calls_of_learners(
    method: Callable[..., Any], learners: Any, seeds: list[Any], options: dict[str, Any]
) -> Iterator[tuple[MethodRow, Callable[..., Any]]]:
    taken = inspect.signature(method).parameters
    given = [*options, *["learner"] * (learners is not _LEARNERS)]
    for name in [*given, *["seed"] * any(seed is not None for seed in seeds)]:
        if name not in taken:
            raise ValueError(f"The sweep's method has no option {name!r}.")
    has_default_seed = "seed" in taken and taken["seed"].default is not inspect.Parameter.empty
    title = getattr(method, "__name__", None) or str(described(method))
    for (name, learner), seed in itertools.product(_named(learners, "learners"), seeds):
        own = {"threads": 1, "keep_iterates": False, **options, "learner": learner, "seed": seed}
        own = {option: value for option, value in own.items() if option in taken}
        if seed is None and has_default_seed:
            del own["seed"]
        yield MethodRow("", name * ("learner" in own), seed, method=title), partial(method, **own)


def _calls_of_methods(
    methods: Any, seeds: list[Any]
) -> Iterator[tuple[MethodRow, Callable[..., Any]]]:
    if not isinstance(methods, Mapping) or not all(map(callable, methods.values())):
        raise ValueError("methods must be a dict of names to functions, as {'LP': solve_lp}.")
    for (name, method), seed in itertools.product(methods.items(), seeds):
        taken = inspect.signature(method).parameters
        takes_seed = "seed" in taken or any(own.kind is own.VAR_KEYWORD for own in taken.values())
        call = partial(method, seed=seed) if takes_seed and seed is not None else method
        yield MethodRow("", "", seed, method=str(name)), call


def _submitted(pool: Executor, run: tuple[Any, ...]) -> Future[_Outcome]:
    """An executor may refuse a run at once, as Dask does one that cannot be pickled."""
    try:
        return pool.submit(_run, *run)
    except Exception as error:
        failed: Future[_Outcome] = Future()
        failed.set_exception(error)
        return failed


def _named(items: Any, argument: str) -> list[tuple[str, Any]]:
    if isinstance(items, Mapping):
        return [(str(name), item) for name, item in items.items()]
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise ValueError(f"{argument} must be a list or a dict, not {items!r}.")
    return [(str(described(item)), item) for item in items]


class _LocalPool(ProcessPoolExecutor):
    """It sends its work by cloudpickle, which can take a lambda or a notebook's function."""

    def __init__(self, processes: int | None) -> None:
        super().__init__(processes, multiprocessing.get_context("spawn"))

    def submit(self, function: Any, /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        return super().submit(_unpickled_call, cloudpickle.dumps(partial(function, *arguments)))


def _unpickled_call(pickled: bytes) -> Any:
    return cloudpickle.loads(pickled)()


def _run(row: MethodRow, method: Callable[..., Any], game: Any, curves: bool) -> _Outcome:
    game = make_game(game) if isinstance(game, str) else game() if callable(game) else game
    began = time.perf_counter()
    with warnings.catch_warnings():
        # The rows tell of a missed target.
        warnings.filterwarnings("ignore", "The run (stopped|is unlikely)")
        result = method(game)
    if not hasattr(result, "history"):
        row, found = row._replace(seconds=time.perf_counter() - began), evaluate(game, result)
        spec = game_of(game).spec
        row = row._replace(converged=bool((found.gaps <= default_targets(spec)).all()))
        return _Outcome(_by_player(row, found.players, found), spec.caveat)
    players, history, rows = result.game.spec.labels.players, result.history, []
    steps = getattr(result, "env_steps", None)
    for k in range(0 if curves else len(history) - 1, len(history)):
        is_last = k == len(history) - 1
        point = row._replace(
            converged=result.converged
            if is_last
            else bool((history[k].gaps <= result.targets).all()),
            iterations=int(history["iteration"][k]),
            seconds=float(history["seconds"][k]),
            env_steps=None if steps is None else int(steps[k]),
        )
        rows += _by_player(point, players, result if is_last else history[k])
    return _Outcome(rows, result.game.spec.caveat)


def _by_player(row: MethodRow, players: Iterable[str], found: Any) -> list[MethodRow]:
    own = zip(players, found.values.tolist(), found.gaps.tolist(), strict=True)
    return [row._replace(player=player, value=value, gap=gap) for player, value, gap in own]


def _outcome(row: MethodRow, future: Future[_Outcome]) -> _Outcome:
    error = future.exception()
    return (
        future.result()
        if error is None
        else _Outcome([row._replace(error=f"{type(error).__name__}: {error}")])
    )
