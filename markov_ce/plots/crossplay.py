"""A picture of who beats whom."""

import itertools
from typing import Any

from markov_ce._support.text import bound, counted
from markov_ce.plots.axes import axes_or_new, heat_map, name_rows_and_columns, plain_text
from markov_ce.policies.tables import player_index
from markov_ce.populations.table import Crossplay


def plot_crossplay(table: Crossplay, *, player: int | str = 0, ax: Any = None) -> Any:
    """Draw one player's value in each cell of a cross-play table, as a heat map.

    The rows are the first player's members, and the columns are the others' combinations.

    Parameters
    ----------
    table
        From `crossplay`.
    player
        Whose values to show: an index, or one of `table.players`.
    ax
        The matplotlib axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If there is no such player, or matplotlib is missing.
    """
    if not isinstance(table, Crossplay):
        raise ValueError(f"Give a Crossplay, not a {type(table).__name__}.")
    index = player_index(player, table.players)
    rows, *others = table.members
    values = table.values[..., index].reshape(len(rows), -1)
    colours: dict[str, Any] = {"cmap": "viridis"}
    if values.min() < 0 < values.max():  # White then parts the wins from the losses.
        colours = {"cmap": "RdBu", "vmin": -abs(values).max(), "vmax": abs(values).max()}

    ax = axes_or_new(ax)
    heat_map(ax, values, f"Value to {plain_text(table.players[index])}", **colours)
    columns = list(itertools.product(*others))
    name_rows_and_columns(ax, lambda row: [rows[row]], columns.__getitem__)
    first, *rest = map(plain_text, table.players)
    ax.set(ylabel=first, xlabel=", ".join(rest), title=_title(table, index))
    return ax


def _title(table: Crossplay, player: int) -> str:
    if table.exact:
        marks = [name for name, holds in table.game.provenance.marks.items() if holds]
        return "Exact cross-play" + (f", for the {' and '.join(marks)} game" if marks else "")
    title = f"Cross-play, estimated from {counted(table.episodes, 'episode')} a cell"
    if table.episodes > 1:
        title += f"\nStandard errors are at most {bound(table.stderr[..., player].max())}"
    return title
