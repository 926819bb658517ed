"""Turning the values of the recursions into what users are told."""

import numpy as np

from markov_ce._support.arrays import Floats


def annuity(discount: float, horizon: int) -> Floats:
    """What a reward of 1 at every step is worth from each step on, `[H]`."""
    return np.cumsum(discount ** np.arange(horizon, dtype=np.float64))[::-1]


def rounding_allowance(horizon: int, largest_reward: float, rounds: int) -> float:
    """What a bound adds for rounding: a few last places of the largest value a step and a round.

    It is about 1e-12 of the reward range, so it only tells where rewards dwarf their differences
    and cannot be shifted. There it stops rounding from passing for convergence.
    """
    return float(np.finfo(np.float64).eps) * horizon * largest_reward * (8 * horizon + rounds)
