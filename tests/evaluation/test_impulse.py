"""One forced deviation: known answers, and a plain recursion over states and nodes."""

import collections
import math

import numpy as np
import pytest

import markov_ce as mc

from games import POLICIES, awkward_game, endless_game, random_automaton


def test_grim_trigger_punishes_for_ever():
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.9)
    found = mc.impulse_response(game, mc.solve_best(game).policy, "row", "defect", steps=3)
    assert found.rewards.tolist() == [[0, -3], [-2, -2], [-2, -2]]
    assert found.rewards_before.tolist() == [[-1, -1]] * 3
    assert found.actions[1].tolist() == [[1, 0], [0, 1], [0, 1]]
    assert found.gain == pytest.approx(1 - 9)
    assert "By playing 'defect' once, row loses 8 in all" in str(found)
    assert mc.plot_impulse_response(found).lines[0].get_ydata().tolist() == [0, 1, 1, 1]


def test_it_starts_from_the_long_run():
    game = mc.make_game("keep_or_send")
    policy = mc.solve_nash(game).policy
    found = mc.impulse_response(game, policy, 0, "keep")
    assert found.actions_before[0][0] == pytest.approx(mc.long_run(game, policy).sum(axis=(0, 2)))
    assert found.gain == pytest.approx(0, abs=1e-9)  # A player who mixes is indifferent.
    with pytest.raises(ValueError, match="cannot play 'send' in state 1"):
        mc.impulse_response(game, policy, 0, "send", start=1)
    assert mc.impulse_response(game, policy, 0, "send").rewards[0] == pytest.approx([0, 3])


def plain_rewards(game, policy, forced, steps):
    """Player 0's, from state 0. It plays `forced` at first, unless that is None."""
    (rewards, moves), found = game.to_arrays(), []
    chances = {(0, node): p for node, p in policy.start.items()}
    for t in range(steps):
        h, after, total = t % len(rewards), collections.Counter(), 0.0
        for (s, node), chance in chances.items():
            for told, p in {} if game.spec.terminal[s] else policy.recommend(h, s, node).items():
                played = told if t or forced is None else (forced, *told[1:])
                total += chance * p * rewards[h, s][played][0]
                for k, q in policy.update(h, s, node, told, played).items():
                    for to in np.flatnonzero(moves[h, s][played]).tolist():
                        after[to, k] += chance * p * q * moves[h, s][played][to]
        found, chances = [*found, total], after
    return np.array(found)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [awkward_game, lambda k: endless_game(k).replace(discount=0.5)])
def test_an_automaton_by_a_plain_recursion(make, seed):
    game = make(seed).replace(initial=0)
    policy, action = random_automaton(game, seed), max(game.actions_at(0)[0])
    found = mc.impulse_response(game, policy, 0, action, steps=40, start=0)
    forced, usual = (plain_rewards(game, policy, a, len(found.rewards)) for a in (action, None))
    assert found.rewards[:, 0] == pytest.approx(forced)
    assert found.rewards_before[:, 0] == pytest.approx(usual)
    weights = game.spec.discounts[0] ** np.arange(len(usual))
    assert found.gain == pytest.approx((forced - usual) @ weights, abs=1e-9)


def test_a_product_policys_best_action_gains_what_evaluate_says():
    game = awkward_game(0).replace(initial=0)
    policy = POLICIES["product"](game)
    gains = [mc.impulse_response(game, policy, 0, a).gain for a in game.actions_at(0)[0]]
    assert max(gains) == pytest.approx(mc.evaluate(game, policy).one_step_gains[0, 0, 0])
    with pytest.raises(ValueError, match="not a MixturePolicy"):
        mc.impulse_response(game, POLICIES["mixture"](game), 0, 0)


def test_it_says_when_the_action_is_no_deviation_and_rounding_is_no_gain():
    game = mc.make_game("noisy_dilemma")
    policy = mc.solve_best(game, recommendations="public").policy
    assert "plays that anyway" in str(mc.impulse_response(game, policy, 0, "shirk"))
    at_first = mc.impulse_response(game, policy, 0, "shirk", start="good")
    assert ("anyway" in str(at_first), at_first.gain) == (False, 0)


def test_the_action_is_found_where_each_state_numbers_its_own():
    def actions(s):
        return [[f"wait {s}", "take"][:: 1 if s % 2 else -1]]

    def step(s, joint):
        return [(1, (s + 1) % 200, [s * (joint[0] == "take")])]

    game = mc.TabularGame.from_rule(0, actions, step, horizon=math.inf, discount=0.5)
    waiting = mc.ProductPolicy([np.eye(2)[1 - np.arange(200) % 2]])
    assert game.action_counts == (2,)
    gains = [mc.impulse_response(game, waiting, 0, "take", start=s).gain for s in (7, 8)]
    assert gains == pytest.approx([7, 8])


@pytest.mark.parametrize("order", [1, -1])
def test_a_periodic_policy_is_left_at_every_step_of_its_period(order):
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.9, memory=False)
    taking_turns = np.eye(4)[[0, 3]].reshape(2, 1, 2, 2)[::order]
    found = mc.impulse_response(game, mc.JointPolicy(taking_turns), 0, "defect", steps=3)
    assert found.gain == pytest.approx(0.5)
    assert found.actions[0].tolist() == [[0, 1], [0.5, 0.5], [0.5, 0.5]]
    assert found.rewards[:, 0].tolist() == [-1, -1.5, -1.5]
    first = mc.impulse_response(game, mc.JointPolicy(taking_turns), 0, "defect", start=0)
    assert first.gain == pytest.approx(float(order == 1))
