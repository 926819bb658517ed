"""The examples, and the code in the README and the docs, run and say what they claim."""

import ast
import collections
import inspect
import io
import re
import runpy
import tokenize
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kuhn_tables
import numpy as np
import pytest
from scipy.special import softmax

import markov_ce as mc

from games import awkward_game, matrix_game, random_game

ROOT = Path(__file__).parents[1]


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_self_play(capsys):
    assert max(agent.gap for agent in example("self_play.py")["agents"]) < 0.05
    assert "Rollout of 2,000 episodes" in capsys.readouterr().out


@pytest.mark.slow
def test_rollout(capsys):
    solution = example("rollout.py")["solution"]
    played = mc.rollout(solution.game, solution.policy, episodes=2000)
    assert solution.converged
    assert (abs(played.mean - solution.values) < 4 * played.stderr).all()
    assert "step 0, stock 3" in capsys.readouterr().out


@pytest.mark.slow
def test_foraging():
    ran = example("foraging.py")
    solution, played = ran["solution"], ran["played"]
    assert (solution.game.num_states, solution.game.estimate.counts[:-1].min()) == (841, 1)
    assert solution.values[0] > 0.4
    assert played.mean == pytest.approx(solution.values, abs=4 * played.stderr[0])


@pytest.mark.slow
def test_foragers_who_only_wander_are_exploitable():
    assert example("audit_foraging.py")["report"].gaps_lower.min() > 0


@pytest.mark.slow
def test_foragers_with_a_sight_of_1_have_gaps_between_the_audits_and_the_revealed_games():
    ran = example("foraging_bounds.py")
    found, report, revealed = ran["found"], ran["report"], ran["revealed"]
    assert found.gaps_lower == pytest.approx(found.gaps)
    assert (report.gaps_lower > 0).all()
    assert (report.gaps_lower < found.gaps).all()
    assert (found.gaps < revealed.gaps - 0.01).all()
    assert report.values == pytest.approx(found.values, abs=0.03)


@pytest.mark.slow
def test_the_papers_algorithms_in_plain_numpy():
    ran = example("paper.py")
    assert ran["difference"] < 1e-9 < np.ptp(ran["iterates"][-1][0])
    returns, values = ran["returns"], ran["values"]
    assert values == pytest.approx(ran["ours"].values, abs=1e-9)
    assert returns.mean(axis=0) == pytest.approx(
        values, abs=4 * returns.std() / len(returns) ** 0.5
    )


def test_the_functions_that_the_papers_page_names_are_in_their_files():
    page = (ROOT / "docs" / "paper.md").read_text("utf-8")
    rows = re.findall(r"\| `([\w.]+)` \| \[.*\]\(\.\./(.*)\) \|", page)
    assert len(rows) == page.count(".py) |")
    for name, file in rows:
        node = ast.parse((ROOT / file).read_text("utf-8"))
        for part in name.split("."):
            node = {getattr(child, "name", None): child for child in node.body}[part]


@pytest.mark.slow
def test_comparison():
    path = ROOT / "examples" / "comparison.py"
    with ThreadPoolExecutor(1) as pool:
        rows = runpy.run_path(str(path))["compare"](300, 300, [0, 1], executor=pool)
    default, theory, _, *from_play = (line.get_ydata()[-1] for line in mc.plot_curves(rows).lines)
    assert len(from_play) == 3
    assert default < min(theory, *from_play) / 10
    assert len(path.read_text("utf-8").splitlines()) < 30


@pytest.fixture(scope="module")
def mirror_descent():
    return runpy.run_path(str(ROOT / "examples" / "mirror_descent.py"))


@pytest.mark.parametrize(
    "game", [awkward_game(0), random_game(0).replace(rewards=lambda r: r + 1e6)]
)
def test_on_policy_values_from_the_oracles_are_those_of_evaluate(mirror_descent, game):
    *_, (_, policy) = mirror_descent["mirror_descent"](game, 3)
    oracles = list(mc.make_oracles(game).values())
    for oracle, table in zip(oracles, policy.tables, strict=True):
        oracle.submit(1, table)
    expected = mc.evaluate(game, policy).state_values
    for oracle, table, values in zip(oracles, policy.tables, expected, strict=True):
        q = mirror_descent["on_policy_q"](oracle, 1, table)
        np.testing.assert_allclose((table * q).sum(axis=-1), values, rtol=0, atol=1e-8)


