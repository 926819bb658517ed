"""One step of the backward pass: its Q-values, and what a choice of play in it is worth.

Under a Markov correlated policy `σ`, with `q[V] = r + γ P V`:

    V_h = Σ_a σ_h(a) q[V_{h+1}](a)
    W_h = Σ_{a_i} max_b Σ_{a_-i} σ_h(a_i, a_-i) q[W_{h+1}](b, a_-i)

`W` is the value of a player's best deviation, so `W − V` is its exact gap.
"""

import numpy as np
from numpy.typing import DTypeLike

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce._support.kernels import kernel
from markov_ce._support.lanes import block_count
from markov_ce._support.threads import split
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.tables import Tables


class Step:
    """Step `h`, where `later[S, n, 2]` holds `V` and `W` after it, net of the reward offsets."""

    def __init__(self, spec: GameSpec, tables: Tables, h: int, later: Floats) -> None:
        self.h, self.later, self._spec = h, later, spec
        rewards, successors = tables.at(h)
        self._model = rewards, spec.reward_offsets, *successors.arrays
        self._discounted = np.multiply(later, spec.discounts[:, None], order="C")

    def q_values(self, states: Ints, places: Ints, lanes: int, dtype: DTypeLike) -> Floats:
        """`q[V]` as `[blocks, n, J, lanes]`, with `i`'s joint action `j` at `places[i, j]`."""
        blocks = np.empty((block_count(len(states), lanes), *places.shape, lanes), dtype)
        _q_values(states, places, blocks, *self._model, self._discounted)
        return blocks

    def back_up(self, joint: Floats) -> Floats:
        """`V` and `W` before this step, if it is played as `joint[S, J]`."""
        return self._backed_up(joint, self._discounted)

    def stage_gaps(self, joint: Floats) -> Floats:
        """What each player could gain `[n, S]` by deviating from `joint` at this step alone."""
        return gains_of(self._backed_up(joint, self._discounted[..., [0, 0]].copy()))

    def _backed_up(self, joint: Floats, later: Floats) -> Floats:
        counts, legal = np.array(self._spec.action_counts), np.hstack(self._spec.legal)
        values, work, play = np.empty(later.shape), 8 * joint.size * len(counts), joint.view()
        split(_back_up, len(joint), work, freeze(play), counts, legal, values, *self._model, later)
        return values


def gains_of(values: Floats) -> Floats:
    """`W − V`, as `[n, S]`."""
    return (values[..., 1] - values[..., 0]).T


@kernel
def _q_values(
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
