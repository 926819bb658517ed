"""Each method's time and peak memory to the same certified gap, on one core of an idle machine.

It writes the tables of docs/performance.md and their plot, and takes about ten minutes.
"""

import multiprocessing
import resource
import statistics
import sys
import time
from pathlib import Path

import markov_ce as mc

DOCS = Path(__file__).parents[1] / "docs"
START, END = "<!-- methods.py writes from here -->", "<!-- to here -->"


def garnet(players, actions, states, horizon=6):
    options = {"players": players, "actions": actions, "states": states, "horizon": horizon}
    return f"{players}×{actions}, {states:,} states", "garnet", options


MATCHING = mc.PredictiveRegretMatching()
METHODS = {
    "solve_backward": lambda game, gap: mc.solve_backward(game, target_gap=gap, threads=1),
    "solve_lp": lambda game, gap: mc.solve_lp(game),
    "solve": lambda game, gap: mc.solve(game, target_gap=gap, threads=1),
    "solve, regret matching": lambda g, gap: mc.solve(
        g, target_gap=gap, threads=1, learner=MATCHING
    ),
}
WIDE = [garnet(*shape, 512) for shape in [(2, 10), (3, 5), (4, 5), (6, 4)]]
# Each game with its target, as a share of the horizon.
TABLES = [
    *((game, 1e-3) for game in [garnet(2, 4, 4096), ("Soccer", "soccer", {}), *WIDE]),
    (garnet(2, 30, 64), 1e-3),
    (garnet(2, 4, 512), 1e-4),
]
STRUCTURED = [("commons", 100), ("network", 1000)]


def measure(method, name, options, share):
    """Runs in a fresh process, so that the peak is this run's."""
    solver = METHODS[method]
    warm = {"states": 200} if name == "garnet" else {} if name == "soccer" else {"players": 3}
    solver(mc.make_game(name, **warm, horizon=2), 0.1)
    game, runs = mc.make_game(name, **options), []
    while sum(runs) < 40 and len(runs) < 5:
        began = time.perf_counter()
        assert solver(game, share and share * game.horizon).converged
        runs.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return min(runs), peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def run(*case):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found = pool.apply(measure, case)
    print(*case, cell(found), file=sys.stderr)
    return found


def cell(found):
    return f"{found[0]:.3g} s, {found[1]:,.0f} MB"


def table(headings, rows):
    lines = ["| " + " | ".join(row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def plot(results):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    for method, marker in zip(["solve_backward", "solve_lp"], "os", strict=True):
        seconds = [found[method][0] for found in results.values()]
        axes.semilogx(seconds, list(results), marker, label=method, markersize=8)
    axes.set(xlabel="Seconds to the certified gap, on one core")
    axes.invert_yaxis()
    axes.grid(axis="y", linewidth=0.5)
    axes.legend()
    figure.savefig(DOCS / "methods.png", dpi=120)


def main():
    pair, results = ["solve_backward", "solve_lp"], {}
    for (label, *game), share in TABLES:
        label += "" if share == 1e-3 else f", to {share:g}·H"
        results[label] = {method: run(method, *game, share) for method in pair}
    ratios = {label: r["solve_lp"][0] / r["solve_backward"][0] for label, r in results.items()}
    rows = [[k, *map(cell, r.values()), f"{ratios[k]:.2g}"] for k, r in results.items()]
    mean = statistics.geometric_mean(ratios[label] for label, *_ in WIDE)
    small, large = (run("solve_backward", *garnet(2, 4, S, 10)[1:], 1e-3) for S in (10**4, 10**5))
    learners = ["solve", "solve, regret matching"]
    many = [
        [f"`{name}`, {n:,} players", *(cell(run(m, name, {"players": n}, None)) for m in learners)]
        for name, n in STRUCTURED
    ]
    parts = [
        table(["Game", "`solve_backward`", "`solve_lp`", "Times as fast"], rows),
        f"The geometric mean over 2×10, 3×5, 4×5 and 6×4 is {mean:.2g}. With 2×4, 100,000 states "
        f"and `H = 10`,\n`solve_backward` takes {cell(large)}, which is "
        f"{large[0] / small[0]:.3g} times as long as with 10,000.",
        table(["To the default target", "`solve`", "`solve` with regret matching"], many),
    ]
    text, page = "\n\n".join(parts), DOCS / "performance.md"
    before, _, rest = page.read_text("utf-8").partition(START)
    page.write_text(f"{before}{START}\n\n{text}\n\n{END}{rest.partition(END)[2]}", "utf-8")
    plot(results)
    print(text)


if __name__ == "__main__":
    main()
