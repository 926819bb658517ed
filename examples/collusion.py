"""Do Q-learners who charge high prices play an equilibrium? After Calvano et al. (2020).

A pair may have nothing to gain from one price cut anywhere on its path of play, while a whole
best response, which also changes what it does off that path, gains a great deal.
"""

import math

import numba
import numpy as np

import markov_ce as mc

game = mc.make_game("pricing", horizon=math.inf)
prices, discount = np.array(game.actions[0]), game.spec.discounts[0]
count = len(prices)
pairs = np.indices((count, count)).reshape(2, -1).T  # State s is the last pair of prices, pairs[s].
_, profits = game.sample(0, np.zeros(len(pairs), int), pairs, np.random.default_rng(0))


@numba.njit
def train(q, rng, steps, rate=0.15):
    """Two Q-learners, who explore less and less."""
    state = 0
    for t in range(steps):
        exploring = math.exp(-12 * t / steps)
        one = rng.integers(0, count) if rng.random() < exploring else q[0, state].argmax()
        two = rng.integers(0, count) if rng.random() < exploring else q[1, state].argmax()
        after = one * count + two
        for firm, price in enumerate((one, two)):
            target = profits[after, firm] + discount * q[firm, after].max()
            q[firm, state, price] += rate * (target - q[firm, state, price])
        state = after
    return state


def outcome(seed, steps=3_000_000):
    """The states that a trained pair goes round, and the evaluation of its play from there."""
    by_price = profits[:, 0].reshape(count, count).mean(axis=1) / (1 - discount)
    q = np.tile(by_price, (2, len(pairs), 1))
    state = train(q, np.random.default_rng(seed), steps)
    greedy, path = q.argmax(axis=2), []
    while state not in path:
        path.append(state)
        state = greedy[0, state] * count + greedy[1, state]
    cycle = path[path.index(state) :]
    return cycle, mc.evaluate(game.replace(initial=state), mc.ProductPolicy(np.eye(count)[greedy]))


def study(seed, steps=3_000_000):
    cycle, found = outcome(seed, steps)
    return (
        prices[pairs[cycle]].mean(),
        found.values.mean(),
        found.one_step_gains[:, cycle].max(),
        found.gap,
    )


if __name__ == "__main__":
    print("The one-shot Nash price is 1.473, and the monopoly price 1.925.")
    print("seed  mean price  value  one-step gain on the path  full gap")
    for seed in range(20):
        print("{:4}  {:10.3f}  {:5.2f}  {:25.4f}  {:8.4f}".format(seed, *study(seed)))
