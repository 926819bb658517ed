"""Envs as users write them, which know nothing of this library."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


def timeless(observations, step):
    return observations["a"]


class Counter(ParallelEnv):
    """Both agents get `pay(step)` until the limit. If `private`, each sees its own last action."""

    def __init__(self, pay=lambda step: 1, limit=50, terminates=False, private=False):
        self.pay, self.limit, self.terminates, self.private = pay, limit, terminates, private
        self.possible_agents = ["a", "b"]

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.steps = ["a", "b"], 0
        return {"a": 0, "b": 0}, {"a": {}, "b": {}}

    def step(self, actions):
        self.steps += 1
        over = self.steps >= self.limit
        self.agents = [] if over else self.agents
        rest = self.pay(self.steps), over and self.terminates, over and not self.terminates, {}
        seen = {agent: action * self.private for agent, action in actions.items()}
        return seen, *(dict.fromkeys("ab", part) for part in rest)


class Tables(ParallelEnv):
    """Random tables, with noisy rewards and actions that count from 1. State 3 ends the game."""

    def __init__(self, seed=0, limit=50, terminates=False, noise=0.5):
        rng = np.random.default_rng(seed)
        self.rewards, self.moves = rng.random((4, 2, 3, 2)), rng.dirichlet([3, 3, 3, 1], (4, 2, 3))
        self.start, self.possible_agents, self.metadata = [0.7, 0.3, 0, 0], ["a", "b"], {}
        self.limit, self.terminates, self.noise, self.total_steps = limit, terminates, noise, 0
        self.spaces = {"a": spaces.Discrete(2, start=1), "b": spaces.Discrete(3, start=1)}
        self.states = spaces.Discrete(4)

    def action_space(self, agent):
        return self.spaces[agent]

    def observation_space(self, agent):
        return self.states

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.steps, self.s = ["a", "b"], 0, int(self.rng.choice(4, p=self.start))
        return dict.fromkeys("ab", self.s), {"a": {}, "b": {}}

    def step(self, actions):
        assert all(actions[agent] in self.spaces[agent] for agent in "ab")
        row = self.s, actions["a"] - 1, actions["b"] - 1
        paid = self.rewards[row] + self.noise * (2 * self.rng.integers(2) - 1)
        self.s = int(np.searchsorted(self.moves[row].cumsum(), self.rng.random()))
        self.steps, self.total_steps = self.steps + 1, self.total_steps + 1
        cut = self.steps >= self.limit
        ended = self.s == 3 or (cut and self.terminates)
        self.agents = [] if ended or cut else self.agents
        seen, *flags = (dict.fromkeys("ab", part) for part in (self.s, ended, cut and not ended))
        return seen, dict(zip("ab", paid, strict=True)), *flags, {"a": {}, "b": {}}

    def arrays(self, game):
        """The true rewards, transitions and start, in the order of the imported game's states."""
        order = [3 if state is None else state for state in game.states]
        return self.rewards[order], self.moves[order][..., order], np.take(self.start, order)


class Takeaway(AECEnv):
    """Agents take one or two of the sticks in turn, and get a point for each.

    Taking two from five gives another turn, and who takes the last gets 10. Agent c leaves after
    its first move. `show(env, agent)` is an observation, and `luck` is the chance of a stick more.
    """

    def __init__(self, sticks=7, show=lambda env, agent: (env.left, len(env.agents)), luck=0.0):
        self.sticks, self.show, self.luck = sticks, show, luck
        self.possible_agents, self.rng = ["a", "b", "c"], np.random.default_rng(0)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return self.show(self, agent)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.left = ["a", "b", "c"], "c", self.sticks
        self.terminations, self.truncations = (dict.fromkeys("abc", False) for _ in range(2))
        self.rewards, self._cumulative_rewards = (dict.fromkeys("abc", 0) for _ in range(2))
        self.infos, self.last_move = {agent: {} for agent in "abc"}, None

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        taken, again = min(action + 1, self.left), self.left == 5 and action == 1
        self.left, self.last_move = self.left - taken + (self.rng.random() < self.luck), action
        self.rewards = dict.fromkeys(self.agents, 0) | {mover: taken + 10 * (self.left == 0)}
        self.terminations = {a: self.left == 0 or a == "c" for a in self.agents}
        self.agent_selection = mover if again else "b" if mover == "a" else "a"
        self._cumulative_rewards[mover] = 0
        self._accumulate_rewards()
        self._deads_step_first()
