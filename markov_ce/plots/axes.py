"""What all pictures need from matplotlib."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from markov_ce._support.checks import import_extra
from markov_ce._support.text import printable
from markov_ce.envs.parallel import game_of
from markov_ce.envs.provenance import provenance_of
from markov_ce.solvers.core.solution import Solution

# The most cells of a heat map, and of one that shows its numbers.
MOST_CELLS = 10**6
_MOST_NUMBERS = 100
# The most names along one axis, and the most letters that fit side by side under it.
_MOST_TICKS = 32
_MOST_LETTERS = 40


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plots", "Drawing").subplots(layout="constrained")[1]


def axes_for(result: Any, kind: type[Any], ax: Any) -> Any:
    """Axes for a result of this kind, with any caveat of its game."""
    if not isinstance(result, kind):
        raise ValueError(f"Give a {kind.__name__}, not a {type(result).__name__}.")
    ax = axes_or_new(ax)
    if marks := [name for name, holds in provenance_of(result.game).marks.items() if holds]:
        note = f"For the {' and '.join(marks)} game"
        ax.text(0.99, 0.01, note, ha="right", va="bottom", size="small", transform=ax.transAxes)
    return ax


def banded_line(ax: Any, xs: Any, low: Any, middle: Any, high: Any, **style: Any) -> None:
    [line] = ax.plot(xs, middle, **style)
    ax.fill_between(xs, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def heat_map(ax: Any, table: Any, meaning: str, **colours: Any) -> None:
    """A table in colours, with a bar that says their `meaning`. A small one shows its numbers."""
    image = ax.imshow(table, aspect="auto", interpolation="nearest", **colours)
    ax.figure.colorbar(image, ax=ax, label=meaning)
    for (row, column), number in np.ndenumerate(table):
        if table.size <= _MOST_NUMBERS and not np.isnan(number):
            ink = "black" if np.dot(image.to_rgba(number)[:3], [0.3, 0.6, 0.1]) > 0.5 else "white"
            ax.text(column, row, f"{round(number, 3):z.3g}", ha="center", va="center", color=ink)


def name_rows_and_columns(
    ax: Any, of_row: Callable[[int], Iterable[object]], of_column: Callable[[int], Iterable[object]]
) -> None:
    """Label a heat map's rows and columns, if they are few. Each has one name or several."""
    rows, columns = ax.images[-1].get_array().shape
    if rows <= _MOST_TICKS:
        ax.set_yticks(range(rows), [", ".join(map(plain_text, of_row(k))) for k in range(rows)])
    if columns <= _MOST_TICKS:
        names = [", ".join(map(plain_text, of_column(k))) for k in range(columns)]
        is_crowded = len("".join(names)) > _MOST_LETTERS
        ax.set_xticks(range(columns), names, rotation=90 if is_crowded else 0)


def place_in_words(solution: Solution[Any], step: int, state: int) -> str:
    when = "" if solution.state_gaps.ndim == 2 or solution.period == 1 else f"step {step}, "
    return f"{when}state {plain_text(game_of(solution.game).spec.labels.states[state])}"


def plain_text(name: object) -> str:
    """matplotlib reads `$` as the start of a formula, and hides a label that starts with `_`."""
    text = printable(str(name)).replace("$", r"\$")
    return " " + text if text.startswith("_") else text
