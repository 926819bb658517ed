"""Gymnasium envs whose actions, observations and rewards are tuples, with an entry a player."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


def takes_tuples(env: Any) -> bool:
    return isinstance(getattr(env, "action_space", None), spaces.Tuple | list)


class TupleEnv(ParallelEnv[Any, Any, Any]):
    """Such an env with PettingZoo's dicts. All players stay until the last is done."""

    def __init__(self, env: Any) -> None:
        self._env, self.metadata = env, getattr(env, "metadata", {})
        self.possible_agents = [f"player_{i}" for i in range(len(env.action_space))]
        self.action_spaces, self.agents = self._by_agent(env.action_space), []

    def action_space(self, agent: Any) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def observation_space(self, agent: Any) -> spaces.Space[Any]:
        return self._by_agent(self._env.observation_space)[agent]

    def reset(self, seed: int | None = None, **options: Any) -> tuple[Any, Any]:  # type: ignore[override]
        observations, info = self._env.reset(seed=seed, **options)
        self.agents = list(self.possible_agents)
        return self._by_agent(observations), self._infos(info)

    def step(self, actions: dict[Any, Any]) -> Any:
        joint = tuple(actions[agent] for agent in self.possible_agents)
        if len(result := self._env.step(joint)) != 5:
            raise ValueError(
                "This env's step must give observations, rewards, terminated, truncated and info, "
                "as Gymnasium's does. Wrap an env of the old Gym with shimmy."
            )
        observations, rewards, terminated, truncated, info = result
        ended = bool(np.all(terminated))
        cut = not ended and bool(np.all(np.logical_or(terminated, truncated)))
        self.agents = [] if ended or cut else self.agents
        paid = self._by_agent(rewards) if np.ndim(rewards) else self._for_all(rewards)
        ends = map(self._for_all, (ended, cut))
        return self._by_agent(observations), paid, *ends, self._infos(info)

    def _infos(self, info: Any) -> dict[Any, Any]:
        """All share the one info, but for its masks, which have a row a player."""
        masks: Any = info.get("action_mask") if isinstance(info, Mapping) else None
        if masks is None or not np.ndim(masks[0]):
            return self._for_all(info)
        return {agent: {**info, "action_mask": row} for agent, row in self._by_agent(masks).items()}

    def _by_agent(self, entries: Any) -> dict[Any, Any]:
        is_listed = isinstance(entries, Sequence) or np.ndim(entries) > 0
        if not is_listed or len(entries) != len(self.possible_agents):
            raise ValueError(
                f"This env has {len(self.possible_agents)} action spaces, but gave "
                f"{entries!r:.200}. It must give one entry a player, even if all see the same."
            )
        return dict(zip(self.possible_agents, entries, strict=True))

    def _for_all(self, value: Any) -> dict[Any, Any]:
        return dict.fromkeys(self.possible_agents, value)
