"""The size of a player's rewards, which scales its learner and sets its default target."""

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.units import reward_offsets, without_penalties


def reward_units(rewards: Floats, has_terminal: bool) -> tuple[float, float, float, float]:
    """The least, the greatest, the scale and the offset of one player's played rewards."""
    extremes = np.append(rewards, 0.0) if has_terminal else rewards
    low, high = float(extremes.min()), float(extremes.max())
    scale = high - low or 1.0
    # The range alone would let one huge penalty hide every other difference.
    deviations = abs(rewards - _lower_median(rewards)) if rewards.size else rewards
    beyond_rounding = deviations[deviations > 4 * np.spacing(max(-low, high))]
    if beyond_rounding.size:
        scale = min(scale, 4 * _lower_median(beyond_rounding))
    if len(usual := without_penalties(rewards)) < len(rewards):
        scale = min(scale, reward_units(usual, has_terminal)[2])
    return low, high, scale, float(reward_offsets(low, high))


def _lower_median(numbers: Floats) -> float:
    middle = (len(numbers) - 1) // 2
    return float(np.partition(numbers, middle)[middle])
