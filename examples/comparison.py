"""The paper's method beside four others, with bands over ten seeds. It needs matplotlib."""

from functools import partial

import markov_ce as mc


def compare(iterations=10_000, episodes=50_000, seeds=range(10), **options):
    solve = partial(mc.solve, target_gap=0, max_iterations=iterations, keep_iterates=False)
    methods = {
        "Log barrier (default)": solve,
        "Log barrier, Theorem 2's step": partial(solve, learner=mc.LogBarrier(step_size="theory")),
        "Optimistic Hedge": partial(solve, learner=mc.OptimisticHedge()),
        "V-learning": partial(mc.v_learning, episodes=episodes),
        "Correlated-Q": partial(mc.correlated_q, episodes=episodes),
        "Independent Q": partial(mc.independent_q, episodes=episodes),
    }
    game = mc.make_game("garnet", states=10, actions=4, horizon=5)
    return mc.sweep([game], methods=methods, seeds=seeds, curves=True, **options)


if __name__ == "__main__":
    axes = mc.plot_curves(compare())
    axes.set_title("A random game: 2 players, 4 actions, 10 states, 5 steps")
    axes.set_xlabel("Iterations, or episodes for the last three methods")
    axes.figure.savefig("comparison.png", dpi=120)
