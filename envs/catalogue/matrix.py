"""Two-player matrix games, played once or repeated with no memory."""

from collections.abc import Sequence

import numpy as np

from markov_ce.envs.tabular.game import TabularGame


def chicken(*, horizon: int = 1, discount: float = 1.0) -> TabularGame:
    """Chicken. The welfare of its correlated equilibria runs from 7.2 to 10.5."""
    payoffs = [[(6, 6), (2, 7)], [(7, 2), (0, 0)]]
    return _matrix_game(payoffs, ["swerve", "dare"], horizon, discount)


def _matrix_game(
    payoffs: Sequence[Sequence[tuple[int, int]]], actions: list[str], horizon: int, discount: float
) -> TabularGame:
    return TabularGame.from_arrays(
        [payoffs],
        np.ones((1, len(actions), len(actions), 1)),
        horizon=horizon,
        discount=discount,
        player_names=["row", "column"],
        action_names=[actions, actions],
    )
