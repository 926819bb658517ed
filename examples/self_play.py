"""Step independent agents by hand, with a learner of your own in one seat."""

import numpy as np

import markov_ce as mc


class RegretMatching:
    """Plays each action in proportion to its regret."""

    def start(self, seat, prediction, rng):
        return RegretMatchingState(seat)


class RegretMatchingState:
    def __init__(self, seat):
        self.legal = seat.legal
        self.regrets = np.zeros(seat.shape)

    def act(self):
        weights = (self.regrets + 1e-12) * self.legal
        return weights / weights.sum(axis=-1, keepdims=True)

    def observe(self, utility, decay):
        # Utilities arrive less their mean under our policy, so they are this round's regrets. They
        # value the next state by the agent's average over all rounds, not by this round's play.
        self.regrets = np.maximum(self.regrets + utility, 0)


env = mc.parallel_env(mc.make_game("soccer", horizon=5))
oracles = mc.make_oracles(env)
agents = [
    mc.Agent(oracles["player_0"], mc.LogBarrier()),
    mc.Agent(oracles["player_1"], RegretMatching()),
]

iterates = []
for t in range(1, 201):
    iterates.append([agent.act() for agent in agents])
    for agent in agents:
        agent.learn()
    if t % 50 == 0:
        print(f"iteration {t:3}: gaps", *(f"{agent.gap:.4f}" for agent in agents))

print("values", *(f"{agent.value:.4f}" for agent in agents))
print(mc.rollout(env, mc.MixturePolicy(iterates), episodes=2000))
