"""Two households that can insure each other, but cannot commit to it."""

import math

import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.from_arrays import require_table_room
from markov_ce.envs.tabular.game import TabularGame


@describe_shared_options
def risk_sharing(
    *, endowments: int = 2, grid: int = 20, horizon: float = math.inf, discount: float = 0.7
) -> TabularGame:
    """Insurance without commitment (Kocherlakota 1996).

    At each step one unit of a good is split at random, and the state is the first household's
    share. Each gives away some of its own share, and earns the square root of what it then has.

    Known values: with no gifts, each earns 0.5 a step on average. Full insurance, in which each
    always has half, earns 0.7071. It is an equilibrium from a discount of `2 − √2 = 0.5858` up.

    Parameters
    ----------
    endowments
        How many splits there are. They are evenly spaced from 0 to 1, and equally likely.
    grid
        How many gifts make up the distance between two splits.
    """
    states = whole_number(endowments, "endowments", least=2)
    units = (states - 1) * whole_number(grid, "grid", least=1)
    require_table_room(states, [units + 1] * 2, states)
    held, gifts = np.arange(states)[:, None] * grid, np.arange(units + 1)
    first = (held[..., None] - gifts[:, None] + gifts).clip(0, units)
    return TabularGame.from_arrays(
        np.sqrt(np.stack([first, units - first], axis=-1) / units),
        np.full((*first.shape, states), 1 / states),
        horizon=horizon,
        initial=np.full(states, 1 / states),
        legal=[gifts <= held, gifts <= units - held],
        discount=discount,
        player_names=["household 1", "household 2"],
        state_names=(held.ravel() / units).round(6).tolist(),
        action_names=[(gifts / units).round(6).tolist()] * 2,
    )
