import math

import numpy as np
import pytest

import markov_ce as mc

from games import awkward_game, catalogue_game, random_tables


def test_a_learner_finds_the_best_response_to_a_fixed_player():
    game = awkward_game(0)
    tables = random_tables(game, 0)
    learners = [mc.LogBarrier(), mc.FixedPlay(tables[1])]
    solution = mc.solve(game, learner=learners, target_gap=[1e-3, math.inf])
    before = mc.evaluate(game, mc.ProductPolicy(tables))
    assert solution.stop_reason == "target"
    assert solution.gaps[1] > 0.01
    assert solution.values[0] == pytest.approx(before.values[0] + before.gaps[0], abs=1e-3)
    np.testing.assert_allclose(solution.policy.iterates[-1][1], tables[1])


def test_one_mixed_action_serves_every_step_and_state():
    game = catalogue_game("chicken", horizon=3)
    solution = mc.solve(game, learner=mc.FixedPlay([2 / 3, 1 / 3]))
    assert solution.values == pytest.approx([14, 14])
    with pytest.raises(ValueError, match=r"fixed policy of row .* has shape \(3,\)"):
        mc.solve(game, learner=mc.FixedPlay([1, 0, 0]))
    with pytest.raises(ValueError, match="target_gap has 3 entries"):
        mc.solve(game, target_gap=[1, 1, 1])


def test_solve_backward_takes_a_table_by_state():
    game = mc.make_game("garnet", states=90, actions=2)
    table = random_tables(game, 0)[0]
    options = {"target_gap": [math.inf, 0.01]}
    solution = mc.solve_backward(game, learner=[mc.FixedPlay(table[0]), mc.LogBarrier()], **options)
    assert solution.converged
    np.testing.assert_allclose(solution.policy.joint.sum(axis=3), [table[0]] * 5, atol=1e-6)
    with pytest.raises(ValueError, match="Use solve for any other"):
        mc.solve_backward(game, learner=mc.FixedPlay(table), **options)
    with pytest.warns(UserWarning, match="does not learn"):
        mc.solve(game, learner=mc.FixedPlay(table), max_iterations=2)
