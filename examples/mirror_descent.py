"""A learning rule of your own, written on the oracles and compared with ours. It needs matplotlib.

The rule is magnetic mirror descent (Sokota et al. 2023). At every step and state, with the step
size η, the temperature α, a "magnet" policy ρ and the Q-values q of the policies just played:

    π ← (π · ρ^(αη) · exp(η q))^(1/(1 + αη)), scaled to sum to 1.

Here the magnet is uniform, so it drops out. The temperature falls, so that its pull fades.
"""

from functools import partial

import numpy as np
from scipy.special import softmax

import markov_ce as mc


def on_policy_q(oracle, t, policy):
    """The Q-values `[H, S, A]` if all keep to their policies of round `t`, in a finite game."""
    q = np.zeros(oracle.seat.shape)
    values = np.zeros(q.shape[1])
    for h in reversed(range(len(q))):
        q[h] = oracle.reward(t, h) + oracle.transition(t, h, values)
        values = (policy[h] * q[h]).sum(axis=-1)
    return q


def mirror_descent(game, iterations, step_size=1.0, temperature=lambda t: 0.3 / t**0.5):
    """Yield the last iterate now and then. The Q-values are in units of the reward range."""
    oracles = list(mc.make_oracles(game).values())
    logits = [np.zeros(oracle.seat.shape) for oracle in oracles]
    reported = np.geomspace(1, iterations, 60).round()
    for t in range(1, iterations + 1):
        policies = []
        for oracle, own in zip(oracles, logits, strict=True):
            policies.append(softmax(np.where(oracle.seat.legal, own, -np.inf), axis=-1))
            oracle.submit(t, policies[-1])
        if t in reported:
            yield t, mc.ProductPolicy(policies)
        for oracle, own, policy in zip(oracles, logits, policies, strict=True):
            own += step_size * on_policy_q(oracle, t, policy) / oracle.seat.reward_range
            own /= 1 + temperature(t) * step_size


def compare(iterations=3000, seeds=range(5), **options):
    solve = partial(mc.solve, target_gap=0, max_iterations=iterations, keep_iterates=False)
    methods = {
        "Magnetic mirror descent, last iterate": partial(mirror_descent, iterations=iterations),
        "The paper's method": solve,
        "Independent Q": partial(mc.independent_q, episodes=iterations),
    }
    game = mc.make_game("small_soccer", horizon=8)
    return mc.sweep([game], methods=methods, seeds=seeds, curves=True, **options)


if __name__ == "__main__":
    axes = mc.plot_curves(compare())
    axes.set_title("Small soccer over 8 steps, where a goal is worth 100")
    axes.set_xlabel("Iterations, or episodes for independent Q")
    axes.figure.savefig("mirror_descent.png", dpi=120)
