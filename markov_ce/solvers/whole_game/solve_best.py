"""The best equilibrium of the whole game."""

from collections.abc import Iterator
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.text import bound
from markov_ce._support.threads import threads_for
from markov_ce.envs.tabular.game import TabularGame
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
from markov_ce.solvers.stopping import BELOW_ROUNDING, TargetGap, targets_of, warn_if_missed
from markov_ce.solvers.whole_game.automata import Start, automaton_of
from markov_ce.solvers.whole_game.directions import Gaps, between, costliest
from markov_ce.solvers.whole_game.model import ROUNDING, Model, Recommendations, Threats
from markov_ce.solvers.whole_game.refinement import LIMITS, Refinement
from markov_ce.solvers.whole_game.selection import Selection
from markov_ce.solvers.whole_game.step import LOST_DIGITS, Attained, Bounded
from markov_ce.solvers.whole_game.strategies import strategies_of
from markov_ce.solvers.whole_game.tracing import traced

# Once the objective is within its tolerance: the rounds that a more equal start may take, and the
# policies that may miss the target gap.
_FAIR_ROUNDS, _MOST_POLICIES = 12, 3


class NoEquilibriumError(ValueError):
    def __init__(self, is_proved: bool) -> None:
        super().__init__(is_proved)
        self.is_proved = is_proved

    def __str__(self) -> str:
        return (
            f"{'This game has no equilibrium' if self.is_proved else 'No equilibrium was found'} "
            "with public recommendations. Use private recommendations, which always have one."
        )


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
    run = Run("solve_best", game_or_env, time_limit, progress, callback)
    spec = (tabular := run.tabular).spec
    if callable(objective):
        raise ValueError(
            "solve_best takes a name or weights as its objective, and no function. For a planner's "
            "own objective, add a player with one action and those rewards, and weigh it alone."
        )
    weights = objective_weights(objective, spec.num_players)
    targets = targets_of(spec, target_gap, 1e-6 * spec.reward_scales)
    search = Refinement(Model(tabular, threats, recommendations), run, tolerance, weights)
    aims = np.where(targets, targets, 1e-6 * spec.reward_scales)
    rounds = _Rounds(tabular, search, run, weights, aims)
    with run.working(threads_for(30 * spec.query_size, threads)):
        reason = run.follow(rounds.steps())
        if reason != "target" and rounds.leading:
            rounds.finish(*rounds.leading[1:])

    results, upper = rounds.results, rounds.selection.bound
    if not results and reason in ("time_limit", "interrupted"):
        raise run.nothing_found()
    if not results:
        raise NoEquilibriumError(upper == -np.inf)
    candidates = results[-1:] if reason == "target" else results
    best = max(candidates, key=lambda r: (-max(r.excess, 1), r.value))
    # A policy with a gap may be worth more than any equilibrium, and one without may not.
    rounding = ROUNDING * search.model.length * search.slope
    is_exact = (best.certified.gaps <= 2 * spec.rounding_allowances(0)).all()
    if best.value <= upper + rounding:
        upper = max(upper, best.value)
    elif is_exact and best.excess <= 1 and best.value > upper + search.tolerance:
        raise ValueError(LOST_DIGITS)
    if reason != "target":
        run.history.add(rounds.count, best.certified.gaps, best.certified.values)
    settings: Any = {"objective": objective, "threats": threats, "recommendations": recommendations}
    settings["tolerance"] = search.tolerance
    if reason in LIMITS and upper - best.value <= search.tolerance and best.excess <= 1:
        reason = "target"  # The last round has met them after all.
    elif reason in LIMITS and (spec.rounding_allowances(0) > aims).any():
        warn_missed(f"The target gap is {aims.min():.3g}. {BELOW_ROUNDING}", stacklevel=2)
    elif reason in LIMITS:
        message = f"solve_best stopped at {LIMITS[reason]}."
        if upper - best.value > search.tolerance:
            message += (
                f" Its value is within {bound(upper - best.value)} of the bound, against a "
                f"tolerance of {search.tolerance:.3g}. "
                f"Raise {'time_limit or ' * (reason == 'time_limit')}tolerance."
            )
        if best.excess > 1:
            message += f" Its gap is {best.excess:.3g} times its target. Raise target_gap."
        warn_missed(message, stacklevel=2)
    fields = {"objective_value": best.value, "objective_bound": upper, "iteration_name": "round"}
    solution = run.solution(best.certified, targets, reason, settings, **fields)
    if reason == "target":
        warn_if_missed(solution, "Raise target_gap.")
    return solution


