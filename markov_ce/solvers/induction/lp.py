"""Selecting each stage's equilibrium."""

import math
from typing import Any

import numpy as np

from markov_ce._support.arrays import Bools, Floats, freeze
from markov_ce.envs.parallel import game_of
from markov_ce.envs.periods import default_targets, periodic
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import played_rows, tables_of
from markov_ce.envs.tabular.tables import Tables
from markov_ce.policies.joint import JointPolicy
from markov_ce.solvers.history import History
from markov_ce.solvers.induction.backward_pass import backward_pass, require_joint_room
from markov_ce.solvers.induction.highs import SETTINGS, StageProgram
from markov_ce.solvers.induction.objectives import Objective, Scorer, Stages, scorer_of
from markov_ce.solvers.induction.step import Step
from markov_ce.solvers.solution import Solution, solution_of
from markov_ce.solvers.stopping import TargetGap, targets_of, warn_if_missed


def solve_lp(
    game_or_env: Any, *, objective: Objective = "welfare", target_gap: TargetGap = None
) -> Solution[JointPolicy]:
    """Find an exact Markov correlated equilibrium, by a linear program for each step and state.

    The objective selects **stage by stage**, from the last step back. That need not give the best
    equilibrium of the whole game, where a worse later stage can sustain a better earlier one.

    Parameters
    ----------
    objective
        "welfare" maximises the sum of the players' values, "egalitarian" the least of them and
        "republican" the greatest. A list holds a weight for each player. A function
        `objective(h, state, payoffs[A_1..A_n, n])` gives a weight for each joint action, where
        the payoffs include the later steps. None accepts any equilibrium.
    target_gap
        An endless game's pass stops once it meets this, which by default is 1e-6 of the scale of
        each player's rewards. Its policy is stationary if such a one is found, or else periodic.
    """
    game = game_of(game_or_env)
    spec, history = game.spec, History()
    default = 1e-6 * spec.reward_scales if spec.endless else default_targets(spec)
    targets = targets_of(spec, target_gap, default)
    aims = np.where(targets, targets, default)
    spec = periodic(spec, aims)
    solver = _ExactStages(spec, tables_of(game, "solve_lp"), scorer_of(objective, spec))
    found = backward_pass(game, spec, solver, aims, drifts=aims)
    history.add(1, found.gaps, found.values)
    solution = solution_of(game, "solve_lp", found, targets, "solved", history, objective=objective)
    warn_if_missed(solution, "Raise target_gap, or use solve_backward.")
    return solution


class _ExactStages:
    """The stage solver that selects the best equilibrium by a linear program."""

    def __init__(self, spec: GameSpec, tables: Tables, scorer: Scorer) -> None:
        self._spec, self._scorer, self._program = spec, scorer, StageProgram(spec)
        self._played = played_rows(tables).reshape(spec.num_states, -1)
        require_joint_room(spec, spec.steps, 8 * self._played.size * (6 * spec.num_players + 12))
        self._live, self._offsets = np.flatnonzero(~spec.terminal), spec.offset_values()

    def solve(self, step: Step, joint: Floats) -> None:
        spec, live = self._spec, self._live
        places = np.tile(np.arange(joint.shape[1], dtype=np.uint64), (spec.num_players, 1))
        q = step.q_values(live, freeze(places), 1, np.float64)[..., 0]
        stages = Stages(step.h, live, q, self._offsets[:, step.h])
        joint[live] = _select(stages, self._scorer(stages), self._played[live], self._program, spec)


def _select(
    stages: Stages, scores: Floats, played: Bools, program: StageProgram, spec: GameSpec
) -> Floats:
    """Each stage's best equilibrium, `[stage, joint action]`."""
    scores = _to_unit_range(scores, played)
    joint = np.zeros(played.shape)

    # No mixture beats a pure equilibrium that tops every term, so such a stage needs no program.
    ceiling = scores.max(axis=3).min(axis=2).max(axis=1)
    tops = scores.min(axis=2).max(axis=1) >= ceiling[:, None]
    best_pure = tops & _pure_equilibria(stages.q, played, spec)
    easy = best_pure.any(axis=1)
    joint[easy, best_pure[easy].argmax(axis=1)] = 1.0

    def solve(rows: Any, terms: Floats) -> Floats:
        for settings in SETTINGS if len(rows) == 1 else SETTINGS[:1]:
            found, trouble = program.solve(stages.q[rows], played[rows], terms, settings)
            if not trouble:
                return found
        if len(rows) > 1:
            return np.vstack(
                [solve([row], own[None]) for row, own in zip(rows, terms, strict=True)]
            )
        state = spec.labels.states[stages.states[rows[0]]]
        raise ValueError(
            f"HiGHS did not solve the stage at step {stages.h}, state {state!r}: {trouble}. "
            "Its payoffs may span too many orders of magnitude. Use solve instead."
        )

    # Stages that are alike, as in a repeated game, share one answer.
    firsts: dict[bytes, int] = {}
    twins = {
        k: firsts.setdefault(stages.q[k].tobytes() + played[k].tobytes() + scores[k].tobytes(), k)
        for k in np.flatnonzero(~easy).tolist()
    }
    hard = np.array(list(firsts.values()))
    for start in range(0, len(hard), program.batch):
        rows = hard[start : start + program.batch]
        found = np.stack([solve(rows, terms) for terms in scores[rows].swapaxes(0, 1)], axis=1)
        worth = np.einsum("sckj,scj->sck", scores[rows], found).min(axis=2)
        joint[rows] = found[np.arange(len(rows)), worth.argmax(axis=1)]
    joint[list(twins)] = joint[list(twins.values())]
    return joint


def _to_unit_range(scores: Floats, played: Bools) -> Floats:
    """Move each stage's scores onto [0, 1], with 0 where nothing is played."""
    where, axes = played[:, None, None], (1, 2, 3)
    least = scores.min(axes, keepdims=True, where=where, initial=np.inf)
    above = np.where(where, scores - least, 0.0)
    span = above.max(axes, keepdims=True)
    return above / np.where(span > 0, span, 1.0)


def _pure_equilibria(q: Floats, played: Bools, spec: GameSpec) -> Bools:
    stable = played.copy()
    for i, count in enumerate(spec.action_counts):
        shape = (
            len(q),
            math.prod(spec.action_counts[:i]),
            count,
            math.prod(spec.action_counts[i + 1 :]),
        )
        own = np.where(played, q[:, i], -np.inf).reshape(shape)
        stable &= (own == own.max(axis=2, keepdims=True)).reshape(played.shape)
    return stable
