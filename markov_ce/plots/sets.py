"""The picture of a payoff set."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.checks import real_array
from markov_ce.plots.axes import axes_for, plain_text
from markov_ce.policies.tables import check_index
from markov_ce.solvers.whole_game.result import PayoffSet

_SETS: dict[str, dict[str, Any]] = {
    "any play": {"facecolor": "0.93", "edgecolor": "0.75"},
    "bound on equilibria": {"fill": False, "edgecolor": "black", "linestyle": "--", "zorder": 1.5},
    "equilibria found": {"facecolor": "#9ecae1", "edgecolor": "C0", "linewidth": 2},
}


def plot_payoff_set(
    found: PayoffSet,
    *,
    points: Mapping[str, ArrayLike] | None = None,
    players: Sequence[int] = (0, 1),
    ax: Any = None,
) -> Any:
    """Two players' equilibrium values, as an inner and an outer set, over all that any play gives.

    Parameters
    ----------
    found
        A `PayoffSet`.
    points
        A dict of labels to values to mark: one point `[n]`, or several `[m, n]`.
    players
        The indices of the players on the two axes.
    ax
        The matplotlib axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If `players` or `points` does not fit the game, or matplotlib is not installed.
    """
    ax, names = axes_for(found, PayoffSet, ax), found.game.spec.labels.players
    pair = list(players) if np.shape(players) == (2,) else []
    for player in pair:
        check_index("player", player, len(names))
    if len(set(pair)) != 2:
        raise ValueError(f"players must be the indices of two different players, not {players!r}.")
    if not isinstance(points, Mapping | None):
        raise ValueError("points must be a dict of labels to values.")
    marked = {label: real_array(v, f"points[{label!r}]") for label, v in (points or {}).items()}
    for label, values in marked.items():
        if values.ndim not in (1, 2) or values.shape[-1] != len(names):
            raise ValueError(
                f"points[{label!r}] must have a value for each of the {len(names)} players."
            )

    for (label, style), shape in zip(_SETS.items(), found.outlines(pair), strict=True):
        if not len(shape):
            continue
        ax.fill(*shape.T, label=label, **style)
        extent = np.ptp(ax.dataLim.get_points(), axis=0).max()
        if np.ptp(shape, axis=0).max() < extent / 100 + 1e-300:  # It is too small to see.
            ax.plot(*shape.mean(axis=0), "o", color=style["edgecolor"])
    for k, (label, values) in enumerate(marked.items()):
        look = {"marker": "oDs^vP"[k % 6], "color": f"C{k + 1}", "markeredgecolor": "white"}
        xs, ys = np.atleast_2d(values)[:, pair].T
        ax.plot(xs, ys, linestyle="", markersize=7, label=plain_text(label), **look)
    xlabel, ylabel = (f"Value of {plain_text(names[i])}" for i in pair)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.legend(frameon=False)
    return ax
