"""The comparison that the paper states: certified gap against iterations. It needs matplotlib."""

import matplotlib.pyplot as plt
import numpy as np

import markov_ce as mc


def compare(iterations, episodes):
    game = mc.make_game("garnet", states=10, actions=4, horizon=5)
    learners = {
        "Log barrier, adaptive step (default)": mc.LogBarrier(),
        "Log barrier, Theorem 2's step": mc.LogBarrier(step_size="theory"),
        "Optimistic Hedge (promises a CCE only)": mc.OptimisticHedge(),
    }
    options = {"target_gap": 0, "max_iterations": iterations, "keep_iterates": False}
    runs = {name: mc.solve(game, learner=learner, **options) for name, learner in learners.items()}
    runs["V-learning (an iteration is one episode)"] = mc.v_learning(game, episodes=episodes)

    figure, axes = plt.subplots(figsize=(7, 4.4), layout="constrained")
    for name, solution in runs.items():
        axes.loglog(solution.history.iteration, solution.history.gaps.max(axis=1), label=name)
    for name, start, height, slope in [("1/T", 1500, 4e-4, -1), ("1/√T", 7000, 0.4, -0.5)]:
        t = np.array([start, 15 * start])
        guide = height * (t / start) ** slope
        axes.loglog(t, guide, "--", color="grey", linewidth=1)
        axes.annotate(name, (t[1], guide[1]), (4, -4), textcoords="offset points", color="grey")
    axes.set_title("A random game: 2 players, 4 actions, 10 states, 5 steps")
    axes.set(xlabel="Iterations, T", ylabel="Certified CE gap (upper bound)")
    axes.legend(loc="lower left", frameon=False)
    return figure, runs


if __name__ == "__main__":
    figure, _ = compare(iterations=20_000, episodes=200_000)
    figure.savefig("comparison.png", dpi=120)
