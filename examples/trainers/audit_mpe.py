"""Train two PPO agents against each other in an MPE env, and audit them.

uv run --group trainers python examples/trainers/audit_mpe.py
"""

import torch
from mpe2 import simple_push_v3
from stable_baselines3 import PPO

import markov_ce as mc

torch.set_num_threads(1)
env = simple_push_v3.parallel_env()
agents = dict.fromkeys(env.possible_agents, lambda observation, info: 0)


def playing(model):
    return lambda observation, info: int(model.predict(observation, deterministic=True)[0])


for name in env.possible_agents:  # Each learns briefly against the other, as it then plays.
    seat = mc.seat_env(env, agents, player=name)
    agents[name] = playing(PPO("MlpPolicy", seat, n_steps=512, seed=0, device="cpu").learn(4000))

report = mc.audit(env, agents, steps=10_000, episodes=100)
print(report)
