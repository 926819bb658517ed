"""Methods that yield their policies."""

import math
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

import markov_ce as mc

from games import CHICKEN, catalogue_game, matrix_game

UNIFORM = mc.ProductPolicy(np.full((2, 1, 1, 2), 0.5))


def swept(method, game=None, **options):
    games = [game or matrix_game(CHICKEN)]
    with ThreadPoolExecutor(1) as pool:
        return mc.sweep(games, methods={"own": method}, executor=pool, progress=False, **options)


def chicken_by_hand(p):
    """A player's value and gap, if both swerve with the chance `p`."""
    swerving = 6 * p + 2 * (1 - p)
    daring = 7 * p
    value = p * swerving + (1 - p) * daring
    return value, max(swerving, daring) - value


class Changing:
    """A policy that plays whatever its tables hold at the moment."""

    def __init__(self, tables):
        self.tables = tables

    def actor(self, player, seed):
        return mc.ProductPolicy(self.tables).actor(player, seed)

    def graph(self, game):
        return mc.ProductPolicy(self.tables).graph(game)


@pytest.mark.parametrize("curves", [True, False])
@pytest.mark.parametrize("form", ["array", "list", "new policy", "same policy"])
def test_each_policy_is_evaluated_as_it_was_when_yielded(form, curves):
    chances = {0: 0.0, 1: 0.25, 10: 2 / 3}

    def rule(game):
        tables = np.empty((2, 1, 1, 2))
        same = {"array": tables, "list": list(tables), "same policy": Changing(tables)}
        for t, p in chances.items():
            tables[:] = p, 1 - p
            yield t, same[form] if form in same else mc.ProductPolicy(tables)
        tables[:] = 1, 0

    rows = swept(rule, curves=curves)
    shown = list(chances) if curves else [10]
    assert [row.iterations for row in rows] == np.repeat(shown, 2).tolist()
    for row in rows:
        assert (row.value, row.gap) == pytest.approx(chicken_by_hand(chances[row.iterations]))
        assert (row.converged, row.error) == (row.iterations == 10, None)


@pytest.mark.parametrize("local", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_seeded_curves_reach_the_file_and_the_picture(local, tmp_path):
    def random_rule(game, seed):  # Another process could not import it from this module.
        rng = np.random.default_rng(seed)
        for t in (1, 2, 4):
            yield t, [rng.dirichlet(np.ones(2), (1, 1))] * 2

    with ThreadPoolExecutor(1) as pool:
        rows = mc.sweep(
            [matrix_game(CHICKEN)],
            method=random_rule,
            seeds=range(3),
            curves=True,
            measure=lambda solution: {"swerves": solution.policy.tables[0][0, 0, 0]},
            executor=None if local else pool,
            output=tmp_path / "t.csv",
            progress=False,
        )
    chances = [[tables[0][0, 0, 0] for _, tables in random_rule(None, seed)] for seed in range(3)]
    for y, expected in [("gap", np.vectorize(chicken_by_hand)(chances)[1]), ("swerves", chances)]:
        for source in (rows, tmp_path / "t.csv"):
            [line] = mc.plot_curves(source, y=y, ax=Figure().subplots()).lines
            assert line.get_xdata().tolist() == [1, 2, 4]
            assert line.get_ydata() == pytest.approx(np.median(expected, axis=0))


def test_seconds_count_the_methods_work_alone(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr("markov_ce.sweeps.points.time", clock)

    def rule(game):
        for t in (1, 2, 3):
            clock.now += 1
            yield t, UNIFORM

    def slow_measure(solution):
        clock.now += 100
        return {}

    rows = swept(rule, curves=True, measure=slow_measure)
    assert [row.seconds for row in rows[::2]] == [1, 2, 3]


def test_a_solver_within_a_generator_does_not_warn():
    def rule(game):
        yield 2, mc.solve(game, target_gap=1e-9, max_iterations=2).policy

    assert [(row.converged, row.error) for row in swept(rule)] == [(False, None)] * 2


def test_a_partially_observable_game_has_curves_too(tmp_path):
    game = catalogue_game("kuhn_poker")
    solution = mc.solve_nash(game)

    def save(found):
        found.save(tmp_path / "s.h5")
        return {}

    rows = swept(lambda game: iter([(5, solution.policy)]), game, measure=save)
    assert [row.value for row in rows] == pytest.approx([-1 / 18, 1 / 18], abs=solution.gaps.sum())
    assert mc.load_solution(tmp_path / "s.h5").iterations == 5


def test_a_measured_policy_is_a_solution_that_can_be_saved(tmp_path):
    game = matrix_game(CHICKEN, math.inf, discount=0.5)
    policies = [np.full((2, 3, 1, 2), 0.5), mc.solve_best(game).policy]

    def reopened(solution):
        solution.save(tmp_path / "s.h5")
        saved = mc.load_solution(tmp_path / "s.h5")
        assert str(saved) == str(solution)
        return {"period": saved.period, "first": saved.state_values.flat[0]}

    rows = swept(lambda game: enumerate(policies), game, curves=True, measure=reopened)
    assert [(row.period, row.error) for row in rows[::2]] == [(3, None), (None, None)]
    assert rows[0].first == pytest.approx(2 * chicken_by_hand(0.5)[0])


@pytest.mark.parametrize(
    ("yields", "message"),
    [
        ([], "yielded nothing"),
        ([UNIFORM], "must yield (iterations, policy), not ProductPolicy"),
        ([(UNIFORM, 1)], "must yield (iterations, policy)"),
        ([(1, UNIFORM, 0.5)], "must yield (iterations, policy)"),
        ([(0.5, UNIFORM)], "must be a whole number of at least 0, not 0.5"),
        ([(2, UNIFORM), (2, UNIFORM)], "iteration 2 after iteration 2"),
        ([(1, UNIFORM), (7, None)], "iteration 7 cannot be evaluated. A NoneType is no policy"),
        ([(3, np.full((2, 1, 1, 2), np.nan))], "iteration 3 cannot be evaluated. tables[0] gives"),
    ],
)
def test_a_bad_yield_fails_its_run_and_says_why(yields, message):
    [row] = swept(lambda game: iter(yields), curves=True)
    assert message in row.error
