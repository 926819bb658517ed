"""The examples, and the code in the README and the docs, run and say what they claim."""

import re
import runpy
from pathlib import Path

import pytest

import markov_ce as mc

ROOT = Path(__file__).parents[1]


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_self_play(capsys):
    assert max(agent.gap for agent in example("self_play.py")["agents"]) < 0.05
    assert "Rollout of 2,000 episodes" in capsys.readouterr().out


def test_rollout(capsys):
    solution = example("rollout.py")["solution"]
    played = mc.rollout(solution.game, solution.policy, episodes=2000)
    assert solution.converged
    assert (abs(played.mean - solution.values) < 4 * played.stderr).all()
    assert "step 0, stock 3" in capsys.readouterr().out


def test_comparison(tmp_path):
    figure, runs = runpy.run_path(str(ROOT / "examples" / "comparison.py"))["compare"](300, 300)
    figure.savefig(tmp_path / "comparison.png")
    default, theory, _, v_learning = (solution.gap for solution in runs.values())
    assert default < min(theory, v_learning) / 10


def test_play_grid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    played = example("play_grid.py")
    assert (len(played["frames"]), list(played["rewards"].values())) == (4, [100, 100])


def test_collusion():
    price, _, one_step, gap = runpy.run_path(str(ROOT / "examples" / "collusion.py"))["study"](0)
    assert price > 1.6
    assert 0 <= one_step <= gap


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}


@pytest.mark.parametrize("page", [page for page, blocks in CODE.items() if blocks])
def test_the_code_of_each_page_runs_in_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(CODE[page]), {})
    printed = capsys.readouterr().out
    assert printed
    # A line that ends in "# -> text" must print that text.
    for claim in re.findall(r"# -> (.*)", "\n".join(CODE[page])):
        assert claim in printed
