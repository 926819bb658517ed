"""The wait for a first answer, from start to exit: on one core, with an empty cache. For Linux."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
TINY = [("solve_lp", "chicken"), ("solve_nash", "keep_or_send"), ("solve_best", "noisy_dilemma")]
TINY += [("payoff_set", "chicken")]
PROGRAMS = {
    **{
        f"{solver} on {game}": [
            "-c",
            f"import markov_ce as mc; mc.{solver}(mc.make_game('{game}'))",
        ]
        for solver, game in TINY
    },
    "The README's Python": ["-c", re.search(r"```python\n(.*?)```", README, re.S)[1]],
    "markov-ce solve soccer": ["-m", "markov_ce", "solve", "soccer"],
}


def seconds(words, cache):
    began, env = time.perf_counter(), {**os.environ, "NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, *words], env=env, cwd=cache, capture_output=True, check=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for name, words in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as cache:
            print(f"{name}: {seconds(words, cache):.1f} s, and then {seconds(words, cache):.1f} s")
