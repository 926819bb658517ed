"""How often the audit's approximate bound is too high, and how often it finds a true gain."""

import math

import numpy as np
from scipy.stats import binom

from markov_ce.auditing.bounds import approximate_bound

RISK = 0.05
SAMPLES = 20_000
EPISODES = 40, 60, 100, 400, 2000

# Each draws differences with the mean 0.
SHAPES = {
    "Normal": lambda rng, size: rng.normal(size=size),
    "Exponential gains": lambda rng, size: rng.exponential(size=size) - 1,
    "Exponential losses": lambda rng, size: 1 - rng.exponential(size=size),
    "Lognormal gains, σ = 1": lambda rng, size: rng.lognormal(0, 1, size) - math.exp(1 / 2),
    "Lognormal losses, σ = 1": lambda rng, size: math.exp(1 / 2) - rng.lognormal(0, 1, size),
    "Lognormal losses, σ = 1.5": lambda rng, size: math.exp(9 / 8) - rng.lognormal(0, 1.5, size),
}


def share_above_0(draw, episodes):
    rng = np.random.default_rng(episodes)
    return np.mean([approximate_bound(draw(rng, episodes), RISK) > 0 for _ in range(SAMPLES)])


def worst_on_two_values(episodes):
    """The exact chance of an error, at the worst chance from 5% to 95% of the lower value."""
    counts = np.arange(episodes + 1)
    samples = [np.where(np.arange(episodes) < count, 1.0, 2.0) for count in counts]
    bounds = np.array([approximate_bound(sample, RISK) for sample in samples])
    chances = np.linspace(0.05, 0.95, 901)
    return max(binom.pmf(counts, episodes, chance) @ (bounds > 2 - chance) for chance in chances)


def three_standard_errors(rng, episodes):
    return rng.normal(3 / math.sqrt(episodes), 1, episodes)


def print_row(name, shares):
    print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


if __name__ == "__main__":
    counts = " | ".join(f"{count:,}" for count in EPISODES)
    print(f"| The differences' distribution, and the episodes | {counts} |")
    print("|---" * (len(EPISODES) + 1) + "|")
    for name, draw in SHAPES.items():
        print_row(name, [share_above_0(draw, count) for count in EPISODES])
    print_row("Two values, the rarer at 5% or more", map(worst_on_two_values, EPISODES))
    print_row("Power", [share_above_0(three_standard_errors, count) for count in EPISODES])
