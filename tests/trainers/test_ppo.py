"""The PPO responder. These tests need PyTorch, as all in this folder do."""

import contextlib
import random
import tempfile

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

import markov_ce as mc

from audited_envs import OneMove

pytestmark = pytest.mark.filterwarnings("default")


class Aiming(ParallelEnv):
    """A player loses its distance from a target that it sees."""

    def __init__(self):
        self.possible_agents, self.metadata = ["archer"], {}

    def action_space(self, agent):
        return spaces.Box(0, 10, (1,))

    def observation_space(self, agent):
        return spaces.Dict({"target": spaces.Box(0, 10, (1,))})

    def reset(self, seed=None, options=None):
        self.agents, self.target = ["archer"], np.random.default_rng(seed).uniform(0, 10, 1)
        return {"archer": {"target": self.target.astype(np.float32)}}, {"archer": {}}

    def step(self, actions):
        self.agents, loss = [], abs(actions["archer"] - self.target)[0]
        return {}, {"archer": -loss}, {"archer": True}, {"archer": False}, {}


def test_ppo_responds_with_continuous_actions_and_leaves_the_global_generators():
    agents, before = {"archer": lambda *_: np.full(1, 5, np.float32)}, random.getstate()
    first, again = (mc.audit(Aiming(), agents, steps=4000, episodes=300) for _ in range(2))
    assert 1 < first.gaps_lower[0] == again.gaps_lower[0] < 2.7
    assert random.getstate() == before


class Selling(Aiming):
    """A firm's rival sells 6 at the price 24 − Q, for five rounds. Its best reply is 9."""

    def action_space(self, agent):
        return spaces.Box(0, 24, (1,))

    def observation_space(self, agent):
        return spaces.Discrete(5)

    def reset(self, seed=None, options=None):
        self.agents, self.rounds = ["archer"], 0
        return {"archer": 4}, {"archer": {}}

    def step(self, actions):
        self.rounds, [sold] = self.rounds + 1, actions["archer"]
        self.agents = self.agents * (self.rounds < 5)
        parts = 0, sold * (18 - sold), not self.agents, False, {}
        return tuple({"archer": part} for part in parts)


def test_ppo_finds_a_best_reply_within_a_wide_box_from_whole_numbers():
    agents = {"archer": lambda *_: np.full(1, 6, np.float32)}
    assert 35 < mc.audit(Selling(), agents, steps=10_000, episodes=60).gaps_lower[0] <= 45


@contextlib.contextmanager
def double_precision():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, double_precision])
def test_ppo_learns_in_the_callers_mode_and_the_agents_stay_in_it(mode):
    modes_seen = set()

    def agent(observation, info):
        modes_seen.add(torch.is_grad_enabled())
        return np.zeros(2, np.int8)

    env = OneMove(spaces.MultiBinary(2), None, np.sum)
    with mode():
        report = mc.audit(env, dict.fromkeys("ab", agent), steps=600, episodes=4, players=["a"])
        assert modes_seen == {torch.is_grad_enabled()}
    assert report.gains[0] == 2


@pytest.mark.parametrize("place", ["info", "observation"])
@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.MultiDiscrete([2, 2]), (np.int8([1, 0]), np.int8([1, 1]))),
        (spaces.MultiDiscrete([[2], [2]]), ((np.int8([1, 0]),), (np.int8([1, 1]),))),
        (spaces.MultiBinary([2]), np.int8([0, 2])),
    ],
)
def test_ppo_gains_only_by_what_the_mask_allows(space, mask, place):
    env = OneMove(space, mask, np.sum, place)
    agents = dict.fromkeys("ab", lambda observation, info: np.zeros(space.shape, space.dtype))
    report = mc.audit(env, agents, steps=600, episodes=4, players=["a"])
    assert report.gains[0] == 1
    assert not any(action.flat[0] for action in env.played)


class Vast(Aiming):
    """Its observations are too large for single precision, and its target is always 10."""

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (2,), np.float64)

    def reset(self, seed=None, options=None):
        self.agents = ["archer"]
        self.target = 10.0
        observation = np.array([np.inf, 1e300 * np.random.default_rng(seed).normal()])
        return {"archer": observation}, {"archer": {}}


def test_ppo_takes_vast_observations_and_leaves_no_folder(tmp_path, monkeypatch):
    agents = {"archer": lambda *_: np.zeros(1, np.float32)}
    torch.optim.Adam([torch.zeros(1)])  # PyTorch makes its own cache at the first optimiser.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert mc.audit(Vast(), agents, steps=600, episodes=4).gains[0] > 5
    assert list(tmp_path.iterdir()) == []


class Batched:
    """It sells 6, and counts the times that it is asked."""

    calls = 0

    def __call__(self, observation, info):
        raise AssertionError("It is to be asked in batches.")

    def batch(self, observations, infos):
        self.calls += 1
        return [np.full(1, 6, np.float32) for _ in observations]


@pytest.mark.parametrize("copies", [16, 50])
def test_ppo_learns_in_many_copies_at_once(copies):
    agent = Batched()
    report = mc.audit(Selling, {"archer": agent}, steps=10_000, episodes=60, copies=copies)
    assert 35 < report.gaps_lower[0] <= 45
    assert agent.calls < 4000 / copies
