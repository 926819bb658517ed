import collections

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import markov_ce as mc

from games import POLICIES, awkward_game, catalogue_game, random_game, run, taking_turns


@pytest.mark.parametrize("recommendation", [True, False])
@pytest.mark.parametrize("observation", ["one_hot", "index", "dict"])
def test_gymnasium_conformance(observation, recommendation):
    game = awkward_game(0)
    options = {"observation": observation, "recommendation": recommendation, "player": 1}
    policy = POLICIES["mixture"](game)
    env = gymnasium.make("markov_ce/Seat-v0", game=game, policy=policy, **options)
    check_env(env.unwrapped)
    assert ("recommendation" in env.reset()[1]) == recommendation


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.quick_sample(every=2)
def test_vector_envs(mode):
    bare = mc.parallel_env(catalogue_game("chicken"), observation="index")
    spawn = {"context": "spawn"} if mode == "async" else {}
    envs = gymnasium.make_vec("markov_ce/Seat-v0", 2, mode, spawn, game=bare, policy=taking_turns())
    paid = []
    for seed in range(0, 40, 2):
        observations, _ = envs.reset(seed=seed)
        paid.append(envs.step(observations[:, -1])[1].tolist())
    envs.close()
    assert set(map(tuple, paid)) == {(2, 2), (2, 7), (7, 2), (7, 7)}


@pytest.mark.slow
def test_a_learner_beats_obedience_but_not_the_certificate():
    game = random_game(3, horizon=2)
    solution = run(game, 3)
    env = mc.seat_env(game, solution.policy, player=1, observation="index")
    rng, q, visits = (
        np.random.default_rng(0),
        *(collections.defaultdict(lambda: np.zeros(3)) for _ in "qn"),
    )

    def episode(explore):
        seen, total, over = tuple(env.reset()[0]), 0.0, False
        while not over:
            action = rng.integers(3) if explore else q[seen].argmax()
            after, reward, over, _, _ = env.step(action)
            visits[seen][action] += 1
            target = reward + q[tuple(after)].max() * (not over)
            q[seen][action] += explore * (target - q[seen][action]) / visits[seen][action] ** 0.8
            seen, total = tuple(after), total + reward
        return total

    env.reset(seed=0)
    returns = np.array([episode(explore=k < 4000) for k in range(8000)])[4000:]
    gain, error = returns.mean() - solution.values[1], returns.std() / np.sqrt(len(returns))
    assert 4 * error < gain < solution.gaps[1] + 4 * error


def test_misuse_is_refused_and_leaves_the_episode_as_it_was():
    game = random_game(0, horizon=8)
    policy = run(game, 3).policy
    env, twin = (mc.seat_env(game, policy) for _ in range(2))
    with pytest.raises(ValueError, match="reset"):
        env.step(0)
    env.reset(seed=0), twin.reset(seed=0)
    for bad in (3, None, 0.5):
        with pytest.raises(ValueError, match="action of player_0"):
            env.step(bad)
    assert [env.step(0)[1] for _ in range(8)] == [twin.step(0)[1] for _ in range(8)]
    with pytest.raises(ValueError, match="episode is over"):
        env.step(0)
    with pytest.raises(ValueError, match="no player 2"):
        mc.seat_env(game, policy, player=2)
    with pytest.raises(ValueError, match="Did you mean 'observation'"):
        mc.seat_env(game, policy, observations="index")
    with pytest.raises(ValueError, match="another game"):
        mc.seat_env(random_game(0), policy)


def test_an_endless_game_is_truncated_with_a_recommendation_to_bootstrap_from():
    game = catalogue_game("keep_or_send")
    policy = mc.tabulate(game, lambda player, observations, masks: observations[:, ::-1])
    assert [table.tolist() for table in policy.tables] == [[[0, 1], [1, 0]], [[1, 0], [1, 0]]]
    check_env(mc.seat_env(game, policy), skip_render_check=True)
    env = mc.seat_env(game, policy, max_cycles=1)
    env.reset()
    observation, _, terminated, truncated, _ = env.step(0)
    assert (observation.tolist(), terminated, truncated) == ([1, 0, 0, 1], False, True)
