"""Markov policies in different seats make one Markov policy: the product of their marginals."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.memory import require_memory
from markov_ce.envs.protocol import MarkovGame
from markov_ce.policies.factors import Factor
from markov_ce.policies.joint import JointPolicy
from markov_ce.policies.product import ProductPolicy


def joined_policy(game: MarkovGame, factors: Sequence[Factor]) -> ProductPolicy | JointPolicy:
    """The policy in which the `factors`, which have one round each, draw independently."""
    spec = game.spec
    period = math.lcm(*[factor.period for factor in factors])
    is_stationary = period == 1
    steps = 0 if is_stationary else np.arange(period)
    tables = {factor.seats: factor.at(steps)[0] for factor in factors}
    if len(factors) == spec.num_players:
        return ProductPolicy([tables[seats] for seats in sorted(tables)])

    entries = period * spec.num_states * math.prod(spec.action_counts)
    require_memory(16 * entries, "A cell's joint policy", "Give agents in place of the policies.")
    operands: list[Any] = []
    for seats, table in tables.items():
        operands += [table, [..., *seats]]
    joint = np.einsum(*operands, [..., *range(spec.num_players)])
    return JointPolicy(joint, stationary=is_stationary)
