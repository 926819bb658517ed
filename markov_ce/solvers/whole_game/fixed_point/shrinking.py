"""An infinite-horizon game's outer sets. They start as a box and shrink, and are always true.

A pass of the operator cuts the distance to its fixed point only by the discount. But a pass's
multipliers give a bound whatever the next sets are. So they are used again and again, which costs
far less than solving the programs does. That is modified policy iteration (Puterman and Shin 1978)
on the dual.

For fixed multipliers, each support in a joint action's Lagrangian is bounded by a weighted sum of
cuts, and so is each threat. So if every cut `k` falls by `f(k)`, then cut `j` may fall by

    f(j) = min over joint actions a of  slack(j, a) + Σ_k weight(j, a, k) f(k)                  (1)

where `slack(j, a)` is how far the Lagrangian of `a` now lies below cut `j`.

With public recommendations, a joint action is given up as soon as it is shown to be no better than
the best. That leaves it no slack, and it may then hold the cut up. So if the cuts fall slowly, the
programs go on until each joint action is some *headroom* short of the best, or is solved.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, spans, starts_of
from markov_ce._support.kernels import in_place_kernel, tiered_kernel
from markov_ce.solvers.whole_game.geometry.outer import OuterSets, Supports
from markov_ce.solvers.whole_game.problem.rounding import coarseness_of
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.sensitivity import Terms, direction_terms
from markov_ce.solvers.whole_game.programs.step import OuterStep, outer_step

# Plain passes are quicker than (1) if that has more terms than this, or than the second figure
# times the square of the effective horizon.
_MOST_TERMS = 5e6
_MOST_TERMS_BY_HORIZON = 1e4
# Between two passes, (1) is swept at least so many times, and then until it has read about so many
# terms, or for so many effective horizons.
_LEAST_SWEEPS = 10
_TERMS_READ = 3e7
_MOST_HORIZONS = 10
# A cut that falls by no more than this many times its state's rounding has stopped falling.
_STILL_ROUNDINGS = 100
# A pass's programs and its sweeps get these shares of the tolerance. Together they are under 1, so
# that their own errors do not pass for a cut that is still falling.
_PROGRAM_SHARE = 1 / 4
_SWEEP_SHARE = 1 / 2
# After so many passes the programs get headroom: this share of the fall that may be still to come.
_USUAL_PASSES = 4
_HEADROOM_SHARE = 0.3


class _Falls(NamedTuple):
    """The equations (1). A *choice* is a cut `j` with one of its state's usable joint actions."""

    choice_starts: Ints  # By cut.
    slacks: Floats  # By choice.
    term_starts: Ints  # By choice.
    cuts: Ints  # By term: k.
    weights: Floats  # By term.
    limits: Floats  # By cut: a fall that would leave its set empty.


class _Threats(NamedTuple):
    """A credible threat to player `i` is the cut along `−e_i`, and falls with it."""

    values: Floats  # [S, n]
    first_cuts: Ints  # By state: the cut along `−e_0`.
    are_credible: bool


def shrunk(
    stage: Stage,
    outer: OuterSets,
    usable: Bools,
    minmax: Floats | None,
    tolerance: float,
    budget: Iterator[None],
) -> OuterStep:
    """Take a pass for each item of `budget`, until no cut falls by more than `tolerance`.

    `usable` and `minmax` are as for `outer_step`. The result has the last pass's answers.
    """
    directions = outer.directions
    headroom = 0.0
    for passes_taken, _ in enumerate(budget, start=1):
        step = outer_step(
            stage,
            outer.indexed_sets,
            minmax,
            usable,
            directions,
            _PROGRAM_SHARE * tolerance,
            headroom,
        )
        usable = step.usable
        falls = np.maximum(outer.bounds - step.outer.bounds, 0.0)
        rounding = stage.rounding * coarseness_of(stage, outer.sets.least, outer.sets.most)
        cut_rounding = rounding[directions.states]
        is_falling = (falls > np.maximum(tolerance, _STILL_ROUNDINGS * cut_rounding)).any()
        has_emptied = (np.isnan(falls) != np.isnan(outer.bounds)).any()

        bounds = np.minimum(outer.bounds, step.outer.bounds)
        if is_falling and not has_emptied and _is_worth_reusing(stage, outer, usable):
            if passes_taken >= _USUAL_PASSES:
                headroom = _HEADROOM_SHARE * stage.effective_horizon * float(np.nanmax(falls))
            equations = _equations(stage, outer, step, minmax, rounding)
            _sweep(equations, _sweeps(stage, equations), _SWEEP_SHARE * tolerance, falls)
            # A fall has the rounding of the old bound, which may be far larger than the new one.
            bounds = np.minimum(bounds, outer.bounds - falls + cut_rounding)
        outer = OuterSets(directions, bounds, stage.rounding)
        if stage.public and is_falling:
            outer = outer.with_empty_marked()
        if not (is_falling or has_emptied):
            break
    return step._replace(outer=outer)


