"""Copies of an env side by side: batches, copied memories, and fresh draws."""

import random

import numpy as np
import pytest

import markov_ce as mc

from audited_envs import Cycler, Guessing, always_1
from foreign import Takeaway
from games import CHICKEN, awkward_game, matrix_game, taking_turns

PENNIES = matrix_game([[(1, -1), (-1, 1)], [(-1, 1), (1, -1)]], horizon=2)


class Batched:
    def __init__(self, agent):
        self.agent = agent
        self.sizes = []

    def __call__(self, observation, info):
        raise AssertionError("It is to be asked in batches.")

    def batch(self, observations, infos):
        self.sizes.append(len(observations))
        return list(map(self.agent, observations, infos))


class Tosser:
    """It draws one action for each episode."""

    def __init__(self, rng):
        self.rng = rng

    def reset(self):
        self.action = int(self.rng.random() < 0.5)

    def __call__(self, observation, info):
        return self.action


def by_state(observation, info):
    return int(np.flatnonzero(info["action_mask"])[-(info["state"] % 2)])


def test_copies_play_the_same_episodes_in_fewer_calls():
    game = awkward_game(0)
    options = {"episodes": 50, "trajectories": True}
    alone = mc.rollout(game, {"player_0": by_state, "player_1": by_state}, **options)
    batched = Batched(by_state)
    together = mc.rollout(game, {"player_0": batched, "player_1": by_state}, copies=16, **options)
    assert (together.returns == alone.returns).all()
    assert together.table() == alone.table()
    assert sum(batched.sizes) == alone.trajectories.lengths.sum() > 10 * len(batched.sizes)


def test_a_batch_has_only_the_copies_in_which_the_agent_is_to_move():
    def agent(observation, info):
        return observation[0] % 2

    batched = Batched(agent)
    others = {"b": mc.mix([lambda *_: 0, lambda *_: 1]), "c": mc.mix([lambda *_: 0, lambda *_: 1])}
    alone = mc.rollout(Takeaway, {"a": agent, **others}, episodes=40)
    together = mc.rollout(Takeaway, {"a": mc.mix([batched]), **others}, episodes=40, copies=8)
    assert (together.returns == alone.returns).all()
    assert 1 < np.mean(batched.sizes) < 8


@pytest.mark.parametrize(
    "rng", [np.random.default_rng(0), random.Random(0)], ids=["numpy", "python"]
)
def test_copies_do_not_repeat_each_others_draws(rng):
    agents = {"player_0": Tosser(rng), "player_1": lambda observation, info: 0}
    returns = mc.rollout(PENNIES, agents, episodes=640, copies=64).returns[:, 0]
    assert set(returns) == {-2, 2}  # No copy has overwritten another's memory.
    assert abs(returns.reshape(10, 64).mean(axis=1)).max() < 1


def test_an_agent_whose_copies_would_repeat_each_other_is_refused():
    class SeededByEpisode(Tosser):
        episodes = 0

        def reset(self):
            self.episodes += 1
            self.action = int(random.Random(self.episodes).random() < 0.5)

    agents = {"player_0": SeededByEpisode(None), "player_1": lambda observation, info: 0}
    with pytest.raises(ValueError, match="would repeat each other's random draws"):
        mc.rollout(PENNIES, agents, copies=2)


def test_an_agent_whose_copies_would_share_its_memory_is_refused():
    agent = Cycler(1, 2)
    agent.head = lambda: agent.moves
    with pytest.raises(ValueError, match="would go on using the original"):
        mc.rollout(Guessing, {"hider": agent, "guesser": always_1}, copies=2)


class Acting:
    def __init__(self, actor):
        self.actor = actor

    def reset(self):
        self.actor.reset()

    def __call__(self, observation, info):
        return self.actor.act(info["step"], info["state"])


@pytest.mark.parametrize("copies", [1, 4])
def test_a_users_correlated_agents_stay_in_step_through_an_audit(copies):
    agents = {f"player_{i}": Acting(taking_turns().actor(i, 0)) for i in range(2)}

    def responder(seat, steps, seed):
        seat.reset()
        return lambda observation, info: 0

    game = matrix_game(CHICKEN)
    mc.audit(game, agents, episodes=9, copies=copies, players=[0], responder=responder)
    assert (mc.rollout(game, agents, episodes=50).returns.sum(axis=1) == 9).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["stochastic", "mix"])
def test_the_bound_keeps_its_confidence_with_copies_at_an_exact_equilibrium(kind):
    def agent(seed):
        if kind == "mix":
            return mc.mix([lambda *_: 0, lambda *_: 1], seed=0)
        return Tosser(np.random.default_rng(seed))

    game = PENNIES.replace(horizon=1)
    options = {"steps": 300, "episodes": 256, "copies": 64, "confidence": 0.8}
    reports = [
        mc.audit(game, {f"player_{i}": agent([i, seed]) for i in range(2)}, seed=seed, **options)
        for seed in range(100)
    ]
    assert np.mean([report.gaps_lower.any() for report in reports]) <= 0.2
    # The standard errors are right too, which they would not be if copies repeated each other.
    scores = [report.values[0] / report.stderr[0] for report in reports]
    assert np.std(scores) == pytest.approx(1, abs=0.25)


def test_an_audit_with_copies_finds_what_one_without_does():
    agents = {"hider": Cycler(1, 2, 3), "guesser": Batched(always_1)}
    report = mc.audit(Guessing, agents, steps=3000, episodes=50, copies=8, players=["guesser"])
    assert report.gains[1] == 4


@pytest.mark.parametrize(
    ("env", "message"),
    [(Guessing(), "give a function that makes one"), (lambda env=Guessing(): env, "the same env")],  # noqa: B008
)
def test_each_copy_needs_an_env_of_its_own(env, message):
    with pytest.raises(ValueError, match=message):
        mc.rollout(env, {"hider": always_1, "guesser": always_1}, copies=2)


def test_a_batch_of_the_wrong_length_names_its_agent():
    short = Batched(always_1)
    short.batch = lambda observations, infos: [1]
    with pytest.raises(ValueError, match=r"guesser failed.*an action for each"):
        mc.rollout(Guessing, {"hider": always_1, "guesser": short}, copies=2)
