"""One player's values, and its proof of how little it could gain by deviating.

With `q[V] = (r + γ P V) π_-i` from the oracle and `x` the player's policy in round `t`:

    V_h ← (1 − α_t) V_h + α_t ⟨x, q[V_{h+1}]⟩                        (Algorithm 1, line 7)
    G_h[a, b] ← (1 − α_t) G_h[a, b] + α_t x[a] q[W_{h+1}](b)
    W_h = Σ_a max_b G_h[a, b]

`V` is the value of the output policy (Lemma 5). `W` is the best value of a deviator who is also
told the policy's previous shared index, so `W − V` bounds the true gap from above.
"""

import numpy as np

from markov_ce._support.arrays import Bools, Floats, freeze
from markov_ce._support.checks import first_index
from markov_ce._support.kernels import kernel
from markov_ce._support.threads import split
from markov_ce._support.units import annuity, rounding_allowance
from markov_ce.oracles.protocol import Oracle, Seat


class Certificate:
    """The recursions above, for any policies at all. It needs only the player's own oracle."""

    def __init__(self, seat: Seat) -> None:
        horizon, states, actions = seat.shape
        self._seat = seat
        self._values = np.zeros((horizon + 1, states, 2))  # V and W, net of the reward offset.
        self._swaps = np.zeros((horizon, states, actions, actions))
        self._offsets = seat.reward_offset * annuity(seat.discount, horizon)
        self._largest = max(abs(bound - seat.reward_offset) for bound in seat.reward_bounds)
        self._half_updated = False
        self.rounds = 0

    def update(self, oracle: Oracle, policy: Floats) -> Floats:
        """Add the next round, in which the player played `policy`. Return its utilities."""
        self._require_whole()
        seat, t = self._seat, self.rounds + 1
        horizon, states, actions = seat.shape
        alpha = (horizon + 1) / (horizon + t)  # Equation (1).
        unit = horizon * seat.reward_range
        utility = np.empty(seat.shape)
        for h in reversed(range(horizon)):
            q = ask(oracle, t, h, self._values[h + 1])
            self._half_updated = True
            step = (policy[h], seat.legal, self._swaps[h], self._values[h], utility[h])
            split(_update_step, states, 4 * states * actions**2, alpha, unit, q, *step)
        self.rounds, self._half_updated = t, False
        return utility

    @property
    def value(self) -> float:
        return float((self._seat.initial * self._tables[0, :, 0]).sum() + self._offsets[0])

    @property
    def gap(self) -> float:
        gains = self._tables[0, :, 1] - self._tables[0, :, 0]
        return max(float((self._seat.initial * gains).sum()), 0.0) + self._allowance

    @property
    def state_values(self) -> Floats:
        return self._tables[:-1, :, 0] + self._offsets[:, None]

    @property
    def state_gaps(self) -> Floats:
        gains = self._tables[:-1, :, 1] - self._tables[:-1, :, 0]
        return np.maximum(gains, 0.0) + self._allowance

    @property
    def _allowance(self) -> float:
        return rounding_allowance(self._seat.horizon, self._largest, self.rounds)

    @property
    def _tables(self) -> Floats:
        self._require_whole()
        return self._values

    def _require_whole(self) -> None:
        if self._half_updated:
            raise ValueError(
                f"{self._seat.name} was cut off while it learned from round {self.rounds + 1}, so "
                "its certificate is void. Evaluate the iterates so far, or start new agents."
            )


def ask(oracle: Oracle, t: int, h: int, values: Floats) -> Floats:
    """Query any oracle, and check its answer, which the kernels take on trust."""
    q = np.ascontiguousarray(oracle.query(t, h, freeze(values.view())), np.float64)
    shape = (*oracle.seat.legal.shape, values.shape[1])
    if q.shape != shape:
        raise ValueError(
            f"The oracle of {oracle.seat.name} answered with shape {q.shape}. "
            f"It must be (states, actions, columns) = {shape}."
        )
    if not np.isfinite(q).all():
        s, a, k = first_index(~np.isfinite(q))
        raise ValueError(
            f"The oracle of {oracle.seat.name} answered {q[s, a, k]} in round {t}, at step {h}, "
            f"state {s}, action {a}. Answers must be finite, and 0 for illegal actions."
        )
    return q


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
