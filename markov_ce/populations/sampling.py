"""Playing the cells. Each plays the same env seeds, so their differences have less noise."""

import math
import pickle
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats
from markov_ce._support.compiling import work_clock
from markov_ce._support.parcels import Parcel
from markov_ce._support.processes import results
from markov_ce._support.progress import Bar
from markov_ce.play.agents import Player
from markov_ce.play.arena import Arena, Episode
from markov_ce.play.length import prepared_discounts
from markov_ce.play.returns import LEAST_EPISODES, Returns, play_episodes, seeds_in_time
from markov_ce.play.setup import arena_in


class Cell(NamedTuple):
    """Each player's agent in one cell, by name, and the members' labels."""

    agents: Mapping[Any, Player]
    labels: tuple[Hashable, ...]

    def episodes(self, seeds: Iterable[int]) -> Iterator[Episode]:
        note = f" in the cell {self.labels!r}"
        return (Episode(seed, self.agents, note) for seed in seeds)


class Setting(NamedTuple):
    """The arguments of `crossplay` that say how an episode is played."""

    env: Any
    copies: int
    discount: ArrayLike | None
    max_cycles: int | None

    def arena(self) -> Any:
        """A context that gives an `Arena`, whose seats are empty."""
        options = self._asdict()
        return arena_in(options.pop("env"), {}, caller="crossplay", **options)


def play_here(
    arena: Arena,
    discounts: Floats,
    cells: Sequence[Cell],
    seeds: Sequence[int],
    deadline: float,
    show: Bar,
) -> Returns:
    """The returns `[cells, episodes, n]`. All cells play one seed before any plays the next."""

    def episodes() -> Iterator[Episode]:
        for begun, seed in enumerate(seeds_in_time(seeds, lambda begun: deadline)):
            show(begun / len(seeds), f"{begun:,} of {len(seeds):,} episodes in each cell")
            for cell in cells:
                yield from cell.episodes([seed])

    played = play_episodes(arena, discounts, episodes(), len(seeds) * len(cells))
    by_cell = played.values.reshape(-1, len(cells), len(discounts)).swapaxes(0, 1)
    return played._replace(values=by_cell)


def play_on(
    executor: Executor,
    setting: Setting,
    cells: Sequence[Cell],
    seeds: Sequence[int],
    deadline: float,
    show: Bar,
) -> Returns:
    """As `play_here`, with a task for each cell.

    With a deadline the seeds are played in rounds, each twice as long as all before it or as long
    as the time allows. Each cell's agents come back from a round, to go on with fresh draws.
    """
    packed_setting = _packed(setting)
    packed_cells = list(map(_packed, cells))
    rounds: list[list[Returns]] = []
    began = work_clock()
    done = 0
    count = len(seeds) if deadline == math.inf else min(LEAST_EPISODES, len(seeds))
    while count > 0:
        calls = [(packed_setting, cell, seeds[done : done + count]) for cell in packed_cells]
        played = {}
        with closing(results(_play_cell, calls, executor)) as finished:
            for number, result in finished:
                played[number], packed_cells[number] = result
                share = (done + count * len(played) / len(cells)) / len(seeds)
                show(share, f"Playing {len(cells):,} cells")
        rounds.append([played[number] for number in range(len(cells))])
        done += count
        affordable = done * (deadline - work_clock()) / (work_clock() - began)
        count = int(min(len(seeds) - done, 2 * done, affordable))
    values = np.concatenate([[cell.values for cell in each] for each in rounds], axis=1)
    return Returns(values, np.max([cell.cut_errors for each in rounds for cell in each], axis=0))


def _play_cell(setting: bytes, cell: bytes, seeds: Sequence[int]) -> tuple[Returns, bytes]:
    """The returns `[episodes, n]`, and the cell's agents as they are afterwards."""
    own_setting: Setting = pickle.loads(setting)
    own_cell: Cell = pickle.loads(cell)
    with own_setting.arena() as arena:
        discounts = prepared_discounts(arena, own_setting.discount, own_setting.max_cycles)
        played = play_episodes(arena, discounts, own_cell.episodes(seeds), len(seeds))
    return played, _packed(own_cell)


def _packed(contents: Any) -> bytes:
    """Pickled here, so that each task has its own env and agents even on an executor of threads."""
    try:
        return pickle.dumps(Parcel(contents))
    except Exception as error:
        raise ValueError(
            f"With an executor, the env and the agents must be pickled, and that failed: {error}. "
            "If that is the env, give a function that makes one. If not, leave out the executor."
        ) from error
