"""Turning a game that is given as a rule into tables."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from markov_ce._support.checks import whole_number
from markov_ce.envs.boards import BoardRule, board_text
from markov_ce.envs.spec import GameSpec, read_horizon
from markov_ce.envs.tabular.exploration import ActionsRule, Exploration, StepRule
from markov_ce.envs.tabular.listing import read_listing
from markov_ce.envs.tabular.tables import Tables


def read_rule(
    start: Any,
    actions: ActionsRule,
    step: StepRule,
    *,
    horizon: float,
    discount: Any,
    max_states: int,
    player_names: Iterable[str] | None,
    board: BoardRule | None,
) -> tuple[GameSpec, Tables]:
    """The work of `TabularGame.from_rule`."""
    read_horizon(horizon)
    if not (callable(actions) and callable(step)):
        raise ValueError("actions and step must be functions: actions(state), step(state, joint).")
    start = start if isinstance(start, Mapping) else {_one_start(start): 1.0}
    if not start or None in start:
        raise ValueError("start must be a state other than None, or a dict of such to chances.")
    found = Exploration(actions, step, whole_number(max_states, "max_states", least=1))
    found.explore(start)

    spec, tables = read_listing(
        found.listing(), start, horizon=horizon, discount=discount, player_names=player_names
    )
    if board is not None:
        boards = tuple(board_text(board, state) for state in spec.labels.states)
        spec = replace(spec, boards=boards)
    return spec, tables


def _one_start(state: Any) -> Hashable:
    try:
        hash(state)
    except TypeError:
        raise ValueError(
            f"start is {state!r}. Give one hashable state, or a dict of states to probabilities."
        ) from None
    return state
