"""What all pictures need from matplotlib."""

from typing import Any

from markov_ce._support.checks import import_extra
from markov_ce._support.text import printable


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plots", "Drawing").subplots(layout="constrained")[1]


def banded_line(ax: Any, xs: Any, low: Any, middle: Any, high: Any, **style: Any) -> None:
    [line] = ax.plot(xs, middle, **style)
    ax.fill_between(xs, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def plain_text(name: object) -> str:
    """matplotlib reads `$` as the start of a formula, and hides a label that starts with `_`."""
    text = printable(str(name)).replace("$", r"\$")
    return " " + text if text.startswith("_") else text
