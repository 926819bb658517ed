"""The value of a cell in which some policies are `MixturePolicy`s, each with an index of its own.

Let `d_h(j, s)` be the chance of the state `s` and of the factors' indices `j = (j_1, ..., j_g)` at
step `h`. Each index moves down by itself, as in the paper's Algorithm 2. Then the factors play
their rounds `j`, which gives the step's expected rewards and `d_{h+1}`. A Markov factor has one
round. An infinite-horizon game is followed until what is left is below rounding.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.conversion import tables_of
from markov_ce.policies.draws import log_weight_totals
from markov_ce.policies.factors import Factor

# The most chances of indices, a state and a joint action: at one step, and at all steps together.
_MOST_ENTRIES = 2 * 10**7
_MOST_WORK = 10**9


def fits(spec: GameSpec, factors: Sequence[Factor]) -> bool:
    """Whether `values_with_indices` takes no more than seconds."""
    indices = math.prod(factor.rounds for factor in factors)
    entries = indices * spec.num_states * math.prod(spec.action_counts)
    return entries <= _MOST_ENTRIES and entries * _steps(spec) <= _MOST_WORK


def values_with_indices(game: MarkovGame, factors: Sequence[Factor]) -> Floats:
    """Each player's value, `[n]`."""
    spec = game.spec
    tables = tables_of(game, "Exact cross-play")
    chances = spec.initial.reshape(*[1] * len(factors), -1)
    values = np.zeros(spec.num_players)
    for step in range(_steps(spec)):
        for axis, factor in enumerate(factors):
            chances = _with_index_drawn(chances, axis, factor, step)
        played = _played(chances, factors, step, spec.num_players)
        by_row = played.reshape(-1, spec.num_states * math.prod(spec.action_counts))
        rewards, successors = tables.at(step)
        values += spec.discounts**step * (rewards @ by_row.sum(axis=0))
        chances = (by_row @ successors.matrix(spec.num_states)).reshape(chances.shape)
    return values


def _steps(spec: GameSpec) -> int:
    if not spec.endless:
        return spec.steps
    discount = max(spec.discounts.max(), sys.float_info.min)
    return math.ceil(math.log(sys.float_info.epsilon) / math.log(discount))


def _with_index_drawn(chances: Floats, axis: int, factor: Factor, step: int) -> Floats:
    """Move one factor's index from `t` to `j ≤ t` with the chance `α_t^j` (equation 2).

    That is a walk down from `t`, which stops at each `j` with the chance `α_j`.
    """
    before = np.moveaxis(chances, axis, 0)
    if step % factor.period == 0:  # The index starts again from the last round.
        totals = before.sum(axis=0)
        before = np.zeros((factor.rounds, *totals.shape))
        before[-1] = totals
    passing = np.append(0.0, np.exp(-np.diff(log_weight_totals(factor.period, factor.rounds))))
    after = np.empty_like(before)
    walking = np.zeros(before.shape[1:])
    for index in reversed(range(factor.rounds)):
        walking = walking + before[index]
        after[index] = (1 - passing[index]) * walking
        walking = passing[index] * walking
    return np.moveaxis(after, 0, axis)


def _played(chances: Floats, factors: Sequence[Factor], step: int, players: int) -> Floats:
    """From `[T_1, ..., T_g, S]` to `[T_1, ..., T_g, S, A_1, ..., A_n]`."""
    state_axis = players
    index_axes = list(range(players + 1, players + 1 + len(factors)))
    operands: list[Any] = [chances, [*index_axes, state_axis]]
    for axis, factor in zip(index_axes, factors, strict=True):
        operands += [factor.at(step), [axis, state_axis, *factor.seats]]
    return np.einsum(*operands, [*index_axes, state_axis, *range(players)])
