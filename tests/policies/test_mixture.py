import pickle

import numpy as np
import pytest

import markov_ce as mc

import referee
from games import CHICKEN, matrix_game, random_game, random_tables, run


def test_the_shared_index_follows_algorithm_2():
    rounds, episodes = 4, 20_000
    # Iterate j plays action j, so the actions show the indices.
    iterates = [[np.tile(np.eye(rounds)[j], (2, 1, 1))] * 2 for j in range(rounds)]
    actor, other = (mc.MixturePolicy(iterates).actor(player, 0) for player in (0, 1))
    counts = np.zeros((rounds, rounds))
    for _ in range(episodes):
        actor.reset(), other.reset()
        counts[actor.act(0, 0), other.act(1, 0)] += 1
    weights = referee.index_weights(2, rounds)
    expected = weights[-1][:, None] * weights
    assert (abs(counts / episodes - expected) <= 4 * np.sqrt(expected / episodes)).all()


@pytest.mark.slow
def test_a_long_horizon_and_many_rounds_do_not_overflow():
    left, right = np.tile([1.0, 0.0], (100, 1, 1)), np.tile([0.0, 1.0], (100, 1, 1))
    left.flags.writeable = right.flags.writeable = False
    actor = mc.MixturePolicy([[left]] * 49_700 + [[right]] * 300).actor(0, 0)
    late = [actor.reset() or actor.act(0, 0) for _ in range(2000)]
    assert np.mean(late) == pytest.approx(1 - (49_750 / 50_050) ** 101, abs=0.04)


def test_an_actor_holds_only_its_own_iterates():
    policy = run(random_game(0, states=20, counts=(2, 30)), 5).policy
    assert len(pickle.dumps(policy.actor(0, 0))) < len(pickle.dumps(policy)) / 10


def test_a_policy_does_not_alias_writable_arrays():
    table = np.array([[[1.0, 0.0]]])
    policy = mc.MixturePolicy([[table]])
    table[:] = 0.5
    assert policy.iterates[0][0].tolist() == [[[1, 0]]]


HALF = np.full((1, 1, 2), 0.5)


@pytest.mark.parametrize(
    ("iterates", "message"),
    [
        ([], "at least one round"),
        ([HALF, HALF], r"iterates\[0\] holds arrays of shapes"),
        ([[HALF, HALF], [HALF]], r"iterates\[1\] must be a list of 2"),
        ([[HALF], [HALF[..., :1]]], r"iterates\[1\]\[0\] has shape"),
        ([[HALF, 2 * HALF]], r"iterates\[0\]\[1\] sums to 2 at step 0, state 0"),
    ],
)
def test_bad_iterates_are_refused(iterates, message):
    with pytest.raises(ValueError, match=message):
        mc.MixturePolicy(iterates)


def test_a_policy_for_another_game_is_refused():
    game = random_game(0)
    policy = run(game, 2).policy
    with pytest.raises(ValueError, match=r"for another game\. Its"):
        mc.rollout(matrix_game(CHICKEN), policy)
    with pytest.raises(ValueError, match="solved for another game"):
        mc.rollout(random_game(1), policy)
    assert mc.rollout(random_game(1), mc.MixturePolicy(policy.iterates), episodes=2).episodes == 2
    assert mc.rollout(game.replace(initial=2, discount=0.5), policy, episodes=2).episodes == 2
    with pytest.raises(ValueError, match=r"iterates\[0\]\[1\] gives 0.5 to action 1 .* illegal"):
        mc.rollout(matrix_game(CHICKEN, legal=[[[1, 1]], [[1, 0]]]), mc.MixturePolicy([[HALF] * 2]))


def test_a_misused_actor_says_so():
    policy = mc.MixturePolicy([random_tables(random_game(0), 0)])
    with pytest.raises(ValueError, match="no player 2"):
        policy.actor(2, 0)
    with pytest.raises(ValueError, match="seed that the actors share"):
        policy.actor(0, None)
    actor = policy.actor(0, 0)
    with pytest.raises(ValueError, match="reset"):
        actor.act(0, 0)
    actor.reset()
    with pytest.raises(ValueError, match="no step 0, state -1"):
        actor.act(0, -1)
