"""One player's values, and its proof of how little it could gain by deviating.

With `q[V] = (r + γ P V) π_-i` from the oracle and `x` the player's policy in round `t`:

    V_h ← (1 − α_t) V_h + α_t ⟨x, q[V_{h+1}]⟩                        (Algorithm 1, line 7)
    G_h[a, b] ← (1 − α_t) G_h[a, b] + α_t x[a] q[W_{h+1}](b)
    W_h = Σ_a max_b G_h[a, b]

`V` is the value of the output policy (Lemma 5). `W` is the best value of a deviator who is also
told the policy's previous shared index, so `W − V` bounds the true gap from above.

In an infinite-horizon game, the rewards after step `H` are only known to lie in an interval, the
*tail*. The interval's width is added to the gap, and its midpoint to the value.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, Ints, freeze
from markov_ce._support.checks import first_index
from markov_ce._support.kernels import kernel
from markov_ce._support.lanes import LANES, fill_blocks, from_blocks, keep_lanes, to_blocks
from markov_ce._support.threads import split
from markov_ce._support.units import discounted_steps, rounding_allowance
from markov_ce.oracles.protocol import BatchOracle, Seats


class Certificate:
    """The recursions above, for any policies at all, and for each of a batch of `m` players.

    It needs only those players' own oracle. What it gives has the players on its first axis.
    """

    def __init__(self, seats: Seats) -> None:
        (horizon, states, actions), endless = seats.shape, seats[0].endless
        self._seats = seats
        self._values = np.zeros((horizon + 1, states, 2))  # V and W, net of the reward offset.
        self._nothing = np.zeros((states, 1))
        lanes = min(states, LANES)
        self._barred = to_blocks(np.where(seats.legal, 0.0, -np.inf), 0.0, lanes)
        self._swaps = list(np.zeros((horizon, len(self._barred), actions, actions, lanes)))
        self._scales = seats.by_state(1 / (horizon * seat.reward_range) for seat in seats)
        units = [(seat.discount, seat.reward_offset, *seat.reward_bounds) for seat in seats]
        discount, offset, low, high = np.transpose(units)[..., None]
        low, high = low - offset, high - offset
        steps_left = discounted_steps(discount, horizon, endless)
        after = steps_left * discount ** np.arange(horizon, 0, -1) * endless
        self._offsets = offset * steps_left + (low + high) / 2 * after
        self._tails, self._largest = (high - low) * after, np.maximum(abs(low), abs(high))[:, 0]
        self._beyond = np.c_[self._tails[:, 0], self._offsets[:, 0]]
        self._half_updated, self.rounds = False, 0

    def update(self, oracle: BatchOracle, policy: Floats) -> Floats:
        """Add the next round, in which the players played `policy`. Return their utilities.

        Those are `q[V] − ⟨x, q[V]⟩`, scaled. They rest on the averaged `V`, and not on the values
        of `policy` itself.
        """
        self._require_whole()
        seats, t = self._seats, self.rounds + 1
        horizon, blocks, recency = seats.shape[0], len(self._barred), seats[0].recency
        alpha = (recency + 1) / (recency + t)  # Equation (1).
        utility, work = np.empty_like(policy), 2 * self._swaps[0].size
        for h in reversed(range(horizon)):
            # After the last step V and W are both 0, and one column serves.
            later = self._values[h + 1] if h + 1 < horizon else self._nothing
            q = ask(oracle, seats, t, h, later)
            self._half_updated = True
            step = (policy[h], self._barred, self._swaps[h], self._values[h], utility[h])
            if not all(split(_update_step, blocks, work, alpha, self._scales, q, *step)):
                require_finite(q, seats, t, h)
        self.rounds, self._half_updated = t, False
        return utility

    def keep(self, seats: Seats, states: Ints) -> None:
        """Drop all but these states of a one-step game, which are those of the new seats."""
        self._seats, self._barred = seats, keep_lanes(self._barred, states)
        self._swaps = [keep_lanes(step, states) for step in self._swaps]
        self._values, self._scales = self._values.take(states, axis=1), self._scales[states]
        self._nothing = self._nothing[: len(states)]

    def snapshot(self) -> dict[str, Any]:
        swaps = [from_blocks(step, self._seats.shape[1]) for step in self._swaps]
        return {"values": self._tables, "swaps": np.array(swaps)}

    def restore(self, rounds: int, arrays: Mapping[str, Any]) -> None:
        self.rounds, self._values[...] = rounds, arrays["values"]
        for step, swaps in zip(self._swaps, arrays["swaps"], strict=True):
            fill_blocks(step, swaps)

    @property
    def at_start(self) -> Floats:
        """Each player's gap and value from the game's start, `[m, 2]`."""
        means = _at_start(self._seats[0].initial, self._tables, len(self._seats))
        means[:, 0] += self._allowances
        return means + self._beyond

    @property
    def state_values(self) -> Floats:
        return self._seats.by_player(self._tables[:-1, :, 0]) + self._offsets[..., None]

    @property
    def state_gaps(self) -> Floats:
        gains = self._seats.by_player(self._tables[:-1, :, 1] - self._tables[:-1, :, 0])
        return np.maximum(gains, 0.0) + (self._allowances[:, None] + self._tails)[..., None]

    @property
    def _allowances(self) -> Floats:
        return rounding_allowance(self._seats.shape[0], self._largest, self.rounds)

    @property
    def _tables(self) -> Floats:
        self._require_whole()
        return self._values

    def _require_whole(self) -> None:
        if self._half_updated:
            raise ValueError(
                f"{self._seats.name} was cut off while it learned from round {self.rounds + 1}, so "
                "its certificate is void. Evaluate the iterates so far, or start new agents."
            )


def ask(oracle: BatchOracle, seats: Seats, t: int, h: int, values: Floats) -> Floats:
    """Query any oracle, and check the answer's shape, which the kernels take on trust."""
    q = np.asarray(oracle.query(t, h, freeze(values.view())), np.float64)
    shape = (*seats.shape[1:], values.shape[1])
    if q.shape != shape:
        raise ValueError(
            f"The oracle of {seats.name} answered with shape {q.shape}. "
            f"It must be (states, actions, columns) = {shape}."
        )
    return q


