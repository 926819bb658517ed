import math

import numpy as np
import pyspiel
import pytest

import markov_ce as mc

from audited_envs import Cycler, Dilemma, Grim, Guessing, always_1
from games import awkward_game, endless_game
from private_games import first_action as first_action_policy


def first_action(observation, info):
    return int(info["action_mask"].argmax())


FIRST = {"player_0": first_action, "player_1": first_action}


@pytest.mark.parametrize("game", [awkward_game(0), endless_game(0)], ids=["finite", "infinite"])
def test_agents_get_what_their_policy_gets_on_the_same_seeds(game):
    policy = mc.ProductPolicy([np.eye(m.shape[1])[m.argmax(axis=1)] for m in game.spec.legal])
    options = {"episodes": 30, "seed": 3, "trajectories": True}
    expected = mc.rollout(lambda: mc.parallel_env(game), policy, **options)
    played = mc.rollout(game, FIRST, **options)
    np.testing.assert_allclose(played.returns, expected.returns, atol=1e-12)
    for ours, theirs in zip(played.trajectories, expected.trajectories, strict=True):
        assert (ours == theirs).all()


def test_a_partially_observable_games_trajectories_have_the_states():
    game = mc.make_game("kuhn_poker")
    options = {"episodes": 20, "trajectories": True}
    expected = mc.rollout(mc.parallel_env(game), first_action_policy(game), **options)
    assert mc.rollout(game, FIRST, **options).table() == expected.table()


def test_a_users_env_is_not_discounted_unless_that_is_asked():
    agents = {"hider": Cycler(1, 2), "guesser": always_1}
    played = mc.rollout(Guessing(), agents, episodes=3)
    assert (played.players, played.mean.tolist()) == (("hider", "guesser"), [-3, 3])
    assert not played.cut_errors.any()
    assert mc.rollout(Guessing(), agents, episodes=3, discount=0.5).mean[1] == 1 + 1 / 4 + 1 / 16


def test_an_env_that_never_ends_is_cut_and_says_so():
    played = mc.rollout(Dilemma(), {"a": Grim(), "b": Grim()}, episodes=2, discount=0.5)
    assert played.mean == pytest.approx([6, 6], abs=1e-3)
    assert played.cut_errors.tolist() == [math.inf] * 2
    assert "leave out all later rewards" in repr(played)


def test_an_openspiel_policy():
    game = pyspiel.load_game("kuhn_poker")
    played = mc.rollout(game, pyspiel.UniformRandomPolicy(game), episodes=3000)
    assert played.mean[0] == pytest.approx(0.125, abs=4 * played.stderr[0])


def test_at_the_time_limit_two_episodes_have_been_played():
    played = mc.rollout(awkward_game(0), FIRST, time_limit=1e-9)
    assert (played.episodes, played.stop_reason) == (2, "time_limit")


def test_refusals():
    with pytest.raises(ValueError, match="no entry for 'guesser'"):
        mc.rollout(Guessing(), {"hider": always_1})
    with pytest.raises(ValueError, match="which this env lacks"):
        mc.rollout(Guessing(), {"hider": always_1, "guesser": always_1}, trajectories=True)
    with pytest.raises(ValueError, match=r"game\.replace\(discount"):
        mc.rollout(game := awkward_game(0), mc.solve_lp(game).policy, discount=0.5)
