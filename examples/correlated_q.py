"""Greenwald and Hall (2003): in small soccer, Correlated-Q settles and independent Q does not.

They follow one Q-value of the first state for a million steps, and report that Correlated-Q's
converges while independent Q's never does. We follow the exact value and gap of the whole policy,
which is a harder test: here they take a few million steps to settle.
"""

import math

import numpy as np

import markov_ce as mc

game = mc.make_game("small_soccer", horizon=math.inf)
exact = mc.solve_lp(game).values[0]


def errors(method, seeds, episodes=2**20):
    """By recorded episode, the mean over the seeds of the error of A's value, and of the gap."""
    histories = [method(game, episodes=episodes, seed=seed).history for seed in seeds]
    distances = [abs(history["values"][:, 0] - exact) for history in histories]
    gaps = [history.gaps.max(axis=1) for history in histories]
    return histories[0].iteration, np.mean(distances, axis=0), np.mean(gaps, axis=0)


if __name__ == "__main__":
    print(f"A's exact value is {exact:.2f}, and a goal is worth 100. Means over 10 seeds:")
    for method in (mc.correlated_q, mc.independent_q):
        print(f"{method.__name__}\n episodes  error of the value     gap")
        for row in np.transpose(errors(method, range(10)))[10::2]:
            print("{:9,.0f}  {:18.2f}  {:6.2f}".format(*row))
