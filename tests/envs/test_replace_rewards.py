"""New rewards, and all else as it was."""

import numpy as np
import pytest

import markov_ce as mc

from games import awkward_game


def test_it_is_the_game_that_its_arrays_would_make():
    game = awkward_game(0).replace(monitoring="states")
    rewards, transitions = game.to_arrays()
    changed = game.replace(rewards=100 * rewards)
    assert all(map(np.array_equal, changed.to_arrays(), (100 * rewards, transitions)))
    assert changed.spec.reward_scales == pytest.approx(100 * game.spec.reward_scales)
    assert changed.joint_tables().transitions is game.joint_tables().transitions
    assert changed.monitoring == "states"
    with pytest.raises(ValueError, match="solved for another game"):
        mc.evaluate(changed, mc.solve_lp(game).policy)


def test_the_env_pays_the_new_rewards():
    game = mc.make_game("small_soccer", horizon=3)
    flat = game.replace(rewards=lambda old: np.stack([old[..., 0] * 0 + 7, old[..., 1]], axis=-1))
    played = mc.rollout(flat, mc.solve_lp(flat).policy, episodes=50, trajectories=True).trajectories
    assert set(played.rewards[..., 0].ravel()) <= {0, 7}
    assert (flat.spec.boards, flat.states) == (game.spec.boards, game.states)


def test_an_estimate_stays_an_estimate(tmp_path):
    env = mc.parallel_env(mc.make_game("garnet", states=2, actions=2, horizon=2))
    game = mc.from_pettingzoo(env, horizon=2, samples=20)
    taxed = game.replace(rewards=lambda old: old - 1)
    mc.solve_lp(taxed).save(tmp_path / "taxed.h5")
    assert "estimated tables only" in str(mc.load_solution(tmp_path / "taxed.h5"))
    assert taxed.estimate is game.estimate


@pytest.mark.parametrize(
    ("name", "rewards", "message"),
    [
        ("chicken", np.zeros((1, 3, 2, 2)), r"it must be \(1, 2, 2, 2\)"),
        ("chicken", np.full((1, 2, 2, 2), np.nan), "must be finite"),
        ("commons", np.zeros(3), "no table of rewards"),
    ],
)
def test_bad_rewards_are_refused(name, rewards, message):
    with pytest.raises(ValueError, match=message):
        mc.make_game(name).replace(rewards=rewards)
