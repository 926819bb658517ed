"""The solver that a command line asks for."""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

from markov_ce._support.checks import unknown_name
from markov_ce.agents.learners.hedge import OptimisticHedge
from markov_ce.agents.learners.log_barrier import LogBarrier
from markov_ce.agents.learners.regret_matching import PredictiveRegretMatching
from markov_ce.cli.games import literal
from markov_ce.cli.messages import interruptible
from markov_ce.envs.protocol import MarkovGame
from markov_ce.solvers.solution import Solution

Solver = Callable[[MarkovGame], Solution[Any]]

_LEARNERS: dict[str, Any] = {
    "log-barrier": LogBarrier,
    "regret-matching": PredictiveRegretMatching,
    "hedge": OptimisticHedge,
}


def solver_of(method: str, seed: int | None, **flags: Any) -> Solver:
    """Flags that are None were not given. Any other must be one of the method's."""
    if method not in _METHODS:
        raise unknown_name("method", method, _METHODS)
    given = {name: value for name, value in flags.items() if value is not None}
    for name in given:
        if name not in inspect.signature(_METHODS[method]).parameters:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to --method {method}.")
    return _METHODS[method](seed, **given)


def _self_play(
    seed: int | None,
    target_gap: float | None = None,
    max_iterations: int | None = None,
    learner: str = "log-barrier",
    step_size: str | None = None,
    checkpoint: str | None = None,
    resume: bool = False,
    threads: int | None = None,
) -> Solver:
    from markov_ce.solvers.self_play.solve import solve

    if resume and checkpoint is None:
        raise ValueError("--resume needs the run's own --output or --checkpoint.")
    return partial(
        _watched,
        solve,
        learner=_learner(learner, step_size),
        target_gap=target_gap,
        max_iterations=max_iterations,
        seed=seed,
        checkpoint=checkpoint,
        resume=resume,
        threads=threads,
    )


def _backward(
    seed: int | None,
    target_gap: float | None = None,
    max_iterations: int = 20_000,
    learner: str = "regret-matching",
    step_size: str | None = None,
    threads: int | None = None,
) -> Solver:
    from markov_ce.solvers.induction.solve_backward import solve_backward

    made = _learner(learner, step_size)
    return partial(
        solve_backward,
        learner=made,
        target_gap=target_gap,
        max_rounds=max_iterations,
        seed=seed,
        threads=threads,
    )


def _learner(name: str, step_size: str | None) -> Any:
    if name not in _LEARNERS:
        raise unknown_name("learner", name, _LEARNERS)
    if step_size is None:
        return _LEARNERS[name]()
    if not hasattr(_LEARNERS[name], "step_size"):
        raise ValueError(f"--step-size does not apply to --learner {name}.")
    return _LEARNERS[name](step_size=literal(step_size))


def _lp(
    seed: int | None,
    objective: str = "welfare",
    target_gap: float | None = None,
    coarse: bool = False,
    threads: int | None = None,
) -> Solver:
    from markov_ce.solvers.induction.solve_lp import solve_lp

    chosen = None if objective == "none" else literal(objective)
    return partial(
        solve_lp,
        objective=chosen,
        target_gap=target_gap,
        coarse=coarse,
        threads=threads,
        progress=sys.stderr.isatty(),
    )


def _best(
    seed: int | None,
    objective: str = "welfare",
    threats: str = "credible",
    recommendations: str = "private",
    tolerance: float | None = None,
    target_gap: float | None = None,
    threads: int | None = None,
) -> Solver:
    from markov_ce.solvers.whole_game.solve_best import search_best

    chosen = None if objective == "none" else literal(objective)
    options = chosen, threats, recommendations, tolerance, target_gap, threads

    def solve(game: MarkovGame) -> Solution[Any]:
        with interruptible() as stop:
            return search_best(game, *options, sys.stderr.isatty(), stop=stop)

    return solve


def _from_play(
    name: str, seed: int | None, target_gap: float | None = None, max_iterations: int = 100_000
) -> Solver:
    options: Any = {"episodes": max_iterations, "target_gap": target_gap, "seed": seed or 0}
    return partial(_watched, resolve_name(f"markov_ce.solvers.from_play.{name}:{name}"), **options)


_METHODS: dict[str, Callable[..., Solver]] = {
    "self-play": _self_play,
    "backward": _backward,
    "lp": _lp,
    "best": _best,
    "v-learning": partial(_from_play, "v_learning"),
    "correlated-q": partial(_from_play, "correlated_q"),
    "independent-q": partial(_from_play, "independent_q"),
}


def _watched(
    solver: Callable[..., Solution[Any]], game: MarkovGame, **options: Any
) -> Solution[Any]:
    """Run with a progress bar. A first Ctrl-C lets the iteration finish, and a second does not."""
    with interruptible() as stop:
        solution = solver(game, progress=sys.stderr.isatty(), callback=lambda _: stop(), **options)
    if solution.stop_reason == "callback":
        return dataclasses.replace(solution, stop_reason="interrupted")
    return solution
