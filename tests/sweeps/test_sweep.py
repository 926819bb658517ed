import csv
import pickle
import threading
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas
import psutil
import pytest
from distributed import Client, LocalCluster

import markov_ce as mc

import dying
from games import CHICKEN, matrix_game


def test_the_table_has_each_runs_result_or_its_error(tmp_path):
    games = {
        "=SUM(A1)": matrix_game(
            -1.0 * mc.make_game("chicken").to_arrays()[0][0, 0], player_names=["@é", "b"]
        ),
        "bad": "socer",
    }
    learners = {"log": mc.LogBarrier(), "matching": mc.PredictiveRegretMatching()}
    with ThreadPoolExecutor(1) as pool:
        rows = mc.sweep(
            games, learners=learners, seeds=[1, 2], executor=pool, output=tmp_path / "t.csv"
        )
    direct = mc.solve(games["=SUM(A1)"], learner=learners["matching"], seed=2)
    assert rows[7][:8] == (
        "=SUM(A1)",
        "matching",
        2,
        "b",
        direct.values[1],
        direct.gaps[1],
        True,
        direct.iterations,
    )
    assert [row.error is None for row in rows] == [True] * 8 + [False] * 4
    assert "Did you mean 'soccer'" in rows[-1].error
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        written = list(csv.DictReader(file))
    assert (len(written), written[0]["game"], written[0]["player"]) == (12, "'=SUM(A1)", "'@é")
    assert float(written[0]["value"]) == rows[0].value < 0


@pytest.mark.slow
def test_a_local_process_that_dies_fails_its_own_run_alone():
    rows = mc.sweep({"dies": dying.always, "lives": matrix_game(CHICKEN)}, method=mc.solve_backward)
    assert [(row.game, row.converged) for row in rows] == [("dies", False), *[("lives", True)] * 2]
    assert rows[0].error.startswith("TerminatedWorkerError")


