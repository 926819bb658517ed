"""Keys: the functions that name a foreign env's states."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

Key = Callable[[dict[Any, Any], int], Hashable]

SMALLER = "Shorten the horizon, give a key that merges more histories"
BETTER_KEY = (
    "Give from_pettingzoo a key(observations, step) that adds what is missing. "
    "It may read the env itself, which is in that state when it is called."
)


def hashable(value: Any) -> Hashable:
    """An observation as nested tuples of plain numbers."""
    if isinstance(value, np.ndarray | np.generic):
        return tuple(value.ravel().tolist()) if value.ndim else value.item()
    if isinstance(value, Mapping):
        return tuple(hashable(value[name]) for name in sorted(value, key=str))
    return tuple(map(hashable, value)) if isinstance(value, list | tuple) else value


def checked_key(key: Any) -> Hashable:
    """None is the label of the game's end, so no other state may have it."""
    try:
        hash(key)
    except TypeError:
        pass
    else:
        if key is not None:
            return key
    raise ValueError(f"key gave {key!r:.200}. It must give a hashable value, not None.")
