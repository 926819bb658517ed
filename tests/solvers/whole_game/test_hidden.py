"""Hidden actions: known answers, a linear program over public histories, and play."""

import math

import numpy as np
import pytest

import markov_ce as mc
from markov_ce.envs.tabular.tables import Successors, Tables

from games import small_game
from history_tree import HistoryTree

PUBLIC = {"recommendations": "public"}


def signalled(payoffs, chances, **options):
    """A symmetric 2×2 game whose good signal has these chances if 0, 1 or 2 play action 1."""
    good = np.take(chances, [[0, 1], [1, 2]])
    rewards = np.stack([payoffs, np.transpose(payoffs)], axis=-1)
    moves = np.stack([good, 1 - good], axis=-1)
    return mc.TabularGame.from_arrays([rewards] * 2, [moves] * 2, monitoring="states", **options)


def grim_trigger(game):
    def is_trusting(state, node):
        return node == "trust" and state == "good"

    return mc.AutomatonPolicy(
        game,
        "trust",
        lambda h, state, node: ("work" if is_trusting(state, node) else "shirk",) * 2,
        lambda h, state, node, told, played: node if is_trusting(state, node) else "punish",
    )


@pytest.mark.parametrize("discount", [0.587, 0.589, 0.9, 0.99])
def test_the_noisy_dilemma_on_both_sides_of_its_threshold(discount):
    game, is_patient = mc.make_game("noisy_dilemma", discount=discount), discount > 1 / 1.7
    best = mc.solve_best(game, tolerance=1e-6, **PUBLIC)
    assert best.values * (1 - discount) == pytest.approx([1.75 * is_patient] * 2, abs=1e-6)
    assert best.objective_bound == pytest.approx(best.objective_value, abs=1e-6)
    assert best.subgame_gaps.max() < 1e-8
    grim = mc.evaluate(game, grim_trigger(game))
    assert grim.values == pytest.approx([2 / (1 - 0.9 * discount)] * 2)
    assert (grim.gap < 1e-9) == is_patient


def test_pure_noise_sustains_nothing_though_seen_moves_would():
    game = mc.make_game("noisy_dilemma", p=0.5, q=0.5, r=0.5)
    assert mc.payoff_set(game).vertices == pytest.approx(np.zeros((1, 2)), abs=1e-9)
    seen = mc.solve_best(game.replace(monitoring="actions"))
    assert seen.values == pytest.approx([20, 20])
    assert 'monitoring is "actions"' in str(seen)


@pytest.mark.parametrize("discount", [0.8, 0.95])
def test_the_partnership_never_pays_over_half_of_what_is_feasible(discount):
    game = signalled([[1, -1], [2, 0]], [2 / 3, 1 / 3, 0], horizon=math.inf, discount=discount)
    assert mc.solve_best(game, **PUBLIC).objective_bound * (1 - discount) <= 1 + 1e-5


@pytest.mark.parametrize(
    ("chances", "known"), [([0.5] * 3, 31.5), ([0.9, 0.5, 0.2], 33.03372), ([1, 0, 0], 34.5)]
)
def test_chicken_played_three_times(chances, known):
    best = mc.solve_best(signalled([[6, 2], [7, 0]], chances, horizon=3), tolerance=1e-6)
    assert [best.objective_value, best.objective_bound] == pytest.approx([known] * 2, abs=1e-5)


@pytest.mark.parametrize("first", range(0, 400, 25))
@pytest.mark.quick_sample(every=8)
def test_the_value_and_the_bound_enclose_the_optimum_over_public_histories(first):
    for seed in range(first, first + 25):
        game, rng = small_game(seed, monitoring="states"), np.random.default_rng(seed)
        weights, kind = rng.normal(size=game.num_players), ["private", "public"][seed % 2]
        try:
            known = HistoryTree(game, "credible", kind).best(weights[None])
        except LookupError:
            with pytest.raises(ValueError, match="has no equilibrium"):
                mc.solve_best(game, recommendations=kind)
            continue
        best = mc.solve_best(game, objective=weights, recommendations=kind, tolerance=1e-5)
        assert best.objective_value - 1e-8 <= known <= best.objective_bound + 1e-8, seed
        assert (best.converged, best.subgame_gaps.max() < 1e-9) == (True, True), seed


@pytest.mark.parametrize("horizon", [3, math.inf])
def test_a_state_that_records_the_moves_hides_nothing(horizon):
    options = {"memory": True, "horizon": horizon, "discount": 0.6}
    seen, hidden = (
        mc.payoff_set(mc.make_game("chicken", monitoring=kind, **options), tolerance=1e-4)
        for kind in ("actions", "states")
    )
    for one, other in [(seen, hidden), (hidden, seen)]:
        assert (one.vertices @ other.directions.T <= other.bounds + 1e-7).all()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.quick_sample(every=3)
