"""Whether an env's agents see its state. In an imported game, every player does."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from markov_ce.envs.importers.drivers import Driver


class Views:
    """Follows what each agent sees when it has a choice to make."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._states: dict[tuple[int, int, int], Hashable] = {}
        self._doubt = ""

    def see(self, state: Hashable, actions: Sequence[Sequence[Any]]) -> None:
        driver = self._driver
        for i, agent in enumerate(() if self._doubt else driver.agents):
            if len(actions[i]) > 1:
                view = i, driver.step, _digest(driver.observations.get(agent))
                if (other := self._states.setdefault(view, state)) != state:
                    self._doubt = (
                        f"The observation of {agent} does not tell the state: at step "
                        f"{driver.step} it is the same in {other!r:.100} and in {state!r:.100}. "
                        "The imported game shows the whole state to all, so its policies may use "
                        "more than the env's agents can see."
                    )

    def warn(self) -> None:
        if self._doubt:
            warnings.warn(self._doubt, stacklevel=3)


class TurnViews(Views):
    """Refuses hidden information. It must see every step of an episode.

    The default key is what the mover observes, so that alone must tell what the others observe.
    The user's key may hold more, if the mover could know it from all that it has seen and done.
    """

    _pasts: list[int]

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver)
        self._truths: dict[tuple[int, Hashable], tuple[Hashable, list[int]]] = {}

    def see(self, state: Hashable, actions: Sequence[Sequence[Any]]) -> None:
        super().see(state, actions)
        driver = self._driver
        seen = [_digest(driver.observations.get(agent)) for agent in driver.agents]
        earlier = self._pasts if driver.step else [0] * len(seen)
        self._pasts = list(map(_digest, zip(earlier, driver.joint, seen, strict=True)))
        for i, agent in enumerate(driver.agents):
            known = i, state if driver.key is None else self._pasts[i]
            truth = state, seen
            if len(actions[i]) > 1 and self._truths.setdefault(known, truth) != truth:
                raise ValueError(
                    f"This turn-based env has hidden information: at step {driver.step}, {agent} "
                    "must move in two positions that look the same to it, but not to another agent "
                    "or to the key. A solver would play with open cards. If the mover can know all "
                    "from what it saw earlier, give a key(observations, step) for the whole state."
                )


def _digest(value: Any) -> int:
    """A hash of text or bytes, because that of numbers confuses −1 with −2."""
    if isinstance(value, np.ndarray | np.generic):
        return hash(value.tobytes() if value.ndim else repr(value.item()))
    if isinstance(value, Mapping):
        value = [value[name] for name in sorted(value, key=str)]
    return hash(tuple(map(_digest, value)) if isinstance(value, list | tuple) else repr(value))
