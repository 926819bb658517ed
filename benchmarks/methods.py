"""`solve_lp` beside backward induction on HiGHS, and beside the methods that learn.

The two sides of a ratio take turns, each in a process of its own, and their best times count. It
takes about ten minutes on an idle machine. With `garnets`, it stops after its first table.
"""

import functools
import multiprocessing
import resource
import sys
import time

import numpy as np
from highs_loop import values_by_highs


def worker():
    return multiprocessing.get_context("spawn").Pool(1)


def garnet(players, actions, states, horizon=6):
    return "garnet", {"players": players, "actions": actions, "states": states, "horizon": horizon}


SHAPES = [(2, 4, 4096), (2, 10, 512), (3, 5, 512), (4, 5, 128), (6, 4, 16), (2, 30, 32)]
GARNETS = {
    f"{n}×{actions}, {states:,} states": garnet(n, actions, states) for n, actions, states in SHAPES
}
CATALOGUE = ["small_soccer", "grid_game_1", "grid_game_2", "grid_chicken", "coin_game"]
CATALOGUE += ["distancing", "pricing", "keep_or_send", "prisoners_dilemma", "chicken", "aumann"]
CATALOGUE += ["shapley", "moulin_vial", "unequal_pennies"]
ZERO_SUM = [(2, 5, 256), (2, 10, 64), (2, 20, 8), (2, 30, 4), (3, 3, 64), (3, 5, 16), (4, 4, 4)]


@functools.lru_cache(maxsize=1)
def game_of(name, **options):
    import markov_ce as mc

    if name != "zero-sum":
        return mc.make_game(name, **options)
    rewards, transitions = mc.make_game("garnet", **{**options, "horizon": 1}).to_arrays()
    rewards[..., 0] = -rewards[..., 1:].sum(axis=-1)
    return mc.TabularGame.from_arrays(rewards[0], transitions[0], horizon=options["horizon"])


def timed(method, name, options, arguments):
    import markov_ce as mc

    game, began = game_of(name, **options), time.perf_counter()
    if method == "HiGHS":
        values_by_highs(game)
    else:
        assert getattr(mc, method)(game, **arguments).converged
    return time.perf_counter() - began


def peak_gigabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def race(*sides, turns=5):
    """Each side is a worker and the arguments of `timed`."""
    return np.min([[pool.apply(timed, case) for pool, *case in sides] for _ in range(turns)], 0)


def main():
    one = {"threads": 1}
    with worker() as old, worker() as new:

        def against_highs(game):
            return race((old, "HiGHS", *game, {}), (new, "solve_lp", *game, one))

        print("| Game | `solve_lp` | HiGHS | Times as fast | `solve_backward` |")
        for label, game in {**GARNETS, "Soccer": ("soccer", {})}.items():
            peer, ours = against_highs(game)
            [learned] = race((new, "solve_backward", *game, {**one, "target_gap": 0.006}), turns=2)
            cells = f"{ours:.3g} s | {peer:.3g} s | {peer / ours:.3g} | {learned:.3g} s"
            print(f"| {label} | {cells} |")
        if "garnets" in sys.argv:
            return
        others = {name: (name, {}) for name in CATALOGUE}
        others |= {f"zero-sum {shape}": ("zero-sum", garnet(*shape)[1]) for shape in ZERO_SUM}
        for label, game in others.items():
            print(f"{label}: {np.divide(*against_highs(game)):.3g} times as fast")
        for shape in [(2, 4, 65536), (3, 5, 4096)]:
            cores = race(*((new, "solve_lp", *garnet(*shape), {"threads": k}) for k in (1, 2)))
            print(f"Two cores on {shape}: {np.divide(*cores):.3g} times as fast")

    with worker() as small, worker() as large:
        sides = [(small, 10**5), (large, 10**6)]
        times = race(*((side, "solve_lp", *garnet(2, 4, S, 10), one) for side, S in sides), turns=3)
        print(f"10⁶ states: {times[1]:.3g} s, {times[1] / times[0]:.3g} times as long as 10⁵, in")
        print(f"{large.apply(peak_gigabytes):.2f} GB with the making of the game")


if __name__ == "__main__":
    main()
