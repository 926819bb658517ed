"""A Gymnasium vector env as a Stable-Baselines3 `VecEnv`."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import VecEnv


class Sb3Env(VecEnv):  # type: ignore[misc]
    """The env that `sb3_env` makes. All its rows share the one `vector`."""

    def __init__(self, vector: VectorEnv[Any, Any, Any]) -> None:
        self.vector = vector
        super().__init__(
            vector.num_envs, vector.single_observation_space, vector.single_action_space
        )

    def reset(self) -> Any:
        """`seed` and `set_options` hold for the next reset only."""
        observations, info = self.vector.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _by_row(info, self.vector.num_envs)
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.vector.step(self._actions)
        finals, last = info.pop("final_info", {}), info.pop("final_obs", ())
        infos, dones = _by_row(info, self.vector.num_envs), terminated | truncated
        finals = _by_row(finals, self.vector.num_envs)
        for row in np.flatnonzero(dones).tolist():
            # What a wrapper has added, such as an episode's return, is about the step just played.
            self.reset_infos[row] = {name: infos[row][name] for name in finals[row]}
            infos[row] |= finals[row] | {"terminal_observation": last[row]}
        for row_info, is_cut in zip(infos, truncated.tolist(), strict=True):
            row_info["TimeLimit.truncated"] = is_cut
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.vector.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.vector, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.vector, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        result = getattr(self.vector, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _by_row(info: dict[str, Any], count: int) -> list[dict[str, Any]]:
    """Gymnasium's arrays as one dict a row. The mask `_name` tells which rows have `name`."""
    rows: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, column in info.items():
        if name.startswith("_"):
            continue
        if isinstance(column, dict):
            column = _by_row(column, count)
        elif np.ndim(column) < 2:
            column = np.broadcast_to(column, count).tolist()
        for row in np.flatnonzero(info.get(f"_{name}", np.ones(count))).tolist():
            rows[row][name] = column[row]
    return rows
