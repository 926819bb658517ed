"""The picture of an impulse response."""

from numbers import Real
from typing import Any

import numpy as np

from markov_ce.evaluation.impulse import ImpulseResponse
from markov_ce.plots.axes import axes_for, plain_text


def plot_impulse_response(response: ImpulseResponse, *, ax: Any = None) -> Any:
    """Each player's mean action by step: before, at and after the deviation at step 0.

    Where actions are not numbers, it draws the chance of the action that was forced. A dotted line
    is the play if nobody deviates.

    Parameters
    ----------
    response
        From `impulse_response`.
    ax
        The matplotlib axes to draw on. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If this is no impulse response, each state numbers its own actions, or matplotlib is not
        installed.
    """
    ax, labels = axes_for(response, ImpulseResponse, ax), response.game.spec.labels
    if labels.state_actions is not None:
        raise ValueError(
            "Each state numbers its own actions here, so draw response.rewards instead."
        )
    are_numbers = all(isinstance(a, Real) for actions in labels.actions for a in actions)
    steps = np.arange(-1, len(response.rewards))
    for i, (name, actions) in enumerate(zip(labels.players, labels.actions, strict=True)):
        scores = np.array([a if are_numbers else a == response.action for a in actions], float)
        after, usual = (
            x[i] @ scores / np.where(x[i].any(axis=1), x[i].sum(axis=1), np.nan)
            for x in (response.actions, response.actions_before)
        )
        label = plain_text(f"{name}, who deviates" if i == response.player else name)
        style = "-" if i == response.player else "--"
        look = {"marker": "os^vD"[i % 5], "markersize": 4, "linestyle": style}
        [line] = ax.plot(steps, np.append(usual[0], after), label=label, **look)
        ax.plot(steps, np.append(usual[0], usual), ":", color=line.get_color(), linewidth=1)
    meaning = "Mean action" if are_numbers else f"Chance of {plain_text(response.action)}"
    ax.set(xlabel="Steps since the deviation", ylabel=meaning)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend(frameon=False)
    return ax
