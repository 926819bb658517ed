import numpy as np
import pytest

import markov_ce as mc

import referee
from games import SHAPLEY, awkward_game, grid_game, matrix_game, run


def test_the_iterates_are_a_softmax_of_the_weighted_utilities():
    payoffs, step = np.array([0.0, 0.25, 1.0]), 0.3
    solution = run(matrix_game(payoffs[:, None]), 6, learner=mc.OptimisticHedge(step_size=step))
    for t, (table,) in enumerate(solution.policy.iterates, start=1):
        weights = np.exp(step * payoffs * (sum(range(t)) / t + 1))  # With H = 1, w_t is t.
        assert table[0, 0] == pytest.approx(weights / weights.sum())


def test_the_adaptive_step_follows_the_plain_version():
    seat, rng = (
        mc.make_oracles(awkward_game(0, states=8))["player_0"].seat,
        np.random.default_rng(0),
    )
    prediction, *utilities = rng.normal(size=(13, *seat.shape)) * seat.legal
    ours, plain = (
        learner.start(seat, prediction, rng) for learner in (mc.OptimisticHedge(), referee.Hedge())
    )
    for t, utility in enumerate(utilities, start=1):
        np.testing.assert_allclose(ours.act(), plain.act(), rtol=0, atol=1e-9)
        for state in (ours, plain):
            state.observe(utility, t / (seat.horizon + t))


@pytest.mark.parametrize("game", [awkward_game(0), grid_game(4), mc.make_game("garnet")])
def test_the_coarse_gap_falls(game):
    policy = run(game, 500, learner=mc.OptimisticHedge()).policy
    assert (mc.evaluate(game, policy).cce_gaps < game.spec.reward_scales / 100).all()


def test_the_gap_stays_the_ce_bound():
    game = matrix_game(SHAPLEY)
    solution = run(game, 2000, learner=mc.OptimisticHedge(), seed=0)
    found = mc.evaluate(game, solution.policy)
    assert solution.gaps == pytest.approx(found.gaps)
    assert solution.gap > 0.05 > 0.005 > found.cce_gaps.max()


def test_hedge_has_no_theory_step():
    with pytest.raises(ValueError, match="'adaptive' or a positive number"):
        mc.OptimisticHedge(step_size="theory")
