"""Turning a list of a game's outcomes into tables."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Floats, Ints
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.from_arrays import read_arrays, require_table_room
from markov_ce.envs.tabular.tables import Outcomes, Successors, Tables

Arrange = Callable[[Iterable[Any]], Sequence[Hashable]]

_MOST_PADDING = 64


class Listing(NamedTuple):
    """A game's states, its `K` rows, and the `N` outcomes of one row after another.

    A *row* is a state and a legal joint action. Each comes once, and has at least one outcome.
    """

    states: list[Hashable]
    options: list[list[list[Any]]]  # The labels of the legal actions, by state and player.
    rows: Ints  # [K, 1 + n]: the state, and each action's place among its player's options.
    sizes: Ints  # [K]: how many outcomes each row has.
    successors: Ints  # [N]: the next state, or −1 for the end of the game.
    chances: Floats  # [N]
    rewards: Floats  # [N, n]


def read_listing(
    found: Listing,
    start: Mapping[Any, float],
    *,
    horizon: float,
    discount: Any,
    player_names: Iterable[str] | None,
    arrange: Arrange = list,
) -> tuple[GameSpec, Tables]:
    """`arrange` takes a player's labels in the order that they were met, and gives their order."""
    # The end of the game, if it can be reached, is the last state.
    states = found.states
    successors = found.successors
    if successors.min() < 0:
        states = [*states, None]
        successors = np.where(successors < 0, len(found.states), successors)
    labels, indices, shared = _number_actions(found, arrange)
    shape = (len(states), *map(len, labels))
    players, size = len(labels), math.prod(shape)
    require_table_room(shape[0], shape[1:])
    origins, *places = found.rows.T
    joint = [table[origins, place] for table, place in zip(indices, places, strict=True)]
    played = np.ravel_multi_index((origins, *joint), shape)
    rows = played.repeat(found.sizes)
    chances = found.chances

    legal = [np.zeros((len(states), len(names)), bool) for names in labels]
    for mask, actions in zip(legal, joint, strict=True):
        mask[origins, actions] = True

    means, is_random = _mean_rewards(found)
    expected = np.zeros((players, size))
    expected[:, played] = means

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
    if is_random:
        paid = found.rewards.T
        shares = _shares(found)
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(size + 1))
        outcomes = Successors.of(starts, successors[order], shares[order])
        tables = replace(tables, outcomes=Outcomes(outcomes, np.ascontiguousarray(paid[:, order])))
        seen = np.hstack([paid, spec.reward_bounds])
        spec = replace(spec, payoff_bounds=np.stack([seen.min(axis=1), seen.max(axis=1)], axis=1))
    return spec, tables


def _mean_rewards(found: Listing) -> tuple[Floats, bool]:
    """Each row's expected rewards `[n, K]`, and whether any reward varies within its row."""
    last_rewards = found.rewards[found.sizes.cumsum() - 1]
    bases = last_rewards.repeat(found.sizes, axis=0)
    if np.array_equal(bases, found.rewards):
        return last_rewards.T + 0.0, False  # As in a sum, −0 becomes 0. The fingerprint would tell.

    owners = _owners(found)
    shares = _shares(found)
    paid = found.rewards.T
    with np.errstate(all="ignore"):  # `read_arrays` reports what is not finite, with its place.
        # Averaging differences keeps a reward exact where all of a row's outcomes pay it.
        spread = np.nan_to_num(shares) * (paid - bases.T)
        means = last_rewards.T + [np.bincount(owners, differences) for differences in spread]
        # But a rare huge reward would wipe out the others, and there the plain mean is right.
        plain = np.array([np.bincount(owners, shares * reward) for reward in paid])
        sizes = np.array([np.bincount(owners, shares * abs(reward)) for reward in paid])
        means = np.where(abs(means - plain) > 1e-13 * sizes, plain, means)
    return means, bool(spread.any())


def _owners(found: Listing) -> Ints:
    """Each outcome's row `[N]`."""
    return np.arange(len(found.sizes)).repeat(found.sizes)


def _shares(found: Listing) -> Floats:
    """Each outcome's chance `[N]`, over the sum of its row's."""
    totals = np.bincount(_owners(found), found.chances)
    with np.errstate(all="ignore"):  # `read_arrays` refuses a sum of 0.
        return found.chances / totals.repeat(found.sizes)


def _number_actions(
    found: Listing, arrange: Arrange
) -> tuple[list[Sequence[Hashable]], list[Ints], bool]:
    """Each player's labels, the index `[S, place]` of each option, and whether labels are shared.

    A label has one index in all states, unless states use such different labels that the tables
    would be nearly empty. Then each state numbers its own.
    """
    labels: list[Sequence[Hashable]] = []
    widths = [max(map(len, by_state)) for by_state in zip(*found.options, strict=True)]
    for by_state in zip(*found.options, strict=True):
        met = dict.fromkeys(itertools.chain.from_iterable(by_state))
        are_indices = all(type(label) is int and 0 <= label < len(met) for label in met)
        labels.append(range(len(met)) if are_indices else arrange(met))
    shared = math.prod(map(len, labels)) <= _MOST_PADDING * math.prod(widths)
    if not shared:
        labels = [range(width) for width in widths]

    indices = [np.full((len(found.options), width), -1) for width in widths]
    for player, table in enumerate(indices):
        index = {label: a for a, label in enumerate(labels[player])}
        for s, options in enumerate(found.options):
            offered = options[player]
            numbers = [index[label] for label in offered] if shared else range(len(offered))
            table[s, : len(offered)] = numbers
    return labels, indices, shared
