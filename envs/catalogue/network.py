"""Many firms on a graph, choosing technologies."""

import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce._support.memory import require_memory
from markov_ce._support.seeds import stream
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.structured.polymatrix import PolymatrixGame

TECHNOLOGIES = ["red", "green", "blue"]


@describe_shared_options
def network(
    *, players: int = 20, horizon: float = 5, discount: float = 1.0, seed: int = 0
) -> PolymatrixGame:
    """Firms on a random graph copy their partners' technology and shun their rivals'.

    Each firm picks one of three technologies. The graph is two random rings, so a firm has four
    links. Each is a partner or, one time in three, a rival, and the other end may see it
    differently. Matching it gains or loses from 1/8 to 1/4. The state is the technology in fashion,
    which pays 1/4, and a firm's own taste adds up to 1/5, so the links can outweigh both. Half the
    time, a random firm's choice sets the fashion.

    It is this project's own example of a `PolymatrixGame`, and has no published values.

    Parameters
    ----------
    players
        How many firms, from 2.
    seed
        For the graph, the stakes and the tastes.
    """
    count, rng = whole_number(players, "players", least=2), stream(seed, "network")
    require_memory(9000 * count, "This game", "Use fewer players.")
    rings = [rng.permutation(count) for _ in range(2)]
    edges = np.vstack([np.c_[ring, np.roll(ring, shift)] for ring in rings for shift in (1, -1)])
    # A pair that is linked twice feels the same both times, so no two links cancel.
    _, pair = np.unique(edges, axis=0, return_inverse=True)
    signs = rng.choice([1, 1, -1], len(edges))[pair.ravel()]
    stakes, same = signs * rng.uniform(1 / 8, 1 / 4, len(edges)), np.eye(3)
    return PolymatrixGame(
        edges,
        stakes[:, None, None, None] * np.tile(same, (3, 1, 1)),
        np.tile((same[:, None] + same) / 2, (count, 1, 1, 1)),
        rewards=same / 4 + rng.uniform(0, 1 / 5, (count, 1, 3)),
        horizon=horizon,
        discount=discount,
        state_names=TECHNOLOGIES,
        action_names=[TECHNOLOGIES] * count,
    )
