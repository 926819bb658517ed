"""Where a game's states go in a picture: along a line, on a grid of pairs, or on a board."""

import math
import string
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce.envs.boards import piece_at
from markov_ce.envs.parallel import game_of
from markov_ce.envs.spec import GameSpec
from markov_ce.plots.axes import MOST_CELLS, heat_map, place_in_words, plain_text
from markov_ce.solvers.core.solution import Solution

# In place of a state's index: this cell has none.
_NO_STATE = -1
# A line of more states than this has no dots.
_MOST_DOTS = 50
_MOST_TICKS = 10
_LOOSE = "solved only loosely"


class Quantity(NamedTuple):
    """What to draw. The texts are ready for matplotlib."""

    numbers: Floats  # [S]. NaN is left blank.
    is_loose: Bools  # [S]: whether some player's gap from the state is over its target.
    meaning: str
    player: str


class Layout(Protocol):
    def draw(self, ax: Any, quantity: Quantity, xlabel: str | None, ylabel: str | None) -> None:
        """A label that is None is the layout's own."""


def layout_of(solution: Solution[Any], state: Hashable, player: int, step: int) -> Layout:
    """The first that fits the game. Only a board depends on the state, the player and the step."""
    spec = game_of(solution.game).spec
    if spec.boards:
        s = spec.labels.index(spec.labels.states[0] if state is None else state)
        return _Board(spec, s, player, place_in_words(solution, step, s))
    if pairs := _states_that_are(_is_pair, spec):
        return _Pairs(pairs)
    if numbers := _states_that_are(_is_number, spec):
        return _Line(numbers)
    raise ValueError("This game has no board, and its states are not numbers or pairs of numbers.")


def _states_that_are(fits: Callable[[Any], bool], spec: GameSpec) -> dict[int, Any]:
    """The labels that fit, by index, or none unless all do but the start and the game's ends."""
    fitting = {s: label for s, label in enumerate(spec.labels.states) if fits(label)}
    others = set(np.flatnonzero(~spec.terminal).tolist()) - fitting.keys()
    return fitting if len(others) <= 1 else {}


def _is_number(label: Any) -> bool:
    return isinstance(label, Real) and math.isfinite(label)


def _is_pair(label: Any) -> bool:
    return isinstance(label, tuple) and len(label) == 2 and all(isinstance(x, Real) for x in label)


class _Line:
    """States that are single numbers, along the x axis."""

    def __init__(self, numbers: dict[int, Any]) -> None:
        self._states = np.array(sorted(numbers, key=numbers.__getitem__))
        self._xs = np.array(sorted(numbers.values()), float)

    def draw(self, ax: Any, quantity: Quantity, xlabel: str | None, ylabel: str | None) -> None:
        ys = quantity.numbers[self._states]
        marker = "o" if len(ys) <= _MOST_DOTS else ""
        ax.plot(self._xs, ys, marker=marker, markersize=4, label=quantity.player)
        is_loose = quantity.is_loose[self._states]
        if is_loose.any():
            [crosses] = ax.plot(self._xs[is_loose], ys[is_loose], "x", color="black", markersize=8)
            if _LOOSE not in ax.get_legend_handles_labels()[1]:
                crosses.set_label(_LOOSE)
        if (self._xs == self._xs.round()).all():
            ax.locator_params(axis="x", integer=True)
        # A further line on the same axes keeps the labels that they have.
        ax.set_xlabel((ax.get_xlabel() or "State") if xlabel is None else xlabel)
        ax.set_ylabel((ax.get_ylabel() or quantity.meaning) if ylabel is None else ylabel)
        ax.legend(frameon=False)


class _Pairs:
    """States that are pairs of numbers: the first across, and the second up."""

    def __init__(self, pairs: dict[int, Any]) -> None:
        firsts, seconds = zip(*pairs.values(), strict=True)
        self._xs, columns = np.unique(firsts, return_inverse=True)
        self._ys, rows = np.unique(seconds, return_inverse=True)
        if len(self._xs) * len(self._ys) > MOST_CELLS:
            raise ValueError(f"These states need over {MOST_CELLS:,} cells, too many to draw.")
        self._cells = np.full((len(self._ys), len(self._xs)), _NO_STATE)
        self._cells[rows, columns] = list(pairs)

    def draw(self, ax: Any, quantity: Quantity, xlabel: str | None, ylabel: str | None) -> None:
        for axis, numbers in [(ax.xaxis, self._xs), (ax.yaxis, self._ys)]:
            ticks = range(0, len(numbers), math.ceil(len(numbers) / _MOST_TICKS))
            axis.set_ticks(ticks, [f"{numbers[k]:.4g}" for k in ticks])
        ax.set_xlabel("The state's first number" if xlabel is None else xlabel)
        ax.set_ylabel("The state's second number" if ylabel is None else ylabel)
        _draw_cells(ax, self._cells, quantity, origin="lower")


class _Board:
    """The states with a player in each cell of a board, and all else as in the state `s`."""

    def __init__(self, spec: GameSpec, s: int, player: int, place: str) -> None:
        boards = spec.boards or ()
        letter = string.ascii_uppercase[player % 26]
        shown = piece_at(boards[s], letter)
        if not shown:
            raise ValueError(
                f"State {spec.labels.states[s]!r} has no board with the player {letter} on it."
            )
        self._other_pieces = np.array(shown.rest)
        self._title = f"{letter} in each cell, all else as at {place}"
        self._cells = np.full(self._other_pieces.shape, _NO_STATE)
        for other in [*range(spec.num_states), s]:
            found = piece_at(boards[other], letter)
            if found and (found.carried, found.rest) == (shown.carried, shown.rest):
                self._cells[found.cell] = other

    def draw(self, ax: Any, quantity: Quantity, xlabel: str | None, ylabel: str | None) -> None:
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        for (row, column), signs in np.ndenumerate(self._other_pieces):
            ax.text(column - 0.4, row - 0.4, plain_text(signs.strip("#")), va="top", bbox=box)
        ax.set(xticks=[], yticks=[], xlabel=xlabel, ylabel=ylabel, title=self._title)
        _draw_cells(ax, self._cells, quantity, origin="upper")
        ax.set_aspect("equal")


def _draw_cells(ax: Any, cells: Ints, quantity: Quantity, origin: str) -> None:
    """A heat map in which `cells[rows, columns]` has the states."""
    has_state = cells != _NO_STATE
    table = np.where(has_state, quantity.numbers[cells], np.nan)
    heat_map(ax, table, f"{quantity.meaning} of {quantity.player}", cmap="viridis", origin=origin)
    is_loose = has_state & quantity.is_loose[cells]
    for row, column in np.argwhere(is_loose):
        sides = [column - 0.5, column + 0.5], row - 0.5, row + 0.5
        ax.fill_between(*sides, hatch="//", facecolor="none", edgecolor="white", linewidth=0)
    if is_loose.any():
        ax.set_xlabel(f"{ax.get_xlabel()}\nHatched: {_LOOSE}, with a gap over the target")
