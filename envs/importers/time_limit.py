"""Learning an env's own time limit from how its episodes end."""

import math
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

from markov_ce.envs.importers.drivers import Driver

# A run of endings that is this unlikely, by the counts, is not put down to chance.
_UNLIKELY = 1e-6


class TimeLimit:
    """Many envs report their time limit as a termination, which hides the next state.

    `closes` is true until an episode has been truncated, or has survived the horizon's last step.
    Until then, an ending at that step may be the clock's, and says nothing of what the same actions
    do earlier.
    """

    def __init__(self, horizon: Any) -> None:
        self._horizon, self.closes = horizon, horizon < math.inf
        # The most steps that the env has gone on after, and how it has ended at the step after.
        self._furthest, self._truncates, self._last_rows = 0, False, Counter[int]()

    @property
    def steps(self) -> float:
        """The most steps that an episode can have."""
        return min(self._horizon, self._furthest + 1) if self._truncates else self._horizon

    def follow(self, driver: Driver, row: int) -> None:
        """Take note of the step that was just played, in this row."""
        if driver.truncated or (driver.step == self._horizon and not driver.over):
            self.closes = False
        if driver.step > self._furthest:
            if not driver.over:
                self._furthest, self._truncates, self._last_rows = driver.step, False, Counter()
            elif driver.truncated:
                self._truncates = True
            elif driver.step < self._horizon:
                self._last_rows[row] += 1

    def is_early(self, step: int) -> bool:
        """Whether a truncation at this step has another cause than the time."""
        return step <= self._furthest

    def warn_of_clock(self, chance_of_end: Callable[[int], float]) -> None:
        """Warn of a limit before the horizon that has been counted as a chance of ending."""
        chance = 1.0
        for row, count in () if self._truncates else self._last_rows.items():
            chance *= chance_of_end(row) ** count
        if chance < _UNLIKELY:
            warnings.warn(
                f"The env terminated every episode that reached step {self._furthest + 1}, after "
                "moves that it goes on from at earlier steps. The imported game takes that for "
                "chance. If it is a time limit, raise it to the horizon, or put the step in "
                "the key.",
                stacklevel=4,
            )
