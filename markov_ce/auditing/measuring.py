"""Estimates and bounds from fresh episodes, which had no part in learning any response.

The agents and each response play under the same env seeds: the method of common random numbers.
Under seed `k`, let player `i` get the return `X_k` with its agent and `Y_k` with its response. The
mean of the differences `Y_k − X_k` estimates the response's gain, which `bounds` bounds.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.compiling import work_clock
from markov_ce.auditing.bounds import approximate_bound, sure_bound
from markov_ce.play.agents import Player
from markov_ce.play.arena import Arena, Episode
from markov_ce.play.match import Match
from markov_ce.play.returns import LEAST_EPISODES, means_of, seeds_in_time, standard_errors_of

# Returns that differ by this share of their size are the same, but for the order of their sums.
_ROUNDING = 1e-12
# A return may pass its range by this share of the range's size, as rewards in single precision do.
_RANGE_SLACK = 1e-6


class Estimates(NamedTuple):
    """Sample means and their standard errors, each `[n]`."""

    means: Floats
    errors: Floats


class Measurement:
    """The returns of an arena's agents, and of the responses to them, under the same env `seeds`.

    `return_ranges` has each player's least and greatest return, `[n, 2]`, if those are known.

    Attributes
    ----------
    agent_steps
        The env steps that the agents' own episodes took.
    episodes
        The fewest that the agents or any response played.
    cut_at
        The step at which some episode was cut, or None.
    never_moved
        The players who had no move in any of the agents' own episodes.
    truncated_before_reward
        Whether the env truncated every episode before it had paid anyone anything.
    """

    def __init__(
        self, arena: Arena, discounts: Floats, seeds: list[int], return_ranges: Floats | None
    ) -> None:
        self._arena = arena
        self._names = arena.first.names
        self._discounts = discounts
        self._seeds = seeds
        self._return_ranges = return_ranges
        self._agent_returns = np.zeros((0, len(discounts)))  # [episodes, n]
        self._response_returns: dict[int, Floats] = {}  # By the player's index, [episodes].
        self._moved: set[Any] = set()
        self.agent_steps = 0
        self.episodes = len(seeds)
        self.cut_at: int | None = None
        self.never_moved: tuple[Any, ...] = ()
        self.truncated_before_reward = True

    def play_agents(self, deadline: float, responses: int, learning_steps: int) -> None:
        """Play the agents' own episodes, in their share of the time until `deadline`.

        The time goes by env steps. After these episodes, each of the `responses` will learn for
        `learning_steps`, and then play as many episodes again.
        """
        arena = self._arena
        began = work_clock()
        first_step = arena.steps

        def own_deadline(begun: int) -> float:
            own_steps = max(arena.steps_begun - first_step, begun) / begun * len(self._seeds)
            later_steps = responses * (own_steps + learning_steps)
            return began + (deadline - began) * own_steps / (own_steps + later_steps)

        self._agent_returns = self._play({}, own_deadline)
        self._seeds = self._seeds[: len(self._agent_returns)]
        self.agent_steps = arena.steps - first_step
        self.never_moved = tuple(name for name in self._names if name not in self._moved)
        if len(self._agent_returns) <= LEAST_EPISODES and work_clock() >= deadline:
            raise TimeoutError("audit had no result yet at its time limit. Raise time_limit.")

    def play_response(self, name: Any, response: Player, deadline: float) -> None:
        """Play the same seeds with `response` in the seat of `name`, until `deadline` at most."""
        player = self._names.index(name)
        returns = self._play({name: response}, lambda begun: deadline)
        self._response_returns[player] = returns[:, player]

    def values(self) -> Estimates:
        """What each agent earns."""
        return self._estimates(dict(enumerate(self._agent_returns.T)))

    def gains(self) -> Estimates:
        """What each response earns above its agent, or NaN for a player who has none."""
        return self._estimates({i: self._differences(i) for i in self._response_returns})

    def gain_bounds(self, risk: float) -> Floats:
        """A lower bound on each gain, `[n]`, which is too high with the chance `risk` at most.

        It is approximate if the returns' range is unknown, and 0 for a player with no response.
        """
        bounds = np.zeros(len(self._discounts))
        for player in self._response_returns:
            differences = self._differences(player)
            if self._return_ranges is None:
                bound = approximate_bound(differences, risk)
            else:
                width = float(np.ptp(self._return_ranges[player]))
                bound = sure_bound(differences.clip(-width, width), width, risk)
            bounds[player] = bound - self._rounding(player)
        return bounds

    def _paired_returns(self, player: int) -> tuple[Floats, Floats]:
        """The returns of a player's response and of its agent, on the seeds that both played."""
        response_returns = self._response_returns[player]
        return response_returns, self._agent_returns[: len(response_returns), player]

    def _rounding(self, player: int) -> float:
        return _ROUNDING * float(np.abs(self._paired_returns(player)).max())

    def _differences(self, player: int) -> Floats:
        response_returns, agent_returns = self._paired_returns(player)
        differences = response_returns - agent_returns
        return np.where(abs(differences) > self._rounding(player), differences, 0.0)

    def _estimates(self, samples_by_player: Mapping[int, Floats]) -> Estimates:
        means = np.full(len(self._discounts), np.nan)
        errors = means.copy()
        for player, samples in samples_by_player.items():
            [means[player]] = means_of(samples[:, None])
            [errors[player]] = standard_errors_of(samples[:, None])
        return Estimates(means, errors)

    def _play(self, substitutes: Mapping[Any, Player], deadline: Callable[[int], float]) -> Floats:
        """The returns `[episodes, n]`. `deadline` may depend on how many have been begun."""
        episodes = (Episode(seed, substitutes) for seed in seeds_in_time(self._seeds, deadline))
        played: dict[int, Sequence[float]] = {}
        for number, match in self._arena.play(episodes):
            played[number] = match.returns(self._discounts)
            self._note_how_the_episode_went(match)
        self.episodes = min(self.episodes, len(played))
        returns = np.array([played[number] for number in range(len(played))])
        self._check_range(returns)
        return returns

    def _note_how_the_episode_went(self, match: Match) -> None:
        if len(self._moved) < len(self._names):
            self._moved.update(*match.chosen)
        if match.is_cut:
            self.cut_at = match.driver.step
        if self.truncated_before_reward:
            was_paid = any(map(any, match.paid))
            self.truncated_before_reward = match.driver.truncated and not was_paid

    def _check_range(self, returns: Floats) -> None:
        is_valid = np.isfinite(returns)
        if self._return_ranges is not None:
            lowest, highest = self._return_ranges.T
            slack = _RANGE_SLACK * np.maximum(abs(lowest), abs(highest))
            is_valid &= (returns >= lowest - slack) & (returns <= highest + slack)
        if not is_valid.all():
            episode, player = np.argwhere(~is_valid)[0]
            raise ValueError(
                f"An episode returned {returns[episode, player]:g} to {self._names[player]}. "
                "Returns must be finite, and within any return_range. That defaults to what the "
                "game declares, by its reward bounds or OpenSpiel's utilities. If those are wrong, "
                "give return_range."
            )
