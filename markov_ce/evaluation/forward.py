"""Where play goes when everyone obeys."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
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
        played, states = np.flatnonzero(drawn), play.parts(h).states
        size = max(_BATCH // joint_actions, 1)
        for start in range(0, len(played), size):
            run = played[start : start + size]
            np.add.at(chances[h], states[run], drawn[run, None] * play.joint(h, run))
    return chances.reshape(*shape[:2], *spec.action_counts)
