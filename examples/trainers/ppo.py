"""Train with Stable-Baselines3's PPO, and log the exact gap on the way.

uv run --group trainers python examples/trainers/ppo.py
"""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import markov_ce as mc

# One network plays both seats, so each observation ends with a one-hot player.
vector = mc.vector_env(mc.make_game("grid_game_1", horizon=6), 8, agent_indicator=True)
env = VecNormalize(mc.sb3_env(vector), norm_obs=False)  # PPO learns best from rewards near 1.
model = PPO("MlpPolicy", env, n_steps=128, batch_size=256, learning_rate=1e-3, seed=0, device="cpu")


def network(player, observations, masks):
    with torch.no_grad():
        inputs = torch.as_tensor(observations)
        return model.policy.get_distribution(inputs).distribution.probs.numpy()


log = []
for _ in range(6):
    model.learn(6000, reset_num_timesteps=False)
    log.append(mc.evaluate(vector, mc.tabulate(vector, network)))
    print(f"{model.num_timesteps:6} steps: values {log[-1].values.round(1)}, gap {log[-1].gap:.2f}")

print(log[-1])
