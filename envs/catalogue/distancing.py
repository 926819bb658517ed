"""A congestion game with a state."""

import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.from_arrays import MOST_PLAYERS, require_table_room
from markov_ce.envs.tabular.game import TabularGame

WEIGHTS = np.array([1, 2, 4, 6])
PENALTY = 100


@describe_shared_options
def distancing(*, players: int = 8, horizon: float = 5, discount: float = 1.0) -> TabularGame:
    """Crowds pay, but bring on costly distancing (Leonardos et al. 2021).

    Each player picks one of four sites, whose weights are 1, 2, 4 and 6. It gets its site's weight
    times the site's head count, less 100 in the state `"distancing"`. That state begins when a site
    holds over half the players, and ends when none holds over a quarter. Play starts in the state
    `"safe"`.

    Known values: in a game of one step, 8 players do best to crowd the best site, for 48 each.

    Parameters
    ----------
    players
        How many. The tables grow fourfold with each.
    """
    players = whole_number(players, "players", least=1)
    require_table_room(2, [len(WEIGHTS)] * min(players, MOST_PLAYERS + 1))
    sites = np.moveaxis(np.indices([len(WEIGHTS)] * players), 0, -1)
    heads = np.stack([(sites == site).sum(axis=-1) for site in range(len(WEIGHTS))], axis=-1)
    gains = np.take_along_axis(WEIGHTS * heads, sites, axis=-1)
    crowd = heads.max(axis=-1)
    distanced = np.stack([crowd > players / 2, crowd > players / 4])
    return TabularGame.from_arrays(
        np.stack([gains, gains - PENALTY]),
        np.stack([~distanced, distanced], axis=-1),
        horizon=horizon,
        discount=discount,
        state_names=["safe", "distancing"],
        action_names=[["A", "B", "C", "D"]] * players,
    )
