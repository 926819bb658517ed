"""Turning the values of the recursions into what users are told."""

import sys
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats

# If rewards lie further from 0 than this many times their range, `W − V` loses over ten bits.
FAR_FROM_ZERO = 1024


def discounted_steps(discount: Any, horizon: int, endless: bool = False) -> Floats:
    """What a reward of 1 at every step is worth from each step on: `[H]`, or `[n, 1] -> [n, H]`."""
    if endless:
        return np.ones(horizon) / (1 - discount)
    return np.cumsum(discount ** np.arange(horizon, dtype=np.float64), axis=-1)[..., ::-1]


def rounding_allowance(horizon: Any, largest_reward: Any, rounds: int) -> Any:
    """What a bound adds for rounding: a few last places of the largest value a step and a round.

    It is about 1e-12 of the reward range, so it only tells where rewards dwarf their differences
    and cannot be shifted. There it stops rounding from passing for convergence.
    """
    return sys.float_info.epsilon * horizon * largest_reward * (8 * horizon + rounds)


def reward_offsets(low: Any, high: Any) -> Floats:
    """What to take off rewards with these bounds, so that `W − V` keeps its digits.

    A shift would change a game that can end early. There 0 is within the bounds, so it gets none.
    """
    return np.where(abs(low) > FAR_FROM_ZERO * (high - low), low, 0.0)
