"""Monitoring belongs to the game, however that is made, changed or stored."""

import json
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.utils import parallel_to_aec
from typer.testing import CliRunner

import markov_ce as mc
from markov_ce.cli.app import app


@pytest.mark.parametrize("name", ["chicken", "commons", "noisy_dilemma"])
@pytest.mark.parametrize("kind", ["actions", "states"])
def test_it_survives_other_changes_and_saving(name, kind, tmp_path):
    game = mc.make_game(name, monitoring=kind).replace(horizon=2, discount=0.5)
    mc.solve(game, target_gap=0, max_iterations=1).save(tmp_path / "saved.h5")
    assert mc.load_solution(tmp_path / "saved.h5").game.monitoring == game.monitoring == kind
    assert ("hidden actions" in repr(game)) == (kind == "states")


def test_files_of_earlier_versions_have_seen_actions():
    files = sorted((Path(__file__).parents[1] / "data").glob("version_[12]/*.h5"))
    assert {mc.load_solution(file).game.monitoring for file in files} == {"actions"}


def test_a_file_may_say_it_and_an_argument_overrules_that(tmp_path):
    rewards, transitions = mc.make_game("chicken").to_arrays()
    np.savez(
        file := tmp_path / "game.npz", rewards=rewards, transitions=transitions, monitoring="states"
    )
    assert mc.load_game(file).monitoring == "states"
    assert mc.load_game(file, monitoring="actions").monitoring == "actions"


@pytest.mark.parametrize("bad", ["state", True, ["states"]])
def test_another_word_is_refused(bad):
    with pytest.raises(ValueError, match="Unknown monitoring"):
        mc.make_game("chicken", monitoring=bad)


@pytest.mark.slow
def test_an_imported_env_hides_its_moves_unless_it_takes_turns():
    env = mc.parallel_env(mc.make_game("chicken", horizon=2))
    assert mc.from_pettingzoo(env, horizon=2).monitoring == "states"
    assert mc.from_pettingzoo(env, horizon=2, monitoring="actions").monitoring == "actions"
    alone = parallel_to_aec(
        mc.parallel_env(mc.make_game("garnet", players=1, branching=1, states=1))
    )
    assert mc.from_pettingzoo(alone, horizon=2, key=lambda _, step: step).monitoring == "actions"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind"),
    [("matrix_rps", "states"), ("tic_tac_toe", "actions"), ("oshi_zumo(coins=2)", "actions")],
)
def test_openspiel_is_taken_at_its_word(name, kind):
    assert mc.from_openspiel(name, horizon=1).monitoring == kind


@pytest.mark.parametrize("command", [["payoffs"], ["solve", "--method", "best"]])
def test_the_command_takes_it(command):
    words = [*command, "noisy_dilemma", "--horizon", "2", "--json"]
    for more, kind in [([], "states"), (["--monitoring", "actions"], "actions")]:
        assert json.loads(CliRunner().invoke(app, words + more).stdout)["monitoring"] == kind
