"""The returns of an arena's episodes, and the errors of their means."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.compiling import work_clock
from markov_ce._support.memory import require_memory
from markov_ce._support.seeds import stream
from markov_ce.play.arena import SEED_LIMIT, Arena, Episode
from markov_ce.play.length import worth_after_cut
from markov_ce.play.match import Match

# A standard error needs this many episodes.
LEAST_EPISODES = 2
# The memory for one player's return in one episode, with the working copies of its statistics.
BYTES_PER_RETURN = 24


class Returns(NamedTuple):
    """Discounted returns, and for each player a bound on what cutting an episode has left out."""

    values: Floats  # [..., episodes, n]
    cut_errors: Floats  # [n]


def env_seeds(seed: int, episodes: int) -> list[int]:
    """An env may fall back on a fixed seed, so each episode gets its own."""
    return stream(seed, "episodes").integers(SEED_LIMIT, size=episodes).tolist()


def seeds_in_time(seeds: Iterable[int], deadline: Callable[[int], float]) -> Iterator[int]:
    """The seeds until the deadline, which may depend on how many have been begun. At least two."""
    for begun, seed in enumerate(seeds):
        if begun >= LEAST_EPISODES and work_clock() >= deadline(begun):
            return
        yield seed


def require_room(returns: int) -> None:
    require_memory(BYTES_PER_RETURN * returns, "Keeping these returns", "Play fewer episodes.")


def play_episodes(
    arena: Arena,
    discounts: Floats,
    episodes: Iterable[Episode],
    most: int,
    finished: Callable[[int, Match], None] = lambda number, match: None,
) -> Returns:
    """Play the `episodes`, of which there are at `most` so many. `finished` is told of each."""
    values = np.empty((most, len(discounts)))
    count = 0
    earliest_cut = math.inf
    for number, match in arena.play(episodes):
        values[number] = match.returns(discounts)
        count += 1
        if match.is_cut:
            earliest_cut = min(earliest_cut, match.driver.step)
        finished(number, match)
    values = values[:count]
    if not np.isfinite(values).all():
        name = arena.first.names[np.argwhere(~np.isfinite(values))[0, 1]]
        raise ValueError(f"The env paid {name} a reward that is not finite.")
    if earliest_cut == math.inf:
        return Returns(values, np.zeros(len(discounts)))
    return Returns(values, worth_after_cut(arena.first, discounts, int(earliest_cut)))


def means_of(returns: Floats) -> Floats:
    """`[..., episodes, n]` to `[..., n]`. Summing differences keeps the digits of 10⁹ + small."""
    return returns[..., 0, :] + (returns - returns[..., :1, :]).mean(axis=-2)


def standard_errors_of(returns: Floats) -> Floats:
    """Those of `means_of`. They are NaN after one episode."""
    episodes = returns.shape[-2]
    if episodes < LEAST_EPISODES:
        return np.full(returns[..., 0, :].shape, math.nan)
    differences = returns - returns[..., :1, :]
    units = 2.0 ** np.frexp(abs(differences).max(axis=-2))[1]  # Squares must not overflow.
    deviations = (differences / units[..., None, :]).std(axis=-2, ddof=1)
    return units * deviations / math.sqrt(episodes)
