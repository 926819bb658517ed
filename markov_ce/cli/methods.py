"""The solver that a command line asks for."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import markov_ce
from markov_ce._support.checks import unknown_name
from markov_ce.cli.games import literal, require_public_state
from markov_ce.envs.any_game import AnyGame, spec_of
from markov_ce.solvers.core.solution import Solution

Solver = Callable[[AnyGame], Solution[Any]]

# Each method's function, and that function's name for --max-iterations.
_METHODS = {
    "self-play": ("solve", "max_iterations"),
    "backward": ("solve_backward", "max_rounds"),
    "lp": ("solve_lp", ""),
    "nash": ("solve_nash", ""),
    "best": ("solve_best", ""),
    "v-learning": ("v_learning", "episodes"),
    "correlated-q": ("correlated_q", "episodes"),
    "independent-q": ("independent_q", "episodes"),
}
_LEARNERS = {
    "log-barrier": "LogBarrier",
    "regret-matching": "PredictiveRegretMatching",
    "hedge": "OptimisticHedge",
}
_EPISODES = 100_000


def solver_of(method: str, seed: int | None, flags: dict[str, Any]) -> Solver:
    """Each of the flags that were given must be one of the method's."""
    if method not in _METHODS:
        raise unknown_name("method", method, _METHODS)
    function, limit = getattr(markov_ce, _METHODS[method][0]), _METHODS[method][1]
    taken = inspect.signature(function).parameters
    options: dict[str, Any] = {"episodes": _EPISODES} if "episodes" in taken else {}
    for flag, value in flags.items():
        name = {"max_iterations": limit, "step_size": "learner"}.get(flag, flag)
        if name not in taken:
            advice = " Use --method nash." if flag in ("shocks", "scale") else ""
            spelt = flag.replace("_", "-")
            raise ValueError(f"--{spelt} does not apply to --method {method}.{advice}")
        options[name] = value
    if "seed" in taken:
        options["seed"] = seed
    if "learner" in options:
        default = taken["learner"].default
        options["learner"] = _learner(flags.get("learner"), flags.get("step_size"), default)
    if "objective" in options:
        options["objective"] = None if flags["objective"] == "none" else literal(flags["objective"])
    if "scale" in options:
        options["scale"] = literal(flags["scale"])
    if "resume" in flags and "checkpoint" not in flags:
        raise ValueError("--resume needs the run's own --output or --checkpoint.")
    solver = partial(function, **options)
    return partial(_solve_if_fit, solver, method, flags)


def _solve_if_fit(
    solver: Solver, method: str, flags: dict[str, Any], game: AnyGame
) -> Solution[Any]:
    if method != "nash":
        require_public_state(game, f"--method {method}", _advice_on_method(game))
    elif "shocks" in flags or "scale" in flags:
        require_public_state(game, "a model with shocks", "Leave out --shocks and --scale")
    return solver(game)


def _advice_on_method(game: AnyGame) -> str:
    return "Use --method nash" + (" with a finite --horizon" if spec_of(game).endless else "")


def _learner(name: str | None, step_size: str | None, default: object) -> Any:
    name = name or next(key for key, kind in _LEARNERS.items() if kind == type(default).__name__)
    if name not in _LEARNERS:
        raise unknown_name("learner", name, _LEARNERS)
    kind = getattr(markov_ce, _LEARNERS[name])
    if step_size is None:
        return kind()
    if "step_size" not in inspect.signature(kind).parameters:
        raise ValueError(f"--step-size does not apply to --learner {name}.")
    return kind(step_size=literal(step_size))
