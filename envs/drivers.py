"""Playing a user's env one joint action at a time, through its `reset` and `step` alone.

In a turn-based env a step is one move, and each player who waits has the one action None.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from markov_ce.envs.tuples import TupleEnv, takes_tuples


def driver_of(env: Any, caller: str, *, movers_only: bool = False) -> "Driver":
    """With `movers_only`, an agent who waits for its turn is shown nothing, which is quicker."""
    if isinstance(env, AECEnv):
        return (_MoverDriver if movers_only else TurnDriver)(env, env)
    if hasattr(env, "possible_agents") and not isinstance(env, type):
        return ParallelDriver(env, env)
    if takes_tuples(env):
        return ParallelDriver(TupleEnv(env), env)
    raise ValueError(
        f"{caller} takes a PettingZoo parallel env or AEC env, or a Gymnasium env with a tuple of "
        f"action spaces, not {env!r}."
    )


def mask_of(observation: Any, info: Any) -> Any:
    """An agent's action mask, or None. PettingZoo allows it in either place."""
    for source in (observation, info):
        if isinstance(source, dict | Mapping) and source.get("action_mask") is not None:
            return source["action_mask"]
    return None


def allowed_by(mask: Any, actions: Sequence[int], agent: object) -> list[int]:
    """The legal ones of an agent's actions. If the mask allows none, the first stands in."""
    if len(flags := np.ravel(mask).tolist()) != len(actions):
        raise ValueError(
            f"The action_mask of {agent} is {mask!r:.200}. It must have one entry for each of its "
            f"{len(actions)} actions."
        )
    return list(itertools.compress(actions, flags)) or [actions[0]]


class Driver(ABC):
    """An env, and where its episode stands.

    `env` has PettingZoo's form, and `given` is the user's own object. `observations` and `infos`
    are by agent, and `playing` are the agents who have not finished. An episode that is `over` was
    `truncated` if the env only ran out of time, so that the game would have gone on.
    """

    takes_turns: bool

    def __init__(self, env: Any, given: Any) -> None:
        self.env, self.given, self.agents = env, given, list(env.possible_agents)
        self.step, self.over, self.truncated = 0, True, False
        self.playing: list[Any] = []
        self.observations: dict[Any, Any] = {}
        self.infos: dict[Any, Any] = {}

    @cached_property
    def all_actions(self) -> list[list[int]]:
        """Each player's actions, legal or not."""
        found = []
        for agent in self.agents:
            if not isinstance(space := self.env.action_space(agent), spaces.Discrete):
                raise ValueError(f"The actions of {agent} are {space}. They must be Discrete.")
            found.append(list(range(space.start, space.start + space.n)))
        return found

    def reset(self, seed: int | None, **options: Any) -> None:
        self.step, self.over, self.truncated = 0, False, False
        self._reset(seed=seed, **options)
        if not self.playing:
            raise ValueError("This env has no agents after reset().")

    def play(self, joint: Sequence[Any]) -> tuple[float, ...]:
        """Take a step, and give each player's reward."""
        self.step += 1
        rewards = self._play(joint)
        try:
            return tuple([float(rewards.get(agent, 0.0)) for agent in self.agents])
        except TypeError:
            raise ValueError(
                f"The env paid {rewards!r:.200}. Wrap it so that each reward is one number."
            ) from None

    def _legal(self, player: int) -> list[Any]:
        agent, every = self.agents[player], self.all_actions[player]
        mask = mask_of(self.observations.get(agent), self.infos.get(agent))
        return every if mask is None else allowed_by(mask, every, agent)

    def _end(self, agents: Any, ended: Mapping[Any, bool], cut: Mapping[Any, bool]) -> None:
        self.over = True
        self.truncated = any(cut.get(agent) and not ended.get(agent) for agent in agents)

    @property
    @abstractmethod
    def movers(self) -> list[Any]:
        """The agents who choose at this step."""

    @abstractmethod
    def actions(self) -> list[list[Any]]:
        """Each player's legal actions, as the env numbers them."""

    @abstractmethod
    def _reset(self, **options: Any) -> None: ...

    @abstractmethod
    def _play(self, joint: Sequence[Any]) -> Mapping[Any, Any]: ...


