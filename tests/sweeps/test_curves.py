from concurrent.futures import ThreadPoolExecutor
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest

import markov_ce as mc

from games import catalogue_game

METHODS = {
    "=solve": partial(mc.solve, target_gap=0, max_iterations=6),
    "Q": partial(mc.independent_q, episodes=8),
}


@pytest.fixture(autouse=True)
def closing():
    yield
    plt.close("all")


def swept(methods, **options):
    with ThreadPoolExecutor(1) as pool:
        return mc.sweep(["garnet"], methods=methods, executor=pool, progress=False, **options)


def test_a_sweep_has_each_recorded_point_of_each_method():
    rows = swept(METHODS, seeds=[1, 2], curves=True)
    assert len(rows) == 2 * 2 * (6 + 4)
    direct = METHODS["Q"](catalogue_game("garnet"), seed=2)
    curve = [row for row in rows if (row.method, row.seed, row.player) == ("Q", 2, "player_1")]
    assert [(row.iterations, row.env_steps) for row in curve] == [(1, 5), (2, 10), (4, 20), (8, 40)]
    assert [row.gap for row in curve] == direct.history.gaps[:, 1].tolist()
    assert swept(METHODS, seeds=[2])[-1]._replace(seconds=0) == curve[-1]._replace(seconds=0)
    assert rows[0].env_steps is None


def test_a_method_gets_the_seed_only_if_there_is_one_and_it_takes_one():
    seen = []

    def uniform(game, **options):
        seen.append(options)
        return mc.ProductPolicy(
            [oracle.seat.uniform() for oracle in mc.make_oracles(game).values()]
        )

    rows = swept({"own": uniform, "LP": mc.solve_lp}, seeds=[None, 3])
    assert seen == [{}, {"seed": 3}]
    assert [row.converged for row in rows] == [False] * 4 + [True] * 4
    with pytest.raises(ValueError, match=r"functools\.partial"):
        swept(METHODS, target_gap=1)


@pytest.mark.slow
def test_a_lambda_reaches_a_local_process():
    game = catalogue_game("chicken")
    [row, _] = mc.sweep([game], methods={"own": lambda game: mc.solve(game)})
    with ThreadPoolExecutor(1) as pool:
        [old, _] = mc.sweep([game], executor=pool)
    assert (row.gap, row.error) == (old.gap, None)


def drawn(ax):
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    return dict(zip(labels, (line.get_xydata().tolist() for line in ax.lines), strict=True))


@pytest.mark.parametrize("y", ["gap", "welfare"])
def test_the_curve_is_the_median_from_rows_dicts_or_a_file(y, tmp_path):
    rows = swept(METHODS, seeds=range(5), curves=True, output=tmp_path / "t.csv")
    runs = [METHODS["Q"](catalogue_game("garnet"), seed=seed).history for seed in range(5)]
    by_seed = [run.gaps.max(axis=1) if y == "gap" else run["values"].sum(axis=1) for run in runs]
    curves = drawn(ax := mc.plot_curves(rows, y=y))
    assert list(curves) == ["=solve", "Q"]
    assert curves["Q"] == np.c_[[1, 2, 4, 8], np.median(by_seed, axis=0)].tolist()
    band = ax.collections[1].get_paths()[0].vertices
    assert set(band[band[:, 0] == 8, 1]) == set(np.quantile(by_seed, [0.25, 0.75], axis=0)[:, -1])

    text = (tmp_path / "t.csv").read_text("utf-8-sig")
    (tmp_path / "european.csv").write_text("Runs\n\n" + text.replace(",", ";").replace(".", ","))
    for same in ([row._asdict() for row in rows], tmp_path / "t.csv", tmp_path / "european.csv"):
        assert drawn(mc.plot_curves(same, y=y)) == curves


def test_a_users_rows_join_and_runs_of_unequal_length_are_aligned():
    points = [(0, 10, 4.0), (0, 30, 2.0), (1, 20, 5.0), (1, 40, 1.0), (1, 60, 0.0)]
    typed = [{"method": "PPO", "seed": s, "env_steps": t, "gap": gap} for s, t, gap in points]
    with pytest.warns(UserWarning, match="=solve: no env_steps"):
        curves = drawn(mc.plot_curves([*swept(METHODS, curves=True), *typed], x="env_steps"))
    assert list(curves) == ["Q", "PPO"]
    assert curves["PPO"] == [[20, 4], [30, 2.5], [40, 1.5], [60, 1]]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "there are none"),
        ([1], {}, "Give the rows of a sweep"),
        ([{"method": "a", "iterations": 1, "gap": "big"}], {}, "gap is 'big'"),
        ([], {"y": "gaps"}, "Did you mean 'gap'"),
        ("missing.csv", {}, "missing.csv"),
    ],
)
def test_what_cannot_be_drawn_is_refused(rows, options, message):
    with pytest.raises(ValueError, match=message):
        mc.plot_curves(rows, **options)


def test_rows_that_cannot_be_told_apart_are_refused_unless_they_agree():
    rows = [{"method": "own", "iterations": 1, "gap": gap} for gap in (1, 1, 2)]
    assert mc.plot_curves(rows[:2]).lines[0].get_ydata().tolist() == [1]
    with pytest.raises(ValueError, match="Two rows of own differ at iterations 1"):
        mc.plot_curves(rows)
