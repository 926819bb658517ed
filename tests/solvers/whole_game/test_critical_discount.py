"""The least patience that sustains an objective, against its textbook values."""

import math

import numpy as np
import pytest

import markov_ce as mc
from markov_ce.solvers.whole_game.feasible import best_of_any_play
from markov_ce.solvers.whole_game.model import Model

from games import awkward_game, endless_game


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


@pytest.mark.slow
def test_no_patience_may_be_needed_or_enough():
    noisy = mc.make_game("noisy_dilemma")
    assert mc.critical_discount(noisy, value=0) == (0, 0)
    assert mc.critical_discount(noisy, recommendations="public") == (0.999, 1)
    assert mc.critical_discount(mc.make_game("prisoners_dilemma", horizon=3)) == (0.999, 1)


@pytest.mark.slow
def test_the_default_value_follows_the_objective():
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.9)
    assert mc.critical_discount(game, objective="egalitarian") == pytest.approx([0.5] * 2, abs=2e-3)
    assert mc.critical_discount(game, objective=[-1, -1]) == (0, 0)


def test_a_search_that_is_cut_short_warns_and_keeps_a_true_bracket():
    with pytest.warns(mc.ConvergenceWarning, match="could not decide"):
        low, high = mc.critical_discount(mc.make_game("bertrand", horizon=300), time_limit=0)
    assert (low, high) == (0, 1)


def test_no_search_begins_after_the_time_limit():
    with pytest.warns(mc.ConvergenceWarning, match="could not decide"):
        assert mc.critical_discount(mc.make_game("pricing"), time_limit=0) == (0, 1)


@pytest.mark.parametrize(
    "game", [awkward_game(0), endless_game(1), mc.make_game("pricing", prices=3)]
)
def test_the_best_of_any_play_is_a_planners_value(game):
    game, weights = game.replace(discount=0.7), np.array([1.0, 3.0])
    (rewards, moves), values = game.to_arrays(), np.zeros(game.num_states)
    for h in reversed(range(min(game.horizon, 100))):
        h, is_played = h % len(rewards), moves[0].any(axis=-1)
        q = np.where(is_played, rewards[h] @ weights + 0.7 * moves[h] @ values, -np.inf)
        values = np.where(game.spec.terminal, 0, q.max(axis=(1, 2)))
    found = best_of_any_play(Model(game, "credible", "private"), weights[None, None], math.inf)
    assert found == pytest.approx(game.initial @ values)
