"""Turning a game that is given as a rule into tables."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Ints
from markov_ce._support.checks import whole_number
from markov_ce.envs.boards import BoardRule, board_text
from markov_ce.envs.spec import GameSpec, read_horizon
from markov_ce.envs.tabular.exploration import ActionsRule, Exploration, StepRule
from markov_ce.envs.tabular.from_arrays import read_arrays, require_table_room
from markov_ce.envs.tabular.tables import Outcomes, Successors, Tables

_MOST_PADDING = 64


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

    # The end of the game, if it can be reached, is the last state.
    successors = np.array(found.successors)
    states = found.states + [None] * bool((successors < 0).any())
    successors[successors < 0] = len(found.states)
    labels, indices, shared = _number_actions(found)
    shape = (len(states), *map(len, labels))
    players, size = len(labels), math.prod(shape)
    require_table_room(shape[0], shape[1:])
    origins, *places = np.reshape(found.rows, (-1, players + 1)).T
    joint = [table[origins, own] for table, own in zip(indices, places, strict=True)]
    rows = np.ravel_multi_index((origins, *joint), shape)
    chances, paid = np.array(found.chances), np.reshape(found.rewards, (-1, players)).T

    legal = [np.zeros((len(states), len(own)), bool) for own in labels]
    for mask, own in zip(legal, joint, strict=True):
        mask[origins, own] = True

    # Averaging differences keeps a reward exact where all of a row's outcomes pay it.
    expected = np.zeros((players, size))
    expected[:, rows] = paid
    with np.errstate(all="ignore"):  # `read_arrays` reports what is not finite, with its place.
        shares = chances / np.bincount(rows, chances, size)[rows]
        spread = np.nan_to_num(shares) * (paid - expected[:, rows])
        expected += [np.bincount(rows, differences, size) for differences in spread]
        # But a rare huge reward would wipe out the others, and there the plain mean is right.
        plain = np.array([np.bincount(rows, shares * own, size) for own in paid])
        sizes = np.array([np.bincount(rows, shares * abs(own), size) for own in paid])
        expected = np.where(abs(expected - plain) > 1e-13 * sizes, plain, expected)

    spec, tables = read_arrays(
        expected.T.reshape(*shape, players),
        sparse.coo_array((chances, (rows, successors)), shape=(size, len(states))),
        horizon=horizon,
        initial=start,
        legal=legal,
        terminal=[state is None for state in states],
        discount=discount,
        player_names=player_names,
        state_names=states,
        action_names=labels,
        state_actions=None if shared else [*found.options, [[]] * players],
    )
    if board is not None:
        spec = replace(spec, boards=tuple(board_text(board, state) for state in states))
    if spread.any():
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(size + 1))
        outcomes = Successors.of(starts, successors[order], shares[order])
        tables = replace(tables, outcomes=Outcomes(outcomes, np.ascontiguousarray(paid[:, order])))
        seen = np.hstack([paid, spec.reward_bounds])
        spec = replace(spec, payoff_bounds=np.stack([seen.min(axis=1), seen.max(axis=1)], axis=1))
    return spec, tables


def _number_actions(found: Exploration) -> tuple[list[Sequence[Hashable]], list[Ints], bool]:
    """Each player's labels, the index `[S, place]` of each option, and whether labels are shared.

    A label has one index in all states, unless states use such different labels that the tables
    would be nearly empty. Then each state numbers its own.
    """
    labels: list[Sequence[Hashable]] = []
    for by_state in zip(*found.options, strict=True):
        met = dict.fromkeys(itertools.chain.from_iterable(by_state))
        are_indices = all(type(label) is int and 0 <= label < len(met) for label in met)
        labels.append(range(len(met)) if are_indices else list(met))
    shared = math.prod(map(len, labels)) <= _MOST_PADDING * math.prod(found.widths)
    if not shared:
        labels = [range(width) for width in found.widths]

    indices = [np.full((len(found.options), width), -1) for width in found.widths]
    for player, table in enumerate(indices):
        index = {label: a for a, label in enumerate(labels[player])}
        for s, options in enumerate(found.options):
            own = options[player]
            table[s, : len(own)] = [index[label] for label in own] if shared else range(len(own))
    return labels, indices, shared


def _one_start(state: Any) -> Hashable:
    try:
        hash(state)
    except TypeError:
        raise ValueError(
            f"start is {state!r}. Give one hashable state, or a dict of states to probabilities."
        ) from None
    return state
