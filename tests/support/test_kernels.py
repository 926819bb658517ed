"""An answer does not depend on whether its kernels were interpreted or compiled."""

import gc
import math
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import markov_ce as mc
from markov_ce._support.compiling import compiling

from games import awkward_game, endless_game, random_game

INTERPRETED = """
import pickle, runpy, sys
from markov_ce._support import tiers
tiers._SECONDS_A_BYTE = tiers._MOST_NUMBERS = float("inf")
sys.path.append(sys.argv[2])
pickle.dump(runpy.run_path(sys.argv[1])["answers"](), sys.stdout.buffer)
"""


def answers():
    found = []
    for seed in range(4):
        games = awkward_game(seed), random_game(seed, 2, (2, 3, 2), 2), endless_game(seed)
        for game, objective in zip(games, ["egalitarian", "welfare", [1, -1]], strict=True):
            solution = mc.solve_lp(game, objective=objective, coarse=seed == 1, target_gap=0.01)
            found += [solution.policy.joint, solution.state_gaps, solution.subgame_gaps]
            nash = mc.solve_nash(game, seed=seed or None)
            found += [*nash.policy.tables, nash.state_gaps]
    dilemma = mc.make_game("prisoners_dilemma", horizon=math.inf, discount=0.5)
    for game, threats in [(dilemma, "credible"), (random_game(0, 2, (2, 3), 2), "any")]:
        best, sets = mc.solve_best(game, threats=threats), mc.payoff_set(game, threats=threats)
        returns = mc.rollout(game, best.policy, episodes=9).returns
        found += [best.values, best.gaps, best.objective_bound, returns, sets.vertices, sets.bounds]
    found += [*mc.solve_nash(mc.make_game("chicken")).policy.tables]
    return [*found, mc.solve_best(mc.make_game("noisy_dilemma", horizon=3)).values]


@pytest.mark.slow
def test_an_empty_cache_gives_the_same_bits_and_compiles_nothing(tmp_path):
    helpers = Path(__file__).parents[1] / "helpers"
    interpreted = subprocess.run(
        [sys.executable, "-W", "error", "-c", INTERPRETED, __file__, helpers],
        env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        check=True,
    )
    for theirs, ours in zip(pickle.loads(interpreted.stdout), answers(), strict=True):
        np.testing.assert_array_equal(theirs, ours)
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.slow
def test_a_tiny_game_is_not_compiled_for(tmp_path):
    script = "import markov_ce as mc; print(mc.solve_lp(mc.make_game('chicken')).values)"
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert b"[5.25 5.25]" in subprocess.check_output([sys.executable, "-c", script], env=env)
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("collects", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(collects):
    (gc.enable if collects else gc.disable)()
    with pytest.raises(KeyboardInterrupt), compiling(is_slow=False):
        raise KeyboardInterrupt
    after = gc.isenabled()
    gc.enable()
    assert after == collects
