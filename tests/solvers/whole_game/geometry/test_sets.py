"""The supports of hulls and the tour of the directions, against plain NumPy."""

import numpy as np
import pytest

from markov_ce._support.kernels import tiered_kernel
from markov_ce.solvers.whole_game.geometry.directions import Directions
from markov_ce.solvers.whole_game.geometry.polytopes import new_corner
from markov_ce.solvers.whole_game.geometry.sets import hulls, support


@tiered_kernel
def second_support(sets, vector, point, corner):
    return support(sets, 1, vector, point, 0.0, corner)


def unit_vectors(rng, count, players):
    vectors = rng.normal(size=(count, players))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("players", [2, 3, 5])
@pytest.mark.parametrize("count", [12, 100])
def test_a_hulls_support_is_that_of_its_farthest_point(players, count):
    rng = np.random.default_rng([players, count])
    directions = Directions.shared(unit_vectors(rng, count, players), 2)
    sets = hulls(directions, rng.normal(size=(2 * count, players)) - 5)
    point = np.zeros(players + 1)
    for vector in [*rng.normal(size=(20, players + 1)), np.zeros(players + 1)]:
        heights = vector @ sets.columns[:, count:]
        most, index = second_support(sets, vector, point, new_corner(players, count))
        assert most == pytest.approx(heights.max())
        assert index == count + heights.argmax()
        assert point.tolist() == sets.columns[:, index].tolist()


@pytest.mark.parametrize("players", [2, 3, 4])
def test_a_tour_takes_short_steps_through_each_states_directions(players):
    directions = Directions.shared(unit_vectors(np.random.default_rng(0), 2000, players), 2)
    assert sorted(directions.tour[2000:]) == list(range(2000, 4000))
    steps = np.diff(directions.vectors[directions.tour[2000:]], axis=0)
    assert np.linalg.norm(steps, axis=1).mean() < 0.3  # In a random order it is over 1.
