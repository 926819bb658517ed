"""Where `solve_nash` gives out: infinite-horizon 2×4 garnets at 0.95, with a minute for each.

    python benchmarks/sparse_nash.py STATES [SEEDS]

It keeps to one core if `OPENBLAS_NUM_THREADS=1` is set.
"""

import math
import sys
import time
import warnings

import markov_ce as mc

TIME_LIMIT = 60


def garnet(states, seed):
    return mc.make_game("garnet", states=states, seed=seed, horizon=math.inf, discount=0.95)


def main(states=500, seeds=10):
    warnings.simplefilter("ignore", mc.ConvergenceWarning)
    mc.solve_nash(garnet(200, 0))  # It may compile.
    for seed in range(seeds):
        game = garnet(states, seed)
        began = time.perf_counter()
        found = mc.solve_nash(game, threads=1, time_limit=TIME_LIMIT)
        seconds = time.perf_counter() - began
        outcome = "solved" if found.converged else f"a gap of {found.worst_gaps.max():.2g} is left"
        print(f"seed {seed}: {seconds:.1f} s, {outcome}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
