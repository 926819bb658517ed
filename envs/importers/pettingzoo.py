"""Small deterministic PettingZoo envs.

A copy of an env is often a fresh or a broken one, so each move is reached by a reset and a replay.
"""

import itertools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike
from pettingzoo import AECEnv

from markov_ce._support.checks import whole_number
from markov_ce.envs.importers.simulator import Joint, Node, Outcome, import_game
from markov_ce.envs.tabular.game import TabularGame

Key = Callable[[dict[Any, Any], int], Hashable]

# Every move is played under two seeds, and the first moves under many, to show up rare events.
_FIRST_MOVES, _SEEDS_OF_FIRST_MOVES = 100, 20


def from_pettingzoo(
    env: Any,
    *,
    horizon: int,
    key: Key | None = None,
    discount: ArrayLike = 1.0,
    max_states: int = 10_000,
) -> TabularGame:
    """Import a small deterministic parallel env with `Discrete` actions, up to `horizon` steps.

    Parameters
    ----------
    env
        It is reset and stepped many times, and refused if it is seen to behave randomly.
    key
        `key(observations, step)` names the env's current state, and gives the labels of
        `game.states`. The default is the step and all the agents' observations.
    discount, max_states
        As in `TabularGame.from_rule`.
    """
    if isinstance(env, AECEnv):
        raise ValueError("This is a turn-based (AEC) env. Give the game's parallel_env().")
    if isinstance(env, type) or not hasattr(env, "possible_agents"):
        raise ValueError(f"from_pettingzoo takes a PettingZoo parallel env, not {env!r}.")
    for agent in env.possible_agents:
        if not isinstance(env.action_space(agent), spaces.Discrete):
            raise ValueError(
                f"The actions of {agent} are {env.action_space(agent)}. They must be Discrete."
            )
    return import_game(
        _Replay(env, key or _step_and_observations),
        horizon,
        discount=discount,
        max_states=whole_number(max_states, "max_states", least=1),
        player_names=map(str, env.possible_agents),
    )


def _step_and_observations(observations: dict[Any, Any], step: int) -> Hashable:
    return step, _hashable(observations)


def _hashable(value: Any) -> Hashable:
    if isinstance(value, Mapping):
        return tuple(_hashable(value[name]) for name in sorted(value, key=str))
    if isinstance(value, np.ndarray | np.generic):
        return tuple(value.ravel().tolist()) if value.ndim else value.item()
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value


class _Path(NamedTuple):
    moves: tuple[Joint, ...]
    actions: list[list[int]]  # What is legal at its end.


class _Replay:
    endless = True
    smaller = "Shorten the horizon, give a key that merges more histories"
    better_key = (
        "Give from_pettingzoo a key(observations, step) that adds what is missing. "
        "It may read the env itself, which is in that state when it is called."
    )

    def __init__(self, env: Any, key: Key) -> None:
        self._env, self._key = env, key
        self._seeds, self._moves_tried = itertools.count(), 0

    def starts(self) -> list[tuple[float, Node]]:
        node, _ = self._agreed(())
        if node is None:
            raise ValueError("This env has no agents after reset().")
        return [(1.0, node)]

    def actions(self, node: Node) -> list[list[int]]:
        return node.history.actions

    def outcomes(self, node: Node, joint: Joint) -> list[Outcome]:
        return [(1.0, *self._agreed((*node.history.moves, joint)))]

    def _agreed(self, moves: tuple[Joint, ...]) -> tuple[Node | None, list[float]]:
        self._moves_tried += 1
        result = self._play(moves)
        for _ in range(1, _SEEDS_OF_FIRST_MOVES if self._moves_tried <= _FIRST_MOVES else 2):
            if self._play(moves) != result:
                raise ValueError(
                    f"This env behaves randomly: a reset and the actions {list(moves)} gave two "
                    "different results. Write its chances out with TabularGame.from_rule."
                )
        return result

    def _play(self, moves: tuple[Joint, ...]) -> tuple[Node | None, list[float]]:
        env, everyone = self._env, self._env.possible_agents
        (observations, infos), rewards = env.reset(seed=next(self._seeds)), {}
        for joint in moves:
            if not env.agents:  # It went on the last time.
                return None, []
            chosen = dict(zip(everyone, joint, strict=True))
            observations, rewards, *ends, infos = env.step({a: chosen[a] for a in env.agents})
            if any(end.get(agent) for end in ends for agent in env.agents):
                raise ValueError(
                    f"After the actions {list(moves)}, a finished agent is still in env.agents. "
                    "Remove it there, as PettingZoo requires."
                )
        paid = [float(rewards.get(agent, 0.0)) for agent in everyone]
        if not env.agents:
            return None, paid
        actions = [self._legal(agent, observations, infos) for agent in everyone]
        key = self._key(observations, len(moves))
        if isinstance(key, np.ndarray | dict):
            key = _hashable(key)
        return Node(key, len(moves), _Path(moves, actions)), paid

    def _legal(self, agent: Any, observations: dict[Any, Any], infos: dict[Any, Any]) -> list[int]:
        space = self._env.action_space(agent)
        mask = np.ones(space.n if agent in self._env.agents else 1)
        for source in (infos.get(agent), observations.get(agent)):
            if agent in self._env.agents and isinstance(source, Mapping):
                mask = source.get("action_mask", mask)
        return (np.flatnonzero(mask) + space.start).tolist() or [int(space.start)]