def test_the_hidden_set_lies_within_the_seen_one(seed):
    game = mc.make_game("garnet", states=3, actions=2, seed=seed, horizon=math.inf, discount=0.7)
    seen, hidden = mc.payoff_set(game), mc.payoff_set(game.replace(monitoring="states"))
    assert (hidden.vertices @ seen.directions.T <= seen.bounds + 1e-7).all()
    exact = mc.evaluate(hidden.game, hidden.policy(hidden.vertices[0]))
    assert exact.values == pytest.approx(hidden.vertices[0], abs=1e-7)
    assert exact.subgame_gaps.max() <= hidden.gap < 1e-6


@pytest.mark.slow
def test_a_patient_set_whose_points_do_not_come_to_rest_is_grown():
    game = mc.make_game("noisy_dilemma", discount=0.99)
    found = mc.payoff_set(game, **PUBLIC)
    corner = found.vertices[found.vertices[:, 0].argmax()]
    exact = mc.evaluate(game, found.policy(corner))
    assert exact.values == pytest.approx(corner)
    assert (found.converged, exact.subgame_gaps.max() <= found.gap < 1e-6) == (True, True)


def test_play_goes_on_after_several_players_deviate_at_once():
    game = mc.make_game("prisoners_dilemma", memory=True, horizon=math.inf, discount=0.9)
    env = mc.mediated_env(hidden := game.replace(monitoring="states"), mc.solve_best(hidden).policy)
    env.reset(seed=0)
    infos = env.step(dict.fromkeys(env.agents, 1))[-1]
    assert {info["recommendation"] for info in infos.values()} <= {0, 1}


def test_green_and_porters_firms_fight_price_wars_though_nobody_cheats():
    game = mc.make_game("green_porter")
    best = mc.solve_best(game, **PUBLIC)
    assert 320 < best.objective_value <= best.objective_bound < 359
    made = 2 + mc.rollout(game, best.policy, episodes=200, trajectories=True).trajectories.actions
    assert made[:, 0].sum(axis=1).max() < 8  # They begin by colluding.
    assert 0.01 < (made.sum(axis=2) >= 8).mean() < 0.5


@pytest.mark.slow
def test_a_q_learner_gains_nothing_on_green_and_porters_firms():
    game = mc.make_game("green_porter")
    best, rng = mc.solve_best(game, **PUBLIC), np.random.default_rng(0)
    seat, q = mc.seat_env(game, best.policy, observation="index"), {}

    def episode(exploring):
        seen, total, weight, over = tuple(seat.reset(seed=int(rng.integers(2**31)))[0]), 0, 1, False
        while not over:
            values = q.setdefault(seen, np.full(5, 170.0))
            action = rng.integers(5) if rng.random() < exploring else values.argmax()
            after, reward, _, over, _ = seat.step(action)
            later = q.setdefault(seen := tuple(after), np.full(5, 170.0)).max()
            values[action] += 0.05 * bool(exploring) * (reward + 0.9 * later - values[action])
            total, weight = total + weight * reward, 0.9 * weight
        return total

    for _ in range(600):
        episode(0.1)
    returns = [episode(0) for _ in range(300)]
    assert 140 < np.mean(returns) <= best.values[0] + best.gaps[0] + 4 * np.std(returns) / 300**0.5


def test_a_small_policy_says_what_follows_each_state():
    best = mc.solve_best(mc.make_game("noisy_dilemma"), **PUBLIC)
    assert "  after bad, recommend (shirk, shirk)" in str(best.policy)
    assert "deviates" not in str(best.policy)
    assert 'monitoring is "states"' in str(best)


def test_any_threats_are_refused():
    for solver in (mc.solve_best, mc.payoff_set):
        with pytest.raises(ValueError, match="nobody is caught"):
            solver(mc.make_game("noisy_dilemma"), threats="any")


@pytest.mark.parametrize("use", [mc.evaluate, mc.rollout, mc.mediated_env, mc.seat_env])
def test_an_automaton_that_looks_at_what_was_played_is_refused(use):
    game = mc.make_game("noisy_dilemma")
    calm = {"calm": 0.5, "alert": 0.5}

    def policy(after_shirking):
        def update(h, state, node, told, played):
            return after_shirking if node == "alert" and "shirk" in played else calm

        return mc.AutomatonPolicy(game, "calm", {("work", "work"): 1}, update)

    use(game, policy(dict(reversed(calm.items()))))
    with pytest.raises(ValueError, match="looks at what was played, at node 'alert'"):
        use(game, policy({"calm": 0.4, "alert": 0.6}))
    with pytest.raises(ValueError, match="looks at what was played, at node 0"):
        use(game, mc.solve_best(game.replace(monitoring="actions")).policy)


@pytest.mark.parametrize("monitoring", ["actions", "states"])
def test_stored_tables_may_list_a_successor_many_times(monitoring):
    game = mc.make_game("garnet", actions=2, states=3, horizon=3, monitoring=monitoring)
    tables = game.joint_tables()
    split = tuple(
        Successors.of(8 * step.starts, step.states.repeat(8), step.probabilities.repeat(8) / 8)
        for step in tables.transitions
    )
    again = mc.TabularGame(game.spec, Tables(tables.rewards, split))
    assert mc.solve_best(again).values == pytest.approx(mc.solve_best(game).values, abs=1e-6)
