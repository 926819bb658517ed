"""The set of all equilibrium payoffs."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.text import bound
from markov_ce._support.threads import threads_for
from markov_ce.envs.parallel import game_of
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.conversion import as_tabular
from markov_ce.evaluation.evaluate import player_values
from markov_ce.policies.automaton.graph import AutomatonGraph
from markov_ce.solvers.missed import warn_missed
from markov_ce.solvers.run import Run, Step
from markov_ce.solvers.stopping import TargetGap, targets_of
from markov_ce.solvers.whole_game.automata import Automata
from markov_ce.solvers.whole_game.directions import (
    along_the_path,
    everywhere,
    first_directions,
    mean_set,
    ways_out,
)
from markov_ce.solvers.whole_game.operator import Recommendations, Sets, Threats
from markov_ce.solvers.whole_game.passes import Approximation
from markov_ce.solvers.whole_game.refinement import LIMITS, ROUNDING, Refinement
from markov_ce.solvers.whole_game.result import AllStates, PayoffSet


def payoff_set(
    game_or_env: Any,
    *,
    threats: Threats = "credible",
    recommendations: Recommendations = "private",
    tolerance: float | None = None,
    target_gap: TargetGap = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> PayoffSet:
    """Find the values of all the correlated equilibria of the whole game.

    The set is convex. It is enclosed between an inner set, each point of which has an equilibrium
    that attains it, and an outer set, which holds every equilibrium's values. If a limit stops the
    search, it warns and returns what it has.

    Parameters
    ----------
    game_or_env
        A game, or its env with no wrappers.
    threats, recommendations, threads, time_limit, progress
        As in `solve_best`.
    tolerance
        For the result's `error`, from every state. By default each player's values are within
        0.1% of its own reward scale times the discounted number of steps.
    target_gap
        For the result's `gap`. The default is the tolerance.

    Returns
    -------
    PayoffSet
        The inner set's `vertices` `[m, n]`, and the outer set's `directions` `[K, n]` and `bounds`
        `[K]`.

    Raises
    ------
    ValueError
        If the game is too large for tables or for the memory, or an option is unknown.
    TimeoutError
        If the time limit comes before the end of a finite game's first round.
    """
    run = Run("payoff_set", time_limit=time_limit, progress=progress)
    game = game_of(game_or_env)
    tabular = as_tabular(game, "payoff_set")
    search = Refinement(tabular, run, threats, recommendations, tolerance)
    default = np.full(game.spec.num_players, search.tolerance)
    targets = targets_of(game.spec, target_gap, default)
    target = max(float(np.where(targets, targets, default).min()), 1e-300)
    leading, results = list[tuple[float, Approximation]](), list[_Result]()

    def judge(found: Approximation) -> Step:
        error, worst = _largest_error(search, found, found.inner[0])
        if not leading or error <= leading[0][0]:
            leading[:] = [(error, found)]
        if error <= search.tolerance:
            leading.clear()
            results.append(_finished(game, search, target, found))
            if (error := results[-1].shortfall) <= search.tolerance:
                return Step(None, "target")
        run.show(search.share(error), f"{len(found.directions)} directions  error {bound(error)}")
        search.report(error, partial(_candidates, search, worst))
        return Step(None, None)

    with run.working(threads_for(30 * tabular.spec.query_size, threads)):
        reason = run.follow(search.steps(first_directions(game.spec.num_players), judge))
        results += [_finished(game, search, target, found) for _, found in leading]
    if not results:
        raise run.nothing_found()

    best = min(reversed(results), key=lambda result: result.shortfall)
    if reason in LIMITS:
        outcome = (
            f"Its error is at most {bound(best.error)}, against a tolerance of "
            f"{search.tolerance:.3g}, and its gap {bound(best.sets.gap)}, against {target:.3g}. "
            f"Raise {'time_limit or ' * (reason == 'time_limit')}tolerance."
            if best.error < np.inf
            else "From some state it found no equilibrium, and could not rule one out. "
            "Use private recommendations."
        )
        warn_missed(f"payoff_set stopped at {LIMITS[reason]}. {outcome}", stacklevel=2)
    return PayoffSet(best.sets._replace(stop_reason=reason), game.spec.initial)


class _Result(NamedTuple):
    sets: AllStates
    error: float
    shortfall: float  # The error, or if more, the gap in units where its target is the tolerance.


def _candidates(
    search: Refinement, worst: Floats, found: Approximation, known: list[Sets]
) -> Floats:
    """The first step's sets lack vertices, or else they inherit an error from later sets."""
    spec, slack = search.passes.spec, search.passes.slack(search.precision)
    if spec.num_players <= 2:  # A sum of polygons has no edge in a direction that none of them has.
        return everywhere(found, known, worst, search.margin, spec.steps)
    flows = np.ones((spec.num_states, len(found.directions)))
    first = everywhere(found, known, worst, search.margin, spec.steps if search.is_slow else 1)
    return np.vstack([first, *along_the_path(search.passes, found, known, flows, slack)])


def _largest_error(search: Refinement, found: Approximation, inner: Sets) -> tuple[float, Floats]:
    """Over each state and the game's own start. That start comes too, as a distribution."""
    spec, largest = search.lumped.spec, (0.0, search.lumped.spec.initial)
    for s in range(-1, spec.num_states):
        start = spec.initial if s < 0 else np.eye(1, spec.num_states, s)[0]
        if outer := mean_set(found.outer[0], start):
            if not (mean := mean_set(inner, start)):
                return np.inf, start
            offsets = ways_out(
                found.directions,
                outer.bounds,
                outer.points.mean(axis=0),
                mean.points,
                search.margin,
            )
            # The vertices that are reported leave out the points within a margin of the others.
            if (error := np.linalg.norm(offsets, axis=1).max() + 4 * search.margin) > largest[0]:
                largest = float(error), start
    return largest


def _finished(game: MarkovGame, search: Refinement, target: float, found: Approximation) -> _Result:
    """The nodes' exact values and gaps."""
    spec, passes = search.lumped.spec, search.passes

    def certify(settled: Approximation) -> tuple[_Result, float]:
        automata, count = Automata.of(passes, settled), len(settled.directions)
        automaton, numbers = automata.starting(
            np.full(count, 1 / count), np.arange(spec.num_states)
        )
        graph = AutomatonGraph(spec, search.lumped.joint_tables(), automaton)
        exact = np.zeros((spec.num_states, len(automaton.names), spec.num_players, 2))
        for i, steps in enumerate(player_values(graph) if len(graph.nodes(0).states) else []):
            exact[graph.nodes(0).states, np.array(graph.memories(0)), i] = steps[0].known
        exact = exact[:, numbers[:count]]
        gap = (np.diff(exact)[..., 0].max(axis=(0, 1)).clip(0) + spec.rounding_allowances(0)).max()
        inner = Sets(exact[..., 0], settled.inner[0].bounds)
        result = AllStates(
            game,
            search.factors,
            spec.offset_values()[:, 0],
            search.classes,
            settled.directions,
            inner,
            settled.outer[0],
            automata,
            float(gap),
            search.margin,
            ROUNDING * passes.unit,
            *search.counted,
            search.tolerance,
        )
        error, excess = _largest_error(search, settled, inner)[0], gap / target
        return _Result(result, error, max(error, excess * search.tolerance)), excess

    return search.settled(found, certify, target / 10)
