"""The responder for what no table can hold: Stable-Baselines3's PPO, with no memory."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.wrappers import DtypeObservation, FlattenObservation, TransformAction
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from markov_ce.auditing.practice import Practice
from markov_ce.wrappers.agent_seat import AgentSeat
from markov_ce.wrappers.match import Player, made_legal

# The share of the steps that it learns for. The rest choose between it and the agent itself.
_LEARNING = 0.9


def ppo_response(practice: Practice) -> Player:
    seat, seed = AgentSeat(practice.match, practice.name), practice.seed()
    response = NetworkResponse(seat, practice.match.actions_of(practice.name))
    # PPO stores normalised observations in their space's type, which must not cut them to integers.
    shown = DtypeObservation(FlattenObservation(seat), np.float32)
    flat = TransformAction(shown, response.unflattened, response.flat_actions)
    discount, batch = min(practice.discount, 0.99), int(np.clip(practice.steps // 512, 1, 16)) * 64
    with _generators_restored():
        env = VecNormalize(DummyVecEnv([lambda: flat]), gamma=discount)
        model = PPO("MlpPolicy", env, 1e-3, batch, gamma=discount, seed=seed, device="cpu")
        model.learn(practice.steps, lambda *_: practice.lasts_until(_LEARNING))
    response.network, response.scale = model.policy, env.normalize_obs
    return practice.best_of([practice.agent, response], _LEARNING)


class NetworkResponse:
    """It plays its network's likeliest action."""

    network: Any
    scale: Any

    def __init__(self, seat: AgentSeat, actions: range | None) -> None:
        self._shown, self._space, self._actions = seat.observation_space, seat.action_space, actions
        # PPO takes only actions from 0, and explores best in a box from −1 to 1.
        self.flat_actions: Any = self._space
        if actions is not None:
            self.flat_actions = spaces.Discrete(len(actions))
        elif isinstance(self._space, spaces.Box):
            self.flat_actions = spaces.Box(-1.0, 1.0, (self._space.low.size,))
        elif not isinstance(self._space, spaces.MultiDiscrete | spaces.MultiBinary):
            raise ValueError(f"PPO cannot choose from {self._space}. Give a responder of your own.")

    def unflattened(self, action: Any) -> Any:
        space = self._space
        if self._actions is not None:
            return self._actions[int(action)]
        if isinstance(space, spaces.Box):
            # An open side is taken to be 20 from the other.
            low = np.where(space.bounded_below, space.low, space.high - 20)
            low = np.where(space.bounded_below | space.bounded_above, low, -10)
            high = np.where(space.bounded_above, space.high, low + 20)
            action = (low + (action.reshape(space.shape) + 1) / 2 * (high - low)).clip(low, high)
        return np.asarray(action + getattr(space, "start", 0), space.dtype)

    def __call__(self, observation: Any, info: Any = None) -> Any:
        flat = self.scale(spaces.flatten(self._shown, observation))
        action = self.unflattened(self.network.predict(flat, deterministic=True)[0])
        return made_legal(action, self._actions, observation, info)


@contextmanager
def _generators_restored() -> Iterator[None]:
    """PPO seeds the global generators, which belong to the user."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
