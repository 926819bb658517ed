"""One player's values, and its proof of how little it could gain by deviating.

With `q[V] = (r + γ P V) π_-i` from the oracle and `x` the player's policy in round `t`:

    V_h ← (1 − α_t) V_h + α_t ⟨x, q[V_{h+1}]⟩                        (Algorithm 1, line 7)
    G_h[a, b] ← (1 − α_t) G_h[a, b] + α_t x[a] q[W_{h+1}](b)
    W_h = Σ_a max_b G_h[a, b]

`V` is the value of the output policy (Lemma 5). `W` is the best value of a deviator who is also
told the policy's previous shared index, so `W − V` bounds the true gap from above.
"""

import numpy as np

from markov_ce._support.arrays import Bools, Floats
from markov_ce._support.kernels import kernel
from markov_ce._support.threads import split
from markov_ce.oracles.protocol import Oracle, Seat


class Certificate:
    """The recursions above, for any policies at all. It needs only the player's own oracle."""

    def __init__(self, seat: Seat) -> None:
        horizon, states, actions = seat.shape
        self._seat = seat
        self._values = np.zeros((horizon + 1, states, 2))  # V and W, net of the reward offset.
        self._swaps = np.zeros((horizon, states, actions, actions))
        self._offsets = offset_values(seat)
        self.rounds = 0

    def update(self, oracle: Oracle, policy: Floats) -> Floats:
        """Add the next round, in which the player played `policy`. Return its utilities."""
        seat, t = self._seat, self.rounds + 1
        horizon, states, actions = seat.shape
        alpha = (horizon + 1) / (horizon + t)  # Equation (1).
        unit = horizon * seat.reward_range
        utility = np.empty(seat.shape)
        for h in reversed(range(horizon)):
            q = ask(oracle, t, h, self._values[h + 1])
            step = (policy[h], seat.legal, self._swaps[h], self._values[h], utility[h])
            split(_update_step, states, 4 * states * actions**2, alpha, unit, q, *step)
        self.rounds = t
        return utility

    @property
    def value(self) -> float:
        return float((self._seat.initial * self._values[0, :, 0]).sum() + self._offsets[0])

    @property
    def gap(self) -> float:
        gains = self._values[0, :, 1] - self._values[0, :, 0]
        gain = max(float((self._seat.initial * gains).sum()), 0.0)
        return gain + rounding_allowance(self._seat, self.rounds)

    @property
    def state_values(self) -> Floats:
        return self._values[:-1, :, 0] + self._offsets[:, None]

    @property
    def state_gaps(self) -> Floats:
        gains = np.maximum(self._values[:-1, :, 1] - self._values[:-1, :, 0], 0.0)
        return gains + rounding_allowance(self._seat, self.rounds)


def ask(oracle: Oracle, t: int, h: int, values: Floats) -> Floats:
    """Query any oracle, and check its answer's shape, which the kernels take on trust."""
    q = np.ascontiguousarray(oracle.query(t, h, values), np.float64)
    shape = (*oracle.seat.legal.shape, values.shape[1])
    if q.shape != shape:
        raise ValueError(
            f"The oracle of {oracle.seat.name} answered with shape {q.shape}. "
            f"It must be (states, actions, columns) = {shape}."
        )
    return q


def offset_values(seat: Seat) -> Floats:
    """What the reward offset is worth from each step on, `[H]`."""
    return seat.reward_offset * np.cumsum(seat.discount ** np.arange(seat.horizon))[::-1]


def rounding_allowance(seat: Seat, rounds: int) -> float:
    """What a gap adds for rounding: a few last places of the largest value a step and a round.

    It is about 1e-12 of the reward range, so it only tells where rewards dwarf their differences
    and cannot be shifted. There it stops rounding from passing for convergence.
    """
    largest = seat.horizon * max(abs(bound - seat.reward_offset) for bound in seat.reward_bounds)
    return float(np.finfo(np.float64).eps) * largest * (8 * seat.horizon + rounds)


@kernel
def _update_step(
    start: int,
    stop: int,
    alpha: float,
    unit: float,
    q: Floats,
    policy: Floats,
    legal: Bools,
    swaps: Floats,
    values: Floats,
    utility: Floats,
) -> None:
    actions = policy.shape[1]
    for state in range(start, stop):
        s = np.uint64(state)
        mean = deviation = 0.0
        for a in range(actions):
            mean += policy[s, a] * q[s, a, 0]
        for a in range(actions):
            utility[s, a] = (q[s, a, 0] - mean) / unit if legal[s, a] else 0.0
            weight, best = alpha * policy[s, a], -np.inf
            for b in range(actions):
                swap = (1.0 - alpha) * swaps[s, a, b] + weight * q[s, b, 1]
                swaps[s, a, b] = swap
                best = swap if legal[s, b] & (swap > best) else best
            deviation += best
        values[s, 0] = (1.0 - alpha) * values[s, 0] + alpha * mean
        values[s, 1] = deviation