def test_mirror_descent_at_a_fixed_temperature_reaches_the_logit_equilibrium(mirror_descent):
    payoffs = np.array([[1, 0, 0.25], [0, 0.5, 1]])
    game = matrix_game(np.stack([payoffs, -payoffs], axis=-1))
    *_, (_, policy) = mirror_descent["mirror_descent"](game, 500, 0.5, lambda t: 0.2)
    x, y = (table[0, 0] for table in policy.tables)
    assert x == pytest.approx(softmax(payoffs @ y / 0.2))
    assert y == pytest.approx(softmax(-x @ payoffs / 0.2))


@pytest.mark.slow
def test_mirror_descent_ends_between_the_papers_method_and_the_baseline(mirror_descent):
    with ThreadPoolExecutor(1) as pool:
        rows = mirror_descent["compare"](500, [0], executor=pool)
    own, papers, baseline = (line.get_ydata()[-1] for line in mc.plot_curves(rows).lines)
    assert papers < own < baseline / 5


@pytest.mark.slow
def test_correlated_q_settles_on_small_soccer_and_independent_q_does_not():
    errors = runpy.run_path(str(ROOT / "examples" / "correlated_q.py"))["errors"]
    (_, ours, our_gaps), (_, theirs, their_gaps) = (
        errors(method, [0]) for method in (mc.correlated_q, mc.independent_q)
    )
    assert max(ours[-1], our_gaps[-1]) < 3  # A goal is worth 100.
    assert min(theirs[-7:].max(), their_gaps[-7:].min()) > 10


@pytest.mark.slow
def test_psro_brings_kuhn_pokers_exact_sum_of_gaps_under_five_hundredths():
    env = mc.parallel_env(kuhn_tables.GAME, observation="index")
    mixes = runpy.run_path(str(ROOT / "examples" / "psro.py"))["psro"](env)
    exact = mc.evaluate(kuhn_tables.GAME, kuhn_tables.policy_of(mixes))
    assert exact.gaps.sum() < 0.05
    played = mc.rollout(env, mixes)
    assert played.mean == pytest.approx(exact.values, abs=4 * played.stderr[0])


def test_play_grid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    played = example("play_grid.py")
    assert (len(played["frames"]), list(played["rewards"].values())) == (4, [100, 100])


@pytest.fixture(scope="module")
def collusion():
    return runpy.run_path(str(ROOT / "examples" / "collusion.py"))


def plain_study(policy):
    """The collusion study from the published formulas, by plain loops and value iteration."""
    nash, monopoly = 1.4729266600, 1.9249809190
    prices = np.linspace(1.1 * nash - 0.1 * monopoly, 1.1 * monopoly - 0.1 * nash, 15)
    appeal = np.exp((2 - prices) / 0.25)
    # This is a firm's profit, by its own price and then its rival's.
    profit = ((prices - 1) * appeal)[:, None] / (1 + appeal[:, None] + appeal)
    ends = [(p - 1) / (2 + np.exp((p - 2) / 0.25)) for p in (nash, monopoly)]
    greedy, shares = np.reshape(policy.tables, (2, 15, 15, 15)).argmax(axis=-1), np.zeros((15, 15))
    for start in np.ndindex(15, 15):
        path = [start]
        while path[-1] not in path[:-1]:
            path.append(tuple(prices_set[path[-1]] for prices_set in greedy))
        cycle = path[path.index(path[-1]) + 1 :]
        shares[tuple(np.transpose(cycle))] += 1 / (225 * len(cycle))
    values, one_step_gains, gaps = [], [], []
    for firm in range(2):
        mine, theirs = greedy[firm], greedy[1 - firm]

        def by_price(later, firm=firm, theirs=theirs):
            return (profit + 0.95 * (later.T if firm else later)).T[theirs]

        obeying = best = np.zeros((15, 15))
        for _ in range(600):
            obeying = np.take_along_axis(by_price(obeying), mine[..., None], axis=-1)[..., 0]
            best = by_price(best).max(axis=-1)
        values.append((shares * obeying).sum())
        one_step_gains.append((by_price(obeying).max(axis=-1) - obeying)[shares > 0].max())
        gaps.append((shares * (best - obeying)).sum())
    gain = ((shares * (profit + profit.T) / 2).sum() - ends[0]) / (ends[1] - ends[0])
    return gain, np.mean(values), max(one_step_gains), max(gaps)


