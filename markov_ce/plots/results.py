"""Pictures of a solution's convergence, and of its joint play in one state."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from markov_ce.envs.any_game import spec_of
from markov_ce.envs.parallel import game_of
from markov_ce.envs.provenance import provenance_of
from markov_ce.evaluation.forward import joint_play
from markov_ce.plots.axes import (
    MOST_CELLS,
    axes_for,
    banded_line,
    heat_map,
    name_rows_and_columns,
    place_in_words,
    plain_text,
)
from markov_ce.solvers.core.solution import Solution

_MOST_LEGEND = 10
_WORST = 3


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
    ax = axes_for(solution, Solution, ax)
    history = solution.history
    names = spec_of(solution.game).labels.players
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
    ax, labels = axes_for(solution, Solution, ax), game_of(solution.game).spec.labels
    s, counts = labels.index(state), game_of(solution.game).spec.action_counts
    if math.prod(counts) > MOST_CELLS:
        raise ValueError(f"This game has over {MOST_CELLS:,} joint actions, too many to draw.")
    table = joint_play(solution.game, solution.policy, step, s).reshape(counts[0], -1)
    heat_map(ax, table, "Probability", vmin=0, cmap="Blues")
    name_rows_and_columns(
        ax,
        lambda row: [labels.action(s, 0, row)],
        lambda column: labels.joint_action(s, column)[1:],
    )
    first, *others = map(plain_text, labels.players)
    ax.set(ylabel=first, xlabel=", ".join(others))
    ax.set_title(f"Joint play at {place_in_words(solution, step, s)}")
    return ax
