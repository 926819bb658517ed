"""Level-Based Foraging, from the env that exists to an equilibrium played in it.

Two players on a 4×4 grid must both stand by the food to lift it. It needs `pip install lbforaging`.
"""

from lbforaging.foraging import ForagingEnv

import markov_ce as mc


class Foraging(ForagingEnv):
    def __init__(self):
        levels = dict.fromkeys(["min_player_level", "max_player_level", "min_food_level"], 1)
        super().__init__(
            players=2,
            field_size=(4, 4),
            max_num_food=1,
            max_food_level=None,
            sight=4,
            max_episode_steps=50,
            force_coop=True,
            **levels,
        )

    def reset(self, seed=None, options=None):
        for player in self.players:
            player.position = None  # Or the start would depend on where the last episode ended.
        return super().reset(seed=seed, options=options)


def board(observations, step):
    """Either player sees the whole grid. Leaving out the step lets all steps share samples."""
    return tuple(observations["player_0"].astype(int).tolist())


if __name__ == "__main__":
    env = Foraging()
    # Only the start is random, so one play of each state and joint action is enough.
    game = mc.from_pettingzoo(env, horizon=4, discount=0.9, key=board, samples=1)
    solution = mc.solve_lp(game)
    played = mc.rollout(mc.indexed_env(env, game), solution.policy, episodes=3000)
    print(game, solution, played, sep="\n")
