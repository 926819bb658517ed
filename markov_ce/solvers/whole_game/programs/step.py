"""One step back: the operator applied to the next outer sets, and to the next inner ones.

The operator is monotone: larger next sets, with harsher threats, give larger sets. So outer sets
give outer sets, and inner ones give inner ones.

With credible threats, a player who deviates gets its least value in the next set, and `minmax` is
None. With any threats it gets its minmax value, and `minmax[S, n]` has those of the next step.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce.solvers.whole_game.geometry.directions import Directions, axes
from markov_ce.solvers.whole_game.geometry.outer import OuterSets
from markov_ce.solvers.whole_game.geometry.sets import NO_POINT, Sets, farthest_points, hulls
from markov_ce.solvers.whole_game.problem.rounding import LostDigitsError
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.generation import Task
from markov_ce.solvers.whole_game.programs.lookahead import look_ahead, without_dominated_rows
from markov_ce.solvers.whole_game.programs.lotteries import Lotteries
from markov_ce.solvers.whole_game.programs.solving import Answers, solve_programs

# A bound holds however far its program breaks the constraints. So that may take a share of the
# optimality tolerance, up to this many times its usual feasibility tolerance, which saves pivots.
_INFEASIBLE_SHARE = 0.01
_MOST_TOLERANCES = 100
# Threats that differ by this many times the rounding are equally harsh.
_THREAT_ROUNDINGS = 100


class OuterStep(NamedTuple):
    """One step's outer sets. The points of their programs need not be any equilibrium's."""

    outer: OuterSets
    answers: Answers
    usable: Bools  # The rows that an equilibrium may recommend.


class InnerStep(NamedTuple):
    """One step's inner sets, whose points are those of the answers."""

    sets: Sets
    answers: Answers
    switching_cost: float = 0.0  # That which its programs had.
    # If the sets were grown (see `fixed_point.growing`): the sets that their lotteries continue in,
    # then those that these continue in, and so on. The last continues in itself.
    layers: tuple["InnerStep", ...] = ()


def outer_step(
    stage: Stage,
    next_sets: Sets,
    minmax: Floats | None,
    usable: Bools,
    directions: Directions,
    tolerance: float,
    headroom: float = 0.0,
) -> OuterStep:
    """Cuts along `directions`, which may be loose by `tolerance`.

    They are true if `next_sets` are outer sets, `minmax` is a lower bound, and the rows that are
    not `usable` are in no equilibrium. `headroom` is as in `Task`.
    """
    threats = next_sets.least if minmax is None else minmax
    lookahead = look_ahead(stage, next_sets, threats, usable, credible=minmax is None)
    lookahead = without_dominated_rows(stage, lookahead)
    usual = stage.feasibility_tolerance
    infeasibility = min(max(usual, _INFEASIBLE_SHARE * tolerance), _MOST_TOLERANCES * usual)
    task = Task(
        directions=directions,
        tie_weight=0.0,
        optimality_tolerance=tolerance,
        feasibility_tolerance=infeasibility,
        incumbents=Lotteries.empty(len(directions.states)),
        switching_cost=0.0,
        headroom=headroom,
    )
    answers = solve_programs(stage, lookahead, task)
    return OuterStep(_outer_sets(stage, directions, answers.bounds), answers, lookahead.usable)


def inner_step(
    stage: Stage,
    next_sets: Sets,
    minmax: Floats | None,
    bounded: OuterStep,
    tie_weight: float,
    incumbents: Lotteries | None = None,
    switching_cost: float = 0.0,
) -> InnerStep:
    """Points along the directions of `bounded`, with continuation values in `next_sets`.

    It keeps to the rows that `bounded` uses, so that its multipliers explain those bounds too.
    `generation` says what incumbents and their switching cost are.
    """
    threats = next_sets.least if minmax is None else np.fmin(minmax, next_sets.least)
    lookahead = look_ahead(stage, next_sets, threats, bounded.usable, credible=minmax is None)
    directions = bounded.outer.directions
    task = _inner_task(stage, directions, tie_weight, incumbents, switching_cost)
    answers = solve_programs(stage, lookahead, task)
    return InnerStep(hulls(directions, answers.points), answers, switching_cost)


def only_step(stage: Stage, usable: Bools, directions: Directions, tie_weight: float) -> OuterStep:
    """The cuts of a game with one step, from programs whose answers serve its inner sets too.

    They can, since every continuation value and threat is 0.
    """
    final_directions = Directions.shared(axes(stage.num_players), stage.num_states)
    final_sets = hulls(final_directions, np.zeros(final_directions.vectors.shape))
    lookahead = look_ahead(stage, final_sets, final_sets.least, usable, credible=True)
    lookahead = without_dominated_rows(stage, lookahead)
    answers = solve_programs(stage, lookahead, _inner_task(stage, directions, tie_weight))
    # The programs' bounds count the tie-break scores, which may have lowered them by this much.
    tie_loss = -tie_weight * stage.tie_breaks.min(initial=0.0)
    is_terminal = stage.tables.terminal[directions.states]
    bounds = np.where(is_terminal, 0.0, answers.bounds + tie_loss)
    return OuterStep(_outer_sets(stage, directions, bounds), answers, lookahead.usable)


def _outer_sets(stage: Stage, directions: Directions, bounds: Floats) -> OuterSets:
    # With private recommendations there is always an equilibrium.
    if not (stage.public or np.isfinite(bounds).all()):
        raise LostDigitsError
    return OuterSets(directions, bounds, stage.rounding)


def _inner_task(
    stage: Stage,
    directions: Directions,
    tie_weight: float,
    incumbents: Lotteries | None = None,
    switching_cost: float = 0.0,
) -> Task:
    return Task(
        directions=directions,
        tie_weight=tie_weight,
        optimality_tolerance=switching_cost,  # No smaller gain would be taken up.
        feasibility_tolerance=stage.feasibility_tolerance,
        incumbents=incumbents or Lotteries.empty(len(directions.states)),
        switching_cost=switching_cost,
    )


def threat_points(sets: Sets, minmax: Floats | None, rounding: float) -> Ints:
    """Each player's worst point `[S, n]`, or `NO_POINT` if none is as harsh as its `minmax`."""
    states, players = sets.least.shape
    tie_weight = _THREAT_ROUNDINGS * rounding
    vectors = np.tile(-np.eye(players), (states, 1))
    worst = farthest_points(sets, np.arange(states).repeat(players), vectors, tie_weight)
    harsh_enough = np.inf if minmax is None else minmax + tie_weight
    return np.where(sets.least <= harsh_enough, worst.reshape(states, players), NO_POINT)
