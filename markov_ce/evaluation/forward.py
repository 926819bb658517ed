"""Where play goes when everyone obeys."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.checks import whole_number
from markov_ce._support.memory import require_memory
from markov_ce.envs.parallel import game_of
from markov_ce.policies.protocol import Policy, unroll
from markov_ce.policies.unrolled import Unrolled, draw_parts

# How many joint actions to spell out at once.
_BATCH = 2**20


def drawn_parts(play: Unrolled, initial: Floats) -> Iterator[Floats]:
    """For each step in turn, the chance that each part is played."""
    spec, first = play.spec, play.parts(0)
    arrivals = first.starts * initial[first.states]
    for h in range(spec.steps):
        parts = play.parts(h)
        drawn = draw_parts(parts, arrivals, spec.num_states) * ~spec.terminal[parts.states]
        yield drawn
        if h + 1 < spec.steps:
            arrivals = play.advance(h, drawn)


def occupancy(game: Any, policy: Policy) -> Floats:
    """The exact chance of each step, state and joint action: `[H, S, A_1, ..., A_n]`.

    It is not discounted. Nothing is played in a terminal state, so a step's entries sum to the
    chance that the game is still going.
    """
    game = game_of(game)
    spec, play = game.spec, unroll(policy, game)
    spec.require_finite("occupancy")
    joint_actions = math.prod(spec.action_counts)
    shape = (spec.steps, spec.num_states, joint_actions)
    require_memory(8 * math.prod(shape), "This occupancy table", "Estimate it by rollouts.")
    chances = np.zeros(shape)
    for h, drawn in enumerate(drawn_parts(play, spec.initial)):
        for run, joint in _joint_runs(play, h, drawn):
            np.add.at(chances[h], play.parts(h).states[run], drawn[run, None] * joint)
    return chances.reshape(*shape[:2], *spec.action_counts)


def joint_play(game: Any, policy: Policy, step: int, state: int) -> Floats:
    """The distribution `[A_1, ..., A_n]` of what is told, once play is at this step and state.

    Where play never goes, it is that of an episode which starts there.
    """
    play = unroll(policy, game_of(game))
    spec, width = play.spec, math.prod(play.spec.action_counts)
    if whole_number(step, "step", least=0) >= spec.steps:
        raise ValueError(f"There is no step {step}. Steps run from 0 to {spec.steps - 1}.")
    if spec.terminal[state]:
        raise ValueError(f"The game is over in state {spec.labels.states[state]!r}.")
    require_memory(32 * width, "A table of the joint actions", "Look at rollouts instead.")
    parts = play.parts(step)
    weights = next(islice(drawn_parts(play, spec.initial), step, None)) * (parts.states == state)
    if not weights.any():
        weights = draw_parts(parts, parts.starts * (parts.states == state), spec.num_states)
    total = sum(weights[run] @ joint for run, joint in _joint_runs(play, step, weights))
    return np.reshape(total / weights.sum(), spec.action_counts)


def _joint_runs(play: Unrolled, h: int, weights: Floats) -> Iterator[tuple[Ints, Floats]]:
    """The parts that have weight, a few at a time, with their joint actions."""
    played, size = np.flatnonzero(weights), max(_BATCH // math.prod(play.spec.action_counts), 1)
    for start in range(0, len(played), size):
        yield played[start : start + size], play.joint(h, played[start : start + size])
