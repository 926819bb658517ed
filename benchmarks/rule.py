"""`from_rule`: the time in the user's rule, and that of our own work, on one core."""

import itertools
import math
import time

import markov_ce as mc

LEVELS = 16
INVESTMENTS = [k / 10 for k in range(20)]
DECAY = 0.3
TURNS = 5


def actions(state):
    return [INVESTMENTS, INVESTMENTS]


def moves(level, investment):
    success = investment / (1 + investment)
    up = success * (1 - DECAY)
    down = (1 - success) * DECAY
    return [(up, min(level + 1, LEVELS - 1)), (1 - up - down, level), (down, max(level - 1, 0))]


def step(state, joint):
    """Two firms invest in quality. Each goes up, stays or goes down, which makes 9 outcomes."""
    appeal = [math.exp(level / 4) for level in state]
    rewards = [10 * own / (1 + sum(appeal)) - cost for own, cost in zip(appeal, joint, strict=True)]
    first = moves(state[0], joint[0])
    second = moves(state[1], joint[1])
    return [(p * q, (i, j), rewards) for p, i in first for q, j in second]


def rule_alone():
    for state in itertools.product(range(LEVELS), repeat=2):
        for joint in itertools.product(*actions(state)):
            step(state, joint)


def build():
    mc.TabularGame.from_rule((0, 0), actions, step, horizon=math.inf, discount=0.95)


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


if __name__ == "__main__":
    turns = [(seconds(rule_alone), seconds(build)) for _ in range(TURNS)]
    rule, whole = map(min, zip(*turns, strict=True))
    print(f"from_rule takes {whole:.2f} s: {rule:.2f} s in the rule, and {whole - rule:.2f} s more")
