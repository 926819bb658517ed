import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import markov_ce as mc
from markov_ce.cli.app import app
from markov_ce.envs.catalogue import game_names

from games import run

COMMAND = [sys.executable, "-m", "markov_ce"]

pytestmark = pytest.mark.filterwarnings("default::UserWarning")


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_json_is_the_librarys_result():
    result = command(
        "solve garnet --states 4 --actions=3,2 --game-seed 7 --discount 0.9 --horizon 2 "
        "--step-size 50 --target-gap 0.05 --seed 1 --episodes 100 --json"
    )
    game = mc.make_game("garnet", states=4, actions=(3, 2), seed=7, discount=0.9, horizon=2)
    solution = mc.solve(game, target_gap=0.05, learner=mc.LogBarrier(step_size=50), seed=1)
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["converged"]) == (0, True)
    assert (printed["gap"], printed["iterations"]) == (solution.gap, solution.iterations)
    assert (printed["gaps"], printed["values"]) == (list(solution.gaps), list(solution.values))
    played = mc.rollout(game, solution.policy, episodes=100, seed=1)
    assert printed["rollout"]["mean"] == list(played.mean)


@pytest.mark.parametrize(
    ("flags", "solve"),
    [
        ("--learner hedge", lambda game: mc.solve(game, learner=mc.OptimisticHedge())),
        ("--learner regret-matching", lambda g: mc.solve(g, learner=mc.PredictiveRegretMatching())),
        ("--method backward --seed 3", lambda game: mc.solve_backward(game, seed=3)),
        ("--method lp --objective 2,-1", lambda game: mc.solve_lp(game, objective=[2, -1])),
        ("--method v-learning --max-iterations 50", lambda game: mc.v_learning(game, episodes=50)),
    ],
)
def test_each_method_and_learner(flags, solve):
    printed = json.loads(command(f"solve garnet {flags} --episodes 10 --json").stdout)
    assert printed["values"] == list(solve(mc.make_game("garnet")).values)


def test_the_table_has_values_gaps_and_rollouts():
    lines = command("solve chicken --episodes 50").stdout.splitlines()
    assert lines[1].startswith("Converged after")
    assert lines[2].split()[:6] == ["player", "value", "certified", "gap", "target", "rollout"]
    name, value, gap, _, _, sign, _ = lines[3].split()
    solution = mc.solve(mc.make_game("chicken"))
    assert (name, sign) == ("row", "±")
    assert float(value) == pytest.approx(solution.values[0], abs=1e-4)
    assert solution.gaps[0] <= float(gap) <= 1.01 * solution.gaps[0]


