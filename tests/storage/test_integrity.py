"""A certificate belongs to one policy, and a finished result is never lost."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

import markov_ce as mc
from markov_ce.cli.app import app
from markov_ce.solvers.core.run import interrupted_by
from markov_ce.storage import hdf5

from games import awkward_game, catalogue_game, run

DATA = Path(__file__).parents[1] / "data"


def content(solution):
    found = mc.evaluate(solution.game, solution.policy)
    return str(solution), solution.settings, found.state_values.tobytes(), solution.game.states


@pytest.mark.parametrize(
    ("path", "attribute", "changed"),
    [
        ("/", "stop_reason", "target"),
        ("game", "horizon", 2),
        (
            "game/names",
            None,
            '{"players": ["a", "b"], "states": 4, "actions": [3, 2], "state_actions": null}',
        ),
        ("settings", None, "{}"),
        ("gaps", None, np.zeros(2)),
        ("policy/iterates/0", None, None),
    ],
)
def test_any_change_to_what_was_saved_is_refused(path, attribute, changed, tmp_path):
    run(awkward_game(0), 3).save(file := tmp_path / "s.h5")
    with h5py.File(file, "r+") as opened:
        if attribute:
            opened[path].attrs[attribute] = changed
        else:  # The rounds in reverse are still a policy, but not the one that was certified.
            opened[path][()] = opened[path][()][::-1] if changed is None else changed
    with pytest.raises(ValueError, match=r"damaged .* fails its checksum"):
        mc.load_solution(file)


@pytest.mark.parametrize(
    "file", ["version_1/polymatrix.h5", "version_1/mixture.h5", "version_2/automaton.h5"]
)
def test_a_users_own_notes_in_a_file_are_passed_over(file, tmp_path):
    with h5py.File(copy := shutil.copy(DATA / file, tmp_path), "r+") as opened:
        for group in (opened, opened["game"], opened["game/legal"], opened["policy"]):
            group.attrs["seeds"], group["mean"], group["more/curve"] = [1, 2], 0.5, np.ones(3)
    assert content(mc.load_solution(copy)) == content(mc.load_solution(DATA / file))


@pytest.mark.parametrize("file", sorted(DATA.glob("version_[23]/*.h5")), ids=lambda file: file.stem)
def test_stored_files_open_and_hold_what_they_claim(file):
    if isinstance(solution := mc.load_solution(file), mc.PayoffSet):
        for values in solution.vertices:
            found = mc.evaluate(solution.game, solution.policy(values))
            assert found.values == pytest.approx(values, abs=1e-6)
            assert found.gap <= solution.gap
        assert len(solution.vertices) > 1
        return
    found = mc.evaluate(solution.game, solution.policy)
    if solution.method == "solve" and solution.period:
        # Rewards lie in [0, 1] and the discount is 1/2, so half the tail is at most this.
        assert solution.state_values == pytest.approx(found.state_values, abs=0.5**solution.period)
        assert (found.gaps <= solution.gaps).all()
        return
    np.testing.assert_allclose(
        [found.values, found.gaps], [solution.values, solution.gaps], atol=1e-9
    )


def test_a_run_of_version_2_resumes(tmp_path):
    shutil.copytree(DATA / "version_2" / "mixture.run", tmp_path / "run")
    game = mc.load_solution(DATA / "version_2" / "mixture.h5").game
    resumed = run(game, 6, checkpoint=tmp_path / "run", resume=True)
    np.testing.assert_allclose(resumed.gaps, run(game, 6).gaps, atol=1e-10)


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_with_a_zeroed_chunk_is_refused(version, tmp_path):
    folder = shutil.copytree(DATA / f"version_{version}" / "mixture.run", tmp_path / "run")
    for chunk in folder.glob("rounds*"):
        chunk.write_bytes(bytes(chunk.stat().st_size))
    game = mc.load_solution(DATA / f"version_{version}" / "mixture.h5").game
    learner = [mc.LogBarrier(), mc.PredictiveRegretMatching()] if version == 1 else mc.LogBarrier()
    with pytest.raises(ValueError, match="is damaged"):
        run(game, 8, learner=learner, checkpoint=folder, resume=True)


@pytest.mark.parametrize("least", [0, 10**6], ids=["mapped", "copied"])
def test_a_policy_never_plays_what_another_run_wrote_in_its_place(least, tmp_path, monkeypatch):
    monkeypatch.setattr("markov_ce.storage.folder.CHUNK_BYTES", 100)
    monkeypatch.setattr("markov_ce.storage.mapped.CHUNK_BYTES", 100)
    monkeypatch.setattr("markov_ce.storage.mapped._LEAST_MAPPED", least)
    chicken, other = catalogue_game("chicken"), catalogue_game("aumann")
    streamed = run(chicken, 20, checkpoint=tmp_path / "run")
    streamed.save(tmp_path / "s.h5")
    loaded, original = mc.load_solution(tmp_path / "s.h5"), content(streamed)
    os.utime(tmp_path / "s.h5")
    assert content(loaded) == original  # The file was touched, and holds the same.

    run(other, 20, checkpoint=tmp_path / "other").save(tmp_path / "other.h5")
    (tmp_path / "s.h5").write_bytes((tmp_path / "other.h5").read_bytes())
    for chunk in (tmp_path / "run").glob("rounds*"):
        chunk.write_bytes((tmp_path / "other" / chunk.name).read_bytes())
    for solution in (streamed, loaded):
        with pytest.raises(ValueError, match="no longer holds the iterates"):
            mc.rollout(chicken, solution.policy)


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    for mode in (0o600, 0o664):
        (file := tmp_path / "s.h5").touch()
        file.chmod(mode)
        run(catalogue_game("chicken"), 1).save(file)
        assert file.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_waits_for_the_save(name, tmp_path, monkeypatch):
    solution, number, write = run(catalogue_game("chicken"), 2), getattr(signal, name), hdf5._write
    monkeypatch.setattr(
        hdf5, "_write", lambda *args: [signal.raise_signal(number), write(*args)][1]
    )
    previous = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            solution.save(tmp_path / "s.h5")
    finally:
        signal.signal(number, previous)
    assert os.listdir(tmp_path) == ["s.h5"]
    assert content(mc.load_solution(tmp_path / "s.h5")) == content(solution)


def test_an_interrupted_run_is_saved_beside_a_finished_one(tmp_path, monkeypatch):
    words = ["solve", "chicken", "--output", str(tmp_path / "s.h5")]
    said = CliRunner().invoke(app, words).stderr
    assert said.count(" kB)") == 2
    assert "you may delete it" in said
    monkeypatch.setattr("markov_ce.cli.solve.interruptible", lambda: interrupted_by(lambda: True))
    for name in ("s.interrupted.h5", "s.interrupted-2.h5"):
        again = CliRunner().invoke(app, words)
        assert (again.exit_code, name in again.stderr) == (130, True)
        assert mc.load_solution(tmp_path / name).stop_reason == "interrupted"
        assert mc.load_solution(tmp_path / "s.h5").converged
        (tmp_path / "s.h5.run" / "saved").touch()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no flock.")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_run_goes_on_and_resumes_where_there_are_no_locks(code, tmp_path, monkeypatch, recwarn):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    for iterations in (2, 4):
        solution = run(catalogue_game("chicken"), iterations, checkpoint=tmp_path, resume=True)
    assert solution.gap == run(catalogue_game("chicken"), 4).gap


SWEEP = """
import concurrent.futures, glob, os, signal, time
import markov_ce as mc

def killer():
    while not any("chicken" in open(name, encoding="utf-8").read() for name in glob.glob("*.csv")):
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGKILL)

mc.sweep(["chicken", killer], executor=concurrent.futures.ThreadPoolExecutor(1), output="t.csv")
"""


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.slow
def test_a_killed_sweep_keeps_its_finished_rows_and_any_older_table(older, tmp_path):
    if older:
        (tmp_path / "t.csv").write_text("older\n")
    assert subprocess.run([sys.executable, "-c", SWEEP], cwd=tmp_path, timeout=200).returncode == -9
    lines = (
        (tmp_path / ("t.unfinished.csv" if older else "t.csv")).read_text("utf-8-sig").splitlines()
    )
    assert [line.split(",")[0] for line in lines] == ["game", "chicken", "chicken"]
    assert not older or (tmp_path / "t.csv").read_text() == "older\n"
