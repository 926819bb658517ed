"""Several methods' learning curves, each summed up over its seeds."""

import itertools
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import unknown_name
from markov_ce.plots.axes import axes_or_new, banded_line, plain_text
from markov_ce.storage.sweep_file import column_key, read_rows

_X = {"iterations": "Iterations", "env_steps": "Env steps", "seconds": "Seconds"}
_Y = {"gap": "Largest gap", "welfare": "Welfare"}
_MOST_POINTS = 2000

# One run's numbers, by point and then by player.
_Run = dict[tuple[float, Any], dict[Any, float]]
# The runs, by game and method and then by seed.
_Curves = dict[tuple[Any, str], dict[Any, _Run]]


def plot_curves(rows: Any, *, x: str = "iterations", y: str = "gap", ax: Any = None) -> Any:
    """Draw each method's median over the seeds, in a band between its quartiles.

    Runs are joined up between their points, and one that stops early keeps its last value.

    Parameters
    ----------
    rows
        The rows of `sweep(..., curves=True)`, or the path of their CSV file. A row of your own is a
        dict with `method`, `seed`, the column `x`, and `gap` or `value`. It needs `player` too,
        unless it speaks for all. Rows of several games give a curve for each.
    x
        "iterations", "env_steps" or "seconds".
    y
        "gap" is the largest of the players' gaps, and "welfare" the sum of their values. Any other
        name is that of a column with one number a point, such as a sweep's `measure` adds.
    ax
        The matplotlib axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        With one legend entry for each curve.

    Raises
    ------
    ValueError
        If no row can be drawn, or two give different numbers for one point of one run. A warning
        names any method whose rows are left out.
    """
    if x not in _X:
        raise unknown_name("x", x, _X)
    table = list(_dicts(rows, x, y))
    if y not in _Y and not any(y in row for row in table):
        raise unknown_name("y", y, dict.fromkeys(itertools.chain(_Y, *table)))
    curves = _curves(table, x, y)
    ax, games = axes_or_new(ax), {game for game, _ in curves} - {None}
    furthest = highest = np.empty(0)
    for (game, method), runs in curves.items():
        grid, (low, median, high) = _quartiles(runs.values(), sum if y == "welfare" else max)
        label = plain_text(f"{method} on {game}" if len(games) > 1 and game else method)
        banded_line(ax, grid, low, median, high, label=label, marker="o" if len(grid) == 1 else "")
        furthest, highest = np.append(furthest, grid.max()), np.append(highest, high.max())
    ax.set(xlabel=_X[x], ylabel=_Y.get(y, plain_text(y)))
    ax.set(xscale="log" if furthest.any() else "linear")
    ax.set(yscale="log" if y == "gap" and highest.max() > 0 else "linear")
    ax.legend(frameon=False)
    return ax


def _dicts(rows: Any, x: str, y: str) -> Iterable[Mapping[str, Any]]:
    if isinstance(rows, str | os.PathLike):
        key = column_key(str(y))
        numeric = [x, "value", key] if y == "welfare" else [x, key]
        for row in read_rows(Path(rows), numeric):
            yield {y if name == key else name: cell for name, cell in row.items()}
        return
    for row in rows if isinstance(rows, Iterable) else [rows]:
        if not (isinstance(row, Mapping) or hasattr(row, "_fields")):
            raise ValueError(
                f"rows holds {row!r:.100}. Give the rows of a sweep, dicts like them, or a path. "
                "Of a DataFrame, give to_dict('records')."
            )
        pairs = row.items() if isinstance(row, Mapping) else zip(row._fields, row, strict=True)
        # pandas writes a blank as NaN, which is unequal to itself.
        yield {key: x for key, x in pairs if np.all(x == x) and str(x) not in ("", "None")}


def _curves(rows: Iterable[Mapping[str, Any]], x: str, y: str) -> _Curves:
    curves: _Curves = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    left_out: dict[str, str] = {}
    for row in rows:
        method = ", ".join(str(row[name]) for name in ("method", "learner") if name in row)
        column = _column_drawn(row, y)
        if missing := [name for name in (x, column) if name not in row]:
            left_out.setdefault(method, row.get("error", f"no {missing[0]}"))
            continue
        place, number = (_number(row[name], name) for name in (x, column))
        marks = [m for m in ("estimated", "revealed") if str(row.get(m)).lower() in ("true", "1")]
        name = (method or "unnamed") + f" ({', '.join(marks)} game)" * bool(marks)
        run = curves[row.get("game"), name][row.get("seed")]
        is_by_player = y in _Y and column != "welfare"
        player = row.get("player") if is_by_player else None
        if run[place, row.get("iterations")].setdefault(player, number) != number:
            raise ValueError(
                f"Two rows of {method or 'a method'} differ at {x} {place:g}, but have the same "
                "game, seed and player. Fill in those columns."
            )
    reasons = "; ".join(f"{method}: {why}" for method, why in left_out.items())
    if not curves:
        raise ValueError(f"No row can be drawn ({reasons or 'there are none'}).")
    if left_out:
        warnings.warn(f"Some rows are left out ({reasons}).", stacklevel=3)
    return curves


def _column_drawn(row: Mapping[str, Any], y: str) -> str:
    """Welfare is summed from the players' values, unless a row has no such value but the sum."""
    has_players_value = "player" in row and "value" in row
    if y == "welfare" and (has_players_value or "welfare" not in row):
        return "value"
    return y


def _number(cell: Any, name: str) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        raise ValueError(f"A row's {name} is {cell!r:.100}. It must be one number.") from None


def _quartiles(runs: Iterable[_Run], combine: Any) -> tuple[Floats, Floats]:
    """The points from where all runs have begun, and the three quartiles there."""
    lines = [
        np.transpose(sorted((x, combine(numbers.values())) for (x, _), numbers in run.items()))
        for run in runs
    ]
    grid = np.unique(np.concatenate([xs for xs, _ in lines]))
    grid = grid[grid >= max(xs[0] for xs, _ in lines)]
    if len(grid) > _MOST_POINTS:
        grid = grid[np.unique(np.geomspace(1, len(grid), _MOST_POINTS).round().astype(int)) - 1]
    return grid, np.quantile([np.interp(grid, *line) for line in lines], [0.25, 0.5, 0.75], axis=0)
