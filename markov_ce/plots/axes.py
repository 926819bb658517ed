"""What all pictures need from matplotlib."""

from typing import Any

from markov_ce._support.checks import import_extra
from markov_ce._support.text import printable


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plots", "Drawing").subplots(layout="constrained")[1]


def plain_text(name: object) -> str:
    """matplotlib reads `$` as the start of a formula, and hides a label that starts with `_`."""
    text = printable(str(name)).replace("$", r"\$")
    return " " + text if text.startswith("_") else text
