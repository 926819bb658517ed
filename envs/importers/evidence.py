"""The refusals of an env's import. Each shows what was played, and says what would work."""

import math
import operator
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from markov_ce.envs.drivers import Driver
from markov_ce.envs.importers.dependence import Dependence
from markov_ce.envs.importers.findings import history_text
from markov_ce.envs.importers.keys import Namer
from markov_ce.envs.importers.log import END, RESET, Log

# A history that gives its result again under this many new seeds is taken to hold no chance.
_REPLAYS = 20
_BETTER_KEY = (
    "Give a key(observations, step, env) that adds what is missing. If no agent sees that, also "
    "give reveal_state=True."
)
_TIME_LIMIT = (
    "If the env ends by a counter at step {} and calls that a termination, give max_cycles={}. "
)
_CONTINUOUS = (
    "This env's states are continuous and hardly ever come twice, so no table can hold it, and "
    "rounding them does not help. Write a smaller model of it with TabularGame.from_rule."
)


class Evidence:
    """Plays go by their places in the log."""

    def __init__(
        self, driver: Driver, namer: Namer, log: Log, rng: np.random.Generator, max_cycles: Any
    ) -> None:
        self._driver, self._namer, self._log, self._rng = driver, namer, log, rng
        self._max_cycles = max_cycles

    @staticmethod
    def pay_alike(one: Sequence[float], other: Sequence[float]) -> bool:
        return one == other or all(map(partial(math.isclose, abs_tol=1e-12), one, other))

    def two_results(self, first: int, second: int) -> ValueError:
        """One row has had two results. Playing its histories again tells chance from a poor key."""
        shown = f"{self._told(first)}, but {self._told(second)}."
        if self._driver.takes_turns:
            movers = zip(self._driver.agents, self._log.joints[self._log.rows[first]], strict=False)
            mover = next((agent for agent, action in movers if action is not None), "the start")
            return ValueError(
                f"In this turn-based env, one move of {mover} had two different results: {shown} "
                "The env has hidden information, or it is random. Chance cannot be told from a "
                "hidden move, so samples= does not help. If moves are really simultaneous, give "
                "the game's parallel_env(). For a game with dice, use from_openspiel or "
                f"from_rule. {self._limit_advice(first, second)}Otherwise: {_BETTER_KEY}"
            )
        if all(self._repeats(play) for play in (first, second) for _ in range(_REPLAYS)):
            return self._not_markov(first, second, shown)
        if self._is_continuous([self._replayed(second)[0] for _ in range(5 * _REPLAYS)]):
            return ValueError(_CONTINUOUS)
        return ValueError(
            f"This env behaves randomly: {shown} Give samples=, such as 25, to estimate its "
            "chances, or write them out with TabularGame.from_rule."
        )

    def two_masks(self, first: int, second: int) -> ValueError:
        histories = " and ".join(history_text(self._log.history(k)) for k in (first, second))
        return ValueError(
            f"The state key is not Markov: {histories} both lead to the key "
            f"{self._log.labels[self._log.afters[first]]!r:.200}, but they allow different "
            f"actions. {_BETTER_KEY}"
        )

    def dependence(self, found: Dependence) -> ValueError:
        if self._log.rows[found.play] == RESET:
            return ValueError(
                "This env starts differently in later episodes than in its first ones. Make its "
                "reset forget the episodes before."
            )
        shown = (
            f"{found.what} on {found.cause}, by more than chance explains. For instance, "
            f"{self._told(found.other)}, but {self._told(found.play)}."
        )
        return self._not_markov(found.other, found.play, shown)

    def cut_short(self, play: int, horizon: float) -> ValueError:
        step = self._log.steps[play]
        advice = f"Give horizon={step}, raise the env's time limit, or give a key with no clock."
        if step < max(self._log.steps):
            advice = "Other episodes go on for longer, so this is no time limit."
        return ValueError(
            f"The env truncates play at step {step}, before the horizon of {horizon}, and what "
            f"would follow {history_text(self._log.history(play))} was never seen. {advice} If "
            "it is the game that ends there, make the env call that a termination."
        )

    def not_finite(self, play: int) -> ValueError:
        return ValueError(f"Rewards must be finite numbers, but {self._told(play)}.")

    def too_large(self, refusal: str) -> ValueError:
        if self._is_continuous([self._log.labels[s] for s in self._log.afters if s >= 0]):
            return ValueError(f"{refusal} {_CONTINUOUS}")
        return ValueError(
            f"{refusal} A shorter horizon, or a key that merges more histories, needs less. An "
            "endless game needs a key with no clock."
        )

    def _not_markov(self, first: int, second: int, shown: str) -> ValueError:
        state = self._log.labels[self._log.origins[self._log.rows[first]]]
        return ValueError(
            f"The state key is not Markov. From the key {state!r:.200}, {shown} "
            f"{self._limit_advice(first, second)}{_BETTER_KEY}"
        )

    def _limit_advice(self, *plays: int) -> str:
        """If one of the plays ended at a step that no episode has outlived, that may be a clock."""
        log, last = self._log, max(self._log.steps)
        outlived = any(after != END for k, after in enumerate(log.afters) if log.steps[k] == last)
        is_last = any(log.steps[k] == last and log.afters[k] == END for k in plays)
        may_be_clock = is_last and not outlived and last != self._max_cycles
        return _TIME_LIMIT.format(last, last) if may_be_clock else ""

    def _told(self, play: int) -> str:
        log, after = self._log, self._log.afters[play]
        place = f"the key {log.labels[after]!r:.200}" if after >= 0 else "the end"
        paid = f"paid {list(log.rewards[play])} at its last step and " * bool(log.steps[play])
        return f"{history_text(log.history(play))} {paid}led to {place}"

    def _repeats(self, play: int) -> bool:
        log, (label, paid) = self._log, self._replayed(play)
        expected = log.labels[log.afters[play]] if log.afters[play] >= 0 else None
        is_there = bool(log.blind[play]) or label == expected
        return paid is not None and is_there and self.pay_alike(paid, log.rewards[play])

    def _replayed(self, play: int) -> tuple[Hashable, Any]:
        """Where the play's history leads under a new seed, and what its last step pays."""
        driver, paid = self._driver, (0.0,) * len(self._driver.agents)
        driver.reset(int(self._rng.integers(2**31)))
        for joint in self._log.history(play):
            if driver.over or not all(map(operator.contains, driver.actions(), joint)):
                return None, None
            paid = driver.play(joint)
        return None if driver.over else self._namer.label(), paid

    @staticmethod
    def _is_continuous(labels: Sequence[Hashable]) -> bool:
        """Whether the labels keep bringing fractions that were never seen before."""
        fractions = [set(_fractions(label)) for label in labels[-2000:]]
        half = len(fractions) // 2
        old, new = (set[float]().union(*part) for part in (fractions[:half], fractions[half:]))
        return len(new - old) > max(0.9 * len(new), half / 4)


def _fractions(label: Any) -> Iterator[float]:
    if isinstance(label, tuple):
        for part in label:
            yield from _fractions(part)
    elif isinstance(label, float) and not label.is_integer():
        yield label
