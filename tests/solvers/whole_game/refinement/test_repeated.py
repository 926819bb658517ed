"""The polygon of a repeated game, against a worked example and against the general search."""

import math

import numpy as np
import pytest

import markov_ce as mc
from markov_ce.solvers.whole_game.geometry.hulls import distances
from markov_ce.solvers.whole_game.problem.problem import Problem
from markov_ce.solvers.whole_game.refinement import rounds, set_search
from markov_ce.solvers.whole_game.refinement.repeated import equilibrium_polygon, guessed_directions

from games import matrix_game

PUBLIC = {"recommendations": "public", "tolerance": 1e-6}


def polygon(game):
    problem = Problem(game, "credible", "public")
    return problem.units.game_values(equilibrium_polygon(problem, 1e-11))


def random_repeated_game(seed):
    rng = np.random.default_rng(seed)
    payoffs = rng.random((2 + seed % 3, 3 + seed % 2, 2))
    if seed % 2:  # Whole numbers make many points tie.
        payoffs = (4 * payoffs).round()
    return matrix_game(payoffs, math.inf, discount=rng.uniform(0.3, 0.9))


@pytest.mark.usefixtures("interpreted")
def test_the_dilemmas_polygon_has_its_four_known_vertices():
    vertices = polygon(mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.75))
    assert sorted(vertices.round(8).tolist()) == [[-8, -8], [-8, -2], [-4, -4], [-2, -8]]


@pytest.mark.parametrize("seed", range(8))
def test_the_polygon_is_the_set_that_the_search_finds_with_no_guess(seed, monkeypatch):
    game = random_repeated_game(seed)
    guided = mc.payoff_set(game, **PUBLIC).vertices
    monkeypatch.setattr(set_search, "guessed_directions", lambda *_: None)
    known = mc.payoff_set(game, **PUBLIC).vertices
    for vertices in (polygon(game), guided):
        assert bool(len(vertices)) == bool(len(known))
        if len(known):
            assert max(distances(vertices, known).max(), distances(known, vertices).max()) < 1e-6


def test_a_guess_saves_all_rounds_but_one(monkeypatch):
    monkeypatch.setattr(rounds, "_MOST_ROUNDS", 1)
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.75)
    assert mc.payoff_set(game, **PUBLIC).converged


@pytest.mark.parametrize(
    "change", [{"discount": [0.9, 0.5]}, {"monitoring": "states"}, {"horizon": 3}]
)
def test_there_is_no_guess_where_the_method_does_not_hold(change):
    game = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.75).replace(**change)
    assert guessed_directions(Problem(game, "credible", "public"), 1e-3) is None
