"""Firms that set prices, and can remember them."""

import itertools

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import whole_number
from markov_ce.envs.catalogue.options import describe_shared_options, firm_names
from markov_ce.envs.tabular.from_arrays import require_table_room
from markov_ce.envs.tabular.game import TabularGame

QUALITY, COST, DIFFERENTIATION = 2.0, 1.0, 0.25


@describe_shared_options
def pricing(
    *, firms: int = 2, prices: int = 15, horizon: float = 10, discount: float = 0.95
) -> TabularGame:
    """Bertrand competition with logit demand (Calvano et al. 2020).

    The firms set prices at once. Firm `i` sells `e_i / (1 + Σ_j e_j)`, where
    `e_i = exp((2 − p_i)/0.25)`, and earns `p_i − 1` on each unit. The state is the last prices, and
    any may start.

    Known values: if two firms' prices could be any numbers, the one-shot Nash equilibrium would
    charge 1.47293 and earn 0.22293 a step. A monopolist who owned both would charge 1.92498, and
    earn 0.33749 from each.

    Parameters
    ----------
    firms
        How many there are, from 2 up. The tables grow as `prices` to the power of twice this.
    prices
        How many a firm may choose from. They are evenly spaced, and pass the Nash and the monopoly
        price by a tenth of the distance between those.
    """
    count, n = whole_number(prices, "prices", least=2), whole_number(firms, "firms", least=2)
    require_table_room(states := count**n, [count] * n)
    nash, monopoly = _symmetric_price(n, owned=1), _symmetric_price(n, owned=n)
    margin = (monopoly - nash) / 10
    grid = np.linspace(nash - margin, monopoly + margin, count)
    charged = np.stack(np.meshgrid(*[grid] * n, indexing="ij"), axis=-1)
    profits, names = (charged - COST) * _demand(charged), grid.round(4).tolist()
    return TabularGame.from_arrays(
        np.broadcast_to(profits, (states, *profits.shape)),
        sparse.vstack([sparse.eye_array(states)] * states),
        horizon=horizon,
        initial=np.full(states, count**-n),
        discount=discount,
        player_names=firm_names(n),
        state_names=itertools.product(names, repeat=n),
        action_names=[names] * n,
    )


def _demand(prices: Floats) -> Floats:
    appeal = np.exp((QUALITY - prices) / DIFFERENTIATION)
    return appeal / (1 + appeal.sum(axis=-1, keepdims=True))


def _symmetric_price(firms: int, owned: int) -> float:
    """The common price at which an owner of so many of the firms gains nothing by a change."""

    def slope(price: float) -> float:
        return DIFFERENTIATION - (price - COST) * (1 - owned * _demand(np.full(firms, price))[0])

    return brentq(slope, COST, 2 * QUALITY)