class _Result(NamedTuple):
    certified: Certified[AutomatonPolicy]
    value: float
    excess: float  # How many times its target the worst gap is.


class _Rounds:
    """`leading` is the best round whose policy has not been made: its value and its sets."""

    def __init__(
        self, game: TabularGame, search: Refinement, run: Run, weights: Floats, targets: Floats
    ) -> None:
        self._game, self._search, self._run = game, search, run
        self._weights, self._targets = weights, targets
        self.selection, self.results, self.count = Selection(search, weights), list[_Result](), 0
        self._first = self.selection.first_directions()
        self.leading: tuple[float, list[Bounded], list[Attained]] | None = None

    def steps(self) -> Iterator[Step]:
        search, selection, patience = self._search, self.selection, _FAIR_ROUNDS
        for bounded in search.rounds(self._first):
            shortfall = partial(self._shortfall, bounded)
            attained = search.sketched(bounded, shortfall)
            selected, record = selection.select(bounded[0].outer, attained[0].sets), None
            if selection.bound == -np.inf:
                return
            self.count, error = self.count + 1, selection.bound - selected.value
            if selected.value > (self.leading[0] if self.leading else -np.inf):
                self.leading = selected.value, bounded, attained
            patience -= error <= search.tolerance
            if error <= search.tolerance and (selected.is_fair or patience < 0):
                attained, self.leading = search.passes.attained(bounded, attained, shortfall), None
                selected = selection.select(bounded[0].outer, attained[0].sets)
                error = selection.bound - selected.value
                may_improve = error > search.tolerance or (not selected.is_fair and patience >= 0)
                if selected.start and may_improve:
                    self.leading = selected.value, bounded, attained
                elif selected.start:
                    found, value, excess = self._add(attained, selected.start)
                    record = self._run.history.add(self.count, found.gaps, found.values)
                    error, is_last = selection.bound - value, len(self.results) >= _MOST_POLICIES
                    if error <= search.tolerance and (excess <= 1 or is_last):
                        yield Step(record, "target" if excess <= 1 else "max_iterations")
            search.show(error)
            yield Step(record, None)
            with self._run.abandonable():
                gaps = self._gaps(bounded, attained, selected.aims, error)
                search.refine(max(error, search.tolerance), gaps)
        yield Step(None, search.reason)

    def _shortfall(self, bounded: list[Bounded], attained: Attained) -> float:
        value = self.selection.select(bounded[0].outer, attained.sets).value
        return (self.selection.bound - value) / max(self._search.tolerance, 1e-300)

    def _gaps(
        self, bounded: list[Bounded], attained: list[Attained], aims: Floats, error: float
    ) -> list[list[Gaps]]:
        search, found = self._search, []
        spared = float(np.clip(search.tolerance / max(error, 1e-300) / 3, 0.02, 0.1))
        for witness in search.passes.witnesses(bounded, attained):
            found.append(costliest(traced(search.model, bounded, witness, aims), spared))
            if search.is_slow or not any(len(gaps.sizes) for gaps in found[-1]):
                # The trouble may lie off the path.
                points = (inner.sets.columns[:-1].T.copy() for inner in witness)
                wide = map(between, (step.outer for step in bounded), points, repeat(search.margin))
                found.append(costliest([gaps.above(10 * search.margin) for gaps in wide], 0.5))
        return found

    def finish(self, bounded: list[Bounded], sketch: list[Attained]) -> None:
        """Add a round's policy to the results, unless its inner set is empty."""
        attained = self._search.passes.attained(bounded, sketch, partial(self._shortfall, bounded))
        if start := self.selection.select(bounded[0].outer, attained[0].sets).start:
            self._add(attained, start)

    def _add(self, attained: list[Attained], start: Start) -> _Result:
        search, game, model = self._search, self._game, self._search.model
        steps = strategies_of(model, attained, search.passes.minmax)
        automaton = automaton_of(game, model.classes, steps, start, len(self._first))
        policy = AutomatonPolicy.solved(automaton, game)
        exact, rounding = evaluate(game, policy, deviations=0), game.spec.rounding_allowances(0)
        excess = ((exact.subgame_gaps if model.credible else exact.gaps) + rounding) / self._targets
        value = objective_value(self._weights, exact.values)
        self.results.append(_Result(Certified.of(policy, exact, rounding), value, excess.max()))
        return self.results[-1]
