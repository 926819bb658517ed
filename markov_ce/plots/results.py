"""Pictures of a solution, and of a payoff set."""

import math
import string
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.checks import real_array
from markov_ce.envs.boards import piece_at
from markov_ce.envs.provenance import provenance_of
from markov_ce.evaluation.forward import joint_play
from markov_ce.plots.axes import axes_or_new, banded_line, plain_text
from markov_ce.policies.tables import check_index
from markov_ce.solvers.solution import Solution
from markov_ce.solvers.whole_game.result import PayoffSet

_MOST_LEGEND, _MOST_TICKS, _MOST_NUMBERS, _MOST_CELLS = 10, 32, 100, 10**6
_WORST = 3
_SETS: dict[str, dict[str, Any]] = {
    "any play": {"facecolor": "0.93", "edgecolor": "0.75"},
    "bound on equilibria": {"fill": False, "edgecolor": "black", "linestyle": "--", "zorder": 1.5},
    "equilibria found": {"facecolor": "#9ecae1", "edgecolor": "C0", "linewidth": 2},
}


def plot_convergence(solution: Solution[Any], *, ax: Any = None, label: str | None = None) -> Any:
    """Each player's certified gap against the iterations, on log axes, with its target.

    Of many players, it draws the median, the range, and the three whose last gaps are largest.

    Parameters
    ----------
    solution
        Any `Solution`.
    ax
        The matplotlib axes to draw on. The default is a new figure.
    label
        For the legend, to tell apart several runs on the same `ax`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If this is no solution, or matplotlib is not installed.
    """
    ax, history, names = _axes(solution, ax), solution.history, solution.game.spec.labels.players
    iterations, gaps, targets = history["iteration"], history["gaps"], solution.targets
    prefix, marker = "" if label is None else f"{label}: ", "o" if len(history) < 30 else ""
    shown = np.arange(len(names))
    if len(names) > _MOST_LEGEND:
        shown = np.argsort(-gaps[-1], kind="stable")[:_WORST]
        band = np.quantile(gaps, [0, 0.5, 1], axis=1)
        summary = plain_text(f"{prefix}median and range of {len(names):,} players")
        banded_line(ax, iterations, *band, marker=marker, linewidth=2, label=summary)
        targets = targets[shown]
    for i in shown:
        ax.plot(iterations, gaps[:, i], marker=marker, label=plain_text(prefix + names[i]))
    for target in np.unique(targets[(targets > 0) & (targets < math.inf)])[:_MOST_LEGEND]:
        mark = ax.axhline(target, color="grey", linestyle="--", linewidth=1)
        if "target" not in ax.get_legend_handles_labels()[1]:
            mark.set_label("target")
    ax.set(xscale="log", yscale="log" if gaps.any() else "linear")
    is_estimate = provenance_of(solution.game).estimate
    scope = "for the estimated tables only" if is_estimate else "upper bound"
    ax.set(xlabel=solution.iteration_name.capitalize(), ylabel=f"Certified gap ({scope})")
    ax.legend(frameon=False)
    return ax


def plot_joint(solution: Solution[Any], state: Hashable, *, step: int = 0, ax: Any = None) -> Any:
    """The chance of each joint action in a state: the first player's actions by the others'.

    Parameters
    ----------
    solution
        A `Solution` that has its policy.
    state, step
        The state's label, and the step.
    ax
        The matplotlib axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If there is no such state or step, there are too many joint actions to draw, or matplotlib
        is not installed.
    """
    ax, labels = _axes(solution, ax), solution.game.spec.labels
    s, counts = labels.index(state), solution.game.spec.action_counts
    if math.prod(counts) > _MOST_CELLS:
        raise ValueError(f"This game has over {_MOST_CELLS:,} joint actions, too many to draw.")
    table = joint_play(solution.game, solution.policy, step, s).reshape(counts[0], -1)
    _heat_map(ax, table, "Probability", vmin=0, cmap="Blues")
    rows, columns = table.shape
    if rows <= _MOST_TICKS:
        ax.set_yticks(range(rows), [plain_text(labels.action(s, 0, a)) for a in range(rows)])
    if columns <= _MOST_TICKS:
        names = [", ".join(map(plain_text, labels.joint_action(s, a)[1:])) for a in range(columns)]
        ax.set_xticks(range(columns), names, rotation=90 if len("".join(names)) > 40 else 0)
    first, *others = map(plain_text, labels.players)
    ax.set(ylabel=first, xlabel=", ".join(others))
    ax.set_title(f"Joint play at {_place(solution, step, s)}")
    return ax


