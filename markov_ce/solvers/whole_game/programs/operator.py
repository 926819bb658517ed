"""The operator of Abreu, Pearce and Stacchetti (1990): a state's support, given the next sets.

For a direction `d`, the mediator draws a joint action `a` together with a *continuation*: for each
signal `t`, a continuation value `w(t)` in the set that follows `t`. With rewards `r`, discounts `γ`
and transitions `P`, it solves

    maximise    E d · Q(a)                                 Q(a) = r(a) + γ Σ_t P(t | a) w(t)    (1)
    subject to  E [D_i(b, a_-i) − Q_i(a); a_i is recommended to i] ≤ 0    for all i, a_i and b  (2)

The constraints (2) are the *incentive constraints*, and `D_i` is what player `i` gets by deviating:

    seen actions:    D_i(a') = r_i(a') + γ Σ_t P(t | a') T_i(t)       T_i is the threat to i    (3)
    hidden actions:  D_i(a') = r_i(a') + γ Σ_t P(t | a') w_i(t)                                 (4)

With multipliers `μ(i, a_i, b) ≥ 0` for (2), the Lagrangian of a joint action is

    L(a) = max over continuations of  d · Q(a) − Σ_{i,b} μ(i, a_i, b) (D_i(b, a_-i) − Q_i(a))   (5)

That is linear in each `w(t)`, with the coefficients

    λ(t) = γ P(t | a) (d + Σ_{i,b} μ e_i)  −  [if hidden]  γ Σ_{i,b} μ P(t | b, a_-i) e_i       (6)

So the best `w(t)` is the farthest point of its set along `λ(t)`. For any `μ ≥ 0`, the greatest
`L(a)` bounds the program from above, and its joint action is the next column to try.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import inlined, spliced
from markov_ce.envs.tabular.prepared import StepTables
from markov_ce.solvers.whole_game.geometry.polytopes import Corner, new_corner
from markov_ce.solvers.whole_game.geometry.sets import support
from markov_ce.solvers.whole_game.problem.rounding import LAST_DIGITS
from markov_ce.solvers.whole_game.problem.stage import Stage
from markov_ce.solvers.whole_game.programs.lookahead import Lookahead


class Deviations(NamedTuple):
    """Room for a list of deviations from one joint action. Its length is passed beside it."""

    players: Ints
    rows: Ints  # The row that is played instead.
    multipliers: Floats  # μ


class Continuation(NamedTuple):
    """Room for a continuation. Its *size*, the number of its signals, is passed beside it.

    The signals that may follow the joint action itself come first, in the order of its row.
    """

    signals: Ints  # By place.
    places: Ints  # By signal: its place, if it has one.
    coefficients: Floats  # [place, n + 1]: λ.
    values: Floats  # [place, n + 1]: w.
    points: Ints  # By place: the index of `w` among the next step's points.
    corner: Corner  # For finding `w` in a set of cuts.


def new_deviations(stage: Stage) -> Deviations:
    """A deviation may be listed for its own constraint, for a coarse one, and for its signals."""
    room = 3 * stage.num_players * stage.most_actions + 1
    return Deviations(np.zeros(room, np.int64), np.zeros(room, np.int64), np.zeros(room))


def new_continuation(stage: Stage, *, most_cuts: int = 0, with_deviations: bool) -> Continuation:
    """For sets of at most so many cuts or points, and perhaps for deviations' signals."""
    rows = 1 + stage.num_players * stage.most_actions if with_deviations else 1
    room = min(stage.most_signals * rows, len(stage.next_states)) + 1
    return Continuation(
        signals=np.zeros(room, np.int64),
        places=np.zeros(len(stage.next_states), np.int64),
        coefficients=np.zeros((room, stage.num_players + 1)),
        values=np.zeros((room, stage.num_players + 1)),
        points=np.zeros(room, np.int64),
        corner=new_corner(stage.num_players, most_cuts),
    )


@spliced
def lagrangian(
    stage: Stage,
    lookahead: Lookahead,
    row: int,
    direction: Floats,
    deviations: Deviations,
    deviation_count: int,
    continuation: Continuation,
) -> tuple[float, int]:
    """`L(a)` of (5), and the size of the best continuation, which it leaves in `continuation`."""
    tables = stage.tables
    deviation_values = tables.rewards if stage.hidden else lookahead.punished_values
    total = constant_terms(stage, deviation_values, row, direction, deviations, deviation_count)
    size = write_coefficients(
        tables, stage.hidden, row, direction, deviations, deviation_count, continuation
    )
    for place in range(size):
        most, point = support(
            lookahead.sets,
            stage.next_states[continuation.signals[place]],
            continuation.coefficients[place],
            continuation.values[place],
            stage.rounding,
            continuation.corner,
        )
        continuation.points[place] = point
        total += most
    return total, size


