"""Calling a user's `step`, and checking and keeping the outcomes that it gives.

A rule may spend less on an outcome than a few lines of Python do. So the loop over outcomes only
checks their form and lists their parts. The numbers are converted and checked a state at a time.
"""

import bisect
import itertools
import math
import struct
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.checks import ROUNDING

StepRule = Callable[[Any, Any], Iterable[tuple[float, Any, Sequence[float]]]]

# A chance from this up to 0 stands for 0, and its outcome is dropped.
_LEAST_ZERO = -ROUNDING
# `isinstance` is slow for an abstract class, so the usual ones come first.
_ITERABLES = (list, tuple, Iterable)
_SEQUENCES = frozenset([list, tuple])


class _Listed(NamedTuple):
    """One state's part of each array of a `Listing`, as a flat list of unchecked numbers."""

    sizes: list[int]
    successors: list[int]
    chances: list[Any]
    rewards: list[Any]


class OutcomeReader:
    """The outcomes of one state's joint actions after another's.

    `indices` has the states that are known. `add` numbers any other, and must put it there.
    """

    def __init__(
        self, step: StepRule, indices: Mapping[Hashable, int], add: Callable[[Hashable], int]
    ) -> None:
        self._step = step
        self._indices = indices
        self._add = add
        self.count = 0  # The outcomes so far.
        # The bytes of what `arrays` gives.
        self._sizes = bytearray()
        self._successors = bytearray()
        self._chances = bytearray()
        self._rewards = bytearray()

    def arrays(self) -> tuple[Ints, Ints, Floats, Floats]:
        """The `sizes`, `successors`, `chances` and `rewards` of a `Listing`, once all is read."""
        return (
            np.frombuffer(self._sizes, np.int64),
            np.frombuffer(self._successors, np.int64),
            np.frombuffer(self._chances, np.float64),
            np.frombuffer(self._rewards, np.float64).reshape(self.count, -1),
        )

    def read(self, state: Hashable, options: list[list[Hashable]]) -> None:
        """Keep the outcomes of every joint action of the players' `options`, in C order."""
        listed = self._listed(state, options)
        try:
            chances = _packed(listed.chances, "d")
            rewards = _packed(listed.rewards, "d")
        except struct.error:
            raise self._first_fault(state, options, listed) from None
        if not np.isfinite(np.frombuffer(rewards)).all():
            raise self._first_fault(state, options, listed)
        self._sizes += _packed(listed.sizes, "q")
        self._successors += _packed(listed.successors, "q")
        self._chances += chances
        self._rewards += rewards
        self.count += len(listed.chances)

    def _listed(self, state: Hashable, options: list[list[Hashable]]) -> _Listed:
        players = len(options)
        indices = self._indices
        sizes: list[int] = []
        successors: list[int] = []
        chances: list[Any] = []
        rewards: list[Any] = []
        for joint in itertools.product(*options):
            answer = self._step(state, joint)
            before = len(chances)
            # A generator runs outside the `try`, so that the user's errors stay their own.
            for outcome in answer if isinstance(answer, _ITERABLES) else ():
                try:
                    chance, successor, paid = outcome
                    if type(paid) not in _SEQUENCES:
                        paid = _in_order(paid)
                    if len(paid) != players:
                        raise ValueError
                    index = indices.get(successor)
                    if chance <= 0.0 and chance >= _LEAST_ZERO:
                        continue
                except (TypeError, ValueError):
                    raise _fault(state, joint, outcome) from None
                successors.append(self._add(successor) if index is None else index)
                chances.append(chance)
                rewards += paid  # At once, since the rule may go on to change its list.
            if len(chances) == before:
                raise _fault(state, joint, answer)
            sizes.append(len(chances) - before)
        return _Listed(sizes, successors, chances, rewards)

    def _first_fault(
        self, state: Hashable, options: list[list[Hashable]], listed: _Listed
    ) -> ValueError:
        """The error for the first outcome that has a bad number."""
        sizes, successors, chances, rewards = listed
        players = len(options)
        by_outcome = [rewards[k : k + players] for k in range(0, len(rewards), players)]
        k = list(map(_are_numbers, chances, by_outcome)).index(False)
        row = bisect.bisect(list(itertools.accumulate(sizes)), k)
        joint = next(itertools.islice(itertools.product(*options), row, None))
        successor = next(label for label, s in self._indices.items() if s == successors[k])
        return _fault(state, joint, (chances[k], successor, by_outcome[k]))


def _in_order(rewards: Any) -> list[Any]:
    """Any collection of rewards as a list. It raises `TypeError` if they have no players' order."""
    if isinstance(rewards, np.ndarray) and rewards.ndim == 1:
        return list(rewards.tolist())
    if isinstance(rewards, Mapping | Set):
        raise TypeError
    return list(rewards)


def _packed(numbers: Sequence[Any], code: str) -> bytes:
    """`struct` converts a list faster than NumPy does, and takes no text for a number."""
    return struct.pack(f"{len(numbers)}{code}", *numbers)


def _are_numbers(chance: Any, rewards: list[Any]) -> bool:
    """Whether all are real, and the rewards finite. `read_arrays` judges the chance's size."""
    try:
        _packed([chance, *rewards], "d")
    except struct.error:
        return False
    return all(map(math.isfinite, rewards))


def _fault(state: Hashable, joint: tuple[Hashable, ...], given: object) -> ValueError:
    return ValueError(
        f"step({state!r}, {joint!r}) gave {given!r}. It must give a list of "
        "(probability, next_state, rewards), with probabilities that sum to 1, hashable "
        f"states, and a list of {len(joint)} finite rewards each."
    )
