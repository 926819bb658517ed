"""Firms that sell one good, and would gain by colluding."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from markov_ce._support.checks import real_array, real_number, whole_number
from markov_ce.envs.catalogue.options import describe_shared_options, firm_names
from markov_ce.envs.tabular.from_arrays import require_table_room
from markov_ce.envs.tabular.game import TabularGame


@describe_shared_options
def cournot(
    *,
    firms: int = 2,
    quantities: int = 13,
    demand: float = 12.0,
    cost: float = 0.0,
    horizon: float = math.inf,
    discount: float = 0.9,
) -> TabularGame:
    """Firms choose how much to make, and the price clears the market.

    The price is `demand` less the total quantity, or 0 if that is negative.

    Known values: two firms each make 4 in the one-shot Nash equilibrium and earn 16 a step. If
    they collude, each makes 3 and earns 18. With `n` firms and any quantities, each would earn
    `(demand − cost)²/(n + 1)²` in the first case and `(demand − cost)²/4n` in the second.

    Parameters
    ----------
    firms
        How many there are.
    quantities
        How many a firm may choose from. They are 0, 1, 2 and so on.
    demand, cost
        The price at which nothing is sold, and what it costs to make one unit.
    """
    count = whole_number(quantities, "quantities", least=1)
    counts = [count] * whole_number(firms, "firms", least=1)
    require_table_room(1, counts)
    made = np.moveaxis(np.indices(counts), 0, -1)
    price = (real_number(demand, "demand", least=0) - made.sum(axis=-1, keepdims=True)).clip(0)
    return TabularGame.from_arrays(
        (made * (price - real_number(cost, "cost", least=0)))[None],
        np.ones((1, *counts, 1)),
        horizon=horizon,
        discount=discount,
        player_names=firm_names(firms),
    )


@describe_shared_options
def bertrand(
    *,
    firms: int = 2,
    prices: int = 11,
    sizes: float | Sequence[float] = (1, 2),
    horizon: float = math.inf,
    discount: float = 0.9,
) -> TabularGame:
    """Firms set prices, in a market whose size is drawn at each step (Rotemberg and Saloner 1986).

    The state is the size, which the firms see before they choose. Those with the lowest price `p`
    share a demand of `size · (1 − p)` equally, and the good costs nothing to make.

    Known values: a monopolist charges 0.5. Undercutting it pays most in a boom, so two firms can
    always charge it only from a discount of 0.5665 up, and just below that they charge less in the
    boom. With one size, `n` firms can from `1 − 0.25/(0.2475 n)` up.

    Parameters
    ----------
    firms
        How many there are.
    prices
        How many a firm may choose from. They are evenly spaced from 0 to 0.5.
    sizes
        The market's sizes, which are equally likely. One number gives a market with no shocks.
    """
    markets = np.atleast_1d(real_array(sizes, "sizes"))
    if markets.ndim > 1 or not 0 < len(np.unique(markets[markets > 0])) == len(markets):
        raise ValueError(f"sizes must be positive numbers that all differ, not {sizes!r}.")
    counts = [whole_number(prices, "prices", least=2)] * whole_number(firms, "firms", least=1)
    require_table_room(len(markets), counts, len(markets))
    grid = np.linspace(0, 0.5, prices).round(12)
    charged = grid[np.moveaxis(np.indices(counts), 0, -1)]
    sells = charged == charged.min(axis=-1, keepdims=True)
    profits = sells * charged * (1 - charged) / sells.sum(axis=-1, keepdims=True)
    return TabularGame.from_arrays(
        np.multiply.outer(markets, profits),
        np.full((len(markets), *counts, len(markets)), 1 / len(markets)),
        horizon=horizon,
        initial=np.full(len(markets), 1 / len(markets)),
        discount=discount,
        player_names=firm_names(firms),
        state_names=markets.tolist(),
        action_names=[grid.round(6).tolist()] * firms,
    )


@describe_shared_options
def green_porter(
    *,
    quantities: int = 5,
    prices: int = 4,
    noise: float = 0.5,
    horizon: float = math.inf,
    discount: float = 0.9,
) -> TabularGame:
    """Two firms choose quantities in secret, and see only a noisy price (Green and Porter 1984).

    The price is 12 less the total quantity, plus a logistic shock with a mean of 0. Each firm is
    paid its expected revenue. The state is the last price, to the nearest of a few levels, and
    starts at the highest. Actions are hidden, so a low price may be bad luck or cheating.

    Known values: each makes 4 and earns 16 a step in the one-shot Nash equilibrium. If they
    collude, each makes 3 and earns 18. No equilibrium pays that, since it needs price wars.

    Parameters
    ----------
    quantities
        How many a firm may choose from. They are evenly spaced from 2 up to, but not including, 7.
    prices
        How many levels can be told apart. They divide the range from 2 to 8 evenly.
    noise
        The scale of the shock. Its standard deviation is 1.81 times that.
    """
    count = whole_number(quantities, "quantities", least=1)
    states = whole_number(prices, "prices", least=1)
    require_table_room(states, [count, count], states)
    grid, edges = np.linspace(2, 7, count, endpoint=False), np.linspace(2, 8, states + 1)
    made = grid[np.moveaxis(np.indices((count, count)), 0, -1)]
    price = 12 - made.sum(axis=-1, keepdims=True)
    below = expit((edges[1:-1] - price) / real_number(noise, "noise", least=0.001))
    return TabularGame.from_arrays(
        np.broadcast_to(made * price, (states, *made.shape)),
        np.broadcast_to(np.diff(below, prepend=0, append=1), (states, count, count, states)),
        horizon=horizon,
        initial=np.eye(states)[-1],
        discount=discount,
        monitoring="states",
        player_names=firm_names(2),
        state_names=[f"price {level:.4g}" for level in (edges[:-1] + edges[1:]) / 2],
        action_names=[grid.round(6).tolist()] * 2,
    )
