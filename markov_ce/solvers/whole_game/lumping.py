"""A simpler game with the same equilibria: alike states merged, and rewards in like units."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Floats, Ints
from markov_ce.envs.labels import Labels
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.tables import Successors, Tables

# States that still split after this many rounds lie on long chains, and gain little by merging.
_MOST_ROUNDS = 50


def lumped(spec: GameSpec, tables: Tables) -> tuple[TabularGame, Ints]:
    """A game with one state for each class of alike states, and each state's class `[S]`.

    States are alike if they pay the same and lead to alike states with the same chances.
    """
    classes = _classes(spec, tables)
    firsts, width = np.unique(classes, return_index=True)[1], math.prod(spec.action_counts)
    if len(firsts) == spec.num_states:
        return TabularGame(spec, tables), np.arange(spec.num_states)
    rows = (firsts[:, None] * width + np.arange(width)).ravel()
    merge = sparse.csr_array((np.ones(len(classes)), (np.arange(len(classes)), classes)))
    moves = [step.matrix(spec.num_states)[rows] @ merge for step in tables.transitions]
    own = replace(
        spec,
        labels=Labels(spec.labels.players, range(len(firsts)), spec.labels.actions),
        legal=tuple(legal[firsts] for legal in spec.legal),
        terminal=spec.terminal[firsts],
        initial=class_chances(classes, spec.initial),
        query_size=len(rows),
    )
    rewards = tuple(step.take(rows, axis=1) for step in tables.rewards)
    successors = tuple(Successors.of(step.indptr, step.indices, step.data) for step in moves)
    return TabularGame(own, Tables(rewards, successors)), classes


def unit_factors(spec: GameSpec) -> Floats:
    """Powers of 2 that bring each player's reward scale to within a factor of 8 of the largest.

    The sets are then about as wide in every direction, so one tolerance serves all the players.
    """
    return 2.0 ** np.floor(np.log2(spec.reward_scales.max() / spec.reward_scales) - 2).clip(0)


def rescaled(game: TabularGame, factors: Floats) -> TabularGame:
    spec, tables = game.spec, game.joint_tables()
    if (factors == 1).all():
        return game
    own = replace(
        spec,
        reward_bounds=spec.reward_bounds * factors[:, None],
        reward_scales=spec.reward_scales * factors,
        reward_offsets=spec.reward_offsets * factors,
    )
    rewards = tuple(step * factors[:, None] for step in tables.rewards)
    return TabularGame(own, Tables(rewards, tables.transitions))


def class_chances(classes: Ints, chances: Floats) -> Floats:
    return np.bincount(classes, chances).astype(np.float64)


def _classes(spec: GameSpec, tables: Tables) -> Ints:
    """Partition refinement, on 64-bit hashes of what each state does."""
    states, width = spec.num_states, math.prod(spec.action_counts)
    places = mixed(np.arange(1, width + 1, dtype=np.uint64))

    def by_state(by_row: Any) -> Any:
        return mixed(by_row.reshape(states, width) + places).sum(axis=1)

    codes, count = spec.terminal.astype(np.uint64), 0
    for rewards in (own for step in tables.rewards for own in step):
        codes = mixed(codes + by_state((rewards + 0.0).view(np.uint64)))
    for _ in range(_MOST_ROUNDS):
        before = codes
        for step in tables.transitions:
            moves = mixed(before[step.states] + mixed(step.probabilities.view(np.uint64)))
            codes = mixed(
                codes + by_state(np.diff(np.append(np.uint64(0), moves.cumsum())[step.starts]))
            )
        distinct, classes = np.unique(codes, return_inverse=True)
        if len(distinct) in (count, states):
            return classes
        count = len(distinct)
    return np.arange(states)


def mixed(codes: Any) -> Any:
    """Scramble unsigned 64-bit numbers, as the finaliser of SplitMix64 does."""
    codes = (codes ^ codes >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    codes = (codes ^ codes >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return codes ^ codes >> np.uint64(31)
