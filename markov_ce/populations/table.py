"""What `crossplay` returns."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays
from markov_ce._support.text import bound, counted, text_table, to_precision
from markov_ce.envs.estimate import Estimate
from markov_ce.envs.provenance import Provenance
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.evaluation.episodes import cut_note

# A printed table has at most so many rows, and so many columns of members.
_MOST_ROWS = 24
_MOST_COLUMNS = 6
# Exact values are printed to about this share of the largest.
_EXACT_PRECISION = 1e-3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Crossplay(FrozenArrays):
    """What each combination of members earns. Player `i` has `k_i` members, along axis `i`.

    Attributes
    ----------
    players
        The players' names.
    members
        For each player, the names of its members.
    values
        Each player's value in each cell, `[k_1, ..., k_n, n]`. Unless `exact`, they are estimates.
    stderr
        The standard errors of `values`, in the same shape. They are 0 if `exact`.
    returns
        The discounted returns, `[k_1, ..., k_n, episodes, n]`, or None if `exact`. An episode has
        the same env seed in every cell, so compare two cells by the differences of their returns.
    cut_errors
        As in `Rollout`.
    stop_reason
        "finished", or "time_limit" if fewer episodes were played than were asked for.
    """

    players: tuple[str, ...]
    members: tuple[tuple[Hashable, ...], ...]
    values: Floats
    stderr: Floats
    returns: Floats | None
    cut_errors: Floats
    stop_reason: Literal["finished", "time_limit"]
    _source: Provenance  # That of the game whose tables were used, if any were.

    @property
    def exact(self) -> bool:
        """Whether the values were worked out from a game's tables, and no episode was played."""
        return self.returns is None

    @property
    def episodes(self) -> int:
        """How many each cell has played."""
        return 0 if self.returns is None else self.returns.shape[-2]

    @cached_property
    def game(self) -> TabularGame:
        """The one-shot game in which each player's actions are its members, for any solver.

        Unless the table is `exact`, this is an estimated game: its results say so, and `evaluate`
        gives `gaps_95`. So it is if the table comes from a game that was itself estimated.
        """
        game = self._exact_game() if self.returns is None else self._sampled_game(self.returns)
        estimate = None
        if not self.exact or self._source.estimate is not None:
            # Episodes of estimated tables say nothing of how far those tables are off.
            plays = self.episodes if self._source.estimate is None else 0
            estimate = Estimate(counts=np.full((1, *self.values.shape[:-1]), plays), resets=0)
        return game.with_provenance(Provenance(estimate=estimate, revealed=self._source.revealed))

    def __repr__(self) -> str:
        title = "Cross-play, exact"
        if not self.exact:
            title = f"Cross-play, estimated from {counted(self.episodes, 'episode')} in each cell"
        if self.stop_reason == "time_limit":
            title += ", stopped at the time limit"
        is_matrix = len(self.players) == 2 and len(self.members[1]) <= _MOST_COLUMNS
        lines = [title, *(self._as_matrix() if is_matrix else self._as_list())]
        if self.episodes > 1:
            lines.append(f"The largest standard error is {bound(self.stderr.max())}.")
        return "\n".join(lines) + cut_note(self.cut_errors) + self._source.caveat

    def _exact_game(self) -> TabularGame:
        stays = np.ones((1, *self.values.shape[:-1], 1))
        return TabularGame.from_arrays(
            self.values[None],
            stays,
            horizon=1,
            player_names=self.players,
            action_names=self.members,
        )

    def _sampled_game(self, returns: Floats) -> TabularGame:
        """A cell's outcomes are its episodes' returns, which is what `gaps_95` resamples."""
        places = [{label: k for k, label in enumerate(labels)} for labels in self.members]

        def step(state: int, labels: Sequence[Hashable]) -> Iterator[tuple[float, int, Any]]:
            cell = tuple(place[label] for place, label in zip(places, labels, strict=True))
            outcomes, counts = np.unique(returns[cell], axis=0, return_counts=True)
            for count, rewards in zip(counts.tolist(), outcomes.tolist(), strict=True):
                yield count / self.episodes, state, rewards

        offers = list(map(list, self.members))
        return TabularGame.from_rule(
            0, lambda state: offers, step, horizon=1, player_names=self.players
        )

    def _as_matrix(self) -> list[str]:
        rows, columns = self.members
        shown = range(min(len(rows), _MOST_ROWS))
        table = [(" \\ ".join(self.players), [str(rows[row]) for row in shown])]
        for column, label in enumerate(columns):
            table.append((str(label), [", ".join(self._texts((row, column))) for row in shown]))
        return [text_table(table), *_more(len(rows) - len(shown))]

    def _as_list(self) -> list[str]:
        shape = self.values.shape[:-1]
        cells = list(itertools.islice(np.ndindex(shape), _MOST_ROWS))
        table = [
            (name, [str(self.members[player][cell[player]]) for cell in cells])
            for player, name in enumerate(self.players)
        ]
        table.append(("values", [", ".join(self._texts(cell)) for cell in cells]))
        return [text_table(table), *_more(self.values[..., 0].size - len(cells))]

    def _texts(self, cell: tuple[int, ...]) -> list[str]:
        """A cell's values. All of one player's have the same number of decimals."""
        pairs = zip(self.values[cell].tolist(), self._precisions, strict=True)
        return [to_precision(value, precision) for value, precision in pairs]

    @cached_property
    def _precisions(self) -> list[float]:
        players = len(self.players)
        errors = np.nan_to_num(self.stderr).reshape(-1, players).max(axis=0)
        sizes = abs(self.values).reshape(-1, players).max(axis=0)
        return np.where(errors > 0, errors, _EXACT_PRECISION * sizes).tolist()


def _more(rows: int) -> list[str]:
    return [f"and {counted(rows, 'more row')}"] if rows else []
