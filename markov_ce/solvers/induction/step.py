"""One step of the backward pass: its Q-values, their solution, and what that play is worth.

Under a Markov correlated policy `σ`, with `q[V] = r + γ P V`:

    V_h = Σ_a σ_h(a) q[V_{h+1}](a)
    W_h = Σ_{a_i} max_b Σ_{a_-i} σ_h(a_i, a_-i) q[W_{h+1}](b, a_-i)
    C_h = max_b Σ_a σ_h(a) q[C_{h+1}](b, a_-i)

`W` is the value of a player's best deviation, so `W − V` is its exact gap. `C` is the same for a
player who must ignore what it is told, and gives the gap as a coarse equilibrium.
"""

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import tiered_kernel
from markov_ce._support.threads import spread
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import joint_actions, legal_table
from markov_ce.envs.tabular.tables import Tables
from markov_ce.solvers.induction.protocol import Stages, StageSolver

V, W, C = range(3)

# About how many numbers a core's cache holds.
_CACHED = 2**17


class Stepper:
    """Works on one batch of states at a time, so that their Q-values stay in the cache."""

    def __init__(self, spec: GameSpec, tables: Tables, solver: StageSolver) -> None:
        self._spec, self._tables, self._solver = spec, tables, solver
        self._actions, self._legal = joint_actions(spec.action_counts), legal_table(spec)
        self._counts, live = np.array(spec.action_counts), np.flatnonzero(~spec.terminal)
        self._batches = [live[k : k + solver.batch] for k in range(0, len(live), solver.batch)]

    def step(self, h: int, later: Floats, joint: Floats) -> Floats:
        """Fill `joint[S, J]`. `later[S, n, K]` has `V`, `W` and perhaps `C` after step `h`.

        The result has them before it. All are net of the reward offsets.
        """
        spec, (rewards, successors) = self._spec, self._tables.at(h)
        # After the last step all values are 0, so the successors need not be read.
        model = rewards, spec.reward_offsets, spec.discounts, *successors.arrays, bool(later.any())
        values, (_, players, columns) = np.zeros_like(later), later.shape

        def solve(states: Ints) -> None:
            q = np.empty((columns, len(states), players, joint.shape[1]))
            _q_values(states, *model, later, q)
            chosen, legal = np.zeros((len(states), joint.shape[1])), self._legal[states]
            self._solver.solve(Stages(h, states, q[V], legal), chosen)
            _back_up(states, chosen, q, self._counts, self._actions, legal, values, joint)

        joint[spec.terminal, 0] = 1.0
        spread(solve, self._batches)
        return values


@tiered_kernel
def _q_values(
    states: Ints,
    rewards: Floats,
    offsets: Floats,
    discounts: Floats,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
    goes_on: bool,
    later: Floats,
    q: Floats,
) -> int:
    """The result means nothing. It only keeps the compiler from dropping the loop that fetches."""
    (columns, _, players, width), fetched = q.shape, 0
    bits = later.reshape(-1).view(np.int64)
    for k in range(len(states)):
        # In a large game the successors' values miss the cache. A tight loop overlaps the waits.
        if goes_on and len(bits) > _CACHED:
            for entry in range(starts[states[k] * width], starts[(states[k] + 1) * width]):
                fetched ^= bits[np.uint64(successors[entry] * players * columns)]
        for i in range(players):
            for j in range(width):
                row = np.uint64(states[k] * width + j)
                entry, end = starts[row], starts[row + np.uint64(1)]
                reward = rewards[i, row] - offsets[i] if entry < end else 0.0
                obeying = informed = coarse = 0.0
                while goes_on and entry < end:
                    obeying += probabilities[entry] * later[successors[entry], i, V]
                    informed += probabilities[entry] * later[successors[entry], i, W]
                    if columns > C:
                        coarse += probabilities[entry] * later[successors[entry], i, C]
                    entry += np.uint64(1)
                q[V, k, i, j] = reward + discounts[i] * obeying
                q[W, k, i, j] = reward + discounts[i] * informed
                if columns > C:
                    q[C, k, i, j] = reward + discounts[i] * coarse
    return fetched


@tiered_kernel
def _back_up(
    states: Ints,
    chosen: Floats,
    q: Floats,
    counts: Ints,
    actions: Ints,
    legal: Bools,
    values: Floats,
    joint: Floats,
) -> None:
    """It reads only the joint actions that are played, which are few in an exact equilibrium."""
    columns, _, players, width = q.shape
    support, swaps = np.empty(width, np.uint64), np.empty((legal.shape[2], legal.shape[2]))
    for k, s in enumerate(states):
        size, stride = 0, width
        for j in range(width):
            support[size], joint[s, j] = j, chosen[k, j]
            size += chosen[k, j] > 0.0
        for i in range(players):
            stride //= counts[i]
            for m in range(size):
                values[s, i, V] += chosen[k, support[m]] * q[V, k, i, support[m]]
            for column in range(W, columns):
                signals = counts[i] if column == W else 1
                swaps[:signals] = 0.0
                for m in range(size):
                    told, chance = actions[i, support[m]], chosen[k, support[m]]
                    first, signal = np.int64(support[m]) - told * stride, told * (column == W)
                    for b in range(counts[i]):
                        swaps[signal, b] += chance * q[column, k, i, np.uint64(first + b * stride)]
                for signal in range(signals):
                    best = -np.inf
                    for b in range(counts[i]):
                        best = max(best, swaps[signal, b] if legal[k, i, b] else -np.inf)
                    values[s, i, column] += best
