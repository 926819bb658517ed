"""One step's one-shot games, a *stage* for each state, in the blocks of `_support.lanes`.

All players' mixed actions are stacked as `x[ΣA_i, stages]`, and player `i`'s rows start at
`firsts[i]`. Each block's products of those rows are formed once, for all the players.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from markov_ce._support.arrays import Floats, Ints, freeze
from markov_ce._support.kernels import kernel


@cache
def own_action_last(action_counts: Sequence[int]) -> Ints:
    """Where each joint action lies `[n, J]` in a player's table `[the others' actions, own]`."""
    places = []
    for i, count in enumerate(action_counts):
        table = np.arange(math.prod(action_counts)).reshape(math.prod(action_counts[:i]), -1, count)
        places.append(table.transpose(0, 2, 1).ravel())
    return freeze(np.array(places, np.uint64))


@kernel
def expect_stages(payoffs: Floats, firsts: Ints, x: Floats, q: Floats) -> None:
    """`q_i[a] = Σ_{a_-i} π_-i(a_-i) payoffs_i(a_-i, a)`, stacked as `x` is.

    `payoffs` is `[blocks, n, J, lanes]`, in the order of `own_action_last`.
    """
    _, players, width, lanes = payoffs.shape
    counts, total = firsts[1:] - firsts[:-1], np.empty((firsts[-1], lanes))
    others = np.empty(lanes)
    before = np.ones((players, width // counts[-1], lanes))
    after = np.ones((players, width // counts[0], lanes))
    for block in range(-(-x.shape[1] // lanes)):
        first, count = block * lanes, min(lanes, x.shape[1] - block * lanes)
        earlier, later = 1, 1
        for i in range(1, players):
            j = players - i
            _extend(before[i - 1], earlier, x, firsts[i - 1], firsts[i], first, count, before[i], 1)
            _extend(after[j], later, x, firsts[j], firsts[j + 1], first, count, after[j - 1], later)
            earlier, later = earlier * counts[i - 1], later * counts[j]
        total[:] = 0.0
        earlier, later = 1, width
        for i in range(players):
            own, table, left, right = total[firsts[i] :], payoffs[block, i], before[i], after[i]
            later //= counts[i]
            for m in range(earlier):
                for r in range(later):
                    for k in range(count):
                        others[k] = left[m, k] * right[r, k]
                    for a in range(counts[i]):
                        row = np.uint64((m * later + r) * counts[i] + a)
                        for k in range(count):
                            own[a, k] += others[k] * table[row, k]
            earlier *= counts[i]
        for a in range(len(total)):
            for k in range(count):
                q[a, np.uint64(first + k)] = total[a, k]


@kernel
def average_stages(joint: Floats, rate: float, firsts: Ints, x: Floats) -> None:
    """`σ ← (1 − rate) σ + rate ⊗_i x_i`, for `joint[blocks, J, lanes]` in C order."""
    _, width, lanes = joint.shape
    players, last = len(firsts) - 1, firsts[-1] - firsts[-2]
    before = np.empty((2, width // last, lanes))
    for block in range(-(-x.shape[1] // lanes)):
        first, count = block * lanes, min(lanes, x.shape[1] - block * lanes)
        before[0, 0, :], earlier = rate, 1
        for i in range(1, players):
            _extend(
                before[1 - i % 2],
                earlier,
                x,
                firsts[i - 1],
                firsts[i],
                first,
                count,
                before[i % 2],
                1,
            )
            earlier *= firsts[i] - firsts[i - 1]
        left, average = before[(players - 1) % 2], joint[block]
        for m in range(earlier):
            for a in range(last):
                row, own = m * last + a, x[firsts[-2] + a, first:]
                for k in range(count):
                    average[row, k] = (1.0 - rate) * average[row, k] + left[m, k] * own[k]


@kernel
def _extend(
    product: Floats,
    size: int,
    x: Floats,
    start: int,
    stop: int,
    first: int,
    count: int,
    longer: Floats,
    stride: int,
) -> None:
    """Multiply in one more player: as the last with a `stride` of 1, or else as the first."""
    for a in range(stop - start):
        own = x[start + a, first:]
        for m in range(size):
            row = m * (stop - start) + a if stride == 1 else a * stride + m
            for k in range(count):
                longer[row, k] = product[m, k] * own[k]
