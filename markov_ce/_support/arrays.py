"""Array types, and arrays that cannot change."""

from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_Array = TypeVar("_Array", bound=NDArray[Any])


def freeze(array: _Array) -> _Array:
    """Make an array of our own read-only, in place."""
    array.setflags(False)  # type: ignore[call-arg]  # The keyword takes three times as long.
    return array


class FrozenArrays:
    """A base for immutable objects. Their array attributes are read-only, also after pickling."""

    def __deepcopy__(self, memo: object) -> Self:
        # Gymnasium and SuperSuit copy envs freely, and a policy can hold gigabytes.
        return self

    def __post_init__(self) -> None:
        _freeze_within(tuple(vars(self).values()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        FrozenArrays.__post_init__(self)


def _freeze_within(value: object) -> None:
    if isinstance(value, np.ndarray):
        freeze(value)
    elif isinstance(value, tuple):
        for item in value:
            _freeze_within(item)
