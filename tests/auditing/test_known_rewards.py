"""Where the range of returns is known, and that the default bound then always holds."""

import math

import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper, parallel_to_aec

import markov_ce as mc
from markov_ce.auditing.known_rewards import known_return_ranges
from markov_ce.play.setup import match_in

from audited_envs import Scaled, always_1


def range_of(env, discount=1.0, max_cycles=None):
    match = match_in(env, {}, max_cycles, "audit")
    return known_return_ranges(match, np.full(len(match.names), discount))


def lottery():
    """Playing safe pays 0. A bet wins 1, or one time in 1,000 loses 1,999, so it is worth −1."""

    def rule(state, actions):
        if actions[0] == "safe":
            return [(1.0, None, [0.0])]
        return [(0.999, None, [1.0]), (0.001, None, [-1999.0])]

    return mc.TabularGame.from_rule("start", lambda state: [["safe", "bet"]], rule, horizon=1)


def betting(env, **options):
    agents = {"player_0": lambda observation, info: 0}
    return mc.audit(env, agents, responder=lambda *_: always_1, episodes=100, **options)


@pytest.mark.parametrize(
    "form",
    [lambda game: game, mc.parallel_env, lambda game: parallel_to_aec(mc.parallel_env(game))],
)
def test_a_loss_too_rare_to_come_up_does_not_make_our_games_exploitable(form):
    report = betting(form(lottery()))
    assert report.gains[0] == 1
    assert report.gaps_lower[0] == 0
    assert not report.approximate


def test_elsewhere_the_verdict_says_what_it_assumes():
    report = betting(BaseParallelWrapper(mc.parallel_env(lottery())))
    said = " ".join(str(report).split())
    assert report.approximate
    assert "can gain by deviating, assuming that no large loss was too rare to come up." in said
    assert "prove" not in said


def test_the_range_goes_by_the_rewards_that_are_paid_and_not_their_means():
    assert range_of(lottery()).tolist() == [[-1999, 1]]


@pytest.mark.parametrize(
    ("horizon", "discount", "max_cycles", "steps"),
    [
        (4, 1.0, None, 4),
        (4, 0.5, None, 1.875),
        (4, 1.0, 2, 2),
        (4, 0.0, 9, 1),
        (math.inf, 1.0, 3, 3),
    ],
)
def test_the_range_follows_the_cut_and_the_discount(horizon, discount, max_cycles, steps):
    game = mc.make_game("prisoners_dilemma", horizon=horizon, discount=0.9)
    expected = np.array([[-3 * steps, 0]] * 2)
    assert range_of(game, discount, max_cycles) == pytest.approx(expected)


def test_an_early_end_is_within_the_range():
    def rule(state, actions):
        return [(0.5, None, [2.0]), (0.5, state, [3.0])]

    game = mc.TabularGame.from_rule("on", lambda state: [["go"]], rule, horizon=5)
    lowest, highest = range_of(game)[0]
    assert lowest <= 2
    assert highest == 15


def test_no_range_is_known_under_a_wrapper():
    env = mc.parallel_env(lottery())
    for wrapped in (Scaled(env), parallel_to_aec(Scaled(env)), BaseWrapper(parallel_to_aec(env))):
        assert range_of(wrapped) is None


def test_a_policy_keeps_the_known_range():
    game = lottery()
    assert not mc.audit(game, mc.solve_lp(game).policy, steps=10, episodes=2).approximate
