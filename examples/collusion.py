"""Do Q-learners who charge high prices play an equilibrium? After Calvano et al. (2020).

They report that such firms get about 85% of the way from the Nash profit to the monopoly profit.
Like them, we stop a run once play has not changed for 100,000 steps.

A pair may have nothing to gain from one price cut anywhere on its path of play, while a whole
best response, which also changes what it does off that path, gains a great deal.
"""

import math

import numpy as np

import markov_ce as mc

NASH_PROFIT, MONOPOLY_PROFIT = 0.22293, 0.33749

game = mc.make_game("pricing", horizon=math.inf)
profits = game.to_arrays()[0][0, 0]  # By both prices, and then by firm.


def trained(seed, steps=10**9):
    """A firm starts by valuing each price as if its rival chose at random for ever."""
    return mc.independent_q(
        mc.parallel_env(game, max_cycles=steps),
        episodes=1,
        seed=seed,
        patience=100_000,
        learning_rate=0.15,
        exploration=lambda t: math.exp(-4e-6 * t),
        initial_q=profits[..., 0].mean(axis=1) / (1 - game.spec.discounts[0]),
    ).policy


def study(policy):
    """The profit gain, and from the pair's own path its value, one-step gain and full gap."""
    shares = mc.long_run(game, policy)
    profit = (shares[..., None] * profits).sum(axis=(0, 1, 2)).mean()
    path = shares.sum(axis=(1, 2))
    found = mc.evaluate(game.replace(initial=path), policy)
    gain = (profit - NASH_PROFIT) / (MONOPOLY_PROFIT - NASH_PROFIT)
    return gain, found.values.mean(), found.one_step_gains[:, path > 0].max(), found.gap


if __name__ == "__main__":
    print("seed  profit gain  value  one-step gain on the path  full gap")
    gains = []
    for seed in range(100):
        gains.append((row := study(trained(seed)))[0])
        print("{:4}  {:11.1%}  {:5.2f}  {:25.4f}  {:8.4f}".format(seed, *row))
    error = np.std(gains, ddof=1) / math.sqrt(len(gains))
    print(f"The mean profit gain is {np.mean(gains):.1%} ± {error:.1%}. The paper's is about 85%.")
