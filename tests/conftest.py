"""The workers share out the compiling, and each finds the others' kernels in the cache."""

import pytest

import markov_ce as mc
from markov_ce._support import kernels

from games import awkward_game, run


def exact_methods():
    mc.solve_lp(game := awkward_game(0))
    mc.solve_best(game)
    mc.correlated_q(game, episodes=1)


def learning_methods():
    for game in [awkward_game(0), *map(mc.make_game, ["network", "commons"])]:
        for learner in (mc.LogBarrier(), mc.PredictiveRegretMatching()):
            mc.evaluate(game, policy := run(game, 1, learner=learner).policy)
        mc.rollout(game, policy, episodes=1)
    mc.v_learning(game := awkward_game(0), episodes=1)
    mc.independent_q(game, episodes=1)


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels(request):
    kernels._SECONDS_A_BYTE = 0  # Nearly all will be needed, so none is interpreted first.
    worker = getattr(request.config, "workerinput", {}).get("workerid")
    if len(request.session.items) > 500:
        {"gw0": exact_methods, "gw1": learning_methods}.get(worker, lambda: None)()
