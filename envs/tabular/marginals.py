"""A tabular game's expectations over the other players."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from markov_ce._support.arrays import Floats, Ints, freeze
from markov_ce._support.kernels import kernel
from markov_ce._support.threads import split
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.tables import Tables


class TabularMarginals:
    """The `Marginals` of a tabular game: one pass over a step's rows for every two columns."""

    def __init__(self, spec: GameSpec, tables: Tables, policies: Sequence[Floats]) -> None:
        self._spec = spec
        self._tables = tables
        self._policies = tuple(policies)
        self._counts = spec.action_counts

    def expect(self, player: int, h: int, values: Floats, *, rewards: bool = True) -> Floats:
        spec = self._spec
        payoffs, successors = self._tables.at(h)
        states, columns = values.shape
        answer = np.empty((states, self._counts[player], columns))
        split(
            _expect,
            states,
            len(successors.states) * columns,
            self._others(player, h),
            math.prod(self._counts[player + 1 :]),
            payoffs[player],
            spec.reward_offsets[player],
            float(rewards),
            *successors.arrays,
            spec.discounts[player],
            values,
            answer,
        )
        return answer

    def _others(self, player: int, h: int) -> Floats:
        """`π_-i,h` as a table `[S, joint actions of the others]`."""
        others = [policy[h] for i, policy in enumerate(self._policies) if i != player]
        if not others:
            return freeze(np.ones((self._spec.num_states, 1)))
        return freeze(reduce(_outer, others))


@kernel
def _outer(left: Floats, right: Floats) -> Floats:
    states, width = right.shape
    product = np.empty((states, left.shape[1] * width))
    for s in range(states):
        for a in range(left.shape[1]):
            for b in range(width):
                product[s, a * width + b] = left[s, a] * right[s, b]
    return product


@kernel
def _expect(
    start: int,
    stop: int,
    others: Floats,
    later: int,
    rewards: Floats,
    offset: float,
    reward_weight: float,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
    discount: float,
    values: Floats,
    answer: Floats,
) -> None:
    """`answer[s, a] = Σ_{a_-i} π_-i(a_-i | s) (r + γ P V)(s, a, a_-i)` (Remark 1).

    A joint action is (the earlier players', `a`, the later players'), and `later` counts the
    last part. Columns go in pairs, as `V` and `W` do, with both sums held in registers.
    """
    _, actions, columns = answer.shape
    earlier = others.shape[1] // later
    for first in range(0, columns, 2):
        one, two = np.uint64(first), np.uint64(min(first + 1, columns - 1))
        for s in range(start, stop):
            for a in range(actions):
                total_one = total_two = 0.0
                for before in range(earlier):
                    base = ((s * earlier + before) * actions + a) * later
                    for after in range(later):
                        row = np.uint64(base + after)
                        begin, end = starts[row], starts[row + np.uint64(1)]
                        if begin == end:
                            continue
                        next_one = next_two = 0.0
                        while begin < end:
                            next_one += probabilities[begin] * values[successors[begin], one]
                            next_two += probabilities[begin] * values[successors[begin], two]
                            begin += np.uint64(1)
                        reward = reward_weight * (rewards[row] - offset)
                        chance = others[np.uint64(s), np.uint64(before * later + after)]
                        total_one += chance * (reward + discount * next_one)
                        total_two += chance * (reward + discount * next_two)
                answer[s, a, one] = total_one
                answer[s, a, two] = total_two
