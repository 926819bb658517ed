"""The forms in which the env shows the step and the state."""

from typing import Any, Literal, Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from markov_ce._support.arrays import Ints
from markov_ce._support.memory import require_memory
from markov_ce.envs.spec import GameSpec

ObservationForm = Literal["one_hot", "index", "dict"]


class Observer(Protocol):
    """It is made from a spec, and the number of `players` to tell apart, which may be 0."""

    nbytes: int

    def space(self, *, recommending: bool = False) -> spaces.Space[Any]:
        """The space of `observe` and of a row of `batch`, or else of `recommend`."""

    def batch(self, steps: Ints, states: Ints, players: Ints, masks: NDArray[np.int8]) -> Any:
        """The observations of many steps, states and players, stacked."""

    def observe(self, h: int, state: int, mask: NDArray[np.int8]) -> tuple[Any, dict[str, Any]]:
        """One player's observation and info. The action mask goes in just one of the two."""

    def recommend(self, observation: Any, action: int) -> Any:
        """Add a recommended action, or −1 for none, to an observation."""

    def read(self, observation: Any) -> tuple[int | None, int]:
        """The step that an observation shows, or None if it has no clock, and the state."""


class OneHot:
    """A flat float32 vector: a one-hot step from 0 to `H`, then a one-hot state.

    An infinite-horizon game has no clock.
    """

    def __init__(self, spec: GameSpec, players: int = 0) -> None:
        self._steps = spec.clock
        self._players, self._size = players, self._steps + spec.num_states + players
        self._actions = spec.max_actions
        self.nbytes = 4 * self._size
        needed = 4 * self.nbytes * (spec.num_players + 1)
        require_memory(needed, "This game's observations", "Shorten the horizon.")

    def space(self, *, recommending: bool = False) -> spaces.Box:
        return spaces.Box(0.0, 1.0, (self._size + recommending * self._actions,), np.float32)

    def batch(
        self, steps: Ints, states: Ints, players: Ints, masks: NDArray[np.int8]
    ) -> NDArray[np.float32]:
        vectors, rows = np.zeros((len(steps), self._size), np.float32), np.arange(len(steps))
        vectors[rows, self._steps + states] = 1.0
        if self._steps:
            vectors[rows, steps] = 1.0
        if self._players:
            vectors[rows, self._size - self._players + players] = 1.0
        return vectors

    def encode(self, h: int, state: int) -> NDArray[np.float32]:
        vector = np.zeros(self._size, np.float32)
        vector[self._steps + state] = 1.0
        if self._steps:
            vector[h] = 1.0
        return vector

    def observe(self, h: int, state: int, mask: NDArray[np.int8]) -> tuple[Any, dict[str, Any]]:
        return self.encode(h, state), {"step": h, "state": state, "action_mask": mask}

    def recommend(self, observation: NDArray[np.float32], action: int) -> NDArray[np.float32]:
        return np.concatenate([observation, np.arange(self._actions) == action])

    def read(self, observation: Any) -> tuple[int | None, int]:
        state = int(np.argmax(observation[self._steps : self._size - self._players]))
        return int(np.argmax(observation[: self._steps])) if self._steps else None, state


class Indices:
    """The pair (step, state), or in an infinite-horizon game the state alone."""

    def __init__(self, spec: GameSpec, players: int = 0) -> None:
        self._shown = slice(0 if spec.clock else 1, 3 if players else 2)
        self._sizes = [spec.clock, spec.num_states, players][self._shown]
        self._actions = spec.max_actions
        self.nbytes = 24

    def batch(self, steps: Ints, states: Ints, players: Ints, masks: NDArray[np.int8]) -> Ints:
        return np.stack([steps, states, players][self._shown], axis=1)

    def space(self, *, recommending: bool = False) -> spaces.MultiDiscrete:
        return spaces.MultiDiscrete(self._sizes + recommending * [self._actions + 1])

    def observe(self, h: int, state: int, mask: NDArray[np.int8]) -> tuple[Any, dict[str, Any]]:
        indices = np.array([h, state][self._shown], np.int64)
        return indices, {"step": h, "state": state, "action_mask": mask}

    def recommend(self, observation: Ints, action: int) -> Ints:
        return np.append(observation, self._actions if action < 0 else action)

    def read(self, observation: Any) -> tuple[int | None, int]:
        if self._shown.start:
            return None, int(observation[0])
        return int(observation[0]), int(observation[1])


class WithMask:
    """A dict of the one-hot vector and the action mask."""

    def __init__(self, spec: GameSpec, players: int = 0) -> None:
        self._one_hot = OneHot(spec, players)
        self._actions = spec.max_actions
        self.nbytes = self._one_hot.nbytes

    def batch(
        self, steps: Ints, states: Ints, players: Ints, masks: NDArray[np.int8]
    ) -> dict[str, Any]:
        seen = self._one_hot.batch(steps, states, players, masks)
        return {"observation": seen, "action_mask": masks.copy()}

    def space(self, *, recommending: bool = False) -> spaces.Dict:
        mask = spaces.Box(0, 1, (self._actions,), np.int8)
        return spaces.Dict(
            {"observation": self._one_hot.space(recommending=recommending), "action_mask": mask}
        )

    def observe(self, h: int, state: int, mask: NDArray[np.int8]) -> tuple[Any, dict[str, Any]]:
        observation = {"observation": self._one_hot.encode(h, state), "action_mask": mask}
        return observation, {"step": h, "state": state}

    def recommend(self, observation: dict[str, Any], action: int) -> dict[str, Any]:
        vector = self._one_hot.recommend(observation["observation"], action)
        return {**observation, "observation": vector}

    def read(self, observation: Any) -> tuple[int | None, int]:
        return self._one_hot.read(observation["observation"])


OBSERVERS: dict[str, type[OneHot | Indices | WithMask]] = {
    "one_hot": OneHot,
    "index": Indices,
    "dict": WithMask,
}
