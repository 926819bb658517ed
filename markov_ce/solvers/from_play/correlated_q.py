"""Correlated-Q (Greenwald and Hall 2003): Q-learning on joint actions, with equilibrium values.

    Q_i(s, a) ← (1 − α) Q_i(s, a) + α (r_i + γ V_i(s'))        V_i(s) = Σ_a σ_s(a) Q_i(s, a)

Here the joint action `a` was played in state `s`, paid `r` and led to `s'`, and `α` is the learning
rate. `σ_s` is the correlated equilibrium of the stage `Q(s, ·)` that the objective selects. It is
found anew whenever that stage changes. In a finite game each step has its own Q-values.
"""

from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import kernel
from markov_ce._support.threads import check_halt, haltable
from markov_ce.envs.tabular.prepared import NO_STEP, OutcomeTables
from markov_ce.policies.draws import draw
from markov_ce.policies.joint import JointPolicy
from markov_ce.solvers.core.objectives import ValueObjective, objective_weights
from markov_ce.solvers.core.run import Callback, Run
from markov_ce.solvers.core.solution import Solution
from markov_ce.solvers.core.stopping import TargetGap
from markov_ce.solvers.from_play.episodes import (
    Position,
    Rules,
    explored,
    has_step_to_play,
    learning_rate_of,
    steps_left_in_block,
    take_step,
)
from markov_ce.solvers.from_play.q_tables import InitialQ, first_q_values, q_values_for_users
from markov_ce.solvers.from_play.simulator import Options, Schedules, Simulator
from markov_ce.solvers.from_play.training import Standing, train
from markov_ce.solvers.induction.exact import ExactStages
from markov_ce.solvers.induction.protocol import Stages
from markov_ce.solvers.induction.selection import Workspace, select
from markov_ce.solvers.induction.simplex import OPTIMAL

# A chance that moves by no more than this has not changed.
_SAME_CHANCE = 1e-9
# In place of the step and the state of a stage: there is none.
_NO_STAGE = -1


