"""Many fishers, and one stock that regrows."""

import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce._support.memory import require_memory
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.structured.aggregative import AggregativeGame

LEVELS, COST, GROWTH, DEPLETION = 10, 0.04, 0.4, 0.6


@describe_shared_options
def commons(*, players: int = 10, horizon: float = 5, discount: float = 1.0) -> AggregativeGame:
    """Fishers send 0, 1 or 2 boats to a shared stock, which regrows.

    With a stock `s` from 1 to 10 and a share `e` of all boats out, a boat earns
    `(1 − e)·s/10 − 0.04`. So fishing alone always pays, and fishing in a full sea never does. The
    stock starts at 10. After each step it gains 0.4 of what it lacks and loses `0.6·e·s`, rounded
    up or down at random.

    It is this project's own example of an `AggregativeGame`, and has no published values.

    Parameters
    ----------
    players
        How many fishers, from 2.
    """
    count = whole_number(players, "players", least=2)
    require_memory(100 * LEVELS**2 * count, "This game", "Use fewer players.")
    stock, boats = np.arange(1, LEVELS + 1), np.arange(3)
    effort = np.linspace(0, 1, 2 * count + 1)
    catch = np.outer(stock / LEVELS, 1 - effort) - COST
    after = (stock + GROWTH * (LEVELS - stock))[:, None] - DEPLETION * np.outer(stock, effort)
    return AggregativeGame(
        np.tile(boats, (count, 1)),
        boats[:, None] * catch[:, None],
        (1 - abs(after[..., None] - stock)).clip(0),
        horizon=horizon,
        discount=discount,
        initial={LEVELS: 1.0},
        state_names=stock,
    )
