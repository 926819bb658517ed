"""Two firms that take turns to set their prices."""

import math
from typing import Any

from markov_ce._support.checks import whole_number
from markov_ce.envs.catalogue.options import describe_shared_options, firm_names
from markov_ce.envs.tabular.from_arrays import require_table_room
from markov_ce.envs.tabular.game import TabularGame


@describe_shared_options
def alternating_pricing(
    *, prices: int = 7, horizon: float = math.inf, discount: float = 0.9
) -> TabularGame:
    """Each price stands for two steps, and the firms move in turn (Maskin and Tirole 1988).

    The cheaper firm earns `p (6 − p)`, and a tie splits that. The state is the index of the firm
    that moves and its rival's price, which is the rival's one action. The first firm starts,
    against the monopoly price of 3.

    Known values: there are many Markov-perfect equilibria. In the *kinked demand curve* both stay
    at 3, which is worth 45 to the mover. In the *Edgeworth cycle* they undercut each other down to
    0 and then start again from 5, and a mover who faces 3 gets 26.2733.

    Parameters
    ----------
    prices
        How many a firm may choose from. They are 0, 1, 2 and so on, and the last takes the place
        of 6.
    """
    top = whole_number(prices, "prices", least=2) - 1
    require_table_room(2 * prices, [prices, prices])

    def actions(state: tuple[int, int]) -> list[list[int]]:
        return [list(range(prices)) if i == state[0] else [state[1]] for i in range(2)]

    def step(state: tuple[int, int], joint: tuple[int, int]) -> list[Any]:
        mover, low = state[0], min(joint)
        profits = [low * (top - low) / joint.count(low) * (price == low) for price in joint]
        return [(1.0, (1 - mover, joint[mover]), profits)]

    return TabularGame.from_rule(
        (0, top // 2), actions, step, horizon=horizon, discount=discount, player_names=firm_names(2)
    )
