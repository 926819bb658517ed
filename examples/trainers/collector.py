"""Collect play with TorchRL, and set its mean return beside the network's exact value.

uv run --group trainers python examples/trainers/collector.py
"""

import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import ProbabilisticActor

import markov_ce as mc

torch.manual_seed(0)
game = mc.make_game("garnet", actions=(3, 2))
env = mc.parallel_env(game)
(size,), width = env.observation_space("player_0").shape, env.action_space("player_0").n
network = torch.nn.Linear(size, width)
torch.nn.init.normal_(network.weight)

# TorchRL puts player_0 and player_1 in one group, "player".
actor = ProbabilisticActor(
    TensorDictModule(network, [("player", "observation")], [("player", "logits")]),
    in_keys=[("player", "logits")],
    out_keys=[("player", "action")],
    distribution_class=torch.distributions.Categorical,
)
wrapped = PettingZooWrapper(mc.parallel_env(game), seed=0)
collector = Collector(wrapped, actor, frames_per_batch=200 * game.horizon, total_frames=3000)
rewards = torch.cat([batch["next", "player", "reward"] for batch in collector])
collector.shutdown()
returns = rewards.reshape(-1, game.horizon, game.num_players).sum(dim=1).numpy()


@torch.no_grad()
def probabilities(player, observations, masks):
    return network(torch.as_tensor(observations)).softmax(dim=-1).numpy()


exact = mc.evaluate(env, mc.tabulate(env, probabilities))
print(f"mean of {len(returns)} collected returns: {returns.mean(axis=0).round(3)}")
print(exact)
