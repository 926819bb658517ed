"""`solve_best` and `payoff_set` on one core, on economists' models and beside QuantEcon.

The two sides of a ratio take turns, and their best times count. It takes about four minutes. With
`games`, it stops before the garnets with ten times the states.
"""

import itertools
import math
import statistics
import sys
import time

import numpy as np
from methods import garnet, peak_gigabytes, race, worker

RISKS = [(2, 20), (2, 200), (5, 20), (9, 15)]
ONE = {"threads": 1}
# A call that takes fewer seconds than this is timed so many times more.
QUICK = 1.5
MORE_TURNS = 4
DILEMMA = np.array([[9.0, 1], [10, 3]])
ABREU_SANNIKOV = [[16, 3, 0], [21, 10, -1], [9, 5, -5]], [[9, 13, 3], [1, 4, 0], [0, -4, -15]]


def repeated_games():
    yield "dilemma, 0.75", np.stack([DILEMMA, DILEMMA.T], axis=-1), 0.75
    yield "dilemma, 0.9", np.stack([DILEMMA, DILEMMA.T], axis=-1), 0.9
    yield "Abreu and Sannikov, 0.3", np.stack(ABREU_SANNIKOV, axis=-1).astype(float), 0.3
    for seed, (actions, discount) in enumerate([(3, 0.8), (4, 0.7), (5, 0.9), (8, 0.8), (15, 0.8)]):
        payoffs = np.random.default_rng(seed).random((actions, actions, 2))
        # A pure equilibrium keeps the set from being empty, which QuantEcon takes for an error.
        payoffs[0, 0], payoffs[1:, 0, 0], payoffs[0, 1:, 1] = 0.3, 0.2, 0.2
        yield f"random {actions}×{actions}, {discount}", payoffs, discount


def against_quantecon(payoffs, discount):
    """The best times of each, and how far apart their sets are in any of 360 directions."""
    from quantecon.game_theory import NormalFormGame, RepeatedGame

    import markov_ce as mc

    moves = np.ones((1, *payoffs.shape[:2], 1))
    game = mc.TabularGame.from_arrays(payoffs[None], moves, horizon=math.inf, discount=discount)
    times = []
    for _ in range(1 + MORE_TURNS):
        began = time.perf_counter()
        hull = RepeatedGame(NormalFormGame(payoffs), discount).equilibrium_payoffs()
        between = time.perf_counter()
        found = mc.payoff_set(game, recommendations="public", tolerance=1e-6, **ONE)
        times.append([between - began, time.perf_counter() - between])
    around = np.array([np.cos(np.radians(range(360))), np.sin(np.radians(range(360)))])
    apart = (hull.points @ around).max(axis=0) - (found.vertices @ around).max(0) * (1 - discount)
    return *np.min(times, axis=0), abs(apart).max()


def compile_kernels():
    """Kernels that are not in the cache would otherwise be interpreted on the smaller games."""
    import markov_ce as mc
    from markov_ce._support.tiers import forced_tier

    with forced_tier("compiled"):
        for firms in (2, 3):
            game = mc.make_game("cournot", firms=firms, quantities=3)
            mc.solve_best(game)
            mc.payoff_set(game, recommendations="public")
        mc.solve_best(mc.make_game("chicken", horizon=2))


def best_time(*side):
    [first] = race(side, turns=1)
    return min(first, *race(side, turns=MORE_TURNS)) if first < QUICK else first


def infinite_horizon_garnet(states, discount, players=2, actions=3):
    name, options = garnet(players, actions, states, math.inf)
    return name, {**options, "discount": discount}


def cournot(discount):
    """Fifteen quantities up to the demand, at a cost of a tenth of that."""
    return "cournot", {"quantities": 15, "demand": 14, "cost": 1.4, "discount": discount}


SETS = [("risk_sharing", {"endowments": k, "grid": grid}) for k, grid in RISKS]
SETS += [cournot(0.8), cournot(0.99)]
SETS += [infinite_horizon_garnet(*case) for case in [(5, 0.9), (5, 0.99), (20, 0.9), (100, 0.9)]]
SETS += [("noisy_dilemma", {"discount": discount}) for discount in (0.9, 0.99)]
SETS += [
    ("cournot", {"firms": 3, "quantities": 5}),
    infinite_horizon_garnet(3, 0.9, players=3, actions=2),
]
SETS += [("pricing", {"horizon": math.inf}), garnet(2, 2, 3000, 1)]
BESTS = [("chicken", {"horizon": math.inf, "discount": discount}) for discount in (0.999, 0.9999)]
BESTS += [("quality_ladder", {"levels": 10, "investments": 5})]
BESTS += [("cournot", {"firms": 4, "quantities": 7})]
BESTS += [("green_porter", {"quantities": 10, "prices": 10})]
BESTS += [("coin_game", {}), garnet(2, 4, 1000, 5), garnet(3, 3, 50, 5), garnet(4, 2, 50, 5)]


def main():
    with worker() as one:
        one.apply(compile_kernels)
        for method, games in [("solve_best", BESTS), ("payoff_set", SETS)]:
            for game in games:
                kinds = ["private"] + ["public"] * (method == "payoff_set" and game != SETS[-1])
                times = [
                    (kind, best_time(one, method, *game, {**ONE, "recommendations": kind}))
                    for kind in kinds
                ]
                print(method, game, ", ".join(f"{kind} {t:.2g} s" for kind, t in times), flush=True)
        ratios = []
        for label, *game in repeated_games():
            peer, ours, apart = one.apply(against_quantecon, game)
            ratios.append(ours / peer)
            print(f"{label}: {ours:.3g} s, QuantEcon {peer:.3g} s, sets {apart:.1e} apart")
        print(f"In geometric mean, {statistics.geometric_mean(ratios):.3g} times QuantEcon's time")
    if "games" in sys.argv:
        return

    for method, monitoring in itertools.product(
        ["solve_best", "payoff_set"], ["actions", "states"]
    ):
        with worker() as small, worker() as large:
            sides = [
                (side, method, "garnet", {**garnet(2, 2, S, 3)[1], "monitoring": monitoring}, ONE)
                for side, S in [(small, 1000), (large, 10_000)]
            ]
            race(*((side, method, "chicken", {"horizon": 2}, ONE) for side, *_ in sides), turns=1)
            before = np.array([side.apply(peak_gigabytes) for side in (small, large)])
            times = race(*sides, turns=2)
            added = [side.apply(peak_gigabytes) for side in (small, large)] - before
            print(
                f"{method} seeing {monitoring}, on ten times the states: {times[1]:.3g} s, "
                f"{times[1] / times[0]:.3g} times as long, {added[1] / added[0]:.3g} times the "
                f"memory"
            )


if __name__ == "__main__":
    main()
