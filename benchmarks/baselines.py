"""What evaluation and V-learning cost. Run it on an idle machine."""

import time

import markov_ce as mc


def timed(work):
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def main():
    small = mc.make_game("garnet", states=3, actions=(3, 2), horizon=2)
    for solution in (mc.solve(small), mc.v_learning(small, episodes=9)):
        mc.evaluate(small, solution.policy)  # Compile everything first.

    soccer = mc.make_game("soccer")
    solution, solving = timed(lambda: mc.solve(soccer))
    _, evaluating = timed(lambda: mc.evaluate(soccer, solution.policy))
    print(f"evaluate on soccer: {evaluating / solving:.2f} of the run's {solving:.1f} s")

    uniform = mc.ProductPolicy(
        [oracle.seat.uniform() for oracle in mc.make_oracles(small).values()]
    )
    learned, seconds = timed(lambda: mc.v_learning(small))
    share = learned.gap / mc.evaluate(small, uniform).gap
    print(f"V-learning: {share:.3f} of the uniform policy's gap, in {seconds:.1f} s")


if __name__ == "__main__":
    main()