@inlined
def constant_terms(
    stage: Stage,
    deviation_values: Floats,
    row: int,
    direction: Floats,
    deviations: Deviations,
    deviation_count: int,
) -> float:
    """The terms of (5) that hold no continuation value, rounded up.

    `deviation_values[n, rows]` has the part of `D` that is among them.
    """
    rewards = stage.tables.rewards
    players = len(rewards)
    total = 0.0
    magnitude = 0.0
    for i in range(players + 1):
        term = direction[i] * (rewards[i, row] if i < players else stage.tie_breaks[row])
        total += term
        magnitude += abs(term)
    for m in range(deviation_count):
        i = deviations.players[m]
        loss = rewards[i, row] - deviation_values[i, deviations.rows[m]]
        term = deviations.multipliers[m] * loss
        total += term
        magnitude += abs(term)
    return total + LAST_DIGITS * magnitude


@inlined
def write_coefficients(
    tables: StepTables,
    hidden: bool,
    row: int,
    direction: Floats,
    deviations: Deviations,
    deviation_count: int,
    continuation: Continuation,
) -> int:
    """Write the signals and their `λ` of (6) to `continuation`, and give its size."""
    players = len(tables.discounts)
    coefficients = continuation.coefficients
    first = tables.starts[row]
    own_size = tables.starts[row + 1] - first
    for place in range(own_size):
        signal = tables.successors[first + place]
        chance = tables.chances[first + place]
        continuation.signals[place] = signal
        continuation.places[signal] = place
        for i in range(players):
            coefficients[place, i] = tables.discounts[i] * chance * direction[i]
        coefficients[place, players] = chance * direction[players]

    size = own_size
    for m in range(deviation_count):
        i = deviations.players[m]
        weight = tables.discounts[i] * deviations.multipliers[m]
        for place in range(own_size):
            coefficients[place, i] += weight * tables.chances[first + place]
        if hidden:
            other = deviations.rows[m]
            for entry in range(tables.starts[other], tables.starts[other + 1]):
                signal = tables.successors[entry]
                size = include_signal(continuation, signal, size)
                coefficients[continuation.places[signal], i] -= weight * tables.chances[entry]
    return size


@inlined
def include_signal(continuation: Continuation, signal: int, size: int) -> int:
    """Add a signal with `λ = 0`, unless the continuation has it. Give the new size."""
    place = continuation.places[signal]
    if place < size and continuation.signals[place] == signal:
        return size
    continuation.signals[size] = signal
    continuation.places[signal] = size
    for i in range(continuation.coefficients.shape[1]):
        continuation.coefficients[size, i] = 0.0
    return size + 1


@inlined
def evaluate_column(
    stage: Stage,
    punished_values: Floats,
    row: int,
    continuation: Continuation,
    values: Floats,
    gains: Floats,
) -> None:
    """For a row and its continuation, write `Q` of (1) to `values[n + 1]`, and `D − Q` to `gains`.

    `gains[i, b]` is for player `i`'s deviation to `b`. It is 0 if that is illegal or no deviation,
    or if it is only rounding. `punished_values` is as in `Lookahead`.
    """
    tables = stage.tables
    players = len(tables.discounts)
    s, joint = divmod(row, tables.actions.shape[1])
    places = continuation.places
    later = continuation.values
    values[players] = stage.tie_breaks[row] + _expected(tables, row, places, later, players)
    for i in range(players):
        discount = tables.discounts[i]
        values[i] = tables.rewards[i, row] + discount * _expected(tables, row, places, later, i)
        for b in range(gains.shape[1]):
            other = row + (b - tables.actions[i, joint]) * tables.strides[i]
            gain = 0.0
            if other != row and tables.legal[s, i, b]:
                deviating = punished_values[i, other]
                if stage.hidden:
                    next_value = _expected(tables, other, places, later, i)
                    deviating = tables.rewards[i, other] + discount * next_value
                if abs(deviating - values[i]) > stage.rounding + LAST_DIGITS * abs(deviating):
                    gain = deviating - values[i]
            gains[i, b] = gain


@inlined
def _expected(tables: StepTables, row: int, places: Ints, values: Floats, i: int) -> float:
    """`Σ_t P(t | row) w_i(t)`, from a continuation's `places` and `values`."""
    total = 0.0
    for entry in range(tables.starts[row], tables.starts[row + 1]):
        total += tables.chances[entry] * values[places[tables.successors[entry]], i]
    return total
