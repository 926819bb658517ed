import math
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import markov_ce as mc

from games import awkward_game, catalogue_game, endless_game, random_tables

GAMES = {
    "by step": lambda: awkward_game(0),
    "soccer": lambda: catalogue_game("small_soccer", horizon=4),
    "network": lambda: catalogue_game("network", players=3, horizon=3),
    "commons": lambda: catalogue_game("commons", players=3, horizon=3),
}


@pytest.mark.parametrize("name", GAMES)
def test_episodes_earn_the_exact_values_also_once_the_copies_are_out_of_step(name):
    game, copies, rng = GAMES[name](), 2000, np.random.default_rng(0)
    tables, n = random_tables(game, 0), game.num_players
    env = mc.vector_env(game, copies, observation="index", illegal_action="raise")
    seen, _ = env.reset(seed=0)
    returns, episodes = np.zeros((3, copies, n)), np.zeros(copies, int)
    while episodes.min() < 2:
        steps, states = seen[::n].T
        cuts = [table[steps, states].cumsum(axis=1) for table in tables]
        actions = [(cut < rng.random((copies, 1))).sum(axis=1) for cut in cuts]
        seen, rewards, ended, cut, _ = env.step(np.ravel(actions, order="F"))
        paid = rewards.reshape(copies, n) * game.spec.discounts ** steps[:, None]
        returns[episodes.clip(0, 2), range(copies)] += paid
        episodes += ended[::n]
        assert not cut.any()
    errors = returns[1].std(axis=0) / np.sqrt(copies)
    values = mc.evaluate(env, mc.ProductPolicy(tables)).values
    assert (abs(returns[1].mean(axis=0) - values) < 4 * errors).all()


@pytest.mark.parametrize("observation", ["one_hot", "index", "dict"])
@pytest.mark.parametrize("horizon", [4, math.inf])
def test_each_copy_is_a_parallel_env_in_a_game_with_no_chance(observation, horizon):
    game, rng = catalogue_game("grid_game_1", horizon=horizon), np.random.default_rng(0)
    options = {"observation": observation, "max_cycles": 9}
    vector, envs = (
        mc.vector_env(game, 3, **options),
        [mc.parallel_env(game, **options) for _ in range(3)],
    )
    vector.reset(seed=0)
    for env in envs:
        env.reset(seed=0)
    for _ in range(40):
        actions = rng.integers(4, size=6)  # Some are masked.
        seen, *flags, info = vector.step(actions)
        assert seen in vector.observation_space
        for copy, env in enumerate(envs):
            last, *theirs, last_infos = env.step(
                dict(zip(env.agents, actions[2 * copy :], strict=False))
            )
            over = not env.agents
            now, infos = env.reset() if over else (last, last_infos)
            for row, agent in enumerate(env.agents, start=2 * copy):
                assert [flag[row] for flag in flags] == [flag[agent] for flag in theirs]
                mine = {k: v[row] for k, v in seen.items()} if observation == "dict" else seen[row]
                np.testing.assert_equal(mine, now[agent])
                np.testing.assert_equal({k: info[k][row] for k in infos[agent]}, infos[agent])
                assert info.get("_final_obs", np.zeros(6))[row] == over
                if over:
                    np.testing.assert_equal(info["final_obs"][row], last[agent])
                    assert info["final_info"]["step"][row] == last_infos[agent]["step"]


@pytest.mark.parametrize("observation", ["one_hot", "index", "dict"])
def test_tabulate_shows_a_network_what_the_env_shows_it(observation):
    game = endless_game(0)
    env = mc.vector_env(game, 50, observation=observation, agent_indicator=True)
    shown = {}

    def flat(seen):
        return seen["observation"] if observation == "dict" else seen

    def network(player, seen, masks):
        shown[player] = flat(seen)
        return masks / masks.sum(axis=1, keepdims=True)

    mc.tabulate(env, network)
    seen, info = env.reset(seed=0)
    assert seen in env.observation_space
    for row in np.flatnonzero(info["state"] < 3):
        assert np.array_equal(flat(seen)[row], shown[row % 2][info["state"][row]])
    assert flat(seen)[:, -1].tolist() == [0, 1] * 50


def test_seeds_fresh_arrays_and_partial_resets():
    envs = [mc.vector_env(catalogue_game("garnet"), 8, observation="index") for _ in range(3)]
    runs = []
    for env, seed in zip(envs, [1, 1, 2], strict=True):
        env.reset(seed=seed)
        for _ in range(3):
            seen, *_, info = env.step(np.zeros(16, int))
            kept, seen[:], info["state"][:], info["action_mask"][:] = seen.tolist(), -1, -1, 0
        runs.append(kept)
    assert runs[0] == runs[1] != runs[2]
    seen, info = env.reset(options={"reset_mask": np.arange(16) < 2, "state": 2})
    assert seen.tolist() == [[0, 2], [0, 2], *kept[2:]]
    assert info["action_mask"].all()


@pytest.mark.skipif(not hasattr(gymnasium.vector, "AutoresetMode"), reason="It is from 1.1 on.")
def test_gymnasiums_wrappers_take_it():
    env = mc.vector_env(catalogue_game("chicken", horizon=2), 2)
    assert (
        env.autoreset_mode
        == env.metadata["autoreset_mode"]
        == gymnasium.vector.AutoresetMode.SAME_STEP
    )
    wrapped = gymnasium.wrappers.vector.DictInfoToList(env)
    wrapped.reset(seed=0)
    infos = [wrapped.step([0] * 4)[-1] for _ in range(2)][-1]
    assert [(info["step"], info["final_info"]["step"]) for info in infos] == [(0, 2)] * 4
    with pytest.raises(ValueError, match="is wrapped in DictInfoToList"):
        mc.solve(wrapped)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 0, 0], "must be 4 integers"),
        ([0.0] * 4, "must be 4 integers"),
        ([0, 0, 0, -1], "player_1 in copy 1 is -1"),
        ([0, 0, 4, 0], "player_0 in copy 1 is 4"),
        ([0, 0, 0, 2], "Action 2 is illegal for player_1 in copy 1"),
    ],
)
def test_bad_actions_are_refused_and_change_nothing(actions, message):
    env = mc.vector_env(catalogue_game("grid_game_1"), 2, illegal_action="raise")
    with pytest.raises(ValueError, match="Call reset"):
        env.step([0] * 4)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    assert env.step([0] * 4)[-1]["step"].tolist() == [1] * 4


def test_bad_arguments_and_a_missing_trainer_are_named(monkeypatch):
    game = catalogue_game("chicken")
    for copies, message in [(0, "copies must be"), (10**12, "Use fewer copies")]:
        with pytest.raises(ValueError, match=message):
            mc.vector_env(game, copies)
    with pytest.raises(ValueError, match="takes an env from vector_env"):
        mc.sb3_env(mc.parallel_env(game))
    monkeypatch.setitem(sys.modules, "markov_ce.wrappers.sb3_vec_env", None)
    with pytest.raises(ValueError, match="needs Stable-Baselines3"):
        mc.sb3_env(mc.vector_env(game, 1))


def test_gymnasiums_statistics_count_every_step_of_every_episode():
    env = RecordEpisodeStatistics(mc.vector_env(mc.make_game("chicken", horizon=3), 1))
    env.reset(seed=0)
    infos = [env.step(np.zeros(2, int))[4] for _ in range(9)][2::3]
    assert [(info["episode"]["r"][0], info["episode"]["l"][0]) for info in infos] == [(18, 3)] * 3