def correlated_q(
    env: Any,
    *,
    episodes: int,
    objective: ValueObjective = "welfare",
    seed: int | None = 0,
    learning_rate: Schedules = None,
    exploration: Schedules = 1.0,
    initial_q: InitialQ = None,
    patience: int | None = None,
    target_gap: TargetGap = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> Solution[JointPolicy]:
    """Learn every player's Q-values of the joint actions from play. It need not converge.

    One learner sees all actions and rewards, and solves a stage exactly after each step.

    Parameters
    ----------
    env, episodes, seed, learning_rate, patience
        As in `independent_q`.
    objective
        "welfare", "egalitarian", "republican" or a weight for each player, as in `solve_lp`.
    exploration
        The chance that a player takes a random legal action, given as in `independent_q`. The
        default is to play at random throughout.
    initial_q
        The Q-values before play, given as in `independent_q`, but with the `A_1···A_n` joint
        actions on the last axis. The default is 0.
    target_gap, threads, time_limit, progress, callback
        As in `v_learning`.

    Returns
    -------
    Solution
        The policy is each stage's equilibrium. `history` has its exact gaps and values after 1, 2,
        4, 8... episodes, and `env_steps` the steps played by then. It keeps its `q_values`.

    Raises
    ------
    ValueError
        If the game is too large for tables, or an option is out of range.
    """
    run = Run("correlated_q", env, time_limit, progress, callback)
    weights = objective_weights(objective, run.game.spec.num_players)
    options = Options(seed, learning_rate, exploration, patience)

    def trainer() -> _CorrelatedQ:
        return _CorrelatedQ(Simulator(env, run.tabular, options), weights, initial_q)

    settings = {"episodes": episodes, **options._asdict(), "objective": objective}
    return train(run, trainer, target_gap, threads, **settings)


class _CorrelatedQ:
    """The `Trainer` of `correlated_q`. `weights` are those of the objective."""

    def __init__(self, simulator: Simulator, weights: Floats, initial_q: InitialQ) -> None:
        game = simulator.game
        spec = game.spec
        self._simulator = simulator
        self._game = game
        self._is_played = game.played.reshape(spec.num_states, 1, -1)
        counts = [game.num_joint_actions] * spec.num_players
        self._q = first_q_values(game, initial_q, counts, self._is_played)
        self._q *= self._is_played  # A stage solver expects 0 where an action is illegal.
        shape = (spec.steps, spec.num_states, game.num_joint_actions)
        self._joint = np.full(shape, 1 / game.num_joint_actions)
        self._visits = np.zeros(shape, int)

        self._solver = ExactStages(spec, weights, coarse=False, threads=1)
        self._workspace = self._solver.new_workspace()
        self._constants = np.empty((spec.steps, *weights.shape[:2]))
        for h in range(spec.steps):
            check_halt()
            self._constants[h] = self._solver.constants(h)
            self._solve_stages(h, np.flatnonzero(~spec.terminal))

    def play_towards(self, episodes: int) -> Standing:
        simulator = self._simulator
        h, s = haltable(
            _learn,
            simulator.tables,
            simulator.current_rules(),
            simulator.position,
            episodes,
            simulator.rng,
            self._q,
            self._joint,
            self._visits,
            self._workspace,
            self._constants,
        )
        if s != _NO_STAGE:
            self._solve_stages(h, np.array([s]))
        return simulator.standing()

    def q_values(self) -> Floats:
        q = q_values_for_users(self._game, self._q, self._is_played)
        return q.reshape(*q.shape[:-1], *self._game.spec.action_counts)

    def policy(self) -> JointPolicy:
        spec = self._game.spec
        return JointPolicy.solved(spec.by_step(self._joint).copy(), spec)

    def _solve_stages(self, h: int, states: Ints) -> None:
        """Solve these stages from Python, where HiGHS is at hand."""
        joint = np.zeros((len(states), self._game.num_joint_actions))
        self._solver.solve(Stages(h, states, self._q[h, states], self._game.legal[states]), joint)
        self._joint[h, states] = joint


@kernel
def _learn(
    tables: OutcomeTables,
    rules: Rules,
    position: Position,
    episodes: int,
    rng: np.random.Generator,
    q: Floats,
    joint: Floats,
    visits: Ints,
    work: Workspace,
    constants: Floats,
) -> tuple[int, int]:
    """Play and learn until so many episodes are over, play has settled, or the block ends.

    `q[H, S, n, J]` has the Q-values, `joint[H, S, J]` each stage's equilibrium, and
    `visits[H, S, J]` how often each joint action was played. `work` and `constants[h]` are as in
    `select`. If that fails on a stage, this stops and gives the stage's step and state, for HiGHS.
    Otherwise both are `_NO_STAGE`.
    """
    _, _, players, joint_actions = q.shape
    # `select` takes a batch, which here has one stage.
    legal = tables.legal[:1].copy()
    twins = np.zeros(1, np.int64)
    statuses = np.full(1, OPTIMAL, np.int64)
    old_equilibrium = np.empty(joint_actions)

    for _ in range(steps_left_in_block(position)):
        if not has_step_to_play(tables, rules, position, episodes, rng):
            break
        h = min(position["step"], len(q) - 1)
        s = position["state"]

        # Play the stage's equilibrium, from which each player may stray to explore.
        recommended = draw(joint[h, s], rng.random())
        played = 0
        for i in range(players):
            action: Any = np.int64(work.program.actions[i, recommended])
            action = explored(tables, rules, position, i, action, rng)
            played = played * tables.action_counts[i] + action
        row = s * joint_actions + played
        outcome, next_h = take_step(tables, rules, position, row, rng.random())
        next_s = tables.successors[outcome]

        # Move the Q-values of what was played towards the rewards and the continuation values.
        visits[h, s, played] += 1
        for i in range(players):
            target = tables.rewards[outcome, i]
            if next_h != NO_STEP:
                discount = tables.discounts[i]
                for j in range(joint_actions):
                    target += discount * joint[next_h, next_s, j] * q[next_h, next_s, i, j]
            rate = learning_rate_of(rules, position, i, visits[h, s, played])
            q[h, s, i, played] += rate * (target - q[h, s, i, played])
        position["env_steps"] += 1

        # Solve the stage anew. `select` may strike actions from `legal`, so it gets a copy.
        payoffs = q[h, s : s + 1]
        equilibrium = joint[h, s : s + 1]
        for i in range(players):
            for a in range(legal.shape[2]):
                legal[0, i, a] = tables.legal[s, i, a]
        for j in range(joint_actions):
            old_equilibrium[j] = equilibrium[0, j]
            equilibrium[0, j] = 0.0
        select(work, payoffs, legal, payoffs, constants[h], twins, equilibrium, statuses)

        position["unchanged_steps"] += 1
        for j in range(joint_actions):
            if abs(equilibrium[0, j] - old_equilibrium[j]) > _SAME_CHANCE:
                position["unchanged_steps"] = 0
        if statuses[0] != OPTIMAL:
            return h, s
    return _NO_STAGE, _NO_STAGE
