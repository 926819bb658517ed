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


def owners_of(starts: Ints) -> Ints:
    """For runs of items that begin at `starts`, which has their end too: the run of each item."""
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


def starts_of(lengths: Ints) -> Ints:
    """Where runs of these lengths begin, and then their end."""
    return np.concatenate([[0], lengths.cumsum()])


def spans(starts: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """For the items of the `chosen` runs: each one's place in `chosen`, and its index."""
    lengths = starts[chosen + 1] - starts[chosen]
    owners = np.arange(len(chosen)).repeat(lengths)
    return owners, np.arange(len(owners)) + (starts[chosen] - lengths.cumsum() + lengths)[owners]


def distinct(codes: Any) -> tuple[Ints, Ints]:
    """Where each distinct code first comes, in the codes' order, and each code's place in that."""
    return np.unique(codes, return_index=True, return_inverse=True)[1:]


def totals(places: Ints, amounts: Any, count: int = 0) -> Floats:
    """The sum of the amounts at each place, for at least `count` places. None counts them."""
    return np.bincount(places, amounts, count).astype(np.float64, copy=False)


def run_sums(codes: Any, starts: Ints) -> Any:
    """The sum of each run of unsigned 64-bit numbers, which may be empty."""
    return np.diff(np.append(np.uint64(0), codes.cumsum())[starts])


def mixed(codes: Any) -> Any:
    """Scramble unsigned 64-bit numbers, as the finaliser of SplitMix64 does."""
    codes = (codes ^ codes >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    codes = (codes ^ codes >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return codes ^ codes >> np.uint64(31)