class ParallelDriver(Driver):
    takes_turns = False

    @property
    def movers(self) -> list[Any]:
        return self.playing

    def actions(self) -> list[list[Any]]:
        return [
            self._legal(i) if agent in self.playing else self.all_actions[i][:1]
            for i, agent in enumerate(self.agents)
        ]

    def _reset(self, **options: Any) -> None:
        self.observations, self.infos = self.env.reset(**options)
        self.playing = list(self.env.agents)

    def _play(self, joint: Sequence[Any]) -> Mapping[Any, Any]:
        chosen = dict(zip(self.agents, joint, strict=True))
        actions = {agent: chosen[agent] for agent in self.playing}
        self.observations, rewards, ended, cut, self.infos = self.env.step(actions)
        playing = list(self.env.agents)
        for agent in playing:
            if ended.get(agent) or cut.get(agent):
                raise ValueError(
                    f"After step {self.step}, the finished agent {agent} is still in env.agents. "
                    "Remove it there, as PettingZoo requires."
                )
        if not playing:
            self._end(actions, ended, cut)
        self.playing = playing or [agent for agent in actions if not ended.get(agent)]
        return rewards


class TurnDriver(Driver):
    """`mover` is the agent whose turn it is."""

    takes_turns, shows_all, mover = True, True, None

    @property
    def movers(self) -> list[Any]:
        return [self.mover]

    def actions(self) -> list[list[Any]]:
        return [self._legal(i) if a == self.mover else [None] for i, a in enumerate(self.agents)]

    def _reset(self, **options: Any) -> None:
        env = self.env
        env.reset(**options)
        self._has_paid, self._waiting = False, dict(env._cumulative_rewards)  # noqa: SLF001
        self._look(env.agent_selection, env.agents)

    def _play(self, joint: Sequence[Any]) -> Mapping[Any, Any]:
        """Each of the env's attributes is read once, since PettingZoo's wrappers make that slow."""
        env, paid = self.env, dict.fromkeys(self.agents, 0.0)
        self._step(self.mover, joint[self.agents.index(self.mover)], paid)
        agents = env.agents
        while agents or not self.over:
            ended, cut, agent = env.terminations, env.truncations, env.agent_selection
            finished = [other for other in agents if ended[other] or cut[other]]
            if len(finished) == len(agents) and not self.over:
                self._end(finished, ended, cut)
                self._look(agent, agents)
            if agent not in finished:
                break
            self._step(agent, None, paid)
            agents = env.agents
            if agent in agents:
                raise ValueError(f"After step(None), the finished agent {agent} is still there.")
        if not self.over:
            self._look(agent, agents)
        return paid

    def _step(self, mover: Any, action: Any, paid: dict[Any, float]) -> None:
        """Add what this step puts by for `last()`, which each agent collects just before it acts.

        `last()` itself tells of a reward only at the agent's next turn, which is too late for a
        discount or a horizon.
        """
        env, waiting = self.env, self._waiting
        env.step(action)
        waiting[mover], rewards = 0.0, env.rewards
        self._waiting = dict(env._cumulative_rewards)  # noqa: SLF001
        for agent, total in self._waiting.items():
            before, reward = waiting.get(agent, 0.0), rewards.get(agent, 0.0)
            # The difference has rounding, so the reward is taken as it stands if it explains it.
            paid[agent] += float(reward if before + reward == total else total - before)
        self._has_paid = self._has_paid or any(paid.values())
        if not self._has_paid and any(rewards.values()):
            raise ValueError(
                f"At step {self.step} env.rewards is {rewards}, but last() gives no reward. "
                "Call _accumulate_rewards() at the end of step, as PettingZoo requires."
            )

    def _look(self, mover: Any, agents: list[Any]) -> None:
        self.mover, self.playing, self.infos = mover, list(agents), {**self.env.infos}
        shown = agents if self.over or self.shows_all else [mover]
        self.observations = {agent: self.env.observe(agent) for agent in shown}


class _MoverDriver(TurnDriver):
    shows_all = False
