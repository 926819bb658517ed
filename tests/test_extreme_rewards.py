"""Penalties and huge rewards, up to the limit of ±1e150."""

import numpy as np
import pytest

import markov_ce as mc

from games import CHICKEN, matrix_game, random_arrays


def penalised(penalty, both):
    rewards = np.full((3, 3, 2), -penalty * both)
    rewards[:2, :2], rewards[2, :, 0], rewards[:, 2, 1] = CHICKEN, -penalty, -penalty
    return matrix_game(rewards)


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize("penalty", [1e6, 1e9, 1e16, 1e20, 1e150, -1e9])
def test_the_default_target_follows_the_payoffs_that_matter(penalty, both):
    assert 1 < penalised(penalty, both).spec.reward_scales.min() <= 7


DILEMMA = np.array([[(3, 3), (0, 5)], [(5, 0), (1, 1)]], float)


def crashing(penalties, victims="both", base=DILEMMA):
    """The base game, and for each penalty a further move that costs that much."""
    costs = np.append([0, 0], penalties)
    rewards = np.zeros((len(costs), len(costs), 2))
    rewards[:2, :2] = base
    first, second = costs[:, None], costs[None]
    paid = {
        "both": (np.maximum(first, second),) * 2,
        "mover": (first, second),
        "forfeit": (first - second, second - first),
    }
    return rewards - np.stack(np.broadcast_arrays(*paid[victims]), axis=-1)


@pytest.mark.parametrize("victims", ["both", "mover", "forfeit"])
@pytest.mark.parametrize("base", [DILEMMA, DILEMMA - 5, DILEMMA / 1000])
@pytest.mark.parametrize(
    "penalties", [[30], [1e4], [1e4] * 9, [1e3, 1e6, 1e9], np.geomspace(25, 1e4, 30)]
)
def test_penalties_of_any_size_and_share_leave_the_scale(penalties, base, victims):
    scales = matrix_game(crashing(penalties, victims, base)).spec.reward_scales
    assert np.ptp(base) / 2 <= scales.min() <= scales.max() <= 2 * np.ptp(base)


@pytest.mark.parametrize("shift", [1e4, 1e9])
def test_a_shift_hides_no_penalty(shift):
    assert matrix_game(crashing([1e4] * 3) + shift).spec.reward_scales.tolist() == [5, 5]


@pytest.mark.parametrize("base", [DILEMMA, np.ones((2, 2, 2)) * np.eye(2)[..., None] * 5])
def test_states_that_a_penalty_forbids_leave_the_scale(base):
    rewards = np.array([crashing([200], base=base), *[np.full((3, 3, 2), -1e4)] * 9])
    game = mc.TabularGame.from_arrays(rewards, np.full((10, 3, 3, 10), 0.1), horizon=2)
    assert game.spec.reward_scales.tolist() == [5, 5]


def test_self_play_beside_a_crash_meets_the_target_of_the_dilemma():
    solution = mc.solve(matrix_game(crashing([1e4]), 2, discount=0.8))
    assert solution.gap <= 0.05
    assert solution.values == pytest.approx([1.8, 1.8], abs=0.2)


@pytest.mark.parametrize("step_cost", [0, 0.01])
@pytest.mark.parametrize("goal", [(1e6, 1e6), (1e6, -1e6)])
def test_a_sparse_reward_is_no_penalty(goal, step_cost):
    rewards = np.full((9, 2, 2, 2), -step_cost)
    rewards[8, 0, 0] = rewards[8, 1, 1] = goal
    game = mc.TabularGame.from_arrays(rewards, np.full((9, 2, 2, 9), 1 / 9), horizon=2)
    assert game.spec.reward_scales == pytest.approx([1e6, 1e6])


@pytest.mark.parametrize("seed", range(30))
def test_costs_that_are_spread_evenly_are_no_penalties(seed):
    costs = np.random.default_rng(seed).random((10, 3, 3, 2))
    game = mc.TabularGame.from_arrays(-costs, np.full((10, 3, 3, 10), 0.1), horizon=2)
    assert game.spec.reward_scales.min() > 0.5


@pytest.mark.parametrize("unit", [1e3, 1e6])
def test_a_large_player_does_not_set_the_tolerance_of_the_others(unit):
    game = matrix_game(DILEMMA * [unit, 1], 2)
    assert mc.solve_best(game).settings["tolerance"] == pytest.approx(0.01)


@pytest.mark.parametrize("penalty", [100, 1e4])
def test_each_player_of_a_structured_game_has_its_own_penalties(penalty):
    pairs = np.array([crashing([penalty])[..., 0], 1e3 * crashing([1])[..., 0]])
    game = mc.PolymatrixGame([[0, 1], [1, 0]], pairs[:, None], np.ones((2, 1, 3, 1)), horizon=1)
    assert game.spec.reward_scales.tolist() == [5, 6000]


def test_a_probability_of_one_in_a_penalty_is_kept():
    game = matrix_game([[(6, 6), (2, 7)], [(7, 2), (-1e20, -1e20)]])
    policy = mc.solve_lp(game, target_gap=1e6).policy
    assert policy.joint[0, 0, 0, 1] == pytest.approx(1e-20, rel=1e-9, abs=0)


