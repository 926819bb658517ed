import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import markov_ce as mc
from markov_ce.cli.app import app

from games import CHICKEN, matrix_game


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize("method", ["self-play", "backward", "lp", "v-learning --max-iterations 9"])
def test_each_method_is_saved_shown_and_evaluated(command, method):
    solved = json.loads(command(f"solve garnet --method {method} --output s.h5 --json").stdout)
    assert json.loads(command("evaluate s.h5 --json").stdout)["gaps"] == pytest.approx(
        solved["gaps"], abs=1e-9
    )
    assert "CCE gap" in command("evaluate s.h5").stdout
    lines = command("show s.h5 --state 3 --step 1").stdout.partition("chance")[2].splitlines()[1:]
    assert sum(float(line.split()[0]) for line in lines) == pytest.approx(1, abs=2e-3)


def test_resuming_and_starting_anew(command):
    def gaps(flags):
        return json.loads(command(f"solve garnet --episodes 0 --json {flags}").stdout)["gaps"]

    gaps("--output s.h5 --target-gap 0.1")
    refused = command("solve garnet --output s.h5 --resume --learner hedge")
    assert (refused.exit_code, "another learner" in refused.stderr) == (2, True)
    assert gaps("--output s.h5 --resume") == gaps("") == mc.load_solution("s.h5").gaps.tolist()
    assert gaps("--output s.h5 --seed 1") == gaps("--seed 1")
    Path("s.h5.run/saved").unlink()  # As if the run had been killed.
    assert "already holds a run" in command("solve garnet --output s.h5").stderr


def test_names_print_as_text(command):
    names = ["[bold]$x$[/", "é"]
    game = matrix_game(
        CHICKEN, player_names=names, action_names=[names] * 2, state_names=[("a", 1)]
    )
    mc.solve_lp(game).save("s.h5")
    shown = command("show s.h5 --state (a,1)").stdout
    assert shown.splitlines()[-3].split() == ["0.5000", names[0], names[0]]
    assert names[0] in command("evaluate s.h5").stdout


@pytest.mark.parametrize("kind", ["convergence", "joint", "values --player B"])
def test_pictures(command, kind):
    command("solve small_soccer --horizon 2 --output s.h5 --episodes 0")
    assert command(f"plot s.h5 --kind {kind} --output p.png").exit_code == 0
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_mean_actions_are_drawn_with_the_users_labels(command):
    command("solve garnet --method lp --output s.h5 --episodes 0")
    assert command("plot s.h5 --kind actions --xlabel Stock --output p.svg").exit_code == 0
    assert "Stock" in Path("p.svg").read_text("utf-8")


def test_a_partially_observable_game_has_nothing_to_show_by_state(command):
    command("solve kuhn_poker --method nash --output s.h5 --episodes 0")
    assert "Leave out --state and --step" in command("show s.h5 --step 1").stderr
    assert "Draw --kind convergence" in command("plot s.h5 --kind joint --output p.png").stderr
    assert command("plot s.h5 --kind convergence --output p.png").exit_code == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve soccer --output no/s.h5", "No such file"),
        ("solve soccer --output .", "is a folder"),
        ("solve soccer --resume", "needs the run's own --output"),
        ("solve soccer --method lp --resume", "does not apply"),
        ("show other.txt", "not an HDF5 file"),
        ("evaluate missing.h5", "No such file"),
        ("show s.h5 --state 1", "Unknown state"),
        ("show s.h5 --step 3", "There is no step 3"),
        ("payoffs chicken --target-gap 1", "--horizon, --monitoring, --threats"),
        ("payoffs chicken --save q.png --output ./q.png", "would replace the saved set"),
        ("payoffs kuhn_poker --output p.png", "add --reveal-state true"),
        ("plot s.h5 --output p.doc", "must end in"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(command, line, message):
    Path("other.txt").write_text("notes")
    mc.solve_lp(matrix_game(CHICKEN)).save("s.h5")
    result = command(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
    assert sorted(file.name for file in Path().iterdir()) == ["other.txt", "s.h5"]


@pytest.mark.filterwarnings("default::UserWarning")
def test_a_run_that_its_time_limit_ends_replaces_no_finished_result(command):
    command("solve chicken --output s.h5")
    assert "s.h5 stays as it was" in command("solve chicken --time-limit 0 --output s.h5").stderr
    assert mc.load_solution("s.h5").converged
    assert mc.load_solution("s.interrupted.h5").stop_reason == "time_limit"


@pytest.mark.slow
def test_a_patient_game_gets_a_shorter_rollout(command):
    patient = "solve chicken --horizon inf --discount 0.999 --method nash"
    assert f"rollout ({10**7 // 9206:,} episodes)" in command(patient).stdout
