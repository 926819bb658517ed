"""Estimating a policy's values by playing it in the env."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from markov_ce._support.arrays import Floats, FrozenArrays
from markov_ce._support.checks import whole_number
from markov_ce._support.memory import require_memory
from markov_ce._support.text import counted, text_table, to_precision
from markov_ce.envs.parallel import MarkovGameEnv, game_of, parallel_env
from markov_ce.policies.protocol import Policy, check_policy


@dataclass(frozen=True, eq=False, repr=False)
class Rollout(FrozenArrays):
    """The discounted `returns[episodes, n]` of the named `players`."""

    players: tuple[str, ...]
    returns: Floats

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean(self) -> Floats:
        """An estimate of each player's value."""
        # Summing differences keeps the digits of returns like 10⁹ + small.
        return self.returns[0] + (self.returns - self.returns[0]).mean(axis=0)

    @property
    def stderr(self) -> Floats:
        """The standard error of `mean`. It is NaN after one episode."""
        if self.episodes == 1:
            return np.full(len(self.players), math.nan)
        return (self.returns - self.returns[0]).std(axis=0, ddof=1) / math.sqrt(self.episodes)

    def cells(self) -> list[str]:
        """Each player's mean and error, as text."""
        return [
            to_precision(mean, error) + (f" ± {to_precision(error, error)}" if error >= 0 else "")
            for mean, error in zip(self.mean, self.stderr, strict=True)
        ]

    def __repr__(self) -> str:
        table = text_table({"player": self.players, "mean ± standard error": self.cells()})
        return f"Rollout of {counted(self.episodes, 'episode')}\n{table}"


def rollout(env: Any, policy: Policy, *, episodes: int = 10_000, seed: int = 0) -> Rollout:
    """Play `policy` through the `reset` and `step` of `env`, and discount as the game does.

    `env` is from `parallel_env`, in any wrappers that keep its agents, actions and infos, or is a
    game. The same seed gives the same returns.
    """
    if isinstance(env, AECEnv):
        raise ValueError("rollout takes a parallel env, not an AEC one. Give parallel_env(game).")
    if not isinstance(getattr(env, "unwrapped", None), MarkovGameEnv):
        env = parallel_env(game_of(env))
    spec = env.unwrapped.game.spec
    episodes = whole_number(episodes, "episodes", least=1)
    seed = whole_number(seed, "seed", least=0)
    check_policy(policy, spec)
    require_memory(24 * episodes * spec.num_players, "This rollout", "Play fewer episodes.")

    actors = {agent: policy.actor(i, seed) for i, agent in enumerate(spec.agent_names)}
    discounts = dict(zip(actors, spec.discounts.tolist(), strict=True))
    returns = np.empty((episodes, spec.num_players))
    for episode in range(episodes):
        _, infos = env.reset(seed=seed if episode == 0 else None)
        for actor in actors.values():
            actor.reset()
        totals, elapsed = dict.fromkeys(actors, 0.0), 0
        while env.agents:
            actions = {
                agent: actor.act(int(infos[agent]["step"]), int(infos[agent]["state"]))
                for agent, actor in actors.items()
            }
            _, rewards, _, _, infos = env.step(actions)
            for agent, discount in discounts.items():
                totals[agent] += discount**elapsed * rewards[agent]
            elapsed += 1
        returns[episode] = list(totals.values())
    return Rollout(spec.labels.players, returns)