@pytest.mark.parametrize("penalty", [1e9, 1e12])
def test_a_forbidden_action_leaves_the_payoff_set_as_it_is(penalty):
    plain, found = (
        mc.payoff_set(game.replace(horizon=2))
        for game in (matrix_game(CHICKEN), penalised(penalty, False))
    )
    assert found.error < 0.06
    np.testing.assert_allclose(found.vertices, plain.vertices, atol=1e-6)


@pytest.mark.parametrize("units", [[1e3, 1], [1e10, 1], [1e6, 1e-6]])
@pytest.mark.quick_sample(every=3)
def test_a_players_unit_changes_no_equilibrium(units):
    dilemma = np.multiply([[(3, 3), (0, 4)], [(4, 0), (1, 1)]], units)
    game = matrix_game(dilemma, np.inf, discount=0.9)
    best, found = mc.solve_best(game, objective=[0, 1]), mc.payoff_set(game)
    assert best.objective_value / units[1] == pytest.approx(110 / 3, abs=0.04)
    corners = [[10, 10], [110 / 3, 10], [30, 30], [10, 110 / 3]]
    np.testing.assert_allclose(found.vertices / units, corners, atol=0.04)
    assert (found.vertices @ found.directions.T <= found.bounds + 1e-9 * abs(found.bounds)).all()
    assert found.contains(np.multiply([20, 9], units)) is False
    values = np.multiply([20, 25], units)
    assert mc.evaluate(game, found.policy(values)).values == pytest.approx(values)


def test_a_target_below_the_rounding_of_a_penalty_warns():
    for solver in (mc.solve_lp, mc.solve_best):
        with pytest.warns(UserWarning, match="make the action illegal"):
            assert solver(penalised(1e20, True)).values == pytest.approx([5.25, 5.25])


@pytest.mark.parametrize("both", [False, True])
def test_the_whole_game_is_not_changed_by_a_forbidden_action(both):
    game = penalised(1e7, both).replace(horizon=2)
    best = mc.solve_best(game, target_gap=1e-5)
    assert best.converged
    assert (
        best.objective_value >= 22.5 - 1e-6 if both else best.objective_value == pytest.approx(22.5)
    )


def test_a_penalty_in_a_structured_game_wipes_out_nothing():
    pairs = np.array([[6, 2, 0], [7, 0, 0], [-1e20] * 3])
    game = mc.PolymatrixGame([[0, 1], [1, 0]], pairs, np.ones((2, 1, 3, 1)), horizon=1)
    found = mc.evaluate(game, mc.ProductPolicy([[[1, 0, 0]]] * 2))
    assert (found.values.tolist(), found.gaps.tolist()) == ([6, 6], [1, 1])
    assert game.spec.reward_scales.tolist() == [7, 7]


@pytest.mark.parametrize("order", [1, -1])
def test_a_rare_huge_reward_in_a_rule_leaves_the_others(order):
    outcomes = [(1, None, [1]), (1e-20, None, [-1e17])][::order]
    game = mc.TabularGame.from_rule(0, lambda s: [[0]], lambda *_: outcomes, horizon=1)
    assert game.to_arrays()[0].flat[0] == pytest.approx(0.999, rel=1e-12)


@pytest.mark.parametrize("unit", [2.0**497, 2.0**-497])
@pytest.mark.parametrize("solver", [mc.solve, mc.solve_backward, mc.solve_lp, mc.solve_best])
def test_no_method_overflows(solver, unit):
    rewards, moves = random_arrays(0)
    plain, far = (
        solver(mc.TabularGame.from_arrays(rewards * k, moves, horizon=3)) for k in (1, unit)
    )
    assert far.converged
    assert far.values / unit == pytest.approx(plain.values, abs=0.03)
    played = mc.rollout(far.game, far.policy)
    assert (abs(played.mean - far.values) < 5 * played.stderr).all()
    assert (played.stderr < unit).all()


@pytest.mark.parametrize("unit", [2.0**495, 2.0**-495])
def test_nor_does_a_payoff_set(unit):
    found = mc.payoff_set(matrix_game(np.multiply(CHICKEN, unit)))
    assert np.allclose(found.vertices / unit, [[3.6, 3.6], [7, 2], [5.25, 5.25], [2, 7]])


@pytest.mark.parametrize("loss", [100, 1e4])
@pytest.mark.parametrize("can_be_shunned", [True, False])
def test_a_pit_sets_the_scale_only_if_play_must_fall_in(loss, can_be_shunned):
    rewards, transitions = np.zeros((2, 3, 3, 2)), np.zeros((2, 3, 3, 2))
    rewards[0, 0, 0] = rewards[0, 1, 1] = 1
    rewards[1], transitions[..., 1] = -loss * np.linspace(0.01, 1, 18).reshape(3, 3, 2) - 30, 1
    transitions[0, :2, :2] = (1, 0) if can_be_shunned else (0.5, 0.5)
    scales = mc.TabularGame.from_arrays(rewards, transitions, horizon=2).spec.reward_scales
    assert (scales <= 2).all() == can_be_shunned
