"""The wait for a first large game, from start to exit, on one core. For Linux.

Each program runs with an empty cache, and then again. Arguments choose programs by name.
"""

import os
import sys
import tempfile

from first_answer import seconds

PRELUDE = """
import math
import markov_ce as mc
def garnet(states, **options):
    return mc.make_game("garnet", states=states, **options)
def entry(rivalry):
    return mc.make_game("entry", rivalry=rivalry)
INFINITE = {"horizon": math.inf, "discount": 0.95}
"""
PROGRAMS = {
    "solve_lp": "mc.solve_lp(garnet(4096))",
    "solve_nash": "mc.solve_nash(garnet(200, **INFINITE))",
    "shocks": "mc.solve_nash(mc.make_game('quality_ladder', firms=3, levels=15), shocks='logit')",
    "nash_equilibria": "mc.nash_equilibria(garnet(200, **INFINITE), starts=5)",
    "trace_nash": "mc.trace_nash(entry, (0, 4))",
    "fit": """
game = entry(1)
policy = mc.solve_nash(game, shocks="logit").policy
played = mc.rollout(game, policy, episodes=1000, max_cycles=20, trajectories=True)
mc.fit(entry, played.table(), {"rivalry": 0.0})
""",
    "cfr": "mc.solve_nash(mc.from_openspiel('leduc_poker'))",
    "beliefs": """
game = mc.make_game("private_dilemma")
grim = mc.tabulate(game, lambda i, seen, masks: [[x == "CC", x != "CC"] for x in seen])
mc.evaluate(game, grim, tolerance=1e-4)
""",
}

if __name__ == "__main__":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for name in sys.argv[1:] or PROGRAMS:
        words = ["-c", PRELUDE + PROGRAMS[name]]
        with tempfile.TemporaryDirectory() as cache:
            first = seconds(words, cache)
            print(f"{name}: {first:.1f} s, and then {seconds(words, cache):.1f} s", flush=True)
