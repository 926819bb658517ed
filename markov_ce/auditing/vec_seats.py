"""One player's seats in all the copies of an env, as the `VecEnv` that PPO learns in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from markov_ce.auditing.network_spaces import FlatActions, FlatObservations
from markov_ce.play.agent_seat import AgentSeat


class VecSeats(VecEnv):  # type: ignore[misc, unused-ignore]
    """Its observations and actions are the network's. The others' agents are asked in batches."""

    def __init__(
        self, seats: Sequence[AgentSeat], observations: FlatObservations, actions: FlatActions
    ) -> None:
        self._seats = seats
        self._encode = observations.encode
        self._decode = actions.decode
        super().__init__(len(seats), observations.space, actions.space)

    def reset(self) -> Any:
        """The seeds that PPO has set hold for this reset, and each seat goes on from its own."""
        seeded = zip(self._seats, self._seeds, strict=True)
        observations = [seat.reset(seed=seed)[0] for seat, seed in seeded]
        self._reset_seeds()
        return np.stack(list(map(self._encode, observations)))

    def step_async(self, actions: Any) -> None:
        self._actions = list(map(self._decode, actions))

    def step_wait(self) -> tuple[Any, Any, Any, list[dict[str, Any]]]:
        observations = []
        rewards = []
        is_done = []
        infos: list[dict[str, Any]] = []
        outcomes = AgentSeat.step_all(self._seats, self._actions)
        for seat, (seen, reward, terminated, truncated, _) in zip(
            self._seats, outcomes, strict=True
        ):
            infos.append({"TimeLimit.truncated": truncated})
            if terminated or truncated:
                infos[-1]["terminal_observation"] = self._encode(seen)
                seen, _ = seat.reset()
            observations.append(self._encode(seen))
            rewards.append(reward)
            is_done.append(terminated or truncated)
        return np.stack(observations), np.array(rewards, np.float32), np.array(is_done), infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._seats[k], attr_name) for k in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for k in self._get_indices(indices):
            setattr(self._seats[k], attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """The envs belong to the audit."""
