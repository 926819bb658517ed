"""`audit` of Stable-Baselines3 networks, with one copy of the env and with many.

uv run --group trainers python benchmarks/audit_copies.py [soccer] [simple_spread]
"""

import random
import sys
import time

import numpy as np
import torch
from mpe2 import simple_spread_v4
from stable_baselines3.common.policies import ActorCriticPolicy

import markov_ce as mc

COPIES = 64
SEEDS = range(3)
SOCCER = mc.make_game("soccer")
# A function that makes the env, and the audit's steps and episodes.
CASES = {
    "soccer": (lambda: mc.parallel_env(SOCCER), 100_000, 2_000),
    "simple_spread": (simple_spread_v4.parallel_env, 20_000, 200),
}


class Network:
    """An untrained policy of PPO's default size, which draws its actions."""

    def __init__(self, env, name):
        spaces = env.observation_space(name), env.action_space(name)
        self.policy = ActorCriticPolicy(*spaces, lr_schedule=lambda progress: 0.0)

    def __call__(self, observation, info):
        return self.policy.predict(observation)[0]

    def batch(self, observations, infos):
        return self.policy.predict(np.stack(observations))[0]


def audited(title, copies, seed):
    """The seconds that the first player's audit takes, and the gain that it finds."""
    make, steps, episodes = CASES[title]
    env = make()
    torch.manual_seed(seed)
    agents = {name: Network(env, name) for name in env.possible_agents}
    options = {"steps": steps, "episodes": episodes, "copies": copies, "seed": seed}
    began = time.perf_counter()
    report = mc.audit(make, agents, players=[0], **options)
    return time.perf_counter() - began, report.gains[0]


def mean_gain(copies):
    """What is found against uniform play in soccer. That is quick enough for many seeds."""
    gains = []
    for seed in range(32):
        rng = random.Random(seed)
        agents = {f"player_{i}": lambda *_, rng=rng: rng.randrange(5) for i in range(2)}
        report = mc.audit(SOCCER, agents, steps=100_000, copies=copies, players=[0], seed=seed)
        gains.append(report.gains[0])
    return f"{np.mean(gains):.2f} ± {np.std(gains, ddof=1) / len(gains) ** 0.5:.2f}"


def main():
    torch.set_num_threads(1)
    for title in sys.argv[1:] or CASES:
        totals = []
        for copies in (1, COPIES):
            seconds, gains = np.transpose([audited(title, copies, seed) for seed in SEEDS])
            totals.append(seconds.sum())
            print(f"{title}, copies={copies}: {seconds.mean():.1f} s, gains {gains.round(2)}")
        print(f"{title}: {totals[0] / totals[1]:.1f} times as fast", flush=True)
    for copies in (1, COPIES):
        print(f"uniform play in soccer, copies={copies}: a mean gain of {mean_gain(copies)}")


if __name__ == "__main__":
    main()
