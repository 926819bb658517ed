"""An OpenSpiel game in turns as a PettingZoo env, which shows each player its information state."""

import random

import numpy as np
import pyspiel
from gymnasium import spaces
from pettingzoo import AECEnv


class SpielEnv(AECEnv):
    def __init__(self, name):
        self.game, self.metadata = pyspiel.load_game(name), {}
        self.possible_agents = [f"player_{i}" for i in range(self.game.num_players())]

    def action_space(self, agent):
        return spaces.Discrete(self.game.num_distinct_actions())

    def observation_space(self, agent):
        return spaces.Text(500)

    def observe(self, agent):
        return self.spiel.information_state_string(self.possible_agents.index(agent))

    def reset(self, seed=None, options=None):
        self.rng, self.spiel = random.Random(seed), self.game.new_initial_state()
        self.agents = list(self.possible_agents)
        self.truncations = dict.fromkeys(self.agents, False)
        self._settle()

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.spiel.apply_action(action)
        return self._settle()

    def _settle(self):
        state = self.spiel
        while state.is_chance_node():
            state.apply_action(self.rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        self.agent_selection = self.agents[max(state.current_player(), 0)]
        self.terminations = dict.fromkeys(self.agents, state.is_terminal())
        self.rewards = dict(zip(self.agents, state.returns(), strict=True))
        self._cumulative_rewards = dict(self.rewards)
        self.infos = {agent: info_at(state, i) for i, agent in enumerate(self.agents)}


def info_at(state, player):
    return {"action_mask": np.array(state.legal_actions_mask(player), np.int8)}


def uniform(seed):
    rng = random.Random(seed)
    return lambda observation, info: rng.choice(np.flatnonzero(info["action_mask"]).tolist())


def exact_value(game, player, response):
    """Its value against uniform play. Where its table is silent, it plays uniformly too."""

    def value(state, history):
        if state.is_terminal():
            return state.returns()[player]
        if state.is_chance_node():
            return sum(p * value(state.child(a), history) for a, p in state.chance_outcomes())
        actions = state.legal_actions()
        if state.current_player() != player:
            return np.mean([value(state.child(a), history) for a in actions])
        if response is not None:
            view = state.information_state_string(player), info_at(state, player)
            history = [*history, response._views.find(*view)]
            chosen = response.table.get(response.memory.key(history))
            actions = actions if chosen is None else [chosen]
        return np.mean([value(state.child(a), [*history, a]) for a in actions])

    return value(game.new_initial_state(), [])
