"""Playing a PettingZoo env one joint action at a time, through its `reset` and `step` alone.

In a turn-based env a step is one move, and each player who waits has the one action None.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from markov_ce.envs.importers.keys import Key, checked_key, hashable

# The state after a truncation, if the key cannot name it.
UNNAMED = object()


def driver_of(env: Any, key: Key | None, *, clock: bool, caller: str) -> "Driver":
    """`clock` says whether the default key holds the step."""
    if isinstance(env, type) or not hasattr(env, "possible_agents"):
        raise ValueError(f"{caller} takes a PettingZoo parallel env or AEC env, not {env!r}.")
    if key is not None and not callable(key):
        raise ValueError(f"key must be a function, key(observations, step), not {key!r}.")
    return (TurnDriver if isinstance(env, AECEnv) else ParallelDriver)(env, key, clock)


class Driver(ABC):
    """An env, and where its episode stands.

    `observations` and `infos` are by agent, and `joint` is the last joint action. An episode that
    is `over` was `truncated` if the env only ran out of time, so that the game would have gone on.
    """

    takes_turns: bool

    def __init__(self, env: Any, key: Key | None, clock: bool) -> None:
        self.env, self.key, self.clock, self.agents = env, key, clock, list(env.possible_agents)
        self.all_actions: list[list[int]] = []
        for agent in self.agents:
            if not isinstance(space := env.action_space(agent), spaces.Discrete):
                raise ValueError(f"The actions of {agent} are {space}. They must be Discrete.")
            self.all_actions.append(list(range(space.start, space.start + space.n)))
        self.step, self.over, self.truncated = 0, True, False
        self.observations: dict[Any, Any] = {}
        self.infos: dict[Any, Any] = {}
        self.joint: Sequence[Any] = ()

    def reset(self, seed: int | None, **options: Any) -> None:
        self.step, self.over, self.truncated = 0, False, False
        self.joint = [None] * len(self.agents)
        self._reset(seed=seed, **options)
        if not self.env.agents:
            raise ValueError("This env has no agents after reset().")

    def play(self, joint: Sequence[Any]) -> tuple[float, ...]:
        """Take a step, and give each player's reward."""
        self.step, self.joint = self.step + 1, joint
        rewards = self._play(joint)
        try:
            return tuple([float(rewards.get(agent, 0.0)) for agent in self.agents])
        except TypeError:
            raise ValueError(
                f"The env paid {rewards!r:.200}. Wrap it so that each reward is one number."
            ) from None

    def state(self) -> Hashable:
        """The label of the current state, or None if the game has ended."""
        if not self.over:
            return self._label()
        try:
            return self._label() if self.truncated else None
        except Exception:  # A key may rely on things that an env drops when its episode is over.
            return UNNAMED

    def _named(self, seen: Any) -> Hashable:
        """The user's key, or by default what is `seen`, with the step."""
        if self.key is None:
            return checked_key((self.step, hashable(seen)) if self.clock else (hashable(seen),))
        key = self.key(self.observations, self.step)
        try:
            hash(key)
        except TypeError:  # It holds arrays, lists or dicts.
            key = hashable(key)
        return checked_key(key)

    def _legal(self, player: int) -> list[Any]:
        agent, every = self.agents[player], self.all_actions[player]
        for source in (self.observations.get(agent), self.infos.get(agent)):
            if isinstance(source, Mapping) and source.get("action_mask") is not None:
                return (np.flatnonzero(source["action_mask"]) + every[0]).tolist() or every[:1]
        return every

    @abstractmethod
    def actions(self) -> list[list[Any]]:
        """Each player's legal actions, as the env numbers them."""

    @abstractmethod
    def _reset(self, **options: Any) -> None: ...

    @abstractmethod
    def _play(self, joint: Sequence[Any]) -> Mapping[Any, Any]: ...

    @abstractmethod
    def _label(self) -> Hashable: ...


class ParallelDriver(Driver):
    takes_turns = False

    def actions(self) -> list[list[Any]]:
        playing = self.env.agents
        return [
            self._legal(i) if agent in playing else self.all_actions[i][:1]
            for i, agent in enumerate(self.agents)
        ]

    def _reset(self, **options: Any) -> None:
        self.observations, self.infos = self.env.reset(**options)

    def _play(self, joint: Sequence[Any]) -> Mapping[Any, Any]:
        chosen = dict(zip(self.agents, joint, strict=True))
        actions = {agent: chosen[agent] for agent in self.env.agents}
        self.observations, rewards, ended, cut, self.infos = self.env.step(actions)
        playing = self.env.agents
        for agent in playing:
            if ended.get(agent) or cut.get(agent):
                raise ValueError(
                    f"After step {self.step}, the finished agent {agent} is still in env.agents. "
                    "Remove it there, as PettingZoo requires."
                )
        if not playing:
            self.over, self.truncated = True, _only_cut(actions, ended, cut)
        return rewards

    def _label(self) -> Hashable:
        return self._named(self.observations)


class TurnDriver(Driver):
    """`mover` is the index of the player whose turn it is."""

    takes_turns, mover = True, 0

    def actions(self) -> list[list[Any]]:
        return [self._legal(i) if i == self.mover else [None] for i in range(len(self.agents))]

    def _reset(self, **options: Any) -> None:
        self.env.reset(**options)
        self._look()

    def _play(self, joint: Sequence[Any]) -> Mapping[Any, Any]:
        env = self.env
        env.step(joint[self.mover])
        # `last` would give sums over several moves, and a finished agent's step clears these.
        rewards, ended, cut = dict(env.rewards), env.terminations, env.truncations
        finished = [agent for agent in env.agents if ended[agent] or cut[agent]]
        if len(finished) == len(env.agents):
            self.over, self.truncated = True, _only_cut(finished, ended, cut)
        while finished and not self.over and env.agent_selection in finished:
            finished.remove(env.agent_selection)
            env.step(None)
        self._look()
        return rewards

    def _look(self) -> None:
        env = self.env
        self.mover, self.infos = self.agents.index(env.agent_selection), env.infos
        self.observations = {agent: env.observe(agent) for agent in env.agents}

    def _label(self) -> Hashable:
        # A player may move twice running, and an observation need not say whose turn it is.
        mover = self.agents[self.mover]
        return str(mover), self._named(self.observations[mover])


def _only_cut(agents: Any, ended: Mapping[Any, bool], cut: Mapping[Any, bool]) -> bool:
    return any(cut.get(agent) and not ended.get(agent) for agent in agents)
