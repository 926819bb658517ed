"""A tabular game's expectations over the other players."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from markov_ce._support.arrays import Floats, Ints, freeze
from markov_ce._support.kernels import kernel, tiered_kernel
from markov_ce._support.threads import split
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.tables import Tables


class TabularMarginals:
    """The `Marginals` of a tabular game: one pass over a step's rows for every four columns."""

    def __init__(self, spec: GameSpec, tables: Tables, policies: Sequence[Floats]) -> None:
        self._spec, self._tables, self._counts = spec, tables, spec.action_counts
        self._policies = tuple(policies)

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
            0.0 if columns == 1 and not values.any() else spec.discounts[player],
            _frozen(values),
            answer,
        )
        return answer

    def advance(self, h: int, chances: Floats) -> Floats:
        flows = joint_table([chances[:, None], *(policy[h] for policy in self._policies)])
        return self._tables.at(h)[1].advance(flows, self._spec.num_states)

    def _others(self, player: int, h: int) -> Floats:
        """`π_-i,h` as a table `[S, joint actions of the others]`."""
        others = [policy[h] for i, policy in enumerate(self._policies) if i != player]
        return joint_table(others or [np.ones((self._spec.num_states, 1))])


def joint_table(tables: Sequence[Floats]) -> Floats:
    """The row-wise product `[rows, A_1···A_n]` of one table `[rows, A_i]` a player."""
    return reduce(lambda left, right: freeze(_outer(left, right)), map(_frozen, tables))


def _frozen(array: Floats) -> Floats:
    """Each kind of array, such as a writable one, would compile a kernel of its own."""
    array = np.ascontiguousarray(array)
    return freeze(array.view()) if array.flags.writeable else array


@tiered_kernel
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
    last part. Columns go four at a time, or two for `V` and `W`, with their sums in registers.
    """
    _, actions, columns = answer.shape
    earlier, wide = others.shape[1] // later, columns > 2
    for first in range(0, columns, 4):
        k0, k1 = np.uint64(first), np.uint64(min(first + 1, columns - 1))
        k2, k3 = np.uint64(min(first + 2, columns - 1)), np.uint64(min(first + 3, columns - 1))
        for s in range(start, stop):
            for a in range(actions):
                reward = sum0 = sum1 = sum2 = sum3 = 0.0
                for before in range(earlier):
                    base = ((s * earlier + before) * actions + a) * later
                    for after in range(later):
                        row = np.uint64(base + after)
                        entry, end = starts[row], starts[row + np.uint64(1)]
                        if entry == end:
                            continue
                        chance = others[np.uint64(s), np.uint64(before * later + after)]
                        reward += chance * (rewards[row] - offset)
                        while (entry < end) & (discount > 0.0):
                            weight, successor = chance * probabilities[entry], successors[entry]
                            sum0 += weight * values[successor, k0]
                            sum1 += weight * values[successor, k1]
                            if wide:
                                sum2 += weight * values[successor, k2]
                                sum3 += weight * values[successor, k3]
                            entry += np.uint64(1)
                reward *= reward_weight
                answer[s, a, k0] = reward + discount * sum0
                answer[s, a, k1] = reward + discount * sum1
                if wide:
                    answer[s, a, k2] = reward + discount * sum2
                    answer[s, a, k3] = reward + discount * sum3
