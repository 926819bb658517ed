import itertools

import numpy as np
import pytest

import markov_ce as mc

import referee
from games import (
    CHICKEN,
    MOULIN_VIAL,
    PENNIES,
    TRACES,
    awkward_game,
    matrix_game,
    random_arrays,
    random_joint,
    random_tables,
    run,
)


@pytest.mark.parametrize("trace", TRACES)
def test_the_reference_traces(trace):
    game = mc.TabularGame.from_arrays(trace["rewards"], trace["transitions"])
    policy = mc.MixturePolicy(trace["iterates"])
    found = mc.evaluate(game, policy)
    assert found.gaps == pytest.approx(trace["ce_bound"], abs=1e-9)
    assert found.cce_gaps == pytest.approx(trace["cce_bound"], abs=1e-9)
    assert mc.exact_gaps(game, policy) == pytest.approx(trace["exact_ce_gap"], abs=1e-9)
    np.testing.assert_allclose(found.state_values, trace["values"][-1], rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(24))
def test_the_bounds_enclose_the_exact_gap_and_agree_with_the_agents(seed):
    game = awkward_game(seed, states=3, counts=[(3, 2), (2, 2, 2), (3,)][seed % 3])
    solution = run(game, 7, learner=mc.LogBarrier(step_size=[1.0, 500.0][seed % 2]))
    found = mc.evaluate(game, solution.policy, deviations=1000)
    exact = mc.exact_gaps(game, solution.policy)
    assert (found.gaps_lower <= exact).all()
    assert (exact <= found.gaps).all()
    assert (found.cce_gaps <= found.gaps).all()
    for name in ("gaps", "values", "state_values", "state_gaps"):
        np.testing.assert_allclose(getattr(found, name), getattr(solution, name), atol=1e-12)
    shares = [sum(d.gain for d in found.deviations if d.player == p) for p in game.players]
    assert shares == pytest.approx(found.gaps_lower, abs=1e-11)
    assert (found.exact, found.best_responses, found.nash_conv) == (False, None, None)


@pytest.mark.parametrize("seed", range(3))
def test_exact_gaps_match_a_plain_recursion_with_masks_and_discounts(seed):
    game = awkward_game(seed, states=3)
    iterates = [random_tables(game, 10 * seed + k) for k in range(4)]
    expected = referee.true_gaps(game, iterates)
    assert mc.exact_gaps(game, mc.MixturePolicy(iterates)) == pytest.approx(expected, abs=1e-12)


def deviated(game, joint, player, rule):
    """The joint table that results when `player`, told `a`, plays `rule[h, s, a]`."""
    by_told, moved = np.moveaxis(joint, 2 + player, 2), np.zeros_like(joint)
    for h, s, a in np.ndindex(rule.shape):
        np.moveaxis(moved, 2 + player, 2)[h, s, rule[h, s, a]] += by_told[h, s, a]
    return referee.markov_values(game, moved)[player]


@pytest.mark.parametrize("seed", range(3))
def test_a_joint_policys_gaps_are_the_best_of_all_rules(seed):
    game = awkward_game(seed, states=3, counts=(2, 2), horizon=2)
    joint = random_joint(game, seed)
    found, obeying = mc.evaluate(game, mc.JointPolicy(joint)), referee.markov_values(game, joint)
    np.testing.assert_allclose(found.state_values, obeying, atol=1e-12)
    for i, legal in enumerate(game.spec.legal):
        choices = [
            np.flatnonzero(legal[s])[: 1 if s == 2 else 2] for _, s, _ in np.ndindex(2, 3, 2)
        ]
        rules = [np.reshape(rule, (2, 3, 2)) for rule in itertools.product(*choices)]
        gains = np.array([deviated(game, joint, i, rule) - obeying[i] for rule in rules])
        np.testing.assert_allclose(found.state_gaps[i], gains.max(axis=0), atol=1e-12)
        at_start = gains[:, 0] @ game.initial
        deaf = [(rule[..., 0] == rule[..., 1]).all() for rule in rules]
        assert found.gaps[i] == found.gaps_lower[i] == pytest.approx(at_start.max(), abs=1e-12)
        assert found.cce_gaps[i] == pytest.approx(max(at_start[deaf].max(), 0), abs=1e-12)
        best = deviated(game, joint, i, found.best_responses[i]) - obeying[i]
        np.testing.assert_allclose(best, gains.max(axis=0), atol=1e-12)
    assert (found.exact, found.nash_conv) == (True, None)


@pytest.mark.parametrize("counts", [(3,), (3, 2), (2, 3, 2)])
def test_a_product_policy_is_the_joint_policy_of_its_product(counts):
    game = awkward_game(1, counts=counts)
    tables = random_tables(game, 0)
    product = mc.evaluate(game, mc.ProductPolicy(tables))
    joint = mc.evaluate(game, mc.JointPolicy(referee.product(tables)))
    for name in ("gaps", "cce_gaps", "state_values", "state_gaps", "one_step_gains"):
        np.testing.assert_allclose(getattr(product, name), getattr(joint, name), atol=1e-12)
    assert product.cce_gaps == pytest.approx(product.gaps)
    assert product.nash_conv == pytest.approx(product.gaps.sum())
    assert mc.exact_gaps(game, mc.ProductPolicy(tables)).tolist() == product.gaps.tolist()


def test_the_moulin_vial_diagonal_is_a_coarse_equilibrium_only():
    found = mc.evaluate(matrix_game(MOULIN_VIAL), mc.JointPolicy([[np.eye(3) / 3]]))
    assert found.values == pytest.approx([10 / 3, 10 / 3])
    assert found.cce_gaps.tolist() == [0, 0]
    assert found.gaps == pytest.approx([2 / 3, 2 / 3])


