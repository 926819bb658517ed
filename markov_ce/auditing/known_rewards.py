"""What is known of an env's rewards before any play, and the range of returns that follows.

If each of the `T` steps of an episode pays from `low` to `high`, then under the discount `γ` its
return lies between `low·Σ γ^t` and `high·Σ γ^t`, with `t` from 0 to `T − 1`.
"""

import math

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.envs.periods import episode_length
from markov_ce.play.length import paying_spec
from markov_ce.play.match import Match


def known_return_ranges(match: Match, discounts: Floats) -> Floats | None:
    """Each player's least and greatest return in the match's episodes, `[n, 2]`, if known."""
    spec = paying_spec(match.driver.env)
    if spec is None or match.game_env is None:
        return _declared_ranges(match, discounts)
    steps = min(match.max_cycles, episode_length(spec, match.game_env.max_cycles))
    discounted_steps = np.array([_geometric_sum(discount, steps) for discount in discounts])
    # In a game that can end early these bounds include 0, which is what the lost steps pay.
    return spec.payoff_bounds * discounted_steps[:, None]


def _declared_ranges(match: Match, discounts: Floats) -> Floats | None:
    """From what the env says of a whole episode's undiscounted return, as OpenSpiel's games do."""
    driver = match.driver
    ranges = driver.return_range()
    if ranges is None or (discounts.min() == 1 and driver.most_steps <= match.max_cycles):
        return ranges
    if driver.pays_only_at_end:  # A discount or a cut can only bring that one reward nearer to 0.
        return ranges.clip([-np.inf, 0.0], [0.0, np.inf])
    return None


def _geometric_sum(discount: float, steps: int) -> float:
    """`Σ γ^t` over so many steps, with all its digits even where `γ` is nearly 1."""
    if discount == 0:
        return 1.0
    if discount == 1:
        return float(steps)
    return -math.expm1(steps * math.log(discount)) / (1 - discount)
