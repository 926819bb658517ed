"""The exact values of all the points, and a bound on the gap of a policy that starts at any.

It reads only the game and the lotteries. By the one-shot deviation principle, a player's gap is at
most the discounted sum, over the steps, of the most that it gains at any point by deviating once.

`evaluate` certifies one policy, on the nodes that it reaches. A payoff set promises a policy for
every point of every state, and this bounds them all in one pass, without making any.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Floats, Ints, owners_of, totals
from markov_ce._support.kernels import in_place_kernel
from markov_ce._support.threads import check_halt
from markov_ce.numerics.sparse import refined_fixed_point
from markov_ce.solvers.whole_game.geometry.sets import Sets
from markov_ce.solvers.whole_game.problem.problem import Problem
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.lookahead import look_ahead
from markov_ce.solvers.whole_game.programs.lotteries import Lotteries, recall_continuation
from markov_ce.solvers.whole_game.programs.operator import (
    Continuation,
    evaluate_column,
    new_continuation,
)
from markov_ce.solvers.whole_game.strategies.strategies import EVERYONE, Strategies

# For up to this many points, a dense system takes less time than setting up a sparse one.
_MOST_DENSE = 100


class Certificate(NamedTuple):
    """In working units."""

    values: Floats  # [points of the first step, n]
    gaps: Floats  # [n]


class _Room(NamedTuple):
    continuation: Continuation
    values: Floats  # [n + 1]: of one outcome.
    gains: Floats  # [n, b]: of one outcome.
    swap_gains: Floats  # [n, a, b]: of one lottery, from playing `b` whenever `a` is recommended.


def certify(problem: Problem, steps: list[Strategies]) -> Certificate:
    if problem.spec.endless:
        return _infinite_horizon(problem.stage(0), steps[0])
    return _finite_horizon(problem, steps)


def _infinite_horizon(stage: Stage, step: Strategies) -> Certificate:
    discounts = stage.tables.discounts
    rewards, moves = _obedient_play(stage, step, len(step.states))
    by_player = [
        _discounted_sums(moves, own_rewards, discount)
        for discount, own_rewards in zip(discounts, rewards.T, strict=True)
    ]
    values = np.transpose(by_player)
    gains = _largest_gains(stage, step, values, step.threats)
    return Certificate(rewards + discounts * (moves @ values), gains / (1 - discounts))


def _discounted_sums(moves: sparse.csr_array, rewards: Floats, discount: float) -> Floats:
    """`v = rewards + discount · moves @ v`, to the last digits."""
    if len(rewards) > _MOST_DENSE:
        return refined_fixed_point(discount * moves, rewards)
    system = np.eye(len(rewards)) - discount * moves.toarray()
    values = np.linalg.solve(system, rewards)
    return values + np.linalg.solve(system, rewards - system @ values)


def _finite_horizon(problem: Problem, steps: list[Strategies]) -> Certificate:
    # One point, which is worth 0, follows the last step.
    values = np.zeros((1, problem.num_players))
    threats = np.zeros_like(steps[-1].threats)
    last = steps[-1].lotteries
    last = last._replace(next_points=np.zeros_like(last.next_points))
    steps = [*steps[:-1], steps[-1]._replace(lotteries=last)]

    gaps = np.zeros(problem.num_players)
    for h in reversed(range(len(steps))):
        check_halt()
        stage = problem.stage(h)
        discounts = stage.tables.discounts
        rewards, moves = _obedient_play(stage, steps[h], len(values))
        gaps = _largest_gains(stage, steps[h], values, threats) + discounts * gaps
        values = rewards + discounts * (moves @ values)
        threats = steps[h].threats
    return Certificate(values, gaps)


def _obedient_play(
    stage: Stage, step: Strategies, next_count: int
) -> tuple[Floats, sparse.csr_array]:
    """Each point's expected rewards `[N, n]`, and its chances `[N, next_count]` of next points."""
    tables = stage.tables
    lotteries = step.lotteries
    count = len(step.states)
    owners = lotteries.owners()
    rows = lotteries.rows(stage, step.states)
    rewards = [totals(owners, lotteries.chances * own[rows], count) for own in tables.rewards]

    # A continuation begins with the signals that follow its own row, in the row's order. Any others
    # are for hidden deviations, and have no chance here.
    outcomes = owners_of(lotteries.continuation_starts)
    places = np.arange(len(outcomes)) - lotteries.continuation_starts[outcomes]
    entries = tables.starts[rows[outcomes]] + places
    is_own = entries < tables.starts[rows[outcomes] + 1]
    signal_chances = np.where(is_own, tables.chances.take(entries, mode="clip"), 0.0)
    chances = lotteries.chances[outcomes] * signal_chances
    item_starts = lotteries.continuation_starts[lotteries.starts]
    parts = (chances, lotteries.next_points, item_starts)
    return np.transpose(rewards), sparse.csr_array(parts, (count, next_count), copy=True)


def _largest_gains(stage: Stage, step: Strategies, next_values: Floats, threats: Ints) -> Floats:
    """The most `[n]` that each player gains by deviating once, at any point where it is to obey.

    `next_values[·, n]` are those of the next step's points, and `threats[S, n]` are among those.
    """
    players = stage.num_players
    actions = stage.most_actions
    columns = np.ascontiguousarray(next_values.T)
    threat_values = np.take_along_axis(next_values, threats, 0)
    next_sets = Sets(step.set_starts, columns, False, threat_values, threat_values)
    all_rows = np.ones(len(stage.tie_breaks), bool)
    lookahead = look_ahead(stage, next_sets, threat_values, all_rows, credible=True)
    room = _Room(
        continuation=new_continuation(stage, with_deviations=stage.hidden),
        values=np.zeros(players + 1),
        gains=np.zeros((players, actions)),
        swap_gains=np.zeros((players, actions, actions)),
    )
    rows = step.lotteries.rows(stage, step.states)
    gains = np.zeros((len(step.states), players))
    exact_stage = stage._replace(rounding=0.0)
    _find_gains(exact_stage, lookahead.punished_values, columns, step.lotteries, rows, room, gains)
    obeying = step.obeying[:, None]
    is_counted = (obeying == EVERYONE) | (obeying == np.arange(players))
    return gains.max(axis=0, where=is_counted, initial=0.0)


@in_place_kernel
def _find_gains(
    stage: Stage,
    punished_values: Floats,
    next_columns: Floats,
    lotteries: Lotteries,
    rows: Ints,
    room: _Room,
    found: Floats,
) -> None:
    """Add `Σ_a max_b swap_gains[i, a, b]` to `found[point, i]`. `rows` is by outcome.

    That serves public recommendations too, where all of a point's outcomes have one joint action.
    """
    continuation, values, gains, swap_gains = room
    players, actions = gains.shape
    for point in range(len(found)):
        first = lotteries.starts[point]
        end = lotteries.starts[point + 1]
        for outcome in range(first, end):
            recall_continuation(lotteries, outcome, next_columns, continuation)
            evaluate_column(stage, punished_values, rows[outcome], continuation, values, gains)
            for i in range(players):
                a = stage.tables.actions[i, lotteries.joints[outcome]]
                for b in range(actions):
                    swap_gains[i, a, b] += lotteries.chances[outcome] * gains[i, b]
        # Reading an action's gains clears them, so an action that comes twice counts once.
        for outcome in range(first, end):
            for i in range(players):
                a = stage.tables.actions[i, lotteries.joints[outcome]]
                most = 0.0
                for b in range(actions):
                    most = max(most, swap_gains[i, a, b])
                    swap_gains[i, a, b] = 0.0
                found[point, i] += most
