import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import markov_ce as mc

import referee
from games import awkward_game, random_tables, run

GAME = awkward_game(0, states=30)


class Trembling:
    """A user's learner that draws from its generator."""

    def start(self, seat, prediction, rng):
        state = Trembling()
        state.rng, state.weights = rng, seat.uniform()
        return state

    def act(self):
        return self.weights / self.weights.sum(axis=-1, keepdims=True)

    def observe(self, utility, decay):
        self.weights = self.weights * np.exp(utility + self.rng.random(utility.shape))

    def snapshot(self):
        return {"weights": self.weights}

    def restore(self, arrays):
        self.weights = arrays["weights"]


def assert_same_run(one, other):
    for name in ("iteration", "gaps", "values"):
        assert np.array_equal(one.history[name], other.history[name])
    assert np.array_equal(one.state_gaps, other.state_gaps)
    for ours, theirs in zip(one.policy.iterates, other.policy.iterates, strict=True):
        assert all(map(np.array_equal, ours, theirs))


@pytest.mark.parametrize(
    "learner",
    [
        mc.LogBarrier(),
        mc.PredictiveRegretMatching(),
        [mc.OptimisticHedge(), mc.FixedPlay(random_tables(GAME, 0)[1])],
        Trembling(),
    ],
)
def test_a_resumed_run_is_the_unbroken_one(learner, tmp_path, monkeypatch):
    monkeypatch.setattr("markov_ce.storage.folder._MOST_ROUNDS", 4)
    options = {"learner": learner, "seed": 1, "checkpoint": tmp_path / "run", "resume": True}
    for iterations in (1, 7, 7, 20):
        resumed = run(GAME, iterations, **options)
    assert_same_run(resumed, run(GAME, 20, learner=learner, seed=1))
    assert (np.diff(resumed.history.seconds) > 0).all()


def test_a_run_goes_on_to_a_tighter_target_with_no_memory_limit(tmp_path):
    mc.solve(GAME, target_gap=0.1, checkpoint=tmp_path)
    resumed = mc.solve(GAME, target_gap=0.01, checkpoint=tmp_path, resume=True, memory_limit=1)
    assert_same_run(resumed, mc.solve(GAME, target_gap=0.01))
    np.testing.assert_allclose(mc.evaluate(GAME, resumed.policy).gaps, resumed.gaps, atol=1e-10)


def test_a_folder_of_version_1_resumes(tmp_path):
    data = Path(__file__).parents[1] / "data" / "version_1"
    shutil.copytree(data / "mixture.run", tmp_path / "run")
    game = mc.load_solution(data / "mixture.h5").game
    learners = [mc.LogBarrier(), mc.PredictiveRegretMatching()]
    resumed = run(game, 8, learner=learners, checkpoint=tmp_path / "run", resume=True)
    assert resumed.history.seconds[2] == mc.load_solution(data / "mixture.h5").history.seconds[2]
    np.testing.assert_allclose(mc.evaluate(game, resumed.policy).gaps, resumed.gaps, atol=1e-10)


KILLER = """
import json, os, random, signal, sys, time
import numpy as np
import markov_ce as mc
from markov_ce.solvers.self_play import checkpoints

checkpoints._LEAST_WAIT, checkpoints._WAIT_RATIO = 0.0, 0.5  # Most of the time goes to writing.
game, folder = mc.make_game("garnet", states=40), sys.argv[1]
options = dict(target_gap=0, threads=1, checkpoint=folder, resume=True)
mc.solve(game, max_iterations=1, **options)
random.seed(0)
rounds = []
for _ in range(20):
    told, tell = os.pipe()
    if not (child := os.fork()):
        mc.solve(game, callback=lambda row: os.write(tell, b"%d " % row.iteration), **options)
        os._exit(1)
    os.close(tell)
    first = int(os.read(told, 100).split()[0])
    time.sleep(random.uniform(0, 0.03))
    with np.load(folder + "/checkpoint.npz") as seen:
        finished = int(seen["ends"][-1])
    os.kill(child, signal.SIGKILL)
    rounds.append([first, finished, os.waitpid(child, 0)[1]])
print(json.dumps(rounds))
"""


@pytest.mark.slow
def test_twenty_kills_lose_no_finished_checkpoint(tmp_path):
    printed = subprocess.run(
        [sys.executable, "-c", KILLER, tmp_path], capture_output=True, check=True
    )
    first, finished, status = np.array(json.loads(printed.stdout)).T
    assert (status == 9).all()
    assert (first[1:] > finished[:-1]).all()
    assert finished[-1] > 20
    game, total = mc.make_game("garnet", states=40), int(finished[-1]) + 200
    assert_same_run(run(game, total, checkpoint=tmp_path, resume=True), run(game, total))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != "lock"}


@pytest.mark.parametrize(
    ("game", "changes", "message"),
    [
        (awkward_game(1, states=30), {}, "another game"),
        (GAME.replace(discount=0.3), {}, "another discount"),
        (GAME.replace(initial=0), {}, "another initial"),
        (GAME, {"seed": 1}, "another seed: None, not 1"),
        (GAME, {"learner": mc.LogBarrier(step_size=5)}, "another learner"),
        (GAME, {"keep_iterates": False}, "another keep_iterates"),
        (GAME, {"resume": False}, "already holds a run"),
    ],
)
def test_other_settings_are_refused_and_destroy_nothing(game, changes, message, tmp_path):
    run(GAME, 3, checkpoint=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        run(game, 6, **{"checkpoint": tmp_path, "resume": True, **changes})
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("name", "message"), [("check*", "damaged"), ("rounds*", "cut short")])
def test_a_cut_file_is_refused(name, message, tmp_path):
    run(GAME, 3, checkpoint=tmp_path)
    (file,) = tmp_path.glob(name)
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(ValueError, match=message):
        run(GAME, 6, checkpoint=tmp_path, resume=True)


def test_folders_that_are_not_the_runs_own_are_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    for path, message in [
        (".", "other files"),
        ("thesis.tex", "is a file"),
        ("a/b", "No such file"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(GAME, 1, checkpoint=tmp_path / path)
    with pytest.raises(ValueError, match="Another run is using"):
        run(
            GAME,
            1,
            checkpoint=tmp_path / "run",
            callback=lambda _: run(GAME, 1, checkpoint=tmp_path / "run"),
        )


def test_a_learner_with_no_snapshot_streams_but_warns(tmp_path):
    options = {"learner": referee.LogBarrier(), "checkpoint": tmp_path, "resume": True}
    with pytest.warns(UserWarning, match="cannot be resumed"):
        assert len(run(GAME, 3, **options).policy.iterates) == 3
    with pytest.raises(ValueError, match="snapshot"):
        run(GAME, 4, **options)
