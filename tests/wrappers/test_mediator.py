import copy
import pickle

import numpy as np
import pytest

import markov_ce as mc

from games import POLICIES, awkward_game, catalogue_game, random_game, run, taking_turns


def obey(env, observations):
    """Play to the end on the observations alone, and give each step's rewards."""
    width, rewards = env.action_space("player_0").n, []
    while env.agents:
        observations, paid, *_ = env.step({a: o[-width:].argmax() for a, o in observations.items()})
        rewards.append(list(paid.values()))
    assert not any(o[-width:].any() for o in observations.values())
    return np.array(rewards)


@pytest.mark.parametrize("kind", POLICIES)
@pytest.mark.quick_sample(every=3)
def test_obeying_earns_the_policys_value(kind):
    game = awkward_game(2)
    policy = POLICIES[kind](game)
    env, returns = mc.mediated_env(game, policy), []
    env.reset(seed=0)
    for _ in range(2000):
        rewards = obey(env, env.reset()[0])
        returns.append((rewards * game.spec.discounts ** np.arange(len(rewards))[:, None]).sum(0))
    errors = np.std(returns, axis=0) / np.sqrt(len(returns))
    assert (abs(np.mean(returns, axis=0) - mc.evaluate(game, policy).values) < 4 * errors).all()


def test_the_recommendations_are_correlated():
    env = mc.mediated_env(catalogue_game("chicken"), taking_turns())
    assert {obey(env, env.reset(seed=seed)[0]).sum() for seed in range(50)} == {9}


@pytest.mark.parametrize("observation", ["one_hot", "index", "dict"])
def test_a_player_sees_its_own_recommendation_and_no_others(observation):
    def first_sight(first, others):
        bare = mc.parallel_env(catalogue_game("chicken"), observation=observation)
        env = mc.mediated_env(bare, mc.ProductPolicy(np.eye(2)[[first, others], None, None]))
        observations, infos = env.reset(seed=0)
        assert infos["player_0"]["recommendation"] == first
        return str(observations["player_0"]), str((infos["player_0"], env.state()))

    assert first_sight(0, 0) == first_sight(0, 1)
    assert first_sight(0, 0)[0] != first_sight(1, 0)[0]


def test_an_actor_with_the_envs_seed_does_not_foresee_the_advice():
    policy = taking_turns()
    env, hits = mc.mediated_env(catalogue_game("chicken"), policy), []
    for seed in range(300):
        spy = policy.actor(1, seed)
        spy.reset()
        hits.append(spy.act(0, 0) == env.reset(seed=seed)[1]["player_1"]["recommendation"])
    assert np.mean(hits) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("kind", POLICIES)
def test_copies_and_refused_actions_keep_the_future(kind, clone):
    game = random_game(0, horizon=8)
    env = mc.mediated_env(game, POLICIES[kind](game))
    env.reset(seed=1)
    observations = env.step({"player_0": 0, "player_1": 0})[0]
    twin = clone(env)
    with pytest.raises(ValueError, match="from 0 to 2"):
        twin.step({"player_0": 0, "player_1": 3})
    assert obey(twin, observations).tolist() == obey(env, observations).tolist()
    assert env.step({}) == ({}, {}, {}, {}, {})


def test_misuse_is_refused():
    policy = run(random_game(0), 2).policy
    with pytest.raises(ValueError, match="solved for another game"):
        mc.mediated_env(random_game(1), policy)
    env = mc.mediated_env(random_game(0), policy)
    with pytest.raises(ValueError, match="reset"):
        env.step({"player_0": 0, "player_1": 0})
    with pytest.raises(ValueError, match="wrapped in MediatedEnv"):
        mc.solve(env)