@pytest.mark.parametrize(
    ("payoffs", "joint"),
    [(CHICKEN, [[1 / 2, 1 / 4], [1 / 4, 0]]), (PENNIES, [[1 / 6, 1 / 3], [1 / 6, 1 / 3]])],
)
def test_known_equilibria_have_no_gap_and_no_deviation(payoffs, joint):
    found = mc.evaluate(matrix_game(payoffs), mc.JointPolicy([[joint]]))
    assert found.gap == pytest.approx(0, abs=1e-15)
    assert found.deviations == ()


def test_one_step_gains_can_be_zero_on_the_path_while_the_gap_is_large():
    def step(place, joint):
        if joint == ("stay",):
            return [(1, None, [0])]
        return [(1, "door", [-1])] if place == "home" else [(1, None, [10])]

    game = mc.TabularGame.from_rule("home", lambda s: [["stay", "go"]], step, horizon=2)
    found = mc.evaluate(game, mc.ProductPolicy([np.tile([1, 0], (2, 3, 1))]))
    assert found.one_step_gains[0].tolist() == [[0, 10, 0], [0, 10, 0]]
    assert found.gaps.tolist() == [9]
    assert found.deviations == (("player_0", 0, "home", "stay", "go", 9, -1, None),)
    assert found.best_responses[0][:, :2].tolist() == [[[1, 1], [1, 1]], [[0, 0], [1, 1]]]


def test_an_illegal_action_is_no_one_step_gain():
    game = matrix_game([[-3], [-1], [5]], legal=[[[1, 1, 0]]])
    for policy in (mc.ProductPolicy([[[[1, 0, 0]]]]), mc.JointPolicy([[[1, 0, 0]]])):
        assert mc.evaluate(game, policy).one_step_gains.tolist() == [[[2]]]


def test_a_short_list_of_deviations_holds_the_most_gainful():
    game = awkward_game(0, states=6)
    policy = mc.ProductPolicy(random_tables(game, 0))
    every = mc.evaluate(game, policy, deviations=1000).deviations
    assert len(every) > 10
    assert mc.evaluate(game, policy, deviations=3).deviations == every[:3]


def test_deviations_are_named_and_in_order_of_gain():
    found = mc.evaluate(mc.make_game("chicken"), mc.ProductPolicy([[[[0, 1]]], [[[0.5, 0.5]]]]))
    assert str(found).splitlines() == [
        "player  value  CE gap  CCE gap",
        "row     3.500     0.5      0.5",
        "column   1.00       1        1",
        *(
            f"{player} at step 0, state 0: told 'dare', play 'swerve'. That change alone gains "
            f"{gain}, and the whole best response gains {gain}."
            for player, gain in [("column", 1), ("row", 0.5)]
        ),
    ]


def test_a_huge_offset_leaves_the_evaluation_as_it_is():
    rewards, transitions = random_arrays(0)
    huge = 1e9 + 1e-3 * rewards
    moved, plain = (
        mc.TabularGame.from_arrays(r, transitions, horizon=20) for r in (huge, huge - 1e9)
    )
    iterates = [random_tables(plain, k) for k in range(3)]
    for policy in (mc.MixturePolicy(iterates), mc.JointPolicy(random_joint(plain, 0))):
        one, other = mc.evaluate(moved, policy), mc.evaluate(plain, policy)
        np.testing.assert_allclose(one.gaps_lower, other.gaps_lower, rtol=1e-9)
        np.testing.assert_allclose(one.values, other.values + 2e10, rtol=1e-15)
        to_come = 1e9 * np.arange(20, 0, -1)[:, None]
        np.testing.assert_allclose(one.state_values, other.state_values + to_come, rtol=1e-15)


@pytest.mark.parametrize(("name", "horizon"), [("soccer", 10), ("chicken", 30), ("chicken", 5000)])
def test_exact_gaps_refuses_what_it_cannot_finish(name, horizon):
    game = mc.make_game(name, horizon=horizon)
    with pytest.raises(ValueError, match=r"at least .*e\+.* histories"):
        mc.exact_gaps(game, mc.MixturePolicy([random_tables(game, 0)] * 2))


HALF = np.full((1, 1, 2), 0.5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mc.ProductPolicy([HALF]), "another game"),
        (lambda: mc.ProductPolicy([HALF[0], HALF]), "steps, states, actions"),
        (
            lambda: mc.ProductPolicy([HALF, HALF * 1.1]),
            r"tables\[1\] sums to 1.1 at step 0, state 0",
        ),
        (lambda: mc.ProductPolicy([HALF, HALF]), r"tables\[1\] .* action 1 at step 0, .* illegal"),
        (lambda: mc.JointPolicy(np.ones(2) / 2), r"shape \(2,\)"),
        (lambda: mc.JointPolicy([[np.eye(3) / 3]]), "another game"),
        (lambda: mc.JointPolicy([[np.eye(2)]]), "sums to 2 at step 0, state 0"),
        (lambda: mc.JointPolicy([[[[2, 0], [-1, 0]]]]), r"-1 to action \(1, 0\)"),
        (lambda: mc.JointPolicy([[np.eye(2) / 2]]), "action 1 of player_1 at step 0, state 0"),
        (lambda: mc.solve_lp(matrix_game(PENNIES)).policy, "solved for another game"),
        (lambda: mc.v_learning(matrix_game(PENNIES), episodes=2).policy, "solved for another"),
        (lambda: [HALF, HALF], "A list is no policy"),
        (lambda: type("Mine", (), {"actor": None})(), "does not show its probabilities"),
    ],
)
def test_a_bad_policy_is_refused_with_the_place(make, message):
    with pytest.raises(ValueError, match=message):
        mc.evaluate(matrix_game(CHICKEN, legal=[[[1, 1]], [[1, 0]]]), make())
