import csv
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas
import pytest
from matplotlib.figure import Figure

import markov_ce as mc
from markov_ce.storage.sweep_file import SweepFile


def swept(games=("chicken",), **options):
    with ThreadPoolExecutor(1) as pool:
        return mc.sweep(games, executor=pool, progress=False, **options)


def written(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_columns_follow_the_grids_in_the_rows_and_the_file(tmp_path):
    def measure(solution):
        return {"total": solution.values.sum(), "mean value": solution.values.mean()}

    grid = {"horizon": [1, 0, 2]}
    rows = swept(grid=grid, method=mc.solve_lp, measure=measure, output=tmp_path / "t.csv")
    assert pickle.loads(pickle.dumps(rows)) == rows
    assert (type(rows[0].total), rows[2].total) == (float, None)
    assert "mean value=5.2" in repr(rows[0])
    for table in (pandas.DataFrame(rows), pandas.read_csv(tmp_path / "t.csv")):
        assert list(table) == [*mc.Row._fields, "horizon", "total", "mean value"]
        np.testing.assert_allclose(table["mean value"], [5.25, 5.25, np.nan, 10.5, 10.5])


def test_text_stays_text(tmp_path):
    cells = {"=name": "=1+1", "code": "007", "note": 'a;b,"c"\né', "long": np.arange(2000) / 3}
    [row, _] = swept(method=mc.solve_lp, measure=lambda _: cells, output=tmp_path / "t.csv")
    thirds = [k / 3 for k in range(2000)]
    assert row[-4:] == ("=1+1", "007", cells["note"], thirds)
    stored = list(written(tmp_path / "t.csv")[0].items())[-4:]
    assert stored[:3] == [("'=name", "'=1+1"), ("code", "007"), ("note", cells["note"])]
    assert stored[3] == ("long", str(thirds))
    assert len(mc.plot_curves(tmp_path / "t.csv", ax=Figure().subplots()).lines) == 1


def test_the_default_method_keeps_its_policy_and_only_its_last_point_is_measured():
    def measure(solution):
        return {"rounds": len(solution.policy.iterates), "welfare": -1}

    rows = swept(max_iterations=3, target_gap=0, curves=True, measure=measure)
    assert [row.rounds for row in rows[::2]] == [None, None, 3]
    [line] = mc.plot_curves(rows, y="welfare", ax=Figure().subplots()).lines
    assert line.get_ydata()[-1] == rows[-1].value + rows[-2].value


def test_a_returned_policy_is_measured_and_a_measure_may_reuse_its_dict():
    shared = {"seen": []}

    def measure(solution):
        shared["seen"].append(solution.values[0].item())
        return shared

    def playing(action, game):
        return mc.ProductPolicy([np.eye(2)[None, [action]]] * 2)

    methods = {"swerve": partial(playing, 0), "dare": partial(playing, 1)}
    rows = swept(methods=methods, measure=measure)
    assert [(row.seen, row.iterations) for row in rows[::2]] == [([6], None), ([6, 0], None)]


def test_a_measure_that_raises_loses_no_result():
    rows = swept(method=mc.solve_lp, measure=lambda solution: {}["typo"])
    assert [row.error for row in rows] == ["measure raised KeyError: 'typo'"] * 2
    assert rows[0].value == pytest.approx(5.25)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ({"a": 1}, "measure must be a function"),
        (lambda _: 3.5, "must give a dict"),
        (lambda _: None, "must give a dict"),
        (lambda _: {0: 1}, "the key 0"),
        (lambda _: {"gap": 1}, "the table has 'gap' already"),
        (lambda _: {"Env steps": 1}, "the table has 'env_steps' already"),
        (lambda _: {"horizon": 1}, "the table has 'horizon' already"),
        (lambda _: {"a": 1, "A": 2}, "the table has 'a' already"),
    ],
)
def test_a_bad_measure_is_refused(measure, message):
    with pytest.raises(ValueError, match=message):
        swept(grid={"horizon": [1]}, method=mc.solve_lp, measure=measure)


def test_an_unfinished_file_is_a_whole_table_as_its_columns_grow(tmp_path):
    with SweepFile(tmp_path / "t.csv", ["method"]) as table:
        table.add([{"method": "failed"}])
        table.add([{"method": "a", "x": 1}])
        table.add([{"method": "b", "y": 2}])
        table.add([{"method": "c", "y": 3, "x": 4}])
        text = (tmp_path / "t.csv").read_text("utf-8-sig")
    assert text.split() == ["method,x,y", "failed,,", "a,1,", "b,,2", "c,4,3"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_sweep_that_stops_early_ends_its_processes_quietly():
    with pytest.raises(ValueError, match="measure must give a dict"):
        mc.sweep(["chicken"] * 50, method=mc.solve_lp, measure=lambda solution: None)