def test_a_missed_target_warns_on_standard_error_only():
    result = command("solve garnet --max-iterations 2 --episodes 1 --json")
    assert json.loads(result.stdout)["converged"] is False
    assert "Warning: The run stopped (max_iterations)" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("socer", "Did you mean 'soccer'"),
        ("chicken --horizn 3", "Did you mean '--horizon'"),
        ("garnet --stats 3", "Did you mean '--states'"),
        ("garnet --states", "--states needs a value"),
        ("garnet --states many", "not 'many'"),
        ("garnet --discount high", "discount"),
        ("garnet --states 10000000000", "would need"),
        ("--states 3 garnet", "Name the game before --states"),
        ("chicken --horizon 0", "horizon must be"),
        ("chicken --horizon 100000000", "the limit is 10,000,000"),
        ("chicken --step-size fast", "step_size must be"),
        ("chicken --step-size -1", "step_size must be"),
        ("chicken --target-gap nan", "target_gap must be"),
        ("chicken -horizon 3", "Did you mean '--horizon'"),
        ("chicken --method v_learning", "Did you mean 'v-learning'"),
        ("chicken --learner hedgee", "Did you mean 'hedge'"),
        ("chicken --method lp --learner hedge", "--learner does not apply to --method lp"),
        ("chicken --objective welfare", "--objective does not apply"),
        ("absent.nfg", "absent.nfg: No such file"),
        ("game.doc", "must end in one of"),
        ("openspiel:markov_socer --horizon 2", "Did you mean 'markov_soccer'"),
        ("openspiel:kuhn_poker", "Use --method nash"),
        ("private_dilemma", "Use --method nash with a finite --horizon"),
        ("kuhn_poker --method nash --shocks logit", "Leave out --shocks"),
        ("chicken --episodes -1", "episodes must be"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(line, message):
    result = command(f"solve {line}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.slow
def test_leduc_poker_is_solved_by_its_name_in_openspiel():
    result = json.loads(command("solve openspiel:leduc_poker --method nash --json").stdout)
    assert (result["converged"], result["horizon"], result["revealed"]) == (True, 8, False)
    assert result["values"][0] == pytest.approx(-0.0856, abs=2e-3)


def test_version_loads_no_compiler():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--version"],
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"markov-ce {mc.__version__}\n"
    assert "typer" in done.stderr
    assert "numba" not in done.stderr
    assert "scipy" not in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")
def test_only_the_first_run_says_that_it_is_compiling(tmp_path):
    for times in (1, 0):
        terminal, its_end = os.openpty()
        env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        with subprocess.Popen([*COMMAND, "solve", "chicken"], env=env, stderr=its_end):
            os.close(its_end)
            said = b""
            with contextlib.suppress(OSError):  # A terminal raises once its other end has closed.
                while more := os.read(terminal, 2**16):
                    said += more
        os.close(terminal)
        assert said.count(b"Compiling") == times


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")
@pytest.mark.slow
def test_ctrl_c_at_a_terminal_gives_the_last_whole_iteration():
    terminal, its_end = os.openpty()
    line = "solve garnet --target-gap 0 --max-iterations 1000000 --episodes 0 --json"
    with subprocess.Popen(
        [*COMMAND, *line.split()],
        stdout=subprocess.PIPE,
        stderr=its_end,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "100"},
    ) as process:
        os.close(its_end)
        shown = b""
        while b" gap " not in shown:  # The progress bar says that the run is under way.
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        printed = json.loads(process.communicate(timeout=60)[0])
    os.close(terminal)
    assert (process.returncode, printed["stop_reason"]) == (130, "interrupted")
    assert printed["gaps"] == list(run(mc.make_game("garnet"), printed["iterations"]).gaps)


def test_games_lists_the_catalogue_with_its_options():
    listing = command("games").stdout
    assert [line for line in listing.splitlines() if line[0] != " "] == game_names()
    assert "--game-seed=0" in listing
    assert "(Littman 1994)" in listing


def test_a_file_keeps_its_names_and_takes_a_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("game.csv").write_text(
        'state,"a_[b]Zoë\x1b","u_[b]Zoë\x1b",to_state\ndelta,,1,\n1,,2,007\n007,,5,007\n', "utf-8"
    )
    lines = command("solve game.csv --horizon 2 --initial 007 --discount 0.5 --episodes 2").stdout
    assert lines.splitlines()[3].split()[:2] == ["[b]Zoë\\x1b", "7.5000"]
    assert "Give a lower discount, or a finite horizon" in command("solve game.csv").stderr


def test_an_openspiel_game():
    printed = command("solve openspiel:matrix_pd --horizon 1 --method lp --episodes 0 --json")
    assert json.loads(printed.stdout)["values"] == [1, 1]


def test_an_endless_game():
    line = "solve chicken --horizon inf --discount 0.5 --method lp --episodes 10"
    assert "horizon inf" in command(line).stdout
    printed = json.loads(command(f"{line} --json").stdout)
    assert (printed["horizon"], printed["period"]) == (None, 1)
    assert printed["values"] == pytest.approx([10.5, 10.5])


def test_coarse_and_threads():
    words = ["solve", "moulin_vial", "--method", "lp", "--coarse", "--threads", "2", "--json"]
    result = json.loads(CliRunner().invoke(app, words).stdout)
    assert result["converged"]
    assert max(result["cce_gaps"]) < 1e-9 < 0.1 < result["gap"]


def test_help_shows_a_flag_without_a_value():
    assert re.search(r"--json +Print", CliRunner().invoke(app, ["solve", "--help"]).stdout)


def test_shocks_are_named_and_the_rollout_says_that_it_leaves_them_out(tmp_path):
    line = "solve chicken --horizon 2 --method nash --shocks logit --scale 1,0.5 --episodes 10"
    text = command(f"{line} --output {tmp_path}/found.h5").stdout
    assert "logit shocks of scales 1, 0.5" in text
    assert "The rollout leaves the shocks out" in text
    solution = mc.solve_nash(mc.make_game("chicken", horizon=2), shocks="logit", scale=[1, 0.5])
    solved = json.loads(command(f"{line} --json").stdout)
    evaluated = json.loads(command(f"evaluate {tmp_path}/found.h5 --json").stdout)
    for printed in solved, evaluated:
        assert (printed["shocks"], printed["scale"]) == ("logit", [1, 0.5])
        assert printed["values"] == pytest.approx(solution.values)
        assert printed["gap"] < 1e-9
    assert solved["rollout"]["includes_shocks"] is False
    assert "does not apply" in command("solve chicken --shocks logit").stderr
