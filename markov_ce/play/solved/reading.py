"""Reading the step and the state off our own envs, which show both to every player."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from markov_ce.envs.observations import Observer
from markov_ce.play.solved.state_agent import Passage


class Position(NamedTuple):
    step: int
    state: int
    trail: tuple[Passage, ...] = ()


class PositionReader:
    """It reads an info, or else an observation, if the `observer` that made it is known."""

    def __init__(self, observer: Observer | None) -> None:
        self._observer = observer

    def __call__(self, observation: Any, info: Any) -> tuple[int | None, int]:
        """The step, or None if that is not shown, and the state."""
        if isinstance(info, Mapping) and "state" in info:
            return int(info["step"]), int(info["state"])
        if self._observer is None:
            raise ValueError(
                "In this env an agent finds the step and the state in its info. Give it that."
            )
        return self._observer.read(observation)


class ReadingLocator:
    """The `Locator` in an env that shows the state, for a policy that does not watch the actions.

    With `needs_each_step`, the policy's memory follows the states, so none may be skipped.
    """

    def __init__(self, read: PositionReader, *, needs_each_step: bool) -> None:
        self._read = read
        self._needs_each_step = needs_each_step

    def first(self, observation: Any, info: Any) -> Position | None:
        step, state = self._read(observation, info)
        return None if step and self._needs_each_step else Position(step or 0, state)

    def after(self, last: Position, action: int, observation: Any, info: Any) -> Position | None:
        step, state = self._read(observation, info)
        if step is None:
            step = last.step + 1
        follows = step == last.step + 1 if self._needs_each_step else step > last.step
        return Position(step, state) if follows else None

    def env_action(self, state: int, action: int) -> Hashable:
        return action

    def action_index(self, state: int, env_action: Any) -> int:
        return int(env_action)
