"""Steering episodes to what has been tried least.

A *row* is a state and a joint action. A state is *short* until each of its rows has been played
`samples` times, and there the least played row is next. From any other state, play heads for a
short one. With the chances `p` counted so far and `k` steps left, the value of a state is

    V_k(s) = max_row γ Σ_s' p(s' | row) · (1 if s' is short and k > need(s'), else V_{k−1}(s')),

which favours short states that are near and likely. A state's *need* is the steps that must be
left for a play in it to count: 1, or 2 if the last step will not do. Row 0 stands for a reset.
"""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import in_place_kernel, inlined, tiered_kernel
from markov_ce.envs.importers.log import RESET

_DISCOUNT = 0.9
# Further steps are not planned for once no value grows by this share.
_SETTLED = 0.05
# Planning may read about this many entries for each step that the env takes. Counting work, and
# not time, keeps an import the same from run to run.
_WORK_A_STEP, _WORK_A_SWEEP = 4000, 10_000


class Steering:
    """`plays` is by row, and `lacking` says how many of each state's rows are short."""

    def __init__(self, samples: int) -> None:
        self._samples = samples
        self._firsts, self._widths, self.lacking = array("q"), array("q"), array("q")
        self._needs = array("q")
        self.plays, self._heads = array("q", [0]), array("q", [-1])
        # Each row has a linked list of entries: a successor, its count, and the next entry.
        self._entries, self._places = array("q"), dict[tuple[int, int], int]()
        self._values: Floats = np.zeros((2, 0))
        self._credit, self._is_fresh = 0, False

    def add_state(self) -> None:
        """A state is short even before its actions are known."""
        self._firsts.append(0)
        self._widths.append(0)
        self.lacking.append(1)
        self._needs.append(1)

    def open(self, state: int, width: int) -> None:
        """Give a state its rows."""
        self._firsts[state], self._widths[state] = len(self.plays), width
        self.lacking[state] = width
        self.plays.extend([0] * width)
        self._heads.extend([-1] * width)

    def rows(self, state: int) -> range:
        return range(self._firsts[state], self._firsts[state] + self._widths[state])

    def count(self, state: int, row: int, successor: int) -> None:
        """Record a play or a reset. A successor of −1 is the end of the game."""
        self.plays[row] += 1
        self._credit, self._is_fresh = self._credit + _WORK_A_STEP, False
        if row != RESET and self.plays[row] == self._samples:
            self.lacking[state] -= 1
        if successor >= 0:
            place = self._places.setdefault((row, successor), len(self._entries))
            if place == len(self._entries):
                self._entries.extend((successor, 0, self._heads[row]))
                self._heads[row] = place
            self._entries[place + 1] += 1

    def recount(self, state: int, plays: Sequence[int], *, steps_needed: int) -> None:
        """Set how many plays of each of the state's rows count."""
        self._needs[state], self._is_fresh = steps_needed, False
        self.lacking[state] = sum(count < self._samples for count in plays) if plays else 1
        for row, count in zip(self.rows(state), plays, strict=True):
            self.plays[row] = count

    def chance_of_going_on(self, row: int) -> float:
        total, place = 0, self._heads[row]
        while place >= 0:
            total, place = total + self._entries[place + 1], self._entries[place + 2]
        return total / max(self.plays[row], 1)

    def choose(self, state: int, step: int, limit: float) -> int:
        """The row to play, or `RESET` if a new episode promises more."""
        if self.lacking[state] and limit - step >= self._needs[state]:
            plays = self.plays[(first := self._firsts[state]) : first + self._widths[state]]
            return first + int(np.frombuffer(plays, np.int64).argmin())
        if self._credit >= 0:
            self._plan(limit)
        left, whole = (int(min(steps, len(self._values))) for steps in (limit - step, limit))
        return _choose(state, left, whole if step else 0, self._values, self._counts())

    def is_done(self, limit: float) -> bool:
        """Whether no short state can be reached in time, by any move that has been seen."""
        while not _reset_value(int(min(limit, len(self._values))), self._values, self._counts()):
            if self._is_fresh:
                return True
            self._plan(limit)
        return False

    def _plan(self, limit: float) -> None:
        """Value iteration. The last row of `_values` serves for any more steps than it has."""
        values, counts = [np.zeros(len(self.lacking))] * 2, self._counts()
        while (left := len(values)) <= limit:
            values.append(_sweep(left, values[-1], counts))
            if left > 2 and (values[-1] <= (1 + _SETTLED) * values[-2]).all():
                break
        self._values, self._is_fresh = np.array(values), True
        work = len(self._places) + len(self.plays) + len(self.lacking) + _WORK_A_SWEEP
        self._credit = -work * (len(values) - 1)

    def _counts(self) -> "_Counts":
        """These are views, and nothing may grow while they exist."""
        by_state = self._firsts, self._widths, self.lacking, self._needs
        arrays = *by_state, self.plays, self._heads, self._entries
        return _Counts(*[np.frombuffer(each, np.int64) for each in arrays])


class _Counts(NamedTuple):
    firsts: Ints
    widths: Ints
    lacking: Ints
    needs: Ints
    plays: Ints
    heads: Ints
    entries: Ints


@inlined
def _row_value(row: int, left: int, later: Floats, counts: _Counts) -> float:
    total, place, entries = 0.0, counts.heads[row], counts.entries
    while place >= 0:
        after = entries[place]
        if counts.lacking[after] and left > counts.needs[after]:
            total += entries[place + 1]
        elif after < len(later):
            total += entries[place + 1] * later[after]
        place = entries[place + 2]
    return _DISCOUNT * total / max(counts.plays[row], 1)


@in_place_kernel
def _reset_value(limit: int, values: Floats, counts: _Counts) -> float:
    return _row_value(RESET, limit + 1, values[min(limit, len(values) - 1)], counts)


@tiered_kernel
def _sweep(left: int, later: Floats, counts: _Counts) -> Floats:
    values = np.zeros(len(later))
    for s in range(len(later)):
        for row in range(counts.firsts[s], counts.firsts[s] + counts.widths[s]):
            values[s] = max(values[s], _row_value(row, left, later, counts))
    return values


@in_place_kernel
def _choose(state: int, left: int, limit: int, values: Floats, counts: _Counts) -> int:
    """It also renews the state's value, so that play stops heading for what is no longer short.

    A `limit` of 0 rules out a reset, unless nothing can be reached.
    """
    chosen, best = RESET, 0.0
    for row in range(counts.firsts[state], counts.firsts[state] + counts.widths[state]):
        value = _row_value(row, left, values[max(left - 1, 0)], counts)
        if value > best:
            chosen, best = row, value
    if state < values.shape[1]:
        values[min(left, len(values) - 1), state] = best
    return RESET if best < _reset_value(limit, values, counts) else chosen
