"""Small uses of the library that between them call every kernel.

numba compiles a kernel for the types of its arguments, and real calls are the surest way to get
those right. The results are thrown away.
"""

import math
from typing import Any

import numpy as np

import markov_ce as mc

# For a learner, whose kernels are all called long before it converges.
_FEW_ITERATIONS = 3
# More actions than the quick methods for a stage take, and more states than are factored at once.
_WIDE = 70
_LONG = 2000


def _finite_game() -> Any:
    return mc.make_game("garnet", states=3, actions=3, horizon=3)


def _infinite_horizon_game(players: int = 2) -> Any:
    options = {"horizon": math.inf, "discount": 0.5}
    return mc.make_game("garnet", players=players, states=3, actions=2, **options)


def _use(solution: mc.Solution[Any]) -> None:
    """Each kind of policy has kernels of its own for these."""
    mc.evaluate(solution.game, solution.policy)
    mc.rollout(solution.game, solution.policy, episodes=2)


def whole_game() -> None:
    games = [_finite_game(), _infinite_horizon_game(), _infinite_horizon_game(players=3)]
    for game in [*games, mc.make_game("noisy_dilemma", horizon=3)]:
        _use(mc.solve_best(game))
        found = mc.payoff_set(game, tolerance=0.1)
        found.policy(found.vertices[0])
    repeated = mc.make_game("chicken", horizon=math.inf, discount=0.9)
    mc.payoff_set(repeated, recommendations="public", tolerance=0.1)


def nash() -> None:
    for game in (_finite_game(), _infinite_horizon_game(), mc.make_game("keep_or_send")):
        _use(mc.solve_nash(game))
        _use(mc.solve_nash(game, shocks="logit"))
    mc.nash_equilibria(mc.make_game("chicken", horizon=1, memory=False))
    # A stage that is too wide for the quick methods, and has no pure equilibrium.
    payoffs = np.random.default_rng(0).random((1, _WIDE, _WIDE, 1)) * [1, -1]
    mc.solve_nash(mc.TabularGame.from_arrays(payoffs, np.ones((1, _WIDE, _WIDE, 1)), horizon=1))


def induction_and_play() -> None:
    for game in (_finite_game(), _infinite_horizon_game()):
        _use(mc.solve_lp(game))
        _use(mc.solve_backward(game))
        _use(mc.correlated_q(game, episodes=_FEW_ITERATIONS))
        _use(mc.independent_q(game, episodes=_FEW_ITERATIONS))
    _use(mc.v_learning(_finite_game(), episodes=_FEW_ITERATIONS))


def self_play() -> None:
    # Players with rewards of their own have other kernels than those who share a table.
    own_rewards = np.arange(12.0).reshape(2, 1, 2, 3)
    aggregative = mc.AggregativeGame([[0, 1]] * 2, own_rewards, np.ones((1, 3, 1)), horizon=2)
    structured = [aggregative, mc.make_game("commons"), mc.make_game("network")]
    for game in [_finite_game(), _infinite_horizon_game(), *structured]:
        for learner in (mc.LogBarrier(), mc.PredictiveRegretMatching()):
            _use(mc.solve(game, learner=learner, max_iterations=_FEW_ITERATIONS))


def partial_observation() -> None:
    _use(mc.solve_nash(mc.make_game("kuhn_poker")))
    dilemma = mc.make_game("private_dilemma")

    def grim_trigger(player: int, observations: Any, masks: Any) -> list[list[int]]:
        return [[1, 0] if seen == "CC" else [0, 1] for seen in observations]

    mc.evaluate(dilemma, mc.tabulate(dilemma, grim_trigger))


def long_cycle() -> None:
    """Its values are too many to factor, and plain iteration would creep round it."""
    game = mc.TabularGame.from_rule(
        0,
        lambda state: [["on"]],
        lambda state, joint: [(1.0, (state + 1) % _LONG, [state])],
        horizon=math.inf,
        discount=0.999,
    )
    mc.solve_nash(game)


def importing() -> None:
    mc.from_pettingzoo(mc.parallel_env(_finite_game()), horizon=3, samples=5)


# The slowest to compile come first, so that several cores finish together.
WARM_UPS = (
    whole_game,
    induction_and_play,
    nash,
    self_play,
    partial_observation,
    long_cycle,
    importing,
)
