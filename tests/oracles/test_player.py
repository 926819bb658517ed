import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper

import markov_ce as mc

import referee
from games import CHICKEN, awkward_game, matrix_game, random_tables


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("counts", [(3,), (3, 2), (2, 3, 1, 2)])
def test_the_oracles_match_the_dense_tables(counts, columns):
    game = awkward_game(columns, counts=counts)
    rewards, transitions = game.to_arrays()
    oracles = list(mc.make_oracles(mc.parallel_env(game)).values())
    policies = random_tables(game, 0)
    for oracle, policy in zip(oracles, policies, strict=True):
        oracle.submit(1, policy)
    values = np.random.default_rng(0).normal(size=(4, columns))
    for i, oracle in enumerate(oracles):
        for h in range(3):
            others, discount = [policy[h] for policy in policies], game.spec.discounts[i]
            reward, both = (
                referee.marginal(
                    referee.joint_q(rewards[h], transitions[h], i, d, values), others, i
                )
                for d in (0, discount)
            )
            np.testing.assert_allclose(oracle.reward(1, h), reward[..., 0], atol=1e-14)
            np.testing.assert_allclose(oracle.transition(1, h, values), both - reward, atol=1e-14)
            np.testing.assert_allclose(oracle.query(1, h, values), both, atol=1e-14)
            np.testing.assert_allclose(oracle.query(1, h, values[:, 0]), both[..., 0], atol=1e-14)


@pytest.mark.parametrize("offset", [0, 10**9])
def test_round_zero_is_uniform_and_the_reward_oracle_is_in_the_users_units(offset):
    oracle = mc.make_oracles(matrix_game(np.add(CHICKEN, offset)))["player_1"]
    assert oracle.reward(0, 0).tolist() == [[offset + 4, offset + 3.5]]
    assert oracle.seat.reward_offset == offset


def test_asking_out_of_round_says_who():
    game = mc.make_game("chicken")
    row, column = mc.make_oracles(game).values()
    row.submit(1, row.seat.uniform())
    with pytest.raises(ValueError, match=r"column \(player_1\) is in round 0"):
        row.query(1, 0, [0.0])
    with pytest.raises(ValueError, match=r"row \(player_0\) is in round 1"):
        column.reward(0, 0)
    with pytest.raises(ValueError, match="cannot play round 3"):
        row.submit(3, row.seat.uniform())
    column.submit(1, [[[1, 0]]])
    assert row.reward(1, 0).tolist() == [[6, 7]]


def test_a_submitted_policy_is_not_aliased():
    row, column = mc.make_oracles(mc.make_game("chicken")).values()
    policy = np.array([[[1.0, 0.0]]])
    row.submit(1, policy), column.submit(1, policy)
    policy[:] = [0, 1]
    assert row.reward(1, 0).tolist() == [[6, 7]]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([[0.5, 0.5, 0]], r"shape \(1, 3\)"),
        ([[[0.5, 0.6, 0]]], "sums to 1.1 at step 0, state 0"),
        ([[[1.5, -0.5, 0]]], "-0.5 to action 1"),
        ([[[np.nan, 1, 0]]], "nan to action 0"),
        ([[[np.inf, 1, 0]]], "inf to action 0"),
        ([[[0.5, 0.25, 0.25]]], "action 2 .* illegal"),
    ],
)
def test_a_bad_policy_is_refused(policy, message):
    (oracle,) = mc.make_oracles(matrix_game([[1], [2], [3]], legal=[[[1, 1, 0]]])).values()
    with pytest.raises(ValueError, match=message):
        oracle.submit(1, policy)


@pytest.mark.parametrize(("h", "values"), [(1, [0]), (-1, [0]), (0, [0, 0]), (0, [[[0]]])])
def test_a_bad_question_is_refused(h, values):
    oracle = mc.make_oracles(mc.make_game("chicken"))["player_0"]
    with pytest.raises(ValueError, match=r"no step|values has shape"):
        oracle.query(0, h, values)


@pytest.mark.parametrize("use", [mc.make_oracles, mc.solve])
def test_a_wrapped_env_is_refused(use):
    with pytest.raises(ValueError, match="wrapped in BaseParallelWrapper"):
        use(BaseParallelWrapper(mc.parallel_env(mc.make_game("chicken"))))
    with pytest.raises(ValueError, match="Expected a game"):
        use("soccer")