def _is_worth_reusing(stage: Stage, outer: OuterSets, usable: Bools) -> bool:
    usable_counts = usable.reshape(stage.num_states, -1).sum(axis=1)
    choices = usable_counts[outer.directions.states].sum()
    terms = choices * np.diff(stage.tables.starts)[usable].mean()
    return bool(terms <= min(_MOST_TERMS, _MOST_TERMS_BY_HORIZON * stage.effective_horizon**2))


def _equations(
    stage: Stage, outer: OuterSets, step: OuterStep, minmax: Floats | None, rounding: Floats
) -> _Falls:
    """For the multipliers of `step`, which was solved on `outer`. `rounding` is by state."""
    directions = outer.directions
    usable_rows = np.flatnonzero(step.usable)
    first_rows = np.arange(stage.num_states + 1) * stage.num_joint_actions
    usable_starts = usable_rows.searchsorted(first_rows)
    choice_cuts, places = spans(usable_starts, directions.states)
    terms = direction_terms(
        stage, step.answers.multipliers, choice_cuts, usable_rows[places], directions.vectors
    )

    next_states = stage.next_states[terms.signals]
    supports = outer.supports(next_states, terms.coefficients)
    credible = minmax is None
    threats = _Threats(outer.sets.least if minmax is None else minmax, directions.starts, credible)
    slacks = outer.bounds[choice_cuts] - terms.constants - rounding[directions.states[choice_cuts]]
    term_starts, cuts, weights = _weighted_cuts(
        terms, next_states, supports, threats, rounding, slacks
    )
    widths = (outer.sets.most - outer.sets.least).sum(axis=1)
    return _Falls(
        choice_starts=starts_of(np.diff(usable_starts)[directions.states]),
        slacks=slacks,
        term_starts=term_starts,
        cuts=cuts,
        weights=weights,
        # A set's widths add up to at least its diameter, so twice that is surely past it.
        limits=2 * widths[directions.states],
    )


@tiered_kernel
def _weighted_cuts(
    terms: Terms,
    next_states: Ints,
    supports: Supports,
    threats: _Threats,
    rounding: Floats,
    slacks: Floats,
) -> tuple[Ints, Ints, Floats]:
    """The `term_starts`, `cuts` and `weights` of (1). It takes each term's value from `slacks`.

    `next_states` and `supports` go by the Lagrangians' `terms`, and `rounding` by state.
    """
    starts = np.zeros(len(slacks) + 1, np.int64)
    cuts = np.empty(2 * supports.cuts.size, np.int64)
    weights = np.empty(len(cuts))
    count = 0
    term = 0
    for choice in range(len(slacks)):
        total = 0.0
        while term < len(next_states) and terms.owners[term] == choice:
            t = next_states[term]
            total += supports.bounds[term]
            for i in range(supports.cuts.shape[1]):
                threat_weight = terms.threat_weights[term, i]
                allowance = (abs(terms.coefficients[term, i]) + threat_weight) * rounding[t]
                total += allowance - threat_weight * threats.values[t, i]
                if supports.weights[term, i] != 0.0:
                    cuts[count] = supports.cuts[term, i]
                    weights[count] = supports.weights[term, i]
                    count += 1
                if threats.are_credible and threat_weight != 0.0:
                    cuts[count] = threats.first_cuts[t] + i
                    weights[count] = threat_weight
                    count += 1
            term += 1
        slacks[choice] -= total
        starts[choice + 1] = count
    return starts, cuts[:count], weights[:count]


def _sweeps(stage: Stage, equations: _Falls) -> int:
    affordable = _LEAST_SWEEPS + _TERMS_READ / (len(equations.cuts) + 1)
    return int(min(affordable, _MOST_HORIZONS * stage.effective_horizon))


@in_place_kernel
def _sweep(equations: _Falls, sweeps: int, tolerance: float, falls: Floats) -> None:
    """Raise `falls` by Gauss–Seidel sweeps of (1), until none rises by more than `tolerance`."""
    choice_starts, slacks, term_starts, cuts, weights, limits = equations
    for _ in range(sweeps):
        largest_rise = 0.0
        for j in range(len(falls)):
            fall = limits[j]
            for choice in range(choice_starts[j], choice_starts[j + 1]):
                total = slacks[choice]
                own_weight = 0.0
                if total < fall:  # The terms can only add to it.
                    for term in range(term_starts[choice], term_starts[choice + 1]):
                        if cuts[term] == j:
                            own_weight += weights[term]
                        else:
                            total += weights[term] * falls[cuts[term]]
                # The cut's own fall is on both sides, and is solved for. With a weight of 1 or
                # more, the joint action either keeps it where it is, or sets it no limit.
                if own_weight < 1.0:
                    fall = min(fall, total / (1.0 - own_weight))
                elif not total + (own_weight - 1.0) * falls[j] > 0.0:
                    fall = 0.0
            if fall > falls[j]:
                largest_rise = max(largest_rise, fall - falls[j])
                falls[j] = fall
        if largest_rise <= tolerance:
            break
