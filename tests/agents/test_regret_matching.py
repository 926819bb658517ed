import numpy as np
import pytest

import markov_ce as mc

import referee
from games import awkward_game, catalogue_game, run


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_follows_the_plain_version(seed, monkeypatch):
    # Where a row's regrets are all 0 but for rounding, the rule jumps. A high floor smooths it.
    monkeypatch.setattr("markov_ce.agents.learners.regret_matching._FLOOR", 1e-5)
    game = awkward_game(seed, states=25, counts=(4, 3))
    ours = run(game, 15, learner=mc.PredictiveRegretMatching())
    plain = run(game, 15, learner=referee.RegretMatching(1e-5))
    for pair in zip(ours.policy.iterates[-1], plain.policy.iterates[-1], strict=True):
        np.testing.assert_allclose(*pair, atol=1e-9)
    np.testing.assert_allclose(ours.gaps, plain.gaps, atol=1e-9)


@pytest.mark.slow
def test_soccer_takes_far_fewer_iterations_than_with_the_papers_learner():
    solution = mc.solve(catalogue_game("soccer"), learner=mc.PredictiveRegretMatching())
    assert solution.converged
    assert solution.iterations < 70
