import numpy as np
import pytest

import markov_ce as mc

from games import awkward_game

GAME = awkward_game(3)
WEIGHTS = np.random.default_rng(0).normal(size=(2, 8, 3))


def network(player, observations, masks):
    scores = np.exp(observations @ WEIGHTS[player]).astype(np.float32)
    return scores / scores.sum(axis=-1, keepdims=True)


@pytest.mark.slow
def test_the_table_earns_what_the_network_earns_in_the_env():
    env, rng, calls = mc.parallel_env(GAME), np.random.default_rng(0), []
    policy = mc.tabulate(env, lambda *batch: calls.append(batch) or network(*batch))
    assert [player for player, _, _ in calls] == [0, 1]
    returns = np.zeros((4000, 2))
    for episode, total in enumerate(returns):
        seen, weights = env.reset(seed=episode)[0], np.ones(2)
        while env.agents:
            joint = {
                agent: rng.choice(3, p=network(i, seen[agent], None))
                for i, agent in enumerate(env.agents)
            }
            seen, rewards, *_ = env.step(joint)
            total += weights * list(rewards.values())
            weights *= GAME.spec.discounts
    errors = returns.std(axis=0) / np.sqrt(len(returns))
    assert (abs(returns.mean(axis=0) - mc.evaluate(GAME, policy).values) < 4 * errors).all()


def test_padded_and_masked_weight_goes_to_the_first_legal_action():
    legal = [[[0, 1, 1]], [[1, 1]]]
    game = mc.TabularGame.from_arrays(
        np.zeros((1, 3, 2, 2)), np.ones((1, 3, 2, 1)), horizon=1, legal=legal
    )
    fixed = lambda player, observations, masks: [[0.5, 0.125, 0.375]]  # noqa: E731
    first, second = mc.tabulate(game, fixed).tables
    assert (first.tolist(), second.tolist()) == ([[[0, 0.625, 0.375]]], [[[0.875, 0.125]]])
    with pytest.raises(ValueError, match="illegal"):
        mc.tabulate(mc.parallel_env(game, illegal_action="raise"), fixed)


@pytest.mark.parametrize("form", ["one_hot", "index", "dict"])
def test_the_network_sees_what_the_env_shows(form):
    env, calls = mc.parallel_env(GAME, observation=form), []
    mc.tabulate(env, lambda *batch: calls.append(batch) or batch[2] / batch[2].sum(1)[:, None])
    _, batch, masks = calls[1]
    row = {key: value[2] for key, value in batch.items()} if form == "dict" else batch[2]
    np.testing.assert_equal(row, env.reset(options={"state": 2})[0]["player_1"])
    assert env.observation_space("player_1").contains(row)
    assert masks[2].tolist() == [*GAME.spec.legal[1][2], 0]


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda player, seen, masks: masks[:, 0], r"for player_0 has shape \(9,\)"),
        (lambda player, seen, masks: np.ones(masks.shape), "sums to 3 at step 0, state 0"),
        (lambda player, seen, masks: np.log(network(player, seen, masks)), "not negative"),
    ],
)
def test_an_answer_that_is_no_distribution_is_refused(fn, message):
    with pytest.raises(ValueError, match=message):
        mc.tabulate(GAME, fn)
