import copy
import pickle

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

import markov_ce as mc

from games import awkward_game, catalogue_game, matrix_game, random_arrays

BOTH = {"player_0": 0, "player_1": 0}


def masked_env(**options):
    legal = [np.tile([0, 1], (3, 1)), np.tile([1, 0, 1], (3, 1))]
    game = mc.TabularGame.from_arrays(*random_arrays(0), horizon=6, legal=legal, initial=1)
    return mc.parallel_env(game, **options)


def future(env):
    trail = []
    while env.agents:
        _, rewards, _, _, infos = env.step(BOTH)
        trail.append((rewards, infos["player_0"]["state"]))
    return trail


def test_the_form_of_observations_and_infos():
    env = masked_env()
    observations, infos = env.reset(seed=0, options={"unknown": 1})
    assert observations["player_0"].tolist() == [1, 0, 0, 0, 0, 0, 0, 0, 1, 0]
    assert observations["player_0"].dtype == np.float32
    assert env.action_space("player_0") == spaces.Discrete(3)
    mask = infos["player_0"].pop("action_mask")
    assert (mask.tolist(), mask.dtype, mask.base) == ([0, 1, 0], np.int8, None)
    assert infos["player_0"] == {"step": 0, "state": 1}
    assert env.step(BOTH)[4]["player_1"].keys() == {"step", "state", "action_mask"}


def test_the_dict_form_holds_the_only_mask():
    observations, infos = masked_env(observation="dict").reset()
    assert observations["player_1"]["action_mask"].tolist() == [1, 0, 1]
    assert "action_mask" not in infos["player_1"]


def test_a_masked_or_padded_action_is_played_as_the_first_legal_one():
    env = masked_env()
    env.reset()
    rewards = env.step({"player_0": 2, "player_1": np.array(1)})[1]
    assert list(rewards.values()) == random_arrays(0)[0][1, 1, 0].tolist()


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([1, 0], "Give a dict"),
        ({"player_0": 1}, "player_1 has no action"),
        ({"player_0": 1, "player_1": 3}, "from 0 to 2"),
        ({"player_0": -1, "player_1": 0}, "from 0 to 2"),
        ({"player_0": 1.5, "player_1": 0}, "must be an integer"),
        ({"player_0": 0, "player_1": 0}, r"illegal for player_0 .* Choose from \[1\]"),
    ],
)
def test_a_bad_action_is_refused_and_leaves_the_episode_as_it_was(actions, message):
    env, twin = masked_env(illegal_action="raise"), masked_env()
    env.reset(seed=3), twin.reset(seed=3)
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    for _ in range(6):
        assert env.step({"player_0": 1, "player_1": 0})[1] == twin.step(BOTH)[1]


def test_all_terminate_at_the_horizon_whatever_max_cycles_says():
    env = mc.parallel_env(matrix_game([[(1, 2)]], horizon=2), max_cycles=1)
    with pytest.raises(ValueError, match="reset"):
        env.step(BOTH)
    env.reset()
    assert not any(env.step(BOTH)[2].values())
    observations, _, terminated, truncated, _ = env.step(BOTH)
    assert (list(terminated.values()), list(truncated.values())) == ([True] * 2, [False] * 2)
    assert observations["player_0"].tolist() == [0, 0, 1, 1]
    assert env.step({}) == ({}, {}, {}, {}, {})
    with pytest.raises(ValueError, match="episode is over"):
        env.step(BOTH)


def test_a_start_in_a_terminal_state_ends_at_once_and_pays_nothing():
    env = mc.parallel_env(awkward_game(0))
    env.reset(options={"state": 3})
    assert future(env) == [({"player_0": 0, "player_1": 0}, 3)]


def test_reset_draws_the_initial_distribution_or_takes_a_state():
    game = awkward_game(0)
    env = mc.parallel_env(game)
    env.reset(seed=0)
    starts = [env.reset()[1]["player_0"]["state"] for _ in range(5000)]
    np.testing.assert_allclose(np.bincount(starts) / 5000, game.initial, atol=0.025)
    state = ((0, 0), (3, 4), "B")
    soccer = catalogue_game("soccer")
    _, infos = mc.parallel_env(soccer).reset(options={"state": state})
    assert soccer.states[infos["player_1"]["state"]] == state


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_episode_has_the_same_future(clone):
    env = mc.parallel_env(mc.make_game("garnet", horizon=30))
    first, second = clone(env), clone(env)
    env.reset(seed=1)
    env.step(BOTH)
    twin = clone(env)
    assert future(twin) == future(env)
    first.reset(), second.reset()
    assert future(first) != future(second)


def test_render_modes(capsys):
    env = masked_env(render_mode="ansi")
    env.reset()
    assert env.render() == "step 0 of 6: 1"
    masked_env(render_mode="human").reset()
    assert capsys.readouterr().out == "step 0 of 6: 1\n"


@pytest.mark.parametrize("option", ["observation", "illegal_action", "render_mode"])
def test_an_unknown_choice_is_refused(option):
    with pytest.raises(ValueError, match=f"Unknown {option} 'x'"):
        masked_env(**{option: "x"})


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="This PettingZoo has no registry.")
def test_the_catalogue_is_in_pettingzoos_registry():
    env = pettingzoo.make("parallel", "markov_ce/garnet-v0", states=7, observation="index")
    assert env.observation_space("player_0") == spaces.MultiDiscrete([6, 7])
    assert isinstance(pettingzoo.make("aec", "markov_ce/chicken-v0"), pettingzoo.AECEnv)


def test_an_endless_game_has_no_clock_and_is_truncated():
    game = catalogue_game("keep_or_send")
    env = mc.parallel_env(game, max_cycles=2)
    assert env.reset()[0]["player_0"].tolist() == env.state().tolist() == [1, 0]
    ends = [[end["player_1"] for end in env.step(BOTH)[2:4]] for _ in range(2)]
    assert (ends, env.agents) == ([[False, False], [False, True]], [])
    assert mc.parallel_env(game, observation="index").reset()[0]["player_0"].tolist() == [0]
    assert mc.parallel_env(game).max_cycles == 33  # 0.75 to this power is below 1e-4.


def test_wrappers_get_a_generator_that_follows_the_seed_and_leaves_the_game_alone():
    env, draws, starts = mc.parallel_env(mc.make_game("pricing")), [], []
    for count in (1, 5):
        env.reset(seed=3)
        draws.append(env.np_random.random(count)[0])
        starts.append(env.reset()[1]["player_0"]["state"])
    assert (draws[0], starts[0]) == (draws[1], starts[1])