@pytest.mark.slow
def test_a_dask_cluster_survives_a_killed_worker(tmp_path):
    here = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        # Left to themselves, the workers of older Dask serve HTTP on every interface.
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    games = {"killer": partial(dying.once, tmp_path / "died"), "plain": "garnet"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=tmp_path, **here
        ) as cluster,
        Client(cluster) as client,
    ):
        ours = {p.pid for p in [psutil.Process(), *psutil.Process().children(recursive=True)]}
        sockets = [c for c in psutil.net_connections() if c.pid in ours]
        listening = {c.laddr.ip for c in sockets if c.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        rows = mc.sweep(games, seeds=[0, 1], executor=client.get_executor())
    assert (tmp_path / "died").exists()
    assert [row.converged for row in rows] == [True] * 8
    assert [row.value for row in rows[:4]] == [row.value for row in rows[4:]]


def test_bad_arguments_are_refused_before_any_run(tmp_path):
    with pytest.raises(ValueError, match="No such file"):
        mc.sweep(["chicken"], output=tmp_path / "no" / "t.csv")
    with pytest.raises(ValueError, match="no option 'targt_gap'"):
        mc.sweep(["chicken"], targt_gap=1)
    with pytest.raises(ValueError, match="games must be a list"):
        mc.sweep("chicken")


def test_a_run_that_the_executor_refuses_fails_alone():
    class Choosy(ThreadPoolExecutor):
        def submit(self, call, run, arguments, token):
            if arguments[0].game == "aumann":
                raise TypeError("cannot pickle it")
            return super().submit(call, run, arguments, token)

    rows = mc.sweep(["aumann", "chicken"], executor=Choosy(1))
    assert [row.error for row in rows] == ["TypeError: cannot pickle it", None, None]


def test_methods_with_no_learner_and_a_table_that_is_there_already(tmp_path):
    (file := tmp_path / "t.csv").write_text("older\n")
    for method, options in [(mc.v_learning, {"episodes": 5}), (mc.solve_lp, {})]:
        rows = mc.sweep(
            ["chicken"], method=method, executor=ThreadPoolExecutor(1), output=file, **options
        )
        assert [(row.learner, row.error) for row in rows] == [("", None)] * 2
    assert (len(file.read_text().splitlines()), list(tmp_path.iterdir())) == (3, [file])
    with pytest.raises(ValueError, match="no option 'learner'"):
        mc.sweep(["chicken"], method=mc.solve_lp, learners=[mc.LogBarrier()])


def test_a_cancelled_run_loses_no_other():
    class Cancelling(ThreadPoolExecutor):
        def submit(self, call, run, arguments, token):
            if arguments[0].game != "shapley":
                return super().submit(call, run, arguments, token)
            (future := Future()).cancel()
            return future

    rows = mc.sweep(["chicken", "shapley"], method=mc.solve_lp, executor=Cancelling(1))
    assert [(row.error or "")[:14] for row in rows] == ["", "", "CancelledError"]


def random_game():
    return matrix_game(np.random.default_rng().random((2, 2, 2)))


def test_equal_runs_on_dask_are_all_made_and_named_apart():
    options = {"processes": False, "n_workers": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(host="127.0.0.1", protocol="tcp", **options) as client:
        rows = mc.sweep([random_game] * 3, method=mc.solve_lp, executor=client.get_executor())
    assert len({row.value for row in rows}) == 6
    assert [row.game[-3:] for row in rows[::2]] == ["me>", " #2", " #3"]


def test_runs_on_threads_are_quiet_and_leave_the_warnings_as_they_were():
    both, filters = threading.Barrier(2, timeout=60), list(warnings.filters)

    def missing(game, seed):
        both.wait()
        return mc.solve(game, target_gap=1e-9, max_iterations=2)

    with ThreadPoolExecutor(2) as pool:
        rows = mc.sweep(["chicken"], methods={"a": missing}, seeds=[0, 1], executor=pool)
    assert [(row.converged, row.error) for row in rows] == [(False, None)] * 4
    assert warnings.filters == filters
    with pytest.warns(mc.ConvergenceWarning):
        mc.solve(mc.make_game("chicken"), target_gap=1e-9, max_iterations=2)


def test_a_grid_of_arguments_gives_typed_columns_and_bounds(tmp_path):
    rows = mc.sweep(
        "noisy_dilemma",
        grid={"discount": np.array([0.5, 0.8]), "monitoring": ["states", "actions"]},
        method=mc.solve_best,
        recommendations="public",
        output=tmp_path / "rows.csv",
        executor=ThreadPoolExecutor(1),
    )
    assert pickle.loads(pickle.dumps(rows)) == rows
    assert all(isinstance(row, mc.Row) and type(row.discount) is float for row in rows)
    table = pandas.DataFrame(rows)[::2]
    assert (table.objective_value * (1 - table.discount)).tolist() == pytest.approx([0, 4, 3.5, 4])
    assert (table.objective_bound >= table.objective_value).all()
    assert (
        pandas.read_csv(tmp_path / "rows.csv").monitoring[::2].tolist() == table.monitoring.tolist()
    )


def test_a_grid_keeps_its_columns_apart_and_a_bad_argument_fails_only_its_run():
    def make(seed, states):
        return mc.make_game("garnet", seed=seed, states=states, horizon=1)

    with ThreadPoolExecutor(1) as pool:
        rows = mc.sweep(
            make, grid={"seed": [3], "states": [0, 4]}, method=mc.solve_lp, executor=pool
        )
    found = [(row.game, row.seed, row.game_seed, row.states, row.converged) for row in rows[:2]]
    assert found == [("make", None, 3, 0, False), ("make", None, 3, 4, True)]


@pytest.mark.parametrize(
    ("games", "options", "message"),
    [
        (lambda discount: None, {}, r"\['discont'\] does not fit"),
        (mc.make_game("chicken"), {}, "such as game.replace"),
        ("chicken", {"method": "best"}, "must be a solver"),
    ],
)
def test_a_grid_or_a_method_that_cannot_run_is_refused_at_once(games, options, message):
    with pytest.raises(ValueError, match=message):
        mc.sweep(games, grid={"discont": [0.5]}, **options)


def test_rows_name_the_shocks_that_they_are_for():
    with ThreadPoolExecutor(1) as pool:
        options = {"method": mc.solve_nash, "executor": pool}
        shocked = mc.sweep(["chicken"], shocks="logit", scale=0.5, **options)
        plain = mc.sweep(["chicken"], **options)
    assert [row.shocks for row in shocked + plain] == ["logit shocks of scale 0.5"] * 2 + [None] * 2