def plot_values(
    solution: Solution[Any], state: Hashable, *, player: int = 0, step: int = 0, ax: Any = None
) -> Any:
    """For a game on a grid: a player's value in each cell, with all else as it is in `state`.

    A cell is hatched if some player's gap from there is over its target. Play from there is then
    not known to be near an equilibrium.

    Parameters
    ----------
    solution
        A `Solution` of a game with a board.
    state
        The label of the state that places the other pieces.
    player, step
        The player's index, and the step.
    ax
        The matplotlib axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If the state has no board with that player on it, there is no such step, or matplotlib is
        not installed.
    """
    ax, spec = _axes(solution, ax), solution.game.spec
    check_index("player", player, spec.num_players)
    s, letter = spec.labels.index(state), string.ascii_uppercase[player % 26]
    shown = spec.boards and piece_at(spec.boards[s], letter)
    if not (spec.boards and shown):
        raise ValueError(f"State {state!r} has no board with the player {letter} on it.")
    values = solution.state_values[player].reshape(-1, spec.num_states)
    check_index("step", step, len(values))
    grid, loose = np.full(np.shape(shown.rest), np.nan), np.zeros(np.shape(shown.rest), bool)
    gaps = solution.state_gaps.reshape(spec.num_players, -1, spec.num_states)[:, step]
    for other in [*range(spec.num_states), s]:
        found = piece_at(spec.boards[other], letter)
        if found and (found.carried, found.rest) == (shown.carried, shown.rest):
            grid[found.cell] = values[step, other]
            loose[found.cell] = (gaps[:, other] > solution.targets).any()
    _heat_map(ax, grid, f"Value of {plain_text(spec.labels.players[player])}", cmap="viridis")
    for (row, column), signs in np.ndenumerate(np.array(shown.rest)):
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(column - 0.4, row - 0.4, plain_text(signs.strip("#")), va="top", bbox=box)
    for row, column in np.argwhere(loose):
        sides = [column - 0.5, column + 0.5], row - 0.5, row + 0.5
        ax.fill_between(*sides, hatch="//", facecolor="none", edgecolor="white", linewidth=0)
    if loose.any():
        ax.set_xlabel("Hatched: solved only loosely, with a gap over the target")
    ax.set(xticks=[], yticks=[], aspect="equal")
    ax.set_title(f"{letter} in each cell, all else as at {_place(solution, step, s)}")
    return ax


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
    ax, names = _axes(found, ax, PayoffSet), found.game.spec.labels.players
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


def _axes(drawn: Any, ax: Any, kind: Any = Solution) -> Any:
    if not isinstance(drawn, kind):
        raise ValueError(f"Give a {kind.__name__}, not a {type(drawn).__name__}.")
    ax = axes_or_new(ax)
    marks = [name for name, holds in provenance_of(drawn.game).marks.items() if holds]
    if marks:
        note = f"For the {' and '.join(marks)} game"
        ax.text(0.99, 0.01, note, ha="right", va="bottom", size="small", transform=ax.transAxes)
    return ax


def _heat_map(ax: Any, table: Any, meaning: str, **colours: Any) -> None:
    image = ax.imshow(table, aspect="auto", interpolation="nearest", **colours)
    ax.figure.colorbar(image, ax=ax, label=meaning)
    for (row, column), number in np.ndenumerate(table):
        if table.size <= _MOST_NUMBERS and not np.isnan(number):
            ink = "black" if np.dot(image.to_rgba(number)[:3], [0.3, 0.6, 0.1]) > 0.5 else "white"
            ax.text(column, row, f"{round(number, 3):z.3g}", ha="center", va="center", color=ink)


def _place(solution: Solution[Any], step: int, state: int) -> str:
    when = "" if solution.state_values.ndim == 2 or solution.period == 1 else f"step {step}, "
    return f"{when}state {plain_text(solution.game.spec.labels.states[state])}"
