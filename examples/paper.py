"""Algorithms 1, 2 and 4 of the paper in plain NumPy, over our oracles. Its iterates are ours.

Here `t` counts from 1, as in the paper, and `h` from 0.
"""

import math

import numpy as np

import markov_ce as mc

H, T, ETA = 3, 100, 20.0
game = mc.make_game("garnet", states=4, actions=3, horizon=H)


def alpha(t, j):
    """`α_t^j` of equation (2). `alpha(t, t)` is `α_t` of equation (1)."""
    return (H + 1) / (H + j) * math.prod(1 - (H + 1) / (H + k) for k in range(j + 1, t + 1))


def barrier_argmax(z):
    """The `x` that maximises `⟨x, z⟩ + Σ log x` is `1/(λ + max z − z)`. Bisection finds `λ`."""
    behind, low, high = z.max(axis=-1, keepdims=True) - z, 1.0, z.shape[-1]
    for _ in range(60):
        middle = (low + high) / 2
        is_low = (1 / (middle + behind)).sum(axis=-1, keepdims=True) > 1
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return 1 / (low + behind)


class Player:
    """One player of Algorithm 1, with Algorithm 4 at every step and state."""

    def __init__(self, oracle):
        self.oracle, self.policy = oracle, oracle.seat.uniform()
        self.values = np.zeros((H + 1, game.num_states))
        self.total = 0.0  # Σ w_τ û^τ, with a row for each sub-learner.
        self.latest = self.utilities(0)

    def q(self, t, h):
        """Remark 1: the reward oracle plus the transition oracle."""
        return self.oracle.reward(t, h) + self.oracle.transition(t, h, self.values[h + 1])

    def utilities(self, t):
        """Algorithm 1, line 4, shared among the sub-learners as in Algorithm 4, line 4."""
        u = np.array([self.q(t, h) for h in range(H)]) / (H * self.oracle.seat.reward_range)
        return self.policy[..., None] * u[..., None, :]

    def act(self, t, w):
        """Algorithm 4, line 3: rows by OFTRL-LogBar, and then their stationary distribution."""
        matrix = barrier_argmax(ETA / w * (w * self.latest + self.total))
        system = matrix.swapaxes(-1, -2) - np.eye(matrix.shape[-1]) + 1  # Mᵀx = x, and Σx = 1.
        self.policy = np.linalg.solve(system, np.ones_like(matrix[..., :1]))[..., 0]
        self.oracle.submit(t, self.policy)
        return self.policy

    def learn(self, t, w):
        for h in reversed(range(H)):  # Algorithm 1, line 7.
            played = (self.policy[h] * self.q(t, h)).sum(axis=-1)
            self.values[h] += alpha(t, t) * (played - self.values[h])
        self.latest = self.utilities(t)
        self.total = self.total + w * self.latest


def play(env, iterates, rng):
    """Algorithm 2: one episode. All share the index `t`, which only falls."""
    (_, infos), t, returns = env.reset(seed=int(rng.integers(2**32))), T, 0
    for h in range(H):
        t = 1 + rng.choice(t, p=[alpha(t, j) for j in range(1, t + 1)])
        state = infos["player_0"]["state"]
        actions = [rng.choice(x.shape[-1], p=x[h, state]) for x in iterates[t - 1]]
        _, rewards, _, _, infos = env.step(dict(zip(env.agents, actions, strict=True)))
        returns += np.array(list(rewards.values()))
    return returns


players, iterates = [Player(oracle) for oracle in mc.make_oracles(game).values()], []
for t in range(1, T + 1):
    w = alpha(t, t) / alpha(t, 1)  # Equation (3).
    iterates.append([player.act(t, w) for player in players])
    for player in players:
        player.learn(t, w)

ours = mc.solve(game, learner=mc.LogBarrier(step_size=ETA), target_gap=0, max_iterations=T)
difference = abs(np.array(iterates) - list(ours.policy.iterates)).max()
assert difference < 1e-9
print(f"Over {T} rounds, these iterates differ from ours by at most {difference:.0e}.")

env, rng = mc.parallel_env(game), np.random.default_rng(0)
values = np.array([game.initial @ player.values[0] for player in players])
returns = np.array([play(env, iterates, rng) for _ in range(500)])
print(f"The values are {values} (Lemma 5), and 500 episodes average {returns.mean(axis=0)}.")