@pytest.mark.slow
def test_collusion_is_measured_as_a_plain_version_does_and_is_near_the_published_figure(collusion):
    policies = [collusion["trained"](seed) for seed in range(8)]
    found = np.array([collusion["study"](policy) for policy in policies])
    expected = np.array([plain_study(policy) for policy in policies])
    np.testing.assert_allclose(found[:, 0], expected[:, 0], atol=1e-4)  # Its constants are rounded.
    np.testing.assert_allclose(found[:, 1:], expected[:, 1:], atol=1e-7)
    assert found[:, 0].mean() == pytest.approx(0.85, abs=0.12)


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}


def bears_out(printed, claim):
    """Whether the claim is all of a one-line printout, or whole words of a line of a longer one."""
    lines = [line.strip() for line in printed.strip().splitlines()]
    phrase = re.compile(rf"(?<!\S){re.escape(claim)}[.,:;]?(?!\S)")
    return lines == [claim] or (len(lines) > 1 and bool(claim) and any(map(phrase.search, lines)))


def false_claims(code):
    """Run the code, and list each `# -> text` that its own statement's printout contradicts."""
    printed = collections.defaultdict(io.StringIO)

    def print_by_line(*values, **options):
        print(*values, **{"file": printed[inspect.currentframe().f_back.f_lineno], **options})

    exec(code, {"__name__": "__main__", "print": print_by_line})
    assert printed
    # A statement's first line is found by its last, and the innermost statement comes last.
    statements = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.stmt)]
    first_lines, false = {node.end_lineno: node.lineno for node in statements}, []
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.COMMENT and "# ->" in token.string:
            claim, last = token.string.partition("# ->")[2].strip(), token.start[0]
            lines = range(first_lines.get(last, last), last + 1)
            output = "".join(printed[line].getvalue() for line in lines)
            if not bears_out(output, claim):
                false.append((claim, output))
    return false


LONG = "are-my-agents.md", "can-firms-collude.md", "own-env.md", "comparing.md"


@pytest.mark.parametrize(
    "page", [pytest.param(p, marks=[pytest.mark.slow] * (p in LONG)) for p in CODE if CODE[p]]
)
def test_the_code_of_each_page_runs_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert false_claims("\n".join(CODE[page])) == []


@pytest.mark.parametrize(
    ("code", "true"),
    [
        ("print(0.5)  # -> 0.5", True),
        ("print(0.55)  # -> 0.5", False),
        ("print('197.')  # -> 97.", False),
        ("print(1, 2)  # -> 1", False),
        ("print(1)\nprint(2)  # -> 1", False),
        ("print(1)\nx = 1  # -> 1", False),
        ("print(1)\n# -> 1", False),
        ("print(\n    1,\n)  # -> 1", True),
        ("for k in range(2):\n    print('row', k)  # -> row 1", True),
        ("for k in range(2):\n    print(k)\n    print(k + 5)  # -> 1", False),
        (r"print('Title\nThe gap is 0.5.')  # -> gap is 0.5", True),
        (r"print('Title\nThe gap is 0.55.')  # -> gap is 0.5", False),
        (r"print('Title\nThe gap is 0.5.')  # -> gap is 0", False),
        (r"print('Title\nIt is -0.5, or 10.5, or 0.5e-3.')  # -> 0.5", False),
        (r"print('Title\nIt took 1,000 rounds.')  # -> It took 1", False),
        (r"print('Title\nThe gap')  # -> Title The gap", False),
    ],
)
def test_a_claim_is_held_to_what_its_own_statement_prints(code, true):
    assert (false_claims(code) == []) == true
