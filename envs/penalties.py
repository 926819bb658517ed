"""Telling penalties from the rewards that sensible play meets.

Users forbid a move, or a state, by paying far less for it than for anything else. Such a penalty
says nothing of the differences that the players care about, so it must not set a default target.
A large reward that play seeks, or a large loss that another player's gain brings about, is no
penalty, however rare it is.
"""

import numpy as np

from markov_ce._support.arrays import Floats

# A penalty is over this many times the size of the rewards that play meets.
DWARFING = 4.0
# Among rewards that are spread evenly, the `k` smallest are `x` times smaller than the next with a
# chance of x^−k. A jump marks off penalties only if that chance is below this.
_BY_CHANCE = 1e-5


def above_penalties(rewards: Floats) -> Floats:
    """The rewards above the first great jump down to far larger losses, or else all of them."""
    if not len(rewards) or rewards.min() >= -DWARFING * abs(rewards.max()):
        return rewards
    distinct = np.unique(rewards)[::-1]
    sizes = np.maximum.accumulate(abs(distinct))[1:-1]
    losses, counts = -distinct[2:], np.arange(2, len(distinct))
    jumps = np.flatnonzero(losses > DWARFING * sizes)
    jumps = jumps[(sizes[jumps] / losses[jumps]) ** counts[jumps] <= _BY_CHANCE]
    return rewards[rewards > -losses[jumps[0]]] if len(jumps) else rewards
