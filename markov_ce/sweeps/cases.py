"""The games and the calls that a sweep's arguments stand for. Each pair of them is one run."""

import inspect
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.signatures import signature_of
from markov_ce._support.text import described
from markov_ce.agents.learners.log_barrier import LogBarrier
from markov_ce.envs.catalogue import make_game
from markov_ce.sweeps.rows import Row

DEFAULT_LEARNERS = (LogBarrier(),)


class NamedGame(NamedTuple):
    name: str
    source: Any  # The game, its name in the catalogue, or a function that makes it.
    arguments: dict[str, Any]  # The grid's, by column.


class Call(NamedTuple):
    row: Row  # It names the method, the learner and the seed.
    function: Callable[..., Any]  # It takes the game.


def games_of(games: Any, grid: Any) -> list[NamedGame]:
    """Each game, at each combination of the grid's arguments."""
    if grid is None:
        return [NamedGame(name, game, {}) for name, game in named(games, "games")]
    if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
        raise ValueError("grid must be a dict of arguments to lists, as {'discount': [0.5, 0.9]}.")
    axes = [
        [x.item() if isinstance(x, np.generic) else x for _, x in named(values, f"grid[{name!r}]")]
        for name, values in grid.items()
    ]
    if isinstance(games, str) or not isinstance(games, Iterable):
        games = {getattr(games, "__name__", described(games)): games}
    made = []
    for name, game in named(games, "games"):
        if not (isinstance(game, str) or callable(game)):
            raise ValueError(
                f"With a grid, each game must be a name or a function, such as game.replace, not "
                f"{game!r}."
            )
        make = partial(make_game, game) if isinstance(game, str) else game
        try:
            signature_of(make).bind(**grid)
        except TypeError as error:
            raise ValueError(f"The grid {list(grid)} does not fit {name}: {error}.") from None
        for cells in itertools.product(*axes):
            arguments = dict(zip(grid, cells, strict=True))
            by_column = dict(zip(grid_columns(grid), cells, strict=True))
            made.append(NamedGame(name, partial(make, **arguments), by_column))
    return made


def grid_columns(grid: Iterable[str] | None) -> list[str]:
    """The column of each of the grid's arguments."""
    return [f"game_{name}" if name in Row._fields else name for name in grid or ()]


def calls_of_learners(
    method: Callable[..., Any],
    learners: Any,
    seeds: list[Any],
    options: dict[str, Any],
    *,
    keep_iterates: bool,
) -> Iterator[Call]:
    """One solver's call for each learner and seed. `options` may overrule `keep_iterates`."""
    if not callable(method):
        raise ValueError(f"method must be a solver, such as solve_best, not {method!r}.")
    taken = signature_of(method).parameters
    given = [*options, *["learner"] * (learners is not DEFAULT_LEARNERS)]
    for name in [*given, *["seed"] * any(seed is not None for seed in seeds)]:
        if name not in taken:
            raise ValueError(f"The sweep's method has no option {name!r}.")
    has_default_seed = "seed" in taken and taken["seed"].default is not inspect.Parameter.empty
    title = getattr(method, "__name__", None) or str(described(method))
    for (name, learner), seed in itertools.product(named(learners, "learners"), seeds):
        offered = {"threads": 1, "keep_iterates": keep_iterates, **options, "learner": learner}
        offered |= {} if seed is None and has_default_seed else {"seed": seed}
        passed = {option: value for option, value in offered.items() if option in taken}
        row = Row("", name if "learner" in passed else "", seed, method=title)
        yield Call(row, partial(method, **passed))


def calls_of_methods(methods: Any, seeds: list[Any]) -> Iterator[Call]:
    """A call for each of the named functions and each seed."""
    if not isinstance(methods, Mapping) or not all(map(callable, methods.values())):
        raise ValueError("methods must be a dict of names to functions, as {'LP': solve_lp}.")
    for (name, method), seed in itertools.product(named(methods, "methods"), seeds):
        taken = signature_of(method).parameters
        takes_seed = "seed" in taken or any(p.kind is p.VAR_KEYWORD for p in taken.values())
        call = partial(method, seed=seed) if takes_seed and seed is not None else method
        yield Call(Row("", "", seed, method=name), call)


def named(items: Any, argument: str) -> list[tuple[str, Any]]:
    """The items of a list or a dict, each with a name of its own. `argument` is for messages."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise ValueError(f"{argument} must be a list or a dict, not {items!r}.")
    pairs = items.items() if isinstance(items, Mapping) else ((described(i), i) for i in items)
    by_name: dict[str, Any] = {}
    uses = Counter[str]()
    for given, item in pairs:
        name = str(given)
        while name in by_name:
            uses[str(given)] += 1
            name = f"{given} #{uses[str(given)] + 1}"
        by_name[name] = item
    return list(by_name.items())
