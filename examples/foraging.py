"""Level-Based Foraging, from the env that exists to an equilibrium played in it.

Two players on a 4×4 grid must both stand by the food to lift it. It needs `pip install lbforaging`.
"""

from lbforaging.foraging import ForagingEnv
from pettingzoo import ParallelEnv

import markov_ce as mc


class Foraging(ParallelEnv):
    """lbforaging is a Gymnasium env with tuples. This gives it PettingZoo's dicts."""

    def __init__(self):
        levels = dict.fromkeys(["min_player_level", "max_player_level", "min_food_level"], 1)
        self.env = ForagingEnv(
            players=2,
            field_size=(4, 4),
            max_num_food=1,
            max_food_level=None,
            sight=4,
            max_episode_steps=50,
            force_coop=True,
            **levels,
        )
        self.possible_agents = ["left", "right"]

    def action_space(self, agent):
        return self.env.action_space[0]

    def observation_space(self, agent):
        return self.env.observation_space[0]

    def reset(self, seed=None, options=None):
        for player in self.env.players:
            player.position = None  # Or the start would depend on where the last episode ended.
        self.agents = list(self.possible_agents)
        return self.by_agent(self.env.reset(seed=seed)[0]), self.by_agent([{}, {}])

    def step(self, actions):
        seen, paid, ended, cut, _ = self.env.step([actions[agent] for agent in self.agents])
        self.agents = [] if ended or cut else self.agents
        return tuple(map(self.by_agent, [seen, paid, [ended] * 2, [cut] * 2, [{}, {}]]))

    def by_agent(self, values):
        return dict(zip(self.possible_agents, values, strict=True))


def board(observations, step):
    """Either player sees the whole grid. Leaving out the step lets all steps share samples."""
    return tuple(observations["left"].astype(int).tolist())


if __name__ == "__main__":
    env = Foraging()
    # Only the start is random, so one play of each state and joint action is enough.
    game = mc.from_pettingzoo(env, horizon=4, discount=0.9, key=board, samples=1, progress=True)
    solution = mc.solve_lp(game)
    played = mc.rollout(mc.indexed_env(env, game), solution.policy, episodes=3000)
    print(game, solution, played, sep="\n")
