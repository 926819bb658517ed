"""The one form in which evaluation reads every kind of policy.

At each step a policy is a list of *parts*, in the order in which they were learned. A part belongs
to one state, and says how to play there. Play *arrives* at a part, and then *draws* that part with
chance `rate`, or else goes on to the same state's previous part. So the value of arriving is a
running average over the state's parts, as in line 7 of Algorithm 1. From the part that was drawn,
play arrives at the next state's last part whose `key` is no greater.

A Markov policy has one part a state. Algorithm 2's has one for each round and state, and
V-learning's has one for each visit.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import kernel
from markov_ce.envs.spec import GameSpec


class Parts(NamedTuple):
    """Arrays `[C]`. `starts` is the chance of arriving if an episode begins in the part's state."""

    states: Ints
    keys: Ints
    rates: Floats
    starts: Floats


class Unrolled(Protocol):
    """A policy on one game."""

    @property
    def spec(self) -> GameSpec:
        """The game's, with the policy's period if the game is endless."""

    @property
    def markov(self) -> bool:
        """Whether each state has one part."""

    @property
    def independent(self) -> bool:
        """Whether the players draw their actions independently, once a part is drawn."""

    def parts(self, h: int) -> Parts: ...

    def joint(self, h: int, parts: Ints) -> Floats:
        """The distributions `[len(parts), A_1···A_n]` of the joint action."""

    def advance(self, h: int, drawn: Floats) -> Floats:
        """The chances of arriving at the parts of step `h + 1`, given those of drawing `h`'s."""

    def utilities(self, player: int, h: int, later: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For successive runs of `c` parts, what the player is told and what it can expect.

        These are `x[c, A]`, and `q[c, told, played, K]` with each column of `later[C', K]` as the
        value of arriving at the next step. The `told` axis has length 1 if `independent`.
        """


def draw_parts(parts: Parts, arrivals: Floats, num_states: int) -> Floats:
    """The chances of drawing each part, given those of arriving. Both are `[C]` or `[C, N]`."""
    drawn = np.array(arrivals, order="C")
    _draw(parts.states, parts.rates, drawn.reshape(len(drawn), -1), num_states)
    return drawn


@kernel
def _draw(states: Ints, rates: Floats, chances: Floats, num_states: int) -> None:
    undrawn = np.zeros((num_states, chances.shape[1]))
    for c in range(len(states) - 1, -1, -1):
        for k in range(chances.shape[1]):
            here = undrawn[states[c], k] + chances[c, k]
            chances[c, k] = rates[c] * here
            undrawn[states[c], k] = (1.0 - rates[c]) * here
