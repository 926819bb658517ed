"""Audit two foragers who see only the cells next to them. It needs `pip install lbforaging`."""

import random

from lbforaging.foraging import ForagingEnv

import markov_ce as mc

NORTH, SOUTH, WEST, EAST, LOAD = range(1, 6)


class Foraging(ForagingEnv):
    def __init__(self):
        levels = dict.fromkeys(["min_player_level", "max_player_level", "min_food_level"], 1)
        super().__init__(
            players=2,
            field_size=(5, 5),
            max_num_food=1,
            max_food_level=1,
            sight=1,
            max_episode_steps=12,
            force_coop=False,
            **levels,
        )

    def reset(self, seed=None, options=None):
        for player in self.players:
            player.position = None  # Or the start would depend on where the last episode ended.
        return super().reset(seed=seed, options=options)


def forager(seed):
    """It loads food that is beside it, and otherwise wanders."""
    rng = random.Random(seed)

    def act(observation, info):
        food_row, food_column, food_level, row, column = observation[:5]
        is_beside = food_level > 0 and abs(food_row - row) + abs(food_column - column) == 1
        return LOAD if is_beside else rng.choice([NORTH, SOUTH, WEST, EAST])

    return act


if __name__ == "__main__":
    report = mc.audit(Foraging(), {"player_0": forager(0), "player_1": forager(1)}, steps=20_000)
    print(report)
