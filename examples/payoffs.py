"""What two firms can earn in equilibrium, beside what Q-learners do earn."""

import runpy
from pathlib import Path

import markov_ce as mc

collusion = runpy.run_path(str(Path(__file__).with_name("collusion.py")))


def picture(found, seeds=range(20)):
    one_shot = mc.solve_lp(found.game).values
    learned = [mc.evaluate(found.game, collusion["trained"](seed)).values for seed in seeds]
    points = {"Q-learners": learned, "one-shot equilibrium": one_shot}
    return mc.plot_payoff_set(found, points=points).figure


if __name__ == "__main__":
    found = mc.payoff_set(collusion["game"], progress=True)
    print(found)
    picture(found).savefig("payoffs.png", dpi=130)
