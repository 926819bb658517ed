"""Finding a game by playing ordinary episodes, and counting what each joint action led to."""

import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from markov_ce._support.progress import Show
from markov_ce._support.seeds import stream
from markov_ce.envs.importers.drivers import Driver
from markov_ce.envs.importers.findings import Findings, Joint, checked_steps
from markov_ce.envs.importers.information import Views
from markov_ce.envs.importers.keys import BETTER_KEY, SMALLER
from markov_ce.envs.importers.search import too_large
from markov_ce.envs.importers.steering import RESET, Steering
from markov_ce.envs.importers.time_limit import TimeLimit

_END = -1
# The first episodes are random. They reach states by long ways round, which steering avoids, and
# so they show up a clock or a hidden move that the key omits.
_RANDOM_EPISODES, _RANDOM_TURNS = 100, 5000
# The start needs its own count, whatever `samples` is: so many resets, and so many for each start.
_LEAST_RESETS, _RESETS_A_START = 1000, 20


class Episodes:
    """Plays until each state and joint action has `samples` plays. With None, one is enough.

    A turn-based env must not be random, because a hidden move would pass for chance.
    """

    def __init__(
        self, driver: Driver, views: Views, horizon: Any, samples: int | None, max_states: int
    ) -> None:
        self._driver, self._views, self._horizon = driver, views, horizon
        self._samples, self._max_states = samples, max_states
        self._steering, self._found = Steering(samples or 1), Findings()
        self._keys: list[Hashable] = []
        self._indices: dict[Hashable, int] = {None: _END}
        self._actions: dict[int, list[list[Any]]] = {}
        self._joints: list[Joint] = [()]  # By row, as are the counts of successors with rewards.
        self._outcomes = defaultdict[int, dict[tuple[int, tuple[float, ...]], int]](dict)
        self._depths: list[float] = []  # The fewest steps to each state, by the moves seen.
        self._limit = TimeLimit(horizon)
        self._steps = 0

    def play(self, seed: int, max_steps: int, show: Show) -> Findings:
        steering, rng = self._steering, stream(seed, "import")
        while not self._is_done() and steering.plays[RESET] < max(max_steps, _LEAST_RESETS):
            if self._steps == max_steps and steering.plays[RESET] >= _LEAST_RESETS:
                break
            is_random = steering.plays[RESET] < _RANDOM_EPISODES or (
                self._driver.takes_turns and self._steps < _RANDOM_TURNS
            )
            # Only the first reset is seeded, so that the env's luck does not repeat.
            self._driver.reset(None if steering.plays[RESET] else seed)
            state = self._arrive(_END, RESET, ())
            length = checked_steps(self._horizon) if is_random else self._horizon
            while not self._driver.over and self._driver.step < length and self._steps < max_steps:
                if is_random:
                    row = steering.rows(state)[rng.integers(len(steering.rows(state)))]
                elif (row := steering.choose(state, self._driver.step, self._limit.steps)) == RESET:
                    break
                self._steps += 1
                state = self._arrive(state, row, self._driver.play(self._joints[row]))
            needed = (self._samples or 1) * (len(self._joints) - 1)
            show(self._steps / needed, f"{len(self._actions):,} states, {self._steps:,} steps")
        if not steering.is_done(self._limit.steps):
            self._report_shortfall(max_steps)
        self._limit.warn_of_clock(self._chance_of_end)
        return self._findings()

    def _is_done(self) -> bool:
        each = max(self._samples or 1, _RESETS_A_START)
        needed = max(_LEAST_RESETS, each * len(self._outcomes[RESET]))
        return self._steering.plays[RESET] >= needed and self._steering.is_done(self._limit.steps)

    def _arrive(self, origin: int, row: int, paid: tuple[float, ...]) -> int:
        """Count the state that the env is now in as an outcome of the row, and give its index."""
        driver, key = self._driver, self._driver.state()
        state = self._indices.setdefault(key, len(self._keys))
        if state == len(self._keys):
            self._keys.append(key)
            self._depths.append(math.inf)
            self._steering.add_state()
        closed = self._limit.closes
        self._limit.follow(driver, row)
        if closed and not self._limit.closes:
            self._steering.want_all_at_any_step()
        if driver.truncated:
            self._found.truncated.add(key)
            if self._limit.is_early(driver.step) and state not in self._actions:
                self._steering.lacking[state] = 0  # No way of getting here lets play go on.
        if closed and driver.step == self._horizon and self._depths[origin] < self._horizon - 1:
            return state
        if self._limit.closes:
            self._approach(state, 0 if row == RESET else self._depths[origin] + 1)
        if not driver.over and driver.step < self._horizon:
            self._enter(state)
        outcomes = self._outcomes[row]
        if driver.takes_turns and outcomes and (state, paid) not in outcomes:
            raise self._two_results(row)
        outcomes[state, paid] = outcomes.get((state, paid), 0) + 1
        self._steering.count(origin, row, state)
        return state

    def _enter(self, state: int) -> None:
        actions = self._driver.actions()
        self._views.see(self._keys[state], actions)
        if state not in self._actions:
            self._actions[state], width = actions, math.prod(map(len, actions))
            sizes = len(self._actions), len(self._joints) - 1 + width, self._max_states
            if refusal := too_large(*sizes, SMALLER):
                raise refusal
            self._steering.open(state, width)
            self._joints += itertools.product(*actions)
        elif actions != self._actions[state]:
            raise ValueError(
                f"The state key is not Markov: two histories have the key "
                f"{self._keys[state]!r:.200}, but they allow different actions. {BETTER_KEY}"
            )

    def _approach(self, state: int, depth: float) -> None:
        """Take note of a way to the state. It is needed only while the last step closes the env.

        Plays at that step count only in states that cannot be entered earlier.
        """
        pending = [(state, depth)]
        while pending:
            state, depth = pending.pop()
            if state == _END or depth >= self._depths[state]:
                continue
            if depth < self._horizon - 1 <= self._depths[state]:
                self._steering.want_early(state)
                for row in self._steering.rows(state):
                    self._outcomes.pop(row, None)
            self._depths[state] = depth
            for row in self._steering.rows(state):
                pending += [(after, depth + 1) for after, _ in self._outcomes.get(row, ())]

    def _two_results(self, row: int) -> ValueError:
        what = "a reset" if row == RESET else f"the move {self._joints[row]} in one state"
        return ValueError(
            f"In this turn-based env, {what} had two different results. The env has hidden "
            "information, or it is random, or the key omits something. Chance cannot be told from "
            "a hidden move, so samples= does not help. If moves are really simultaneous, give the "
            "game's parallel_env(). For a game with dice, use from_openspiel or from_rule."
        )

    def _report_shortfall(self, max_steps: int) -> None:
        plays, samples = self._steering.plays[1:], self._samples or 1
        text = (
            f"max_steps={max_steps:,} was not enough. Of {len(plays):,} pairs of a state and a "
            f"joint action, in the {len(self._actions):,} states that were entered, "
            f"{sum(count < samples for count in plays):,} have fewer than {samples} plays and "
            f"{plays.count(0):,} have none. Raise max_steps, or give a key that merges more states."
        )
        if self._samples is None:
            raise ValueError(text)
        warnings.warn(
            f"{text} In the imported game, what was never played ends it and pays nothing.",
            stacklevel=4,
        )

    def _chance_of_end(self, row: int) -> float:
        ends = sum(count for (state, _), count in self._outcomes[row].items() if state == _END)
        return ends / self._steering.plays[row]

    def _findings(self) -> Findings:
        found, plays, keys = self._found, self._steering.plays, [*self._keys, None]
        for (state, _), count in self._outcomes[RESET].items():
            found.starts[keys[state]] = count / plays[RESET]
        nothing = {(_END, (0.0,) * len(self._driver.agents)): 1}
        counts: dict[Hashable, Any] = {}
        for state, actions in self._actions.items():
            found.actions[keys[state]], rows = actions, self._steering.rows(state)
            counts[keys[state]] = plays[rows.start : rows.stop]
            for row in rows:
                seen = self._outcomes.get(row, nothing)
                total = sum(seen.values())
                found.outcomes[keys[state], self._joints[row]] = [
                    (count / total, keys[after], paid) for (after, paid), count in seen.items()
                ]
        if self._samples is not None:
            found.plays, found.resets = counts, plays[RESET]
        return found
