"""The forms in which the env of a partially observable game shows one player its own view.

With `O` the most observations that any player has, an observation is a number below `O`: its place
in `game.observations[player]`. A player who is waiting, or whose game is over, is shown a *blank*.
There is no clock, since a player who waits does not know the step.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from markov_ce._support.memory import require_memory
from markov_ce.envs.observations import ObservationForm
from markov_ce.envs.partially_observable import PartiallyObservableGame


class ViewObserver:
    """A blank is the number `O` in the "index" form, and otherwise a vector of zeros."""

    def __init__(self, game: PartiallyObservableGame, form: ObservationForm) -> None:
        self._form = form
        self._actions = max(game.action_counts)
        by_player = game.observations
        self.blank = max(1, *map(len, by_player))
        self._places = [{label: k for k, label in enumerate(labels)} for labels in by_player]
        # By player: the number of its observation in each state, `[S]`.
        self.numbers = []
        for views, places in zip(game.views, self._places, strict=True):
            # The last entry serves for `NO_VIEW`.
            by_view = np.array([*(places[label] for label in views.observations), self.blank])
            self.numbers.append(by_view[views.of_states])

    def space(self, *, recommending: bool = False) -> spaces.Space[Any]:
        """The space of `observe`, or else of `recommend`."""
        if self._form == "index":
            more = [self._actions + 1] if recommending else []
            return spaces.MultiDiscrete([self.blank + 1, *more])
        size = self.blank + self._actions if recommending else self.blank
        vectors = spaces.Box(0.0, 1.0, (size,), np.float32)
        if self._form == "one_hot":
            return vectors
        masks = spaces.Box(0, 1, (self._actions,), np.int8)
        return spaces.Dict({"observation": vectors, "action_mask": masks})

    def observe(self, number: int, mask: NDArray[np.int8]) -> tuple[Any, dict[str, Any]]:
        """An observation and its info. The action mask goes in just one of the two."""
        if self._form == "index":
            return np.array([number], np.int64), {"action_mask": mask}
        vector = np.zeros(self.blank, np.float32)
        if number != self.blank:
            vector[number] = 1.0
        if self._form == "one_hot":
            return vector, {"action_mask": mask}
        return {"observation": vector, "action_mask": mask}, {}

    def read(self, observation: Any) -> int:
        """The number that `observe` was given."""
        if self._form == "index":
            return int(observation[0])
        vector = observation if self._form == "one_hot" else observation["observation"]
        return int(np.argmax(vector)) if np.any(vector) else self.blank

    def batch(self, player: int, labels: Sequence[Hashable], masks: NDArray[np.int8]) -> Any:
        """The observations that show these labels to the player, stacked."""
        numbers = np.array([self._places[player][label] for label in labels], np.int64)
        if self._form == "index":
            return numbers[:, None]
        needed = np.float32().nbytes * len(numbers) * self.blank
        require_memory(needed, "This game's observations", 'Use observation="index".')
        vectors = np.zeros((len(numbers), self.blank), np.float32)
        vectors[np.arange(len(numbers)), numbers] = 1.0
        if self._form == "one_hot":
            return vectors
        return {"observation": vectors, "action_mask": masks.copy()}
