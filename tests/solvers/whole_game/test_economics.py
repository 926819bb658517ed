"""The textbook answers of the economists' games, and which of several optima is taken."""

import math

import numpy as np
import pytest

import markov_ce as mc

from games import matrix_game


def a_step(best):
    return best.values * (1 - best.game.spec.discounts)


@pytest.mark.parametrize("recommendations", ["private", "public"])
def test_two_cournot_firms_share_the_monopoly_equally(recommendations):
    best = mc.solve_best(mc.make_game("cournot"), recommendations=recommendations)
    assert a_step(best) == pytest.approx([18, 18])
    assert str(best.policy).splitlines()[2] == "  recommend (3, 3), then stay"
    assert mc.evaluate(best.game, best.policy).subgame_gaps.max() < 1e-9


def test_cournots_one_shot_equilibrium_and_three_firms():
    game = mc.make_game("cournot", horizon=1)
    nash = mc.evaluate(game, mc.ProductPolicy([np.eye(13)[[[4]]]] * 2))
    assert (nash.values.tolist(), nash.gap) == ([16, 16], 0)
    three = mc.make_game("cournot", firms=3, quantities=5)
    assert a_step(mc.solve_best(three, recommendations="public")) == pytest.approx([12] * 3)


def test_the_worst_of_cournot_is_a_stick_and_then_a_carrot():
    game = mc.make_game("cournot", demand=14, cost=2, discount=0.7)
    worst = mc.solve_best(game, objective=[-1, -1], recommendations="public")
    assert worst.values == pytest.approx([0, 0], abs=1e-9)  # No firm can be held below 0.
    rows = mc.lookup_table(game, worst.policy)
    [stick] = (row for row in rows if worst.policy.start.get(row.node) == 1)
    assert sum(stick.actions) > 12  # Both sell at a loss.
    assert any(sum(row.actions) == 6 for row in rows if row.node in stick.next_nodes)
    assert len(rows) == 2


@pytest.mark.parametrize(("discount", "boom"), [(0.57, 0.5), (0.56, 0.45)])
def test_bertrand_firms_charge_less_in_a_boom_below_the_threshold(discount, boom):
    game = mc.make_game("bertrand", discount=discount)
    best = mc.solve_best(game, recommendations="public", tolerance=1e-6)
    rows = [row for row in mc.lookup_table(game, best.policy) if row.node in best.policy.start]
    assert {row.actions for row in rows if row.state == 1} == {(0.5, 0.5)}
    assert max(min(row.actions) for row in rows if row.state == 2) <= boom
    assert (best.objective_bound * (1 - discount) >= 0.375) == (boom == 0.5)


@pytest.mark.parametrize("firms", [2, 3])
@pytest.mark.parametrize("margin", [-0.002, 0.002])
def test_bertrand_with_no_shocks_has_the_textbook_threshold(firms, margin):
    discount = 1 - 0.25 / (0.2475 * firms) + margin
    game = mc.make_game("bertrand", firms=firms, sizes=1, discount=discount)
    best = mc.solve_best(game, recommendations="public", tolerance=1e-4)
    assert (a_step(best).sum() > 0.25 - 1e-9) == (margin > 0)
    assert (best.objective_bound * (1 - discount) < 0.25) == (margin < 0)


@pytest.mark.parametrize("margin", [-0.01, 0.001])
def test_full_insurance_needs_patience(margin):
    game = mc.make_game("risk_sharing", discount=2 - math.sqrt(2) + margin)
    best = mc.solve_best(game, recommendations="public", tolerance=1e-6)
    assert (a_step(best) == pytest.approx([math.sqrt(0.5)] * 2, abs=1e-7)) == (margin > 0)
    assert best.values[0] == pytest.approx(best.values[1], abs=1e-6)
    assert a_step(mc.solve_lp(game)) == pytest.approx([0.5, 0.5], abs=1e-5)


@pytest.mark.parametrize(
    ("payoffs", "values"),
    [
        ([[(1, 3), (0, 0)], [(0, 0), (3, 1)]], [2, 2]),
        ([[(1, 9), (0, 0)], [(0, 0), (7, 3)]], [5, 5]),
        ([[(1, 9), (0, 0)], [(0, 0), (4, 6)]], [4, 6]),
        ([[(1, 9.001), (0, 0)], [(0, 0), (5, 5)]], [1, 9.001]),
    ],
)
@pytest.mark.parametrize("horizon", [1, 3, math.inf])
@pytest.mark.quick_sample(every=2)
def test_of_equally_good_points_the_most_equal_is_taken(payoffs, values, horizon):
    game = matrix_game(payoffs, horizon, discount=0.5)
    steps = (1 - 0.5**horizon) / 0.5
    assert mc.solve_best(game, tolerance=1e-4).values / steps == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("objective", ["welfare", [-1, -1]])
@pytest.mark.quick_sample(every=3)
def test_a_symmetric_game_gets_symmetric_values(seed, objective):
    first = np.random.default_rng(seed).random((4, 4))
    game = matrix_game(np.stack([first, first.T], axis=-1), [4, math.inf][seed % 2], discount=0.6)
    best = mc.solve_best(game, objective=objective)
    assert best.converged
    assert best.values[0] == pytest.approx(best.values[1], abs=1e-8)


@pytest.mark.parametrize("discount", [0.999, 0.9999])
def test_very_patient_players(discount):
    best = mc.solve_best(mc.make_game("chicken", horizon=math.inf, discount=discount))
    assert best.converged
    assert a_step(best) == pytest.approx([6, 6])


def test_an_automaton_has_only_the_cells_that_play_reaches():
    sizes = []
    for states in (100, 400):
        game = mc.make_game("garnet", states=states, actions=2, horizon=3)
        sizes.append(len(mc.solve_best(game).policy.to_tree()["cells"]["rows"]))
    assert sizes[1] < 5 * sizes[0]
