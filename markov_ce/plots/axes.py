"""What all pictures need from matplotlib."""

from typing import Any

from markov_ce._support.checks import import_extra
from markov_ce._support.text import printable
from markov_ce.envs.provenance import provenance_of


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


def plain_text(name: object) -> str:
    """matplotlib reads `$` as the start of a formula, and hides a label that starts with `_`."""
    text = printable(str(name)).replace("$", r"\$")
    return " " + text if text.startswith("_") else text
