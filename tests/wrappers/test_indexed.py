import math
import pickle
from functools import partial

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import markov_ce as mc

from foreign import Counter, Tables, timeless


@pytest.fixture(scope="module")
def solution():
    return mc.solve_lp(mc.from_pettingzoo(Tables(), horizon=4, key=timeless, samples=500))


def test_a_policy_earns_its_true_value_in_the_env(solution):
    env, game = Tables(noise=0), solution.game
    rewards, moves, start = env.arrays(game)
    truth = mc.TabularGame.from_arrays(
        rewards, moves, horizon=4, initial=start, terminal=game.spec.terminal
    )
    values = mc.evaluate(truth, mc.JointPolicy(solution.policy.joint)).values
    played = mc.rollout(
        mc.indexed_env(env, game), solution.policy, episodes=3000, trajectories=True
    )
    assert (abs(played.mean - values) < 4 * played.stderr).all()
    assert (played.trajectories.lengths.max(), played.cut_errors.max()) == (4, 0)


def test_it_keeps_the_agents_and_observations_and_takes_a_mediator(solution):
    parallel_api_test(mc.indexed_env(Tables(), solution.game), num_cycles=20)
    env = mc.mediated_env(mc.indexed_env(own := Tables(), solution.game), solution.policy)
    seen, infos = env.reset(seed=0)
    while env.agents:
        assert env.agents == ["a", "b"]
        assert all(seen[agent] in env.observation_space(agent) for agent in "ab")
        assert seen["a"]["observation"] == own.s == solution.game.states[infos["a"]["state"]]
        told = [seen[agent]["recommendation"] for agent in "ab"]
        assert solution.policy.joint[own.steps, infos["a"]["state"], *told] > 0
        seen, *_, infos = env.step(dict(zip("ab", told, strict=True)))
    assert seen["a"] in env.observation_space("a")


def test_a_state_that_the_game_lacks_is_an_error(solution):
    env = Tables()
    env.start = [0, 0, 0, 1]
    with pytest.raises(ValueError, match="in the state 3, which the game lacks"):
        mc.indexed_env(env, solution.game).reset(seed=0)


@pytest.mark.parametrize("key", [None, lambda seen, step: np.array(seen["a"]).tobytes()])
def test_a_stored_game_needs_its_key_again_unless_it_was_the_default(key, tmp_path):
    solution = mc.solve_lp(mc.from_pettingzoo(Tables(), horizon=2, key=key, samples=5))
    solution.save(tmp_path / "s.h5")
    expected = mc.rollout(mc.indexed_env(Tables(), solution.game), solution.policy, episodes=20)
    for stored in (mc.load_solution(tmp_path / "s.h5"), pickle.loads(pickle.dumps(solution))):
        played = mc.rollout(
            mc.indexed_env(Tables(), stored.game, key=key), stored.policy, episodes=20
        )
        assert np.array_equal(played.returns, expected.returns)
        if key:
            with pytest.raises(ValueError, match="Give the key"):
                mc.indexed_env(Tables(), stored.game).reset(seed=0)


def test_a_stored_game_that_was_imported_as_endless_keeps_its_default_key():
    game = mc.from_pettingzoo(Counter(), horizon=math.inf, discount=0.5).replace(horizon=3)
    solution = pickle.loads(pickle.dumps(mc.solve_lp(game)))
    played = mc.rollout(mc.indexed_env(Counter(), solution.game), solution.policy, episodes=1)
    assert played.mean.tolist() == [1.75, 1.75]


@pytest.mark.parametrize(
    "bind", [lambda env: lambda *_: env.s, lambda env: partial(lambda own, *_: own.s, env)]
)
def test_a_key_that_reads_one_env_is_refused_for_another(bind):
    env = Tables()
    game = mc.from_pettingzoo(env, horizon=2, key=bind(env), samples=1)
    mc.indexed_env(env, game).reset(seed=0)
    with pytest.raises(ValueError, match="reads the env that was imported"):
        mc.indexed_env(Tables(), game)


@pytest.mark.parametrize(
    ("length", "limit", "options", "mean"),
    [(math.inf, 3, {}, 1.75), (math.inf, 50, {"max_cycles": 2}, 1.5), (5, 3, {}, 1.75)],
)
def test_a_rollout_bounds_what_a_time_limit_cuts_off(length, limit, options, mean):
    game = mc.from_pettingzoo(
        env := Counter(limit=limit), horizon=length, key=timeless, discount=0.5
    )
    solution = mc.solve_lp(game)
    played = mc.rollout(mc.indexed_env(env, game), solution.policy, episodes=2, **options)
    assert played.mean.tolist() == [mean] * 2
    assert played.cut_errors == pytest.approx(solution.values - mean, abs=1e-6)
