import numpy as np
import pytest

import markov_ce as mc
from markov_ce.agents.v_learner import VLearner

from games import CHICKEN, awkward_game, matrix_game, random_game


def test_it_leaves_under_a_third_of_the_uniform_policys_gap():
    game = random_game(0, states=3, counts=(3, 2), horizon=2)
    uniform = mc.ProductPolicy([oracle.seat.uniform() for oracle in mc.make_oracles(game).values()])
    solution = mc.v_learning(mc.parallel_env(game))
    assert solution.gap < mc.evaluate(game, uniform).gap / 3
    assert solution.history.iteration.tolist() == [*2 ** np.arange(17), 100_000]
    assert "after 100,000 episodes" in str(solution)


@pytest.mark.parametrize("seed", range(4))
def test_its_bounds_enclose_the_exact_gap(seed):
    game = awkward_game(seed, states=3)
    solution = mc.v_learning(game, episodes=60, seed=seed)
    found, exact = mc.evaluate(game, solution.policy), mc.exact_gaps(game, solution.policy)
    assert (found.gaps_lower <= exact).all()
    assert (exact <= solution.gaps).all()
    assert solution.gaps.tolist() == found.gaps.tolist()


def test_evaluating_in_small_batches_changes_nothing(monkeypatch):
    game = awkward_game(0)
    solution = mc.v_learning(game, episodes=200)
    monkeypatch.setattr("markov_ce.policies.graphs.visits._BATCH", 40)
    assert mc.evaluate(game, solution.policy).gaps == pytest.approx(solution.gaps, abs=1e-13)


def test_an_agent_needs_only_its_seat_and_its_own_experience():
    seat = mc.make_oracles(matrix_game([[0], [1], [0]], legal=[[[1, 1, 0]]]))["player_0"].seat
    agent = VLearner(seat, np.array([0.0, 1.0]), np.random.default_rng(0))
    for _ in range(2000):
        action = agent.act(0, 0)
        agent.learn(0, 0, action, [1.0, 0.0][action], None)  # The opposite of the seat's game.
    assert agent.policy[0, 0] == pytest.approx([1, 0, 0], abs=0.02)


def test_a_run_follows_its_seed():
    one, same, other = (mc.v_learning(awkward_game(0), episodes=50, seed=s).gap for s in (1, 1, 2))
    assert one == same != other


def test_a_target_stops_the_run_or_warns():
    game = matrix_game(CHICKEN)
    solution = mc.v_learning(game, target_gap=0.2)
    assert (solution.converged, solution.iterations < 100_000) == (True, True)
    with pytest.warns(UserWarning, match="Raise episodes"):
        assert not mc.v_learning(game, episodes=10, target_gap=1e-3).converged


@pytest.mark.parametrize(("episodes", "message"), [(0, "episodes must be"), (10**12, "would need")])
def test_bad_episodes_are_refused(episodes, message):
    with pytest.raises(ValueError, match=message):
        mc.v_learning(matrix_game(CHICKEN), episodes=episodes)
