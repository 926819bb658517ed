"""One player of V-learning (Jin, Liu, Wang and Yu 2021), which learns from its own episodes.

On visit `t` to a step and state, with `α_t = (H + 1)/(H + t)`:

    Ṽ ← (1 − α_t) Ṽ + α_t (r + γ V_{h+1}(s') + β_t)        V = min(the most it can earn, Ṽ)

and a bandit there is charged the shortfall of `r + γ V_{h+1}(s')` from that most. The bandit is
Blum–Mansour over weighted exponential weights, with implicit exploration. The step, the
exploration and the bonus all shrink as `√(H/t)`. Their constants are tuned, not those of the proof.
"""

import numpy as np

from markov_ce._support.arrays import Bools, Floats
from markov_ce._support.kernels import kernel
from markov_ce._support.units import discounted_steps
from markov_ce.oracles.protocol import Seat

_STEP, _EXPLORATION, _BONUS = 6.0, 0.1, 0.5


class VLearner:
    """It is told its seat and the bounds of what the env pays it, and then only what it sees."""

    def __init__(self, seat: Seat, payoff_bounds: Floats, rng: np.random.Generator) -> None:
        horizon, states, actions = seat.shape
        low, high = payoff_bounds - seat.reward_offset
        steps_left = discounted_steps(seat.discount, horizon)
        self._seat, self._rng = seat, rng
        self._most = (high * steps_left).tolist()
        self._spans = ((high - low or 1.0) * steps_left).tolist()
        self._estimates = (high * steps_left)[:, None].repeat(states, axis=1)
        self._visits = np.zeros((horizon, states), np.int64)
        self._losses = np.zeros((horizon, states, actions, actions))
        self.policy = seat.uniform()

    def act(self, h: int, state: int) -> int:
        cumulative = self.policy[h, state].cumsum()
        return int(cumulative.searchsorted(self._rng.random() * cumulative[-1], "right"))

    def learn(self, h: int, state: int, action: int, reward: float, successor: int | None) -> None:
        """`successor` is None when the episode has ended."""
        seat, target = self._seat, reward - self._seat.reward_offset
        if successor is not None:
            target += seat.discount * min(self._most[h + 1], self._estimates[h + 1, successor])
        t = self._visits[h, state] = int(self._visits[h, state]) + 1
        alpha, shrink = (seat.horizon + 1) / (seat.horizon + t), (seat.horizon / t) ** 0.5
        optimistic = target + _BONUS * shrink * self._spans[-1]
        self._estimates[h, state] += alpha * (optimistic - self._estimates[h, state])
        _charge(
            action,
            (self._most[h] - target) / self._spans[h],
            _STEP * shrink,
            _EXPLORATION * shrink,
            t / (seat.horizon + t),
            seat.legal[state],
            self._losses[h, state],
            self.policy[h, state],
        )


@kernel
def _charge(
    action: int,
    loss: float,
    step: float,
    exploration: float,
    decay: float,
    legal: Bools,
    losses: Floats,
    x: Floats,
) -> None:
    """Share the estimated loss among the sub-learners, and set `x` to the next mixed action."""
    estimate = loss / (x[action] + exploration)
    actions = np.flatnonzero(legal)
    chain = np.empty((len(actions), len(actions)))
    for i, a in enumerate(actions):
        losses[a, action] += x[a] * estimate
        least = np.inf
        for b in actions:
            losses[a, b] *= decay
            least = min(least, losses[a, b])
        for j, b in enumerate(actions):
            chain[i, j] = np.exp(step * (least - losses[a, b])) + 1e-30
        total = chain[i].sum()
        for j in range(len(actions)):
            chain[i, j] /= total

    # The stationary distribution, by the elimination of Grassmann, Taksar and Heyman.
    for last in range(len(actions) - 1, 0, -1):
        leaving = chain[last, :last].sum()
        for i in range(last):
            chain[i, last] /= leaving
            for j in range(last):
                chain[i, j] += chain[i, last] * chain[last, j]
    x[actions[0]] = total = 1.0
    for j in range(1, len(actions)):
        x[actions[j]] = 0.0
        for i in range(j):
            x[actions[j]] += x[actions[i]] * chain[i, j]
        total += x[actions[j]]
    for a in actions:
        x[a] /= total
