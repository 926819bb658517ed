"""What keeping a run on disk costs. Run it on an idle machine, from a folder on the disk to try."""

import multiprocessing
import resource
import tempfile
import time

import markov_ce as mc


def run(on_disk, iterations):
    """Runs in a fresh process, so that the peak is this run's."""
    game = mc.make_game("soccer")
    mc.solve(game, target_gap=0, max_iterations=2)
    limits = {"target_gap": 0, "max_iterations": iterations} if iterations else {}
    with tempfile.TemporaryDirectory(dir=".") as folder:
        began = time.perf_counter()
        mc.solve(game, checkpoint=folder if on_disk else None, **limits)
        return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pairs = [
            [pool.apply(run, (on_disk, None))[0] for on_disk in (False, True)] for _ in range(5)
        ]
        short, long = (pool.apply(run, (True, iterations))[1] for iterations in (200, 2000))
    in_memory, on_disk = map(min, zip(*pairs, strict=True))
    print(f"soccer: {in_memory:.1f} s in memory, and {on_disk / in_memory:.2f} times that on disk")
    print(f"peak memory at ten times the iterations: {long / short:.2f} times as much")


if __name__ == "__main__":
    main()
