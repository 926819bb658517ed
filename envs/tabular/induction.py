"""Backward induction: each step's one-shot games, and what a choice of play in them is worth.

Under a Markov correlated policy `σ`, with `q[V] = r + γ P V`:

    V_h = Σ_a σ_h(a) q[V_{h+1}](a)
    W_h = Σ_{a_i} max_b Σ_{a_-i} σ_h(a_i, a_-i) q[W_{h+1}](b, a_-i)

`W` is the value of a player's best deviation, so `W − V` is its exact gap.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce._support.kernels import kernel
from markov_ce._support.lanes import block_count
from markov_ce._support.threads import split
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.tables import Tables


class Induction:
    """`values[S, n, 2]` holds `V` and `W` of the steps so far, net of the reward offsets."""

    def __init__(self, spec: GameSpec, tables: Tables) -> None:
        self._spec, self._tables = spec, tables
        self._counts, self._legal = np.array(spec.action_counts), np.hstack(spec.legal)
        self.values = np.zeros((spec.num_states, spec.num_players, 2))

    @property
    def gains(self) -> Floats:
        """`W − V`, as `[n, S]`."""
        return (self.values[..., 1] - self.values[..., 0]).T

    def payoffs(self, h: int, states: Ints, places: Ints, lanes: int, dtype: DTypeLike) -> Floats:
        """`q[V]` as `[blocks, n, J, lanes]`, with `i`'s joint action `j` at `places[i, j]`."""
        blocks = np.empty((block_count(len(states), lanes), *places.shape, lanes), dtype)
        _payoffs(states, places, blocks, *self._model(h, self.values))
        return blocks

    def back_up(self, h: int, joint: Floats) -> None:
        """Put step `h`, played as `joint[S, J]`, before the steps so far."""
        self.values = self._backed_up(h, joint, self.values)

    def stage_gaps(self, h: int, joint: Floats) -> Floats:
        """What each player could gain `[n, S]` by deviating from `joint` at step `h` alone."""
        values = self._backed_up(h, joint, self.values[..., [0, 0]])
        return (values[..., 1] - values[..., 0]).T

    def _backed_up(self, h: int, joint: Floats, later: Floats) -> Floats:
        values, work = np.empty(later.shape), 8 * joint.size * len(self._counts)
        model = self._model(h, later)
        split(
            _back_up,
            len(joint),
            work,
            freeze(joint.view()),
            self._counts,
            self._legal,
            values,
            *model,
        )
        return values

    def _model(self, h: int, later: Floats) -> tuple[Any, ...]:
        rewards, successors = self._tables.at(h)
        discounted = np.multiply(later, self._spec.discounts[:, None], order="C")
        return rewards, self._spec.reward_offsets, *successors.arrays, discounted


@kernel
def _payoffs(
    states: Ints,
    places: Ints,
    blocks: Floats,
    rewards: Floats,
    offsets: Floats,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
    later: Floats,
) -> None:
    _, players, width, lanes = blocks.shape
    for c in range(len(states)):
        block, k = np.uint64(c // lanes), np.uint64(c % lanes)
        for i in range(players):
            for j in range(width):
                row = np.uint64(states[c] * width + j)
                entry, end = starts[row], starts[row + np.uint64(1)]
                total = rewards[i, row] - offsets[i] if entry < end else 0.0
                while entry < end:
                    total += probabilities[entry] * later[successors[entry], i, 0]
                    entry += np.uint64(1)
                blocks[block, i, places[i, j], k] = total


@kernel
def _back_up(
    start: int,
    stop: int,
    joint: Floats,
    counts: Ints,
    legal: Bools,
    values: Floats,
    rewards: Floats,
    offsets: Floats,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
    later: Floats,
) -> None:
    width = joint.shape[1]
    deviating, swaps = np.empty(width), np.empty(counts.max())
    for s in range(start, stop):
        earlier, first = 1, 0
        for i in range(len(counts)):
            actions, obeying, informed = counts[i], 0.0, 0.0
            for j in range(width):
                row = np.uint64(s * width + j)
                entry, end = starts[row], starts[row + np.uint64(1)]
                v = w = rewards[i, row] - offsets[i] if entry < end else 0.0
                while entry < end:
                    v += probabilities[entry] * later[successors[entry], i, 0]
                    w += probabilities[entry] * later[successors[entry], i, 1]
                    entry += np.uint64(1)
                obeying += joint[s, j] * v
                deviating[j] = w
            after = width // (earlier * actions)
            for a in range(actions):
                for b in range(actions):
                    swaps[b] = 0.0
                for before in range(earlier):
                    for r in range(before * actions * after, (before * actions + 1) * after):
                        chance = joint[s, np.uint64(r + a * after)]
                        if chance > 0.0:
                            for b in range(actions):
                                swaps[b] += chance * deviating[np.uint64(r + b * after)]
                best = -np.inf
                for b in range(actions):
                    best = swaps[b] if legal[s, np.uint64(first + b)] & (swaps[b] > best) else best
                informed += best
            values[s, i, 0], values[s, i, 1] = obeying, informed
            earlier, first = earlier * actions, first + actions