def require_finite(q: Floats, seats: Seats, t: int, h: int) -> None:
    if not np.isfinite(q).all():
        row, a, k = first_index(~np.isfinite(q))
        i, s = divmod(row, seats[0].shape[1])
        raise ValueError(
            f"The oracle of {seats[i].name} answered {q[row, a, k]} in round {t}, at step {h}, "
            f"state {s}, action {a}. Answers must be finite, and 0 for illegal actions."
        )


@kernel
def _at_start(initial: Floats, values: Floats, players: int) -> Floats:
    """Each player's means of `W − V` and of `V` over the first state, `[m, 2]`."""
    means, states = np.empty((players, 2)), values.shape[1] // players
    for i in range(players):
        value = gain = 0.0
        for s in range(min(len(initial), states)):
            obeying, deviating = values[0, i * states + s, 0], values[0, i * states + s, 1]
            value += initial[s] * obeying
            gain += initial[s] * (deviating - obeying)
        means[i, 0], means[i, 1] = max(gain, 0.0), value
    return means


@kernel
def _update_step(
    start: int,
    stop: int,
    alpha: float,
    scales: Floats,
    q: Floats,
    policy: Floats,
    barred: Floats,
    swaps: Floats,
    values: Floats,
    utility: Floats,
) -> bool:
    """Update blocks of one step's states, and say whether all of `q` was finite there."""
    states, actions, columns = q.shape
    lanes, faults = barred.shape[2], 0
    rows, spare = np.empty((3, actions, lanes)), np.empty((3, lanes))
    x, obeying, deviating = rows[0], rows[1], rows[2]
    mean, best, total = spare[0], spare[1], spare[2]
    for block in range(start, stop):
        first, count = block * lanes, min(lanes, states - block * lanes)
        swap, bar = swaps[block], barred[block]
        for k in range(count):
            mean[k] = total[k] = 0.0
        for a in range(actions):
            for k in range(count):
                x[a, k] = policy[np.uint64(first + k), a]
            for k in range(count):
                obeying[a, k] = q[np.uint64(first + k), a, 0]
                deviating[a, k] = q[np.uint64(first + k), a, columns - 1]
            for k in range(count):
                mean[k] += x[a, k] * obeying[a, k]
                faults += not abs(obeying[a, k] + deviating[a, k]) < np.inf
        for a in range(actions):
            for k in range(count):
                centred = (obeying[a, k] - mean[k]) * scales[np.uint64(first + k)]
                utility[np.uint64(first + k), a] = centred * (bar[a, k] == 0.0)
            for k in range(count):
                best[k] = -np.inf
            for b in range(actions):
                for k in range(count):
                    entry = (1.0 - alpha) * swap[a, b, k] + alpha * x[a, k] * deviating[b, k]
                    swap[a, b, k] = entry
                    best[k] = np.maximum(best[k], entry + bar[b, k])
            for k in range(count):
                total[k] += best[k]
        for k in range(count):
            s = np.uint64(first + k)
            values[s, 0] = (1.0 - alpha) * values[s, 0] + alpha * mean[k]
            values[s, 1] = total[k]
    return faults == 0
