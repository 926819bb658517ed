"""Helpers that keep a kernel's short loops in vector code."""

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.kernels import inlined
from markov_ce._support.tiers import interpreted_as

# A loop runs best to a multiple of this, because what is left over is not done by vector code.
VECTOR = 32


@inlined
@interpreted_as(lambda count: count)
def padded(count: int) -> int:
    return (count + VECTOR - 1) & -VECTOR


@inlined
@interpreted_as(lambda numbers, count, sign: (numbers[:count].view(np.int64) ^ sign >> 1).argmin())
def place_of_extreme(numbers: Floats, count: int, sign: int) -> int:
    """Where the least number is, or with a sign of −1 the greatest, if that is not negative.

    Such numbers have the order of their bits, and only a loop over integers becomes vector code.
    """
    bits, least, place = numbers.view(np.int64), np.int64(2**63 - 1), 0
    for k in range(count):
        least = min(least, bits[k] ^ (sign >> 1))
    while bits[place] ^ (sign >> 1) != least:
        place += 1
    return place
