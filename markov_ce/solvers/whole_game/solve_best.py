"""The best equilibrium of the whole game."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.text import bound
from markov_ce._support.threads import threads_for
from markov_ce.envs.parallel import game_of
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.conversion import as_tabular
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.policies.automaton.policy import AutomatonPolicy
from markov_ce.solvers.induction.objectives import (
    ValueObjective,
    objective_value,
    objective_weights,
)
from markov_ce.solvers.missed import warn_missed
from markov_ce.solvers.run import Callback, Run, Step
from markov_ce.solvers.solution import Certified, Solution
from markov_ce.solvers.stopping import BELOW_ROUNDING, TargetGap, targets_of
from markov_ce.solvers.whole_game.automata import Automata
from markov_ce.solvers.whole_game.directions import (
    along_the_path,
    everywhere,
    first_directions,
    mean_set,
)
from markov_ce.solvers.whole_game.operator import Recommendations, Sets, Threats
from markov_ce.solvers.whole_game.passes import LOST_DIGITS, Approximation
from markov_ce.solvers.whole_game.polytopes import nearest
from markov_ce.solvers.whole_game.refinement import LIMITS, ROUNDING, Refinement
from markov_ce.solvers.whole_game.start import best_bound, best_mixture


def solve_best(
    game_or_env: Any,
    *,
    objective: ValueObjective | None = "welfare",
    threats: Threats = "credible",
    recommendations: Recommendations = "private",
    tolerance: float | None = None,
    target_gap: TargetGap = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> Solution[AutomatonPolicy]:
    """Find the best correlated equilibrium of the whole game, and a bound that none exceeds.

    The mediator has a memory, so it can reward obedience and punish a deviation. The solution's
    `objective_value` is what its policy attains, and `objective_bound` is the bound. Its `gaps` are
    computed from the finished policy. If a limit stops the search, it warns, and `converged` is
    False.

    Parameters
    ----------
    game_or_env
        A game, or its env with no wrappers.
    objective
        "welfare" (or "utilitarian") maximises the sum of the players' values, "egalitarian" the
        least of them and "republican" the greatest. A list holds a weight for each player, and
        negative weights give the worst equilibrium.
    threats
        With "credible", only equilibria count in which obeying is best after every history, so that
        punishments would really be carried out. With "any", every correlated equilibrium counts,
        even if its punishments hurt those who carry them out.
    recommendations
        With "private", each player hears only its own action. With "public", all hear the whole
        joint action, as with pure strategies and a public coin. There may then be no equilibrium.
    tolerance
        How near the value must come to the bound. The default is 0.1% of a player's reward scale
        times its weight and its discounted number of steps, for the player with the least of that.
    target_gap
        For the gaps, and with credible threats for `Evaluation.subgame_gaps` too. The default is
        1e-6 of the scale of each player's rewards. A finite game's gaps are rounding only.
    threads, time_limit, progress, callback
        As in `solve`. `history` has a row for each round whose policy was certified.

    Returns
    -------
    Solution
        Its policy is an `AutomatonPolicy`. It has `values` and `gaps`, each `[n]`, and the numbers
        `objective_value` and `objective_bound`.

    Raises
    ------
    ValueError
        If the game is too large for tables or for the memory, an option is unknown, or no
        equilibrium with public recommendations is found.
    TimeoutError
        If the time limit comes before any equilibrium is found.
    """
    run = Run("solve_best", time_limit=time_limit, progress=progress, callback=callback)
    game = game_of(game_or_env)
    spec = (tabular := as_tabular(game, "solve_best")).spec
    if callable(objective):
        raise ValueError(
            "solve_best takes a name or weights as its objective, and no function. For a planner's "
            "own objective, add a player with one action and those rewards, and weigh it alone."
        )
    weights = objective_weights("welfare" if objective is None else objective, spec.num_players)
    targets = targets_of(spec, target_gap, 1e-6 * spec.reward_scales)
    search = Refinement(tabular, run, threats, recommendations, tolerance, weights)
    aims = np.where(targets, targets, 1e-6 * spec.reward_scales)
    solved = weights / search.factors
    finish = partial(_finished, tabular, search, weights, aims)
    upper, lower, leading, results, rounds = np.inf, -np.inf, None, list[_Result](), 0

    def judge(found: Approximation) -> Step:
        nonlocal upper, lower, leading, rounds
        rounds, start, record = rounds + 1, _Start(search, found, solved), None
        upper, error = min(upper, start.bound), min(upper, start.bound) - start.value
        if upper == -np.inf:
            return Step(None, "max_iterations")
        if start.value > lower:
            lower, leading = start.value, found
        if error <= search.tolerance and (result := finish(found)):
            results.append(result)
            lower, leading, error = -np.inf, None, upper - result.value
            record = run.history.add(rounds, result.certified.gaps, result.certified.values)
            if error <= search.tolerance and (result.excess <= 1 or len(results) > 2):
                return Step(record, "target" if result.excess <= 1 else "max_iterations")
        run.show(search.share(error), f"{len(found.directions)} directions  within {bound(error)}")
        search.report(error, start.candidates)
        return Step(record, None)

    with run.working(threads_for(30 * spec.query_size, threads)):
        directions = first_directions(spec.num_players, solved.mean(axis=1))
        reason = run.follow(search.steps(directions, judge))
        if reason != "target" and leading and (result := finish(leading)):
            results.append(result)

    if not results and reason in ("time_limit", "interrupted"):
        raise run.nothing_found()
    if not results:
        raise ValueError(
            ("This game has no equilibrium" if upper == -np.inf else "No equilibrium was found")
            + " with public recommendations. Use private recommendations, which always have one."
        )
    best = (
        results[-1]
        if reason == "target"
        else max(results, key=lambda r: (-max(r.excess, 1), r.value))
    )
    # A policy with a gap may be worth more than any equilibrium, and one without may not.
    rounding = ROUNDING * search.passes.unit * abs(solved).max()
    is_exact = (best.certified.gaps <= 2 * spec.rounding_allowances(0)).all()
    if best.value <= upper + rounding:
        upper = max(upper, best.value)
    elif is_exact and best.excess <= 1 and best.value > upper + search.tolerance:
        raise ValueError(LOST_DIGITS)
    if reason != "target":
        run.history.add(rounds, best.certified.gaps, best.certified.values)
    settings: Any = {"objective": objective, "threats": threats, "recommendations": recommendations}
    settings["tolerance"] = search.tolerance
    if reason in LIMITS and (spec.rounding_allowances(0) > aims).any():
        warn_missed(f"The target gap is {aims.min():.3g}. {BELOW_ROUNDING}", stacklevel=2)
    elif reason in LIMITS:
        misses = [
            f"Its value is within {bound(max(upper - best.value, 0))} of the bound, against a "
            f"tolerance of {search.tolerance:.3g}. "
            f"Raise {'time_limit or ' * (reason == 'time_limit')}tolerance."
        ] * (upper - best.value > search.tolerance)
        misses += [f"Its gap is {best.excess:.3g} times its target. Raise target_gap."] * (
            best.excess > 1
        )
        stopped = f"solve_best stopped at {LIMITS[reason]}."
        warn_missed(" ".join([stopped, *misses]), stacklevel=2)
    fields = {"objective_value": best.value, "objective_bound": upper, "iteration_name": "round"}
    return run.solution(game, best.certified, targets, reason, settings, **fields)


class _Result(NamedTuple):
    certified: Certified[AutomatonPolicy]
    value: float
    excess: float  # How many times its target the worst gap is.


class _Start:
    """What an approximation says of the objective at the start of the game."""

    def __init__(self, search: Refinement, found: Approximation, weights: Floats) -> None:
        self._search, spec = search, search.lumped.spec
        offsets = spec.offset_values()[:, 0]
        outer, inner = (mean_set(sets[0], spec.initial) for sets in (found.outer, found.inner))
        self.value = self.bound = -np.inf
        if inner:
            self.mixture = best_mixture(weights, inner.points + offsets)
            self.value = objective_value(weights, self.mixture @ inner.points + offsets)
        if outer:
            self.bound, self._point, self._flows = best_bound(
                weights, offsets, found.directions, outer
            )

    def candidates(self, found: Approximation, known: list[Sets]) -> Floats:
        search, initial = self._search, self._search.lumped.spec.initial
        slack = search.passes.slack(search.precision)
        normals = list(
            along_the_path(search.passes, found, known, np.outer(initial, self._flows), slack)
        )
        if mean := mean_set(known[0], initial):
            normals.append(nearest(mean.points, self._point[None])[0])
        if search.is_slow:  # The trouble may lie off the path.
            wide = everywhere(found, known, initial, search.margin, search.passes.spec.steps)
            longest = [
                np.linalg.norm(np.vstack(w), axis=1).max(initial=1e-300)
                for w in ([wide[:0], *normals], [wide])
            ]
            normals.append(wide * longest[0] / longest[1] if longest[0] > slack else wide)
        return np.vstack([found.directions[:0], *normals])


def _finished(
    game: MarkovGame, search: Refinement, weights: Floats, targets: Floats, found: Approximation
) -> _Result | None:
    """The policy of an approximation with its certificate, unless its inner set is empty."""

    def certify(settled: Approximation) -> tuple[_Result | None, float]:
        start = _Start(search, settled, weights / search.factors)
        if start.value == -np.inf:
            return None, 0.0
        automaton, _ = Automata.of(search.passes, settled).starting(start.mixture, search.classes)
        policy, rounding = AutomatonPolicy.solved(automaton, game), game.spec.rounding_allowances(0)
        exact = evaluate(game, policy, deviations=0)
        judged = exact.subgame_gaps if search.passes.operator.credible else exact.gaps
        by_state = exact.state_values, (exact.state_gaps.T + rounding).T
        certified = Certified(policy, exact.values, exact.gaps + rounding, *by_state)
        excess = float(((judged + rounding) / targets).max())
        return _Result(certified, objective_value(weights, exact.values), excess), excess

    return search.settled(found, certify, float((targets * search.factors).min()))
