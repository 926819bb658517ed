"""Random small games as envs, some of which hide something, and what importing them gives."""

import math

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

import markov_ce as mc

SECRETS = ["counter", "coin", "time limit"]


class Disguised(ParallelEnv):
    """Both agents see the state. A secret changes the rewards by `effect`, or else ends the game.

    The counter pays once a joint action has been played twice. The coin is tossed at the start, and
    pays at every step. The time limit terminates each episode one step before the horizon.
    """

    def __init__(self, seed, random, secret=None, effect=1.0):
        rng, self.possible_agents = np.random.default_rng(seed), ["a", "b"]
        self.random, self.secret, self.effect = random, secret, effect
        shape = self.shape = (rng.integers(1, 7), *rng.integers(1, 4, 2))
        self.horizon = int(rng.integers(3, 8)) if seed % 4 or secret else math.inf
        self.limit = self.horizon + rng.integers(2) if self.horizon < math.inf else 30
        self.terminates = self.limit == self.horizon and bool(rng.integers(2))
        self.rewards, self.noise = rng.random((*shape, 2)), random * rng.choice([0, 0.5])
        self.moves = np.eye(shape[0])[rng.integers(shape[0], size=shape)]
        self.start, self.marked = np.eye(shape[0])[0], rng.integers(shape[1:]).tolist()
        if random:
            self.moves = (self.moves + rng.dirichlet(np.ones(shape[0]), shape)) / 2
            self.start = rng.dirichlet(np.full(shape[0], 5))

    def action_space(self, agent):
        return spaces.Discrete(self.shape[1 + "ab".index(agent)])

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        self.agents, self.steps, self.count, self.coin = ["a", "b"], 0, 0, self.rng.integers(2)
        self.s = int(self.start.cumsum().searchsorted(self.rng.random()))
        return dict.fromkeys("ab", self.s), {"a": {}, "b": {}}

    def step(self, actions):
        row = self.s, actions["a"], actions["b"]
        extra = {"counter": self.count >= 2, "coin": self.coin}.get(self.secret, 0)
        paid = self.rewards[row] + self.effect * extra + self.noise * self.rng.normal(size=2)
        self.s = int(self.moves[row].cumsum().searchsorted(self.rng.random()))
        self.steps, self.count = self.steps + 1, self.count + (list(row[1:]) == self.marked)
        is_early = self.secret == "time limit" and self.steps == self.horizon - 1
        is_over = is_early or self.steps == self.limit
        ended = is_early or (is_over and self.terminates)
        self.agents = [] if is_over else self.agents
        seen, *flags = (
            dict.fromkeys("ab", entry) for entry in (self.s, ended, is_over and not ended)
        )
        return seen, dict(zip("ab", paid, strict=True)), *flags, {"a": {}, "b": {}}


def verdict(env, samples):
    """Whether the import is refused, true to the env within its sampling error, or wrong."""
    options = {"horizon": env.horizon, "discount": 0.7, "samples": samples}
    try:
        game = mc.from_pettingzoo(env, key=lambda seen, step: seen["a"], **options)
    except ValueError:
        return "refused"
    if env.secret:
        return "true" if _pays_as_the_env(game, env) else "wrong"
    live = [s for s in game.states if s is not None]
    rewards, moves = (table[0, : len(live)] for table in game.to_arrays())
    errors = 5 / np.sqrt(game.estimate.counts[: len(live), ..., None]) if samples else 1e-12
    # What follows a state that play enters only at the last step is of no account.
    goes_on = moves[..., len(live) :].sum(axis=-1, keepdims=True) == 0
    is_true = [
        abs(rewards - env.rewards[live]) <= errors * env.noise + 1e-12,
        (abs(moves[..., : len(live)] - env.moves[live][..., live]) <= errors / 2) | ~goes_on,
        abs(game.initial[: len(live)] - env.start[live]) < 0.08,
        game.horizon < math.inf or goes_on,
    ]
    return "true" if all(map(np.all, is_true)) else "wrong"


def _pays_as_the_env(game, env):
    """A secret may be harmless, as when the state tells it. Only an exact import can show that."""
    rng = np.random.default_rng(0)
    for episode in range(0 if env.random else 500):
        state = np.array([game.index(env.reset(seed=episode)[0]["a"])])
        for h in range(env.horizon):
            joint = env.marked if rng.random() < 0.5 else rng.integers(env.shape[1:]).tolist()
            paid = env.step(dict(zip("ab", joint, strict=True)))[1] if env.agents else {"a": 0}
            state, rewards = game.sample(h, state, np.array([joint]), rng)
            if abs(rewards[0, 0] - paid["a"]) > 1e-9:
                return False
    return not env.random
