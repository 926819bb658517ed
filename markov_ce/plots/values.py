"""The picture of a player's value, or of its mean action, across the states."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import unknown_name
from markov_ce.envs.parallel import game_of
from markov_ce.evaluation.mean_actions import mean_actions
from markov_ce.plots.axes import axes_for, plain_text
from markov_ce.plots.layouts import Quantity, layout_of
from markov_ce.policies.tables import check_index
from markov_ce.solvers.core.solution import Solution

_MEANINGS = {"values": "Value", "actions": "Mean action"}


def plot_values(
    solution: Solution[Any],
    state: Hashable = None,
    *,
    player: int = 0,
    step: int = 0,
    kind: Literal["values", "actions"] = "values",
    xlabel: str | None = None,
    ylabel: str | None = None,
    ax: Any = None,
) -> Any:
    """A player's value, or its mean action, in each state.

    States that are single numbers give a line. Pairs of numbers, or the cells of a board, give a
    heat map. A state is crossed or hatched if some player's gap from there is over its target.
    Play from there is then not known to be near an equilibrium.

    Parameters
    ----------
    solution
        A `Solution` of such a game.
    state
        On a board, the label of the state that places the other pieces.
    player, step
        The player's index, and the step.
    kind
        "values", or "actions" for the mean of the player's action, if its actions are numbers. For
        a policy with a memory, that is the mean once play is at this step and state.
    xlabel, ylabel
        The axes' labels, such as the name of the number that a state is.
    ax
        The matplotlib axes to draw on. The default is a new figure. Several lines can share one.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If the states are not numbers, pairs or boards with that player on them, there is no such
        step, the actions have no mean, or matplotlib is not installed.
    """
    if kind not in _MEANINGS:
        raise unknown_name("kind", kind, _MEANINGS)
    ax = axes_for(solution, Solution, ax)
    spec = game_of(solution.game).spec
    check_index("player", player, spec.num_players)
    gaps = solution.state_gaps.reshape(spec.num_players, -1, spec.num_states)
    check_index("step", step, gaps.shape[1])
    layout = layout_of(solution, state, player, step)

    quantity = Quantity(
        numbers=_by_state(solution, kind, player, step),
        is_loose=np.any(gaps[:, step] > solution.targets[:, None], axis=0),
        meaning=_MEANINGS[kind],
        player=plain_text(spec.labels.players[player]),
    )
    layout.draw(ax, quantity, xlabel, ylabel)
    return ax


def _by_state(solution: Solution[Any], kind: str, player: int, step: int) -> Floats:
    game = game_of(solution.game)
    if kind == "actions":
        return mean_actions(game, solution.policy, player, step)
    return solution.state_values[player].reshape(-1, game.spec.num_states)[step]
