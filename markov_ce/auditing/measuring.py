"""The fresh episodes, which the agents and each response play with the same env seeds."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.compiling import work_clock
from markov_ce.auditing.bounds import approximate_bound, sure_bound
from markov_ce.auditing.practice import returns_of
from markov_ce.envs.game_env import GameEnv
from markov_ce.wrappers.match import Match, Player

# Returns that differ by this share of their size are the same, but for the order of their sums.
_ROUNDING = 1e-12


class Measure:
    """`steps` is what the agents' own episodes took. `episodes` is the fewest that were played."""

    def __init__(
        self, match: Match, discounts: Floats, seeds: list[int], ranges: Floats | None
    ) -> None:
        self._match, self._discounts, self._seeds, self._ranges = match, discounts, seeds, ranges
        self._returns, self._responses = np.zeros((0, len(discounts))), dict[int, Floats]()
        self.steps, self.episodes = 0, len(seeds)
        self.cut_at: int | None = None
        # Another env may truncate at its game's own end. Ours do so only short of that.
        self._is_ours = isinstance(getattr(match.driver.env, "unwrapped", None), GameEnv)

    def agents(self, deadline: float, responses: int, learning: int) -> None:
        """They share the time with so many responses, which learn for so many steps."""
        match, began, first = self._match, work_clock(), self._match.steps

        def end(played: int) -> float:
            whole = (match.steps - first) / played * len(self._seeds)
            return began + (deadline - began) * whole / (whole + responses * (whole + learning))

        self._returns = self._play({}, end)
        self._seeds, self.steps = self._seeds[: len(self._returns)], match.steps - first
        if len(self._returns) <= 2 and work_clock() >= deadline:
            raise TimeoutError("audit had no result yet at its time limit. Raise time_limit.")

    def response(self, name: Any, response: Player, deadline: float) -> None:
        player = self._match.names.index(name)
        self._responses[player] = self._play({name: response}, lambda _: deadline)[:, player]

    def figures(self, risk: float, tails: Floats) -> dict[str, Any]:
        """Each bound may be wrong with the chance `risk`, and allows for the cut `tails`."""
        gains, lower = np.full((len(tails), 2), np.nan), np.zeros(len(tails))
        for i, returns in self._responses.items():
            usual = self._returns[: len(returns), i]
            rounding = _ROUNDING * max(abs(returns).max(), abs(usual).max())
            differences = np.where(abs(returns - usual) > rounding, returns - usual, 0.0)
            if self._ranges is None:
                least = approximate_bound(differences, risk)
            else:
                width = float(np.ptp(self._ranges[i]))
                least = sure_bound(differences.clip(-width, width), width, risk)
            gains[i], lower[i] = _estimate(differences), max(least - rounding - tails[i], 0.0)
        values = np.array(list(map(_estimate, self._returns.T)))
        names = "values", "stderr", "gains", "gains_stderr", "gaps_lower"
        return dict(zip(names, [*values.T, *gains.T, lower], strict=True))

    def _play(self, substitutes: Mapping[Any, Player], end: Callable[[int], float]) -> Floats:
        match, driver, played = self._match, self._match.driver, []
        for seed in self._seeds:
            match.episode(seed, substitutes)
            played.append(returns_of(match, self._discounts))
            if not driver.over or (self._is_ours and driver.truncated):
                self.cut_at = driver.step
            if len(played) > 1 and work_clock() >= end(len(played)):
                break
        returns, self.episodes = np.array(played), min(self.episodes, len(played))
        low, high = (-np.inf, np.inf) if self._ranges is None else self._ranges.T
        slack = 1e-6 * np.maximum(abs(low), abs(high))  # Rewards may have single precision.
        is_within = np.isfinite(returns) & (returns >= low - slack) & (returns <= high + slack)
        for episode, i in np.argwhere(~is_within)[:1]:
            raise ValueError(
                f"An episode returned {returns[episode, i]:g} to {match.names[i]}. Returns must be "
                "finite, and within any return_range."
            )
        return returns


def _estimate(samples: Floats) -> tuple[float, float]:
    """Their mean and its standard error. Differences keep the digits of 10⁹ + small."""
    offsets = samples - samples[0]
    return samples[0] + offsets.mean(), offsets.std(ddof=1) / np.sqrt(len(samples))
