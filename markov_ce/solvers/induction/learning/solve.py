"""Backward passes of self-play, until the exact gap is within the target."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import whole_number
from markov_ce._support.lanes import LANES
from markov_ce._support.threads import thread_pool, threads_for
from markov_ce.agents.learners.protocol import Learner, one_each
from markov_ce.agents.learners.regret_matching import PredictiveRegretMatching
from markov_ce.envs.parallel import game_of
from markov_ce.envs.periods import periodic
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import tables_of
from markov_ce.envs.tabular.marginals import joint_table
from markov_ce.envs.tabular.tables import Tables
from markov_ce.policies.joint import JointPolicy
from markov_ce.solvers.history import History
from markov_ce.solvers.induction.backward_pass import backward_pass, require_joint_room
from markov_ce.solvers.induction.learning.play import StepSolver, stage_bytes
from markov_ce.solvers.induction.step import Step, gains_of
from markov_ce.solvers.solution import Solution, StopReason, solution_of
from markov_ce.solvers.stopping import TargetGap, targets_of, warn_if_missed

_REGRET_MATCHING = PredictiveRegretMatching()

# A few stages straggle, so the first pass caps a step's rounds. Each later one allows 4 times more.
_FIRST_ROUNDS = 500
_MOST_PASSES = 12
# The share of a step's weight that goes to all states alike, wherever play is expected.
_EVEN_SHARE = 0.03
# Where play goes is only a guess, so this many steps' worth of the aim is held back.
_RESERVE = 0.5


def solve_backward(
    game_or_env: Any,
    *,
    target_gap: TargetGap = None,
    learner: Learner | Sequence[Learner] = _REGRET_MATCHING,
    seed: int | None = None,
    max_rounds: int = 20_000,
    threads: int | None = None,
) -> Solution[JointPolicy]:
    """Learn a Markov correlated equilibrium one step at a time, from the last step back.

    The agents of `solve` play each step's one-shot games. The solver averages their joint play,
    retires the states that are done, and computes the exact gap. If that misses the target, it
    makes another, stricter pass. It is usually the fastest method for a game with tables.

    In an endless game, the policy is stationary if such a one meets the target, or else periodic.

    Parameters
    ----------
    target_gap, learner, seed, threads
        As in `solve`. The target is for the initial distribution, and states that play is
        unlikely to reach are solved less closely. `state_gaps` tells how closely.
    max_rounds
        The most rounds that a stage is played in one pass.
    """
    game = game_of(game_or_env)
    spec, tables, history = game.spec, tables_of(game, "solve_backward"), History()
    targets, most = targets_of(spec, target_gap), whole_number(max_rounds, "max_rounds", least=1)
    spec, threads = periodic(spec, targets), threads_for(spec.query_size, threads)
    require_joint_room(
        spec, 2 * spec.steps, threads * min(spec.num_states, LANES) * stage_bytes(spec)
    )
    steps = StepSolver(spec, one_each(learner, spec.num_players), seed)
    uniform = joint_table([legal / legal.sum(axis=1, keepdims=True) for legal in spec.legal])
    reach, aims, played = _reach(spec, tables, [uniform] * spec.steps), targets, None

    with thread_pool(threads):
        for done in range(_MOST_PASSES):
            rounds = min(_FIRST_ROUNDS * 4**done, most) if targets.any() else most
            budget = _Budget(spec, steps, reach, aims, rounds, played)
            found = backward_pass(game, spec, budget, targets)
            history.add(done + 1, found.gaps, found.values)
            met = (found.gaps <= targets).all()
            if met or (rounds == most and not budget.enough_rounds):
                break
            # Play went where it was not expected, or a step ran out of rounds.
            played = found.policy.joint.reshape(spec.steps, spec.num_states, -1)
            reach = (reach + _reach(spec, tables, played)) / 2
            aims = aims / 2 if budget.enough_rounds else aims

    reason: StopReason = "target" if met else "max_iterations"
    solution = solution_of(
        game,
        "solve_backward",
        found,
        targets,
        reason,
        history,
        learner=learner,
        seed=seed,
        max_rounds=most,
    )
    warn_if_missed(solution, "Raise max_rounds or target_gap, or use solve_lp for an exact answer.")
    return solution


class _Budget:
    """Shares out a pass's aim. What the later steps did not use goes to the earlier ones."""

    def __init__(
        self,
        spec: GameSpec,
        steps: StepSolver,
        reach: Floats,
        aims: Floats,
        rounds: int,
        played: Floats | None,
    ) -> None:
        self._spec, self._steps, self._aims, self._rounds = spec, steps, aims, rounds
        even = ~spec.terminal / max((~spec.terminal).sum(), 1)
        self._weights = reach + _EVEN_SHARE * even
        self._steps_to_go = spec.discounted_steps()[:, ::-1]
        self._played, self._latest = played, np.zeros(1)
        self.enough_rounds = True

    def solve(self, step: Step, joint: Floats) -> None:
        spec, aims, h = self._spec, self._aims, step.h
        if spec.endless:  # Any step's play may be the one that is repeated for ever.
            left = aims / 2
        else:
            spent = spec.discounts ** (h + 1) * (gains_of(step.later) @ self._weights[h + 1])
            left = np.maximum(aims - spent, aims / 4 / spec.steps)
        budgets = left / (self._steps_to_go[:, h] + _RESERVE)
        budgets = np.maximum(budgets, 1e-100 * spec.reward_scales)
        # The last pass's play often still serves. So does the next step's, far from the end.
        live, offered = ~spec.terminal, self._latest if self._played is None else self._played[h]
        np.copyto(joint, offered, where=live[:, None])
        self._latest, weights = joint, self._weights[h]
        self.enough_rounds &= self._steps.solve(step, weights, budgets, self._rounds, joint)


def _reach(spec: GameSpec, tables: Tables, joint: Sequence[Floats] | Floats) -> Floats:
    """Where play is at each step `[H + 1, S]`, given that it is still going.

    In an endless game all steps are alike, and each gets the discounted mean.
    """
    reach = np.zeros((spec.steps + 1, spec.num_states))
    for h in range(spec.steps):
        chances = spec.initial
        if h:
            flows = reach[h - 1, :, None] * joint[h - 1]
            chances = tables.at(h - 1)[1].advance(flows, spec.num_states)
        chances = chances * ~spec.terminal
        reach[h] = chances / (chances.sum() or 1.0)
    if spec.endless:
        reach[:] = np.average(reach[:-1], 0, spec.discounts.max() ** np.arange(spec.steps))
    return reach
