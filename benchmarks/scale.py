"""Many players, and many copies of an env. Run it alone, on Linux.

It needs `uv run --group benchmarks`.
With `large`, it also solves `network` with 100,000 players by the paper's learner, which is slow.
"""

import re
import sys
import time
import timeit
from pathlib import Path

import numpy as np
from methods import worker

COPIES = 1024


def solving(name, options, matching=False, **settings):
    """The seconds from making the game to its solution, the iterations, and the peak megabytes."""
    import markov_ce as mc

    settings = {"threads": 1, **settings}
    settings["learner"] = mc.PredictiveRegretMatching() if matching else mc.LogBarrier()
    few = {key: min(value, 100) for key, value in options.items()}
    mc.solve(mc.make_game(name, **few), **settings, target_gap=0, max_iterations=2)
    began = time.perf_counter()
    solution = mc.solve(mc.make_game(name, **options), **settings)
    seconds = time.perf_counter() - began
    assert solution.converged
    # `getrusage` would count the peak of the parent process too.
    peak = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]
    return seconds, solution.iterations, int(peak) * 1024 / 1e6


def best(turns, *case, **settings):
    with worker() as process:
        runs = [process.apply(solving, case, settings) for _ in range(turns)]
    return *min(runs)[:2], runs[0][2]


def steps_a_second(step, moves, size):
    def play():
        for actions in moves:
            step(actions)

    return len(moves) * size / min(timeit.repeat(play, number=1, repeat=5))


def envs(observation):
    """Joint steps a second: of one parallel env, of SuperSuit's copies, and of ours."""
    import supersuit

    import markov_ce as mc

    game, rng = mc.make_game("soccer"), np.random.default_rng(0)
    env = mc.parallel_env(game, observation=observation)

    def step(joint):
        if not env.agents:
            env.reset()
        env.step(joint)

    draws = rng.integers(5, size=(10_000, 2)).tolist()
    rates = [
        steps_a_second(step, [dict(zip(env.possible_agents, j, strict=True)) for j in draws], 1)
    ]
    theirs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), COPIES)
    for vector, steps in [
        (theirs, 10),
        (mc.vector_env(game, COPIES, observation=observation), 500),
    ]:
        vector.reset(seed=0)
        rates.append(steps_a_second(vector.step, rng.integers(5, size=(steps, 2 * COPIES)), COPIES))
    return rates


def soccer():
    """The sides take turns, because a shared host's speed drifts."""
    with worker() as process:
        cases = [("soccer", {}), {"threads": 1}], [("soccer", {}), {"threads": 2}]
        turns = [[process.apply(solving, *case)[0] for case in cases] for _ in range(7)]
    print(f"soccer: two cores are {np.divide(*np.min(turns, axis=0)):.2f} times as fast as one.")


def main():
    soccer()
    for observation in ("index", "one_hot"):
        one, theirs, ours = envs(observation)
        print(
            f"vector_env, {observation}: {ours:,.0f} steps a second, {ours / one:.0f} times "
            f"parallel_env's and {ours / theirs:.0f} times SuperSuit's"
        )
    for name, matching in [("network", False), ("network", True), ("commons", False)]:
        case = name, {"players": 1000}, matching
        seconds, _, peak = best(3, *case)
        print(f"{case}: {seconds:.2f} s, {peak:.0f} MB")
    for matching in [True, False][: 1 + ("large" in sys.argv)]:
        small, large = (
            best(turns, "network", {"players": count}, matching, keep_iterates=False)
            for count, turns in [(1000, 3), (100_000, 1)]
        )
        print(
            f"100,000 players, {matching=}: {large[0]:.0f} s, {large[1]} iterations, "
            f"{large[2]:.0f} MB, {large[0] / large[1] / (100 * small[0] / small[1]):.2f} times the "
            "cost of a player's iteration among 1,000"
        )


if __name__ == "__main__":
    main()
