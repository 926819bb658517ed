"""Polygons and polytopes, against a linear program and against Qhull."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import HalfspaceIntersection

from markov_ce.solvers.whole_game.geometry.differences import bisectors
from markov_ce.solvers.whole_game.geometry.directions import Directions, WantedDirections, axes
from markov_ce.solvers.whole_game.geometry.hulls import distances
from markov_ce.solvers.whole_game.geometry.outer import OuterSets

ROUNDING = 1e-14
STATE = np.zeros(1, np.int64)


def around(points, rng, extra=12, slack=0.0):
    """Cuts in random directions, which clear the points by up to `slack`."""
    players = points.shape[1]
    normals = rng.normal(size=(extra, players))
    normals = np.vstack([axes(players), normals / np.linalg.norm(normals, axis=1)[:, None]])
    bounds = (points @ normals.T).max(axis=0) + ROUNDING + slack * rng.random(len(normals))
    return OuterSets(Directions.shared(normals, 1), bounds, ROUNDING)


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("point_count", [1, 2, 8])
@pytest.mark.parametrize("slack", [0.0, 0.5])
def test_a_support_is_the_value_of_its_linear_program(players, point_count, slack):
    rng = np.random.default_rng([players, point_count])
    outer = around(rng.normal(size=(point_count, players)), rng, slack=slack)
    normals, vectors = outer.directions.vectors, rng.normal(size=(6, players))
    found = outer.supports(STATE.repeat(6), vectors)
    for vector, bound, cuts, weights in zip(vectors, *found, strict=True):
        known = -linprog(-vector, normals, outer.bounds + 1e-12, bounds=(None, None)).fun
        assert bound == pytest.approx(known, abs=1e-8)
        assert weights.min() >= 0
        assert weights @ normals[cuts] == pytest.approx(vector, abs=1e-9)


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_corners_are_those_of_the_cuts(players, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(8, players))
    outer = around(points, rng, extra=30, slack=0.3)
    inside = np.tile(points.mean(axis=0), (len(outer.bounds), 1))
    _, corners = outer.corners(np.ones(1, bool), inside, 1e-9)
    halfspaces = np.c_[outer.directions.vectors, -outer.bounds]
    known = HalfspaceIntersection(halfspaces, inside[0]).intersections
    apart = np.linalg.norm(corners[:, None] - known, axis=2)
    assert max(apart.min(axis=0).max(), apart.min(axis=1).max()) < 1e-9
    assert distances(corners, points).max() < 1e-12


def test_cuts_that_are_nearly_parallel_keep_their_digits():
    angles = 0.7 + 1e-11 * np.arange(4)
    normals = np.vstack([axes(2), np.c_[np.cos(angles), np.sin(angles)]])
    point = np.array([0.3, -0.2])
    outer = OuterSets(Directions.shared(normals, 1), normals @ point + ROUNDING, ROUNDING)
    vector = np.array([[np.cos(0.7 + 1.5e-11), np.sin(0.7 + 1.5e-11)]])
    assert outer.supports(STATE, vector).bounds == pytest.approx(vector @ point, abs=1e-13)


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize("size", [1.0, 1e9])
@pytest.mark.parametrize(("miss", "is_empty"), [(1e-15, False), (1e-6, True)])
def test_a_set_is_empty_only_by_a_margin(players, size, miss, is_empty):
    rng = np.random.default_rng(players)
    tight = around(size * rng.uniform(1, 2, (1, players)), rng)
    outer = OuterSets(tight.directions, tight.bounds - miss * size, ROUNDING)
    assert outer.with_empty_marked().sets.is_empty[0] == is_empty


@pytest.mark.parametrize("players", [3, 4])
@pytest.mark.parametrize("point_count", [2, 8, 60])
@pytest.mark.parametrize("slack", [0.0, 0.1])
def test_a_fan_finds_the_supports_that_the_corners_have(players, point_count, slack):
    """With no slack many cuts meet at each point."""
    rng = np.random.default_rng([players, point_count])
    points = rng.normal(size=(point_count, players))
    outer = around(points, rng, extra=100, slack=slack)
    normals = outer.directions.vectors
    vectors = np.vstack([rng.normal(size=(200, players)), normals, np.zeros(players)])
    found = outer.supports(STATE.repeat(len(vectors)), vectors)
    assert len(outer.indexed_sets.fans.cuts) > 0

    halfspaces = np.c_[normals, -outer.bounds]
    corners = HalfspaceIntersection(halfspaces, points.mean(axis=0)).intersections
    assert found.bounds == pytest.approx((vectors @ corners.T).max(axis=1), abs=1e-10)
    assert found.weights.min() >= 0
    explained = np.einsum("km,kmi->ki", found.weights, normals[found.cuts])
    assert explained == pytest.approx(vectors, abs=1e-12)


def test_flat_small_and_empty_sets_have_no_fan_beside_one_that_has():
    rng = np.random.default_rng(0)
    solid = rng.normal(size=(8, 3))
    by_state = [solid * [1, 1, 0], solid, solid, solid + 5]
    parts = [around(own, rng, extra) for own, extra in zip(by_state, [80, 5, 80, 80], strict=True)]
    parts[2].bounds[:] = np.nan
    states = np.arange(4).repeat([len(part.bounds) for part in parts])
    normals = np.vstack([part.directions.vectors for part in parts])
    bounds = np.concatenate([part.bounds for part in parts])
    outer = OuterSets(Directions.of(states, normals, 4), bounds, ROUNDING)
    assert (np.diff(outer.indexed_sets.fans.starts) > 0).tolist() == [False, False, False, True]
    # Each cut touches its set, so it is its own direction's support.
    found = outer.supports(states.repeat(2), normals.repeat(2, axis=0))
    assert found.bounds == pytest.approx(bounds.repeat(2), abs=1e-10, nan_ok=True)


def test_a_corners_bisectors_lie_halfway_to_its_two_cuts():
    square = OuterSets(Directions.shared(axes(2), 1), np.ones(4), ROUNDING)
    wanted = WantedDirections(STATE, 7 * np.array([[np.cos(0.4), np.sin(0.4)]]), np.ones(1))
    across, up = bisectors(square, wanted).vectors.T
    assert sorted(np.arctan2(up, across)) == pytest.approx([0.2, 0.2 + np.pi / 4])
