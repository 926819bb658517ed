import numpy as np
import pytest

import markov_ce as mc

from audited_envs import Cycler, Guessing
from games import matrix_game

MATCHING = matrix_game(np.eye(2)[..., None].repeat(2, axis=-1), horizon=3)


def constant(action):
    return lambda observation, info: action


def draws(agent, episodes):
    found = []
    for _ in range(episodes):
        agent.reset()
        found.append(agent(None, {}))
    return np.array(found)


def test_one_member_is_drawn_by_its_weight_for_a_whole_episode():
    mixed = mc.mix([constant(0), constant(1), constant(None)], weights=[0.3, 0.7, 0])
    played = mc.rollout(MATCHING, {"player_0": mixed, "player_1": constant(1)}, episodes=1000)
    assert set(played.returns[:, 0]) == {0, 3}
    assert played.mean[0] == pytest.approx(2.1, abs=4 * played.stderr[0])


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("copies", [1, 5])
def test_mixes_in_different_seats_draw_independently(seed, copies):
    agents = {f"player_{i}": mc.mix([constant(0), constant(1)], seed=seed) for i in range(2)}
    played = mc.rollout(MATCHING, agents, episodes=500, copies=copies)
    assert played.mean[0] == pytest.approx(1.5, abs=0.3)


def test_so_they_do_in_a_users_loop_which_a_seed_makes_repeatable():
    def pairs():
        mixes = [mc.mix([constant(0), constant(1)], seed=0) for _ in range(2)]
        return np.array([[draws(mixed, 1)[0] for mixed in mixes] for _ in range(400)])

    first = pairs()
    assert (first[:, 0] == first[:, 1]).mean() == pytest.approx(0.5, abs=0.1)
    assert (pairs() == first).all()


def test_so_they_do_after_each_was_tried_alone():
    mixes = [mc.mix([constant(0), constant(1)], seed=0) for _ in range(2)]
    one, other = (draws(mixed, 20) for mixed in mixes)
    assert (one == other).all()
    alike = [draws(mixes[0], 1) == draws(mixes[1], 1) for _ in range(400)]
    assert np.mean(alike) == pytest.approx(0.5, abs=0.1)


def test_a_mix_of_mixes_draws_twice():
    inner = mc.mix([constant(0), constant(1)], seed=0)
    found = draws(mc.mix([inner, constant(2)], seed=0), 2000)
    assert np.bincount(found) / 2000 == pytest.approx([0.25, 0.25, 0.5], abs=0.04)


def test_the_drawn_member_is_reset():
    agents = {"hider": mc.mix([Cycler(1, 2), Cycler(2, 1)]), "guesser": Cycler(1, 2)}
    played = mc.rollout(lambda: Guessing(length=3), agents, episodes=50, copies=4)
    assert set(played.returns[:, 1]) == {0, 3}


@pytest.mark.parametrize(
    ("agents", "options", "message"),
    [
        ([], {}, "a list of one player's agents"),
        ({"player_0": constant(0)}, {}, "a list of one player's agents"),
        ([constant(0)], {"weights": [0.5]}, "must sum to 1"),
        ([constant(0)] * 2, {"weights": [1.5, -0.5]}, "a probability for each"),
        ([constant(0)] * 2, {"weights": [1]}, "each of the 2 agents"),
        ([constant(0)], {"seed": -1}, "seed"),
    ],
)
def test_bad_arguments(agents, options, message):
    with pytest.raises(ValueError, match=message):
        mc.mix(agents, **options)


def test_a_mix_must_be_reset_and_holds_one_seat():
    mixed = mc.mix([constant(0)])
    with pytest.raises(ValueError, match=r"Call reset\(\)"):
        mixed(None, {})
    with pytest.raises(ValueError, match="one object with a memory"):
        mc.rollout(MATCHING, dict.fromkeys(["player_0", "player_1"], mixed))
