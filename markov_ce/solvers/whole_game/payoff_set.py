"""The set of all equilibrium payoffs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.progress import task_bar
from markov_ce._support.text import bound
from markov_ce._support.threads import thread_pool, threads_for
from markov_ce.envs.parallel import game_of
from markov_ce.envs.protocol import MarkovGame
from markov_ce.evaluation.evaluate import player_values
from markov_ce.policies.automaton.graph import AutomatonGraph
from markov_ce.solvers.missed import warn_missed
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
    threads: int | None = None,
    progress: bool = False,
) -> PayoffSet:
    """Find the values of all the correlated equilibria of the whole game.

    The set is convex. It is enclosed between an inner set, each point of which has an equilibrium
    that attains it, and an outer set, which holds every equilibrium's values. If a limit stops the
    search, it warns and returns what it has.

    Parameters
    ----------
    game_or_env
        A game with tables, or its env with no wrappers.
    threats, recommendations, threads, progress
        As in `solve_best`.
    tolerance
        For the result's `error` and `gap`, from every state. By default each player's values are
        within 0.1% of its own reward scale times the discounted number of steps.

    Returns
    -------
    PayoffSet
        The inner set's `vertices` `[m, n]`, and the outer set's `directions` `[K, n]` and `bounds`
        `[K]`.

    Raises
    ------
    ValueError
        If the game has no tables or cannot fit in memory, or an option is unknown.
    """
    options = threats, recommendations, tolerance, threads, progress
    return search_set(game_of(game_or_env), *options, stop=lambda: False)


def search_set(
    game: MarkovGame,
    threats: str,
    recommendations: str,
    tolerance: float | None,
    threads: int | None,
    progress: bool,
    *,
    stop: Callable[[], bool],
) -> PayoffSet:
    """The work of `payoff_set`. Once `stop()` is true, it gives the best result so far."""
    threads = threads_for(30 * game.spec.query_size, threads)
    search = Refinement(game, "payoff_set", threats, recommendations, tolerance, stop)
    leading, results = list[tuple[float, Approximation]](), list[tuple[float, AllStates]]()
    with thread_pool(threads), task_bar(progress) as show:
        search.start()
        for found in search.rounds(first_directions(game.spec.num_players)):
            error, worst = _largest_error(search, found, found.inner[0])
            if not leading or error <= leading[0][0]:
                leading = [(error, found)]
            if error <= search.tolerance:
                results, leading = [*results, _finished(game, search, found)], []
                if (error := results[-1][0]) <= search.tolerance:
                    search.reason = "target"
                    break
            show(search.share(error), f"{len(found.directions)} directions  error {bound(error)}")
            search.report(error, partial(_candidates, search, worst))
        results += [_finished(game, search, found) for _, found in leading]

    error, best = min(reversed(results), key=lambda result: result[0])
    if search.reason in LIMITS:
        outcome = (
            f"Its error and gap are at most {bound(error)}, against a tolerance of "
            f"{search.tolerance:.3g}. Raise tolerance."
            if error < np.inf
            else "From some state it found no equilibrium, and could not rule one out. "
            "Use private recommendations."
        )
        warn_missed(f"payoff_set stopped at {LIMITS[search.reason]}. {outcome}", stacklevel=3)
    return PayoffSet(best, game.spec.initial)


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
            if not (own := mean_set(inner, start)):
                return np.inf, start
            ways = ways_out(
                found.directions, outer.bounds, outer.points.mean(axis=0), own.points, search.margin
            )
            # The vertices that are reported leave out the points within a margin of the others.
            if (error := np.linalg.norm(ways, axis=1).max() + 4 * search.margin) > largest[0]:
                largest = float(error), start
    return largest


def _finished(
    game: MarkovGame, search: Refinement, found: Approximation
) -> tuple[float, AllStates]:
    """The nodes' exact values and gaps, and the largest error or gap."""
    spec, passes = search.lumped.spec, search.passes

    def certify(settled: Approximation) -> tuple[tuple[float, AllStates], float]:
        automata, count = Automata(passes, settled), len(settled.directions)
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
            search.lumped,
            search.factors,
            search.classes,
            settled.directions,
            inner,
            settled.outer[0],
            automata,
            float(gap),
            search.margin,
            ROUNDING * passes.unit,
            *search.counted,
        )
        return (max(_largest_error(search, settled, inner)[0], gap), result), gap / (
            search.tolerance or 1e-300
        )

    return search.settled(found, certify, search.tolerance / 10)
