"""The least patience that sustains an objective, against its textbook values."""

import math

import pytest

import markov_ce as mc


@pytest.mark.parametrize(
    ("name", "options", "value", "known"),
    [
        ("bertrand", {"sizes": 1}, None, 1 - 0.25 / (2 * 0.2475)),
        ("noisy_dilemma", {}, 3.5, 1 / 1.7),
        ("bertrand", {"firms": 3, "sizes": 1}, None, 1 - 0.25 / (3 * 0.2475)),
        ("prisoners_dilemma", {"horizon": math.inf, "discount": 0.1}, None, 0.5),
    ],
)
def test_the_bracket_holds_the_textbook_value(name, options, value, known):
    game = mc.make_game(name, **options)
    low, high = mc.critical_discount(game, value=value, recommendations="public")
    assert high - 1e-4 <= low <= known <= high


def test_no_patience_may_be_needed_or_enough():
    noisy = mc.make_game("noisy_dilemma")
    assert mc.critical_discount(noisy, value=0) == (0, 0)
    assert mc.critical_discount(noisy, recommendations="public") == (0.999, 1)
    assert mc.critical_discount(mc.make_game("prisoners_dilemma", horizon=3)) == (0.999, 1)


def test_the_default_value_follows_the_objective():
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.9)
    assert mc.critical_discount(game, objective="egalitarian") == pytest.approx([0.5] * 2, abs=2e-3)
    assert mc.critical_discount(game, objective=[-1, -1]) == (0, 0)


def test_a_search_that_is_cut_short_warns_and_keeps_a_true_bracket():
    with pytest.warns(mc.ConvergenceWarning, match="could not decide"):
        low, high = mc.critical_discount(mc.make_game("bertrand", horizon=300), time_limit=0)
    assert (low, high) == (0, 1)
