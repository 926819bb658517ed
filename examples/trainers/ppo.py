"""Train with Stable-Baselines3's PPO through SuperSuit, and log the exact gap on the way.

uv run --group trainers python examples/trainers/ppo.py
"""

import numpy as np
import supersuit
import torch
from stable_baselines3 import PPO

import markov_ce as mc

env = mc.parallel_env(mc.make_game("grid_game_1", horizon=6))

# One network plays both seats, so each observation gains a one-hot player.
shared = supersuit.agent_indicator_v0(env)
shared = supersuit.reward_lambda_v0(shared, lambda reward: reward / 100)
vector = supersuit.pettingzoo_env_to_vec_env_v1(shared)
vector = supersuit.concat_vec_envs_v1(vector, 8, base_class="stable_baselines3")

# PPO(seed=0) fails through SuperSuit, so the seeds are set by hand.
torch.manual_seed(0)
np.random.seed(0)  # noqa: NPY002
vector.venv.reset(seed=0)
model = PPO("MlpPolicy", vector, n_steps=128, batch_size=256, learning_rate=1e-3, device="cpu")


def network(player, observations, masks):
    indicator = np.zeros((len(observations), len(env.possible_agents)), np.float32)
    indicator[:, player] = 1
    inputs = torch.as_tensor(np.hstack([observations, indicator]))
    with torch.no_grad():
        return model.policy.get_distribution(inputs).distribution.probs.numpy()


log = []
for _ in range(6):
    model.learn(6000, reset_num_timesteps=False)
    log.append(mc.evaluate(env, mc.tabulate(env, network)))
    print(f"{model.num_timesteps:6} steps: values {log[-1].values.round(1)}, gap {log[-1].gap:.2f}")

print(log[-1])
