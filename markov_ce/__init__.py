"""Certified correlated equilibria of general-sum Markov games.

>>> import markov_ce as mc
>>> solution = mc.solve(mc.make_game("chicken"))
>>> solution.converged
True
"""

import importlib as _importlib
import typing as _typing

import gymnasium as _gymnasium

from markov_ce.envs import catalogue as _catalogue  # noqa: F401  (It fills PettingZoo's registry.)

if _typing.TYPE_CHECKING:
    from markov_ce.agents.agent import Agent as Agent
    from markov_ce.agents.learners.fixed import FixedPlay as FixedPlay
    from markov_ce.agents.learners.hedge import OptimisticHedge as OptimisticHedge
    from markov_ce.agents.learners.log_barrier import LogBarrier as LogBarrier
    from markov_ce.agents.learners.protocol import Learner as Learner
    from markov_ce.agents.learners.protocol import LearnerState as LearnerState
    from markov_ce.agents.learners.regret_matching import (
        PredictiveRegretMatching as PredictiveRegretMatching,
    )
    from markov_ce.envs.catalogue import make_game as make_game
    from markov_ce.envs.catalogue import register_game as register_game
    from markov_ce.envs.describe import game_spec as game_spec
    from markov_ce.envs.importers.openspiel import from_openspiel as from_openspiel
    from markov_ce.envs.importers.pettingzoo import from_pettingzoo as from_pettingzoo
    from markov_ce.envs.parallel import parallel_env as parallel_env
    from markov_ce.envs.protocol import Marginals as Marginals
    from markov_ce.envs.protocol import MarkovGame as MarkovGame
    from markov_ce.envs.readers.load import load_game as load_game
    from markov_ce.envs.structured.aggregative import AggregativeGame as AggregativeGame
    from markov_ce.envs.structured.polymatrix import PolymatrixGame as PolymatrixGame
    from markov_ce.envs.tabular.game import TabularGame as TabularGame
    from markov_ce.evaluation.evaluate import evaluate as evaluate
    from markov_ce.evaluation.exact import exact_gaps as exact_gaps
    from markov_ce.evaluation.forward import occupancy as occupancy
    from markov_ce.evaluation.lookup import lookup_table as lookup_table
    from markov_ce.evaluation.result import Evaluation as Evaluation
    from markov_ce.evaluation.rollout import rollout as rollout
    from markov_ce.oracles.player import make_oracles as make_oracles
    from markov_ce.oracles.protocol import Oracle as Oracle
    from markov_ce.oracles.protocol import Seat as Seat
    from markov_ce.oracles.sampled import make_sampled_oracles as make_sampled_oracles
    from markov_ce.plots import plot_convergence as plot_convergence
    from markov_ce.plots import plot_joint as plot_joint
    from markov_ce.plots import plot_values as plot_values
    from markov_ce.policies.joint import JointPolicy as JointPolicy
    from markov_ce.policies.mixture import MixturePolicy as MixturePolicy
    from markov_ce.policies.product import ProductPolicy as ProductPolicy
    from markov_ce.policies.protocol import Actor as Actor
    from markov_ce.policies.protocol import Policy as Policy
    from markov_ce.policies.tabulate import tabulate as tabulate
    from markov_ce.solvers.backward.solve import solve_backward as solve_backward
    from markov_ce.solvers.lp.solve import solve_lp as solve_lp
    from markov_ce.solvers.q_form import q_form as q_form
    from markov_ce.solvers.solution import Solution as Solution
    from markov_ce.solvers.solution import load_solution as load_solution
    from markov_ce.solvers.solve import solve as solve
    from markov_ce.solvers.v_learning import v_learning as v_learning
    from markov_ce.sweeps import sweep as sweep
    from markov_ce.wrappers.mediator import mediated_env as mediated_env
    from markov_ce.wrappers.seat import seat_env as seat_env

__version__ = "0.1.0"

_gymnasium.register("markov_ce/Seat-v0", "markov_ce.wrappers.seat:seat_env")

# Each public name loads on first use, so that the command's --help waits for no compiler.
_HOMES = {
    "Actor": "policies.protocol",
    "Agent": "agents.agent",
    "AggregativeGame": "envs.structured.aggregative",
    "Evaluation": "evaluation.result",
    "FixedPlay": "agents.learners.fixed",
    "JointPolicy": "policies.joint",
    "Learner": "agents.learners.protocol",
    "LearnerState": "agents.learners.protocol",
    "LogBarrier": "agents.learners.log_barrier",
    "Marginals": "envs.protocol",
    "MarkovGame": "envs.protocol",
    "MixturePolicy": "policies.mixture",
    "OptimisticHedge": "agents.learners.hedge",
    "Oracle": "oracles.protocol",
    "Policy": "policies.protocol",
    "PolymatrixGame": "envs.structured.polymatrix",
    "PredictiveRegretMatching": "agents.learners.regret_matching",
    "ProductPolicy": "policies.product",
    "Seat": "oracles.protocol",
    "Solution": "solvers.solution",
    "TabularGame": "envs.tabular.game",
    "evaluate": "evaluation.evaluate",
    "exact_gaps": "evaluation.exact",
    "from_openspiel": "envs.importers.openspiel",
    "from_pettingzoo": "envs.importers.pettingzoo",
    "game_spec": "envs.describe",
    "load_game": "envs.readers.load",
    "load_solution": "solvers.solution",
    "lookup_table": "evaluation.lookup",
    "make_game": "envs.catalogue",
    "make_oracles": "oracles.player",
    "make_sampled_oracles": "oracles.sampled",
    "mediated_env": "wrappers.mediator",
    "occupancy": "evaluation.forward",
    "parallel_env": "envs.parallel",
    "plot_convergence": "plots",
    "plot_joint": "plots",
    "plot_values": "plots",
    "q_form": "solvers.q_form",
    "register_game": "envs.catalogue",
    "rollout": "evaluation.rollout",
    "seat_env": "wrappers.seat",
    "solve": "solvers.solve",
    "solve_backward": "solvers.backward.solve",
    "solve_lp": "solvers.lp.solve",
    "sweep": "sweeps",
    "tabulate": "policies.tabulate",
    "v_learning": "solvers.v_learning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> _typing.Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
