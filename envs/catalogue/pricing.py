"""Two firms that set prices, and can remember them."""

import itertools

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import whole_number
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.from_arrays import require_table_room
from markov_ce.envs.tabular.game import TabularGame

QUALITY, COST, DIFFERENTIATION = 2.0, 1.0, 0.25


@describe_shared_options
def pricing(*, prices: int = 15, horizon: float = 10, discount: float = 0.95) -> TabularGame:
    """Bertrand competition with logit demand (Calvano et al. 2020).

    Two firms set prices at once. Firm `i` sells `e_i / (1 + e_1 + e_2)`, where
    `e_i = exp((2 − p_i)/0.25)`, and earns `p_i − 1` on each unit. The state is the last pair of
    prices, and any pair may start.

    Known values: if prices could be any numbers, the one-shot Nash equilibrium would charge 1.47293
    and earn 0.22293 a step. A monopolist who owned both firms would charge 1.92498, and earn
    0.33749 from each.

    Parameters
    ----------
    prices
        How many a firm may choose from. They are evenly spaced, and pass the Nash and the monopoly
        price by a tenth of the distance between those.
    """
    count = whole_number(prices, "prices", least=2)
    require_table_room(count**2, [count, count])
    nash, monopoly = _symmetric_price(firms=1), _symmetric_price(firms=2)
    margin = (monopoly - nash) / 10
    grid = np.linspace(nash - margin, monopoly + margin, count)
    pairs = np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=-1)
    profits, names = (pairs - COST) * _demand(pairs), grid.round(4).tolist()
    return TabularGame.from_arrays(
        np.broadcast_to(profits, (count**2, *profits.shape)),
        sparse.vstack([sparse.eye_array(count**2)] * count**2),
        horizon=horizon,
        initial=np.full(count**2, count**-2),
        discount=discount,
        player_names=["firm 1", "firm 2"],
        state_names=itertools.product(names, names),
        action_names=[names, names],
    )


def _demand(pairs: Floats) -> Floats:
    appeal = np.exp((QUALITY - pairs) / DIFFERENTIATION)
    return appeal / (1 + appeal.sum(axis=-1, keepdims=True))


def _symmetric_price(firms: int) -> float:
    """The common price at which an owner of this many of the firms gains nothing by a change."""

    def slope(price: float) -> float:
        return DIFFERENTIATION - (price - COST) * (1 - firms * _demand(np.full(2, price))[0])

    return brentq(slope, COST, 2 * QUALITY)
