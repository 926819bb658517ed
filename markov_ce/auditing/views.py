"""What a player is shown at its moves, as numbers."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from markov_ce.envs.drivers import allowed_by, mask_of
from markov_ce.envs.importers.keys import hashable

_LONGEST_TEXT = 200


class ViewIndex:
    """A *view* is an observation with its mask. `legal` has each one's actions."""

    def __init__(self, actions: range, name: Any) -> None:
        self.actions, self._name, self._numbers = actions, name, dict[Hashable, int]()
        self.legal: list[list[int]] = []
        self._examples: list[Any] = []

    def find(self, observation: Any, info: Any) -> int:
        """Its number, or −1 if it is new."""
        return self._numbers.get(_code(observation, info), -1)

    def add(self, observation: Any, info: Any) -> int:
        number = self._numbers.setdefault(_code(observation, info), len(self.legal))
        if number == len(self.legal):
            mask = mask_of(observation, info)
            self.legal.append(
                list(self.actions) if mask is None else allowed_by(mask, self.actions, self._name)
            )
            self._examples.append(copy.deepcopy(observation))  # An env may reuse its arrays.
        return number

    def text(self, number: int) -> str:
        text = _text(self._examples[number])
        return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."


def _code(observation: Any, info: Any) -> Hashable:
    mask = mask_of(None, info) if info else None
    return _frozen(observation) if mask is None else (_frozen(observation), _frozen(mask))


def _frozen(value: Any) -> Hashable:
    if type(value) is np.ndarray and value.dtype != object:
        return value.tobytes() if value.ndim else value.item()
    if type(value) is dict:
        return frozenset([(name, _frozen(entry)) for name, entry in value.items()])
    return value if type(value) in (int, str) else hashable(value)


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        shown = {name: _text(entry) for name, entry in value.items() if name != "action_mask"}
        if len(shown) == 1:
            return next(iter(shown.values()))
        return ", ".join(f"{name} {text}" for name, text in shown.items())
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
        if value.size > 4 and np.isin(value, (0, 1)).all():
            places = np.argwhere(value) if value.ndim > 1 else np.flatnonzero(value)
            return f"ones at {places.tolist()}"
        return f"[{' '.join(f'{x:g}' for x in value.ravel()[:_LONGEST_TEXT].tolist())}]"
    return repr(value.item() if isinstance(value, np.ndarray | np.generic) else value)
