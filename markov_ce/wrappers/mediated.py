"""A mediator, who tells each player its own part of a policy."""

from collections.abc import Mapping
from typing import Any

from gymnasium import spaces
from pettingzoo.utils import BaseParallelWrapper

from markov_ce.envs.game_env import ByAgent, GameEnv, StepResult
from markov_ce.envs.parallel import env_of
from markov_ce.policies.protocol import Policy
from markov_ce.wrappers.mediator import Mediator


def mediated_env(env: Any, policy: Policy) -> "MediatedEnv":
    """Wrap `env`, so that each player sees its own recommendation from `policy` and no other's.

    The observation gains a one-hot action, or one more index in the "index" form, and the info
    gains `recommendation`. In an indexed env, the observation becomes a dict of `observation` and
    `recommendation`. Players who all obey earn the policy's values.

    Parameters
    ----------
    env
        An env from `parallel_env` or `indexed_env` with no wrappers, or a game. Put other wrappers
        outside.
    policy
        Any `Policy` for the env's game.

    Returns
    -------
    pettingzoo.ParallelEnv
        Its actions and rewards are those of `env`.

    Raises
    ------
    ValueError
        If the policy does not fit the game, or the env is wrapped.
    """
    return MediatedEnv(env if isinstance(env, GameEnv) else env_of(env), policy)


class MediatedEnv(BaseParallelWrapper):  # type: ignore[type-arg]
    """The env that `mediated_env` makes."""

    def __init__(self, env: GameEnv, policy: Policy) -> None:
        super().__init__(env)
        self._bare = env
        self._mediator = Mediator(policy, env)
        self.observation_spaces = {a: env.recommending_space(a) for a in env.possible_agents}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self._mediator.reset(seed, infos)
        self._recommend(observations, infos)
        return observations, infos

    def step(self, actions: Mapping[str, Any]) -> StepResult:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)  # type: ignore[arg-type]
        self._mediator.step(self._bare.played, infos, over=all(terminated.values()))
        self._recommend(observations, infos)
        return observations, rewards, terminated, truncated, infos

    def _recommend(self, observations: ByAgent, infos: ByAgent) -> None:
        for agent, action in self._mediator.told.items():
            observations[agent] = self._bare.recommend(observations[agent], action)
            infos[agent]["recommendation"] = action
