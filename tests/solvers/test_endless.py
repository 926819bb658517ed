import math

import numpy as np
import pytest

import markov_ce as mc

from games import awkward_game, catalogue_game, endless_game, random_arrays


def matching(game, **options):
    return mc.solve(game, learner=mc.PredictiveRegretMatching(), **options)


@pytest.mark.parametrize("method", [mc.solve, matching, mc.solve_backward, mc.solve_lp])
@pytest.mark.parametrize("name", ["random", "keep_or_send"])
@pytest.mark.quick_sample(every=5)
def test_every_method_certifies(method, name):
    game = endless_game(1).replace(discount=0.7) if name == "random" else catalogue_game(name)
    if (name, method) == ("keep_or_send", mc.solve_backward):
        game = game.replace(discount=0.3)  # It cycles for more patient players.
    solution = method(game, target_gap=0.1)
    found = mc.evaluate(game, solution.policy)
    assert solution.converged
    assert (found.gaps <= solution.gaps).all()
    assert solution.values == pytest.approx(found.values, abs=0.01)


def test_where_learning_cycles_the_policy_is_periodic_and_has_not_converged():
    with pytest.warns(mc.ConvergenceWarning, match="from its worst state"):
        solution = mc.solve_backward(catalogue_game("keep_or_send"), max_rounds=500)
    assert not solution.converged
    assert solution.gap <= solution.targets.min() < solution.worst_gaps.max()
    assert solution.worst_gaps == pytest.approx(solution.subgame_gaps)
    assert not solution.policy.stationary
    assert f"starts again every {len(solution.policy.joint)} steps" in str(solution)


@pytest.mark.parametrize(("name", "value"), [("grid_game_1", 97.03), ("grid_chicken", 115.93)])
def test_the_grid_games(name, value):
    solution = mc.solve_lp(catalogue_game(name).replace(horizon=math.inf))
    assert solution.values == pytest.approx([value, value], abs=0.005)
    assert (solution.period, solution.policy.joint.ndim) == (1, 3)
    assert "The policy is stationary" in str(solution)


@pytest.mark.slow
def test_soccer():
    game = catalogue_game("soccer").replace(
        horizon=math.inf, discount=0.9, initial=((1, 3), (2, 1), "A")
    )
    assert mc.solve_lp(game).values[0] == pytest.approx(0.21848, abs=1e-5)
    learned = mc.solve_backward(game, target_gap=0.01)
    assert learned.policy.stationary
    assert abs(learned.values[0] - 0.21848) <= learned.gap <= 0.01


def test_sampled_oracles_and_structured_games():
    game = mc.make_game("commons", players=3, horizon=math.inf, discount=0.5)
    solution = matching(
        game, target_gap=0.1, oracles=mc.make_sampled_oracles(game, draws=50, period=6)
    )
    assert solution.converged
    assert (mc.evaluate(game, solution.policy).gaps <= solution.gaps).all()


@pytest.mark.parametrize("method", [matching, mc.solve_backward, mc.solve_lp])
def test_an_offset_is_worth_its_whole_sum(method):
    rewards, transitions = random_arrays(0)
    plain, far = (
        method(
            mc.TabularGame.from_arrays(
                rewards + offset, transitions, horizon=math.inf, discount=0.5
            )
        )
        for offset in (0, 1e9)
    )
    np.testing.assert_allclose(far.values - 2e9, plain.values, atol=0.03)


def test_a_period_that_cannot_fit_is_refused_at_once():
    with pytest.raises(ValueError, match=r"period of .* Use solve_lp"):
        mc.solve(catalogue_game("soccer").replace(horizon=math.inf, discount=0.99))


def test_games_that_cannot_be_endless():
    with pytest.raises(ValueError, match="discounts below 1"):
        catalogue_game("chicken").replace(horizon=math.inf)
    with pytest.raises(ValueError, match="discounts below 1"):
        endless_game(0).replace(discount=[0.5, 1])
    with pytest.raises(ValueError, match="same at every step"):
        awkward_game(0).replace(horizon=math.inf)
    with pytest.raises(ValueError, match="vary by step"):
        mc.TabularGame.from_arrays(*random_arrays(0, steps=(2,)), horizon=math.inf, discount=0.5)


def test_the_lp_stops_once_only_a_constant_drifts_and_a_target_of_0_is_no_looser():
    chicken = catalogue_game("chicken", horizon=math.inf, discount=0.999)
    assert mc.solve_lp(chicken).values == pytest.approx([5250, 5250])
    assert mc.solve_lp(catalogue_game("keep_or_send"), target_gap=0).gap < 1e-6


def test_a_period_that_is_too_short_for_the_target_is_named():
    game = catalogue_game("chicken", horizon=math.inf, discount=0.5)
    with pytest.warns(UserWarning, match="longer period"):
        mc.solve(game, oracles=mc.make_oracles(game, period=2), max_iterations=3)
