"""`solve_best` and `payoff_set` on one core, beside QuantEcon and backward induction on HiGHS.

The two sides of a ratio take turns, and their best times count. It takes about a minute.
"""

import math
import statistics
import time

import numpy as np
from methods import garnet, peak_gigabytes, race, worker

ONE = {"threads": 1}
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
    for _ in range(4):
        began = time.perf_counter()
        hull = RepeatedGame(NormalFormGame(payoffs), discount).equilibrium_payoffs()
        between = time.perf_counter()
        found = mc.payoff_set(game, recommendations="public", tolerance=1e-6, **ONE)
        times.append([between - began, time.perf_counter() - between])
    around = np.array([np.cos(np.radians(range(360))), np.sin(np.radians(range(360)))])
    apart = (hull.points @ around).max(axis=0) - (found.vertices @ around).max(0) * (1 - discount)
    return *np.min(times, axis=0), abs(apart).max()


def pricing_set():
    import markov_ce as mc

    mc.payoff_set(mc.make_game("chicken"))
    began = time.perf_counter()
    found = mc.payoff_set(mc.make_game("pricing", horizon=math.inf), **ONE)
    return time.perf_counter() - began, peak_gigabytes(), len(found.directions)


def main():
    with worker() as new:
        print("Endless pricing: {:.3g} s, {:.2f} GB, {} directions".format(*new.apply(pricing_set)))
        ratios = []
        for label, *game in repeated_games():
            peer, own, apart = new.apply(against_quantecon, game)
            ratios.append(own / peer)
            print(f"{label}: {own:.3g} s, QuantEcon {peer:.3g} s, sets {apart:.1e} apart")
        print(f"In geometric mean, {statistics.geometric_mean(ratios):.3g} times QuantEcon's time")

        with worker() as old:
            for game in [("coin_game", {}), garnet(2, 4, 1000, 5)]:
                peer, own = race(
                    (old, "HiGHS", *game, {}), (new, "solve_best", *game, ONE), turns=3
                )
                print(
                    f"{game}: {own:.3g} s, {own / peer:.3g} times as long as HiGHS stage by stage"
                )
        for shape in [(3, 3, 50, 5), (4, 2, 50, 5)]:
            print(f"{shape}: {race((new, 'solve_best', *garnet(*shape), ONE), turns=2)[0]:.3g} s")
    with worker() as small, worker() as large:
        sides = [
            (own, "solve_best", *garnet(2, 4, S, 5), ONE)
            for own, S in [(small, 1000), (large, 10_000)]
        ]
        times = race(*sides, turns=3)
        print(f"Ten times the states: {times[1] / times[0]:.3g} times as long")


if __name__ == "__main__":
    main()
