"""The main job, and the cost of an iteration. Run it on an idle Unix machine."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from scipy import sparse

import markov_ce as mc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
import referee

STATES, HORIZON, REPEATS = 2048, 6, 3


def main_job():
    command = [sys.executable, "-m", "markov_ce", "solve"]
    subprocess.run([*command, "chicken", "--episodes", "1"], check=True, capture_output=True)
    began = time.perf_counter()
    subprocess.run([*command, "soccer"], check=True, capture_output=True)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


def iteration_seconds(game, threads, iterations=100):
    options = {"target_gap": 0, "max_iterations": iterations + 1, "keep_iterates": False}
    runs = [mc.solve(game, threads=threads, **options).history.seconds for _ in range(REPEATS)]
    return min(seconds[-1] - seconds[0] for seconds in runs) / iterations


def referee_seconds(game, iterations=20):
    (rewards,), (transitions,) = game.replace(horizon=1).to_arrays()
    matrix = sparse.csr_array(transitions.reshape(-1, game.num_states))
    plain, runs = referee.Run(game.spec, [rewards] * HORIZON, [matrix] * HORIZON), []
    for _ in range(REPEATS):
        began = time.perf_counter()
        for _ in range(iterations):
            plain.iterate()
        runs.append(time.perf_counter() - began)
    return min(runs) / iterations


def main():
    seconds, peak = main_job()
    small, large = (
        mc.make_game("garnet", states=states, horizon=HORIZON) for states in (STATES, 10 * STATES)
    )
    one, two, tenfold = (iteration_seconds(*case) for case in [(small, 1), (small, 2), (large, 1)])
    cells = 2 * HORIZON * STATES
    print(f"{os.cpu_count()} cores")
    print(f"markov-ce solve soccer: {seconds:.1f} s, {peak / 1e6:.0f} MB")
    print(f"an iteration on one core: {one / cells * 1e9:.0f} ns a cell")
    print(f"plain NumPy: {referee_seconds(small) / one:.1f} times as long")
    print(f"two cores: {one / two:.2f} times as fast")
    print(f"ten times the states: {tenfold / one:.1f} times as long")


if __name__ == "__main__":
    main()
