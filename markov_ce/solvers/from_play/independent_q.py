"""Independent Q-learning: each player treats the others as a part of its env.

After player `i` plays `a_i` in state `s`, is paid `r_i` and sees `s'`, with the learning rate `α`:

    Q_i(s, a_i) ← (1 − α) Q_i(s, a_i) + α (r_i + γ max_b Q_i(s', b))

In a finite game each step has its own Q-values.
"""

from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import kernel, spliced
from markov_ce.envs.tabular.prepared import NO_STEP, OutcomeTables
from markov_ce.policies.product import ProductPolicy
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


def independent_q(
    env: Any,
    *,
    episodes: int,
    seed: int | None = 0,
    learning_rate: Schedules = None,
    exploration: Schedules = None,
    initial_q: InitialQ = None,
    patience: int | None = None,
    target_gap: TargetGap = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> Solution[ProductPolicy]:
    """Let each player run ε-greedy Q-learning on its own actions. It need not converge.

    Parameters
    ----------
    env
        An env from `parallel_env` with no wrappers, or a game. With an infinite horizon,
        episodes are cut at the env's `max_cycles`.
    episodes
        How many to play. They are the solution's `iterations`.
    seed
        The same seed gives the same run. None is the same as 0.
    learning_rate
        A number, or a function of the env steps so far, or a list with one for each player. The
        default, and that of a player who has None, is `(H + 1)/(H + k)` on the `k`th visit to an
        entry, with `1/(1 − γ)` for `H` if the horizon is infinite.
    exploration
        The chance that a player takes a random legal action, in the same forms. The default is
        `1/√(1 + t/(100·H·S·A))`.
    initial_q
        The Q-values before play. The default is 0. A number, or `[A]` by action, serves all
        players. Anything more has the players first: `[n, A]`, `[n, S, A]` by state, or
        `[n, H, S, A]` by step too. In a list, each player's table may have its own `A_i`. Entries
        for illegal actions and terminal states are not read, so a run's `q_values` will do.
    patience
        Stop once the policy has not changed for this many env steps, with the `stop_reason`
        "settled". Calvano et al. (2020) take 100,000.
    target_gap, threads, time_limit, progress, callback
        As in `v_learning`.

    Returns
    -------
    Solution
        The policy is the greedy one. `history` has its exact gaps and values after 1, 2, 4,
        8... episodes, and `env_steps` the steps played by then. It keeps its `q_values`.

    Raises
    ------
    ValueError
        If the game is too large for tables, or an option is out of range.
    """
    run = Run("independent_q", env, time_limit, progress, callback)
    options = Options(seed, learning_rate, exploration, patience)

    def trainer() -> _IndependentQ:
        return _IndependentQ(Simulator(env, run.tabular, options), initial_q)

    return train(run, trainer, target_gap, threads, episodes=episodes, **options._asdict())


class _IndependentQ:
    """The `Trainer` of `independent_q`."""

    def __init__(self, simulator: Simulator, initial_q: InitialQ) -> None:
        self._simulator = simulator
        self._game = simulator.game
        q = first_q_values(self._game, initial_q, self._game.spec.action_counts, self._game.legal)
        # An illegal action is never the greedy one.
        self._q = np.where(self._game.legal, q, -np.inf)
        self._visits = np.zeros(q.shape, int)

    def play_towards(self, episodes: int) -> Standing:
        simulator = self._simulator
        _learn(
            simulator.tables,
            simulator.current_rules(),
            simulator.position,
            episodes,
            simulator.rng,
            self._q,
            self._visits,
        )
        return simulator.standing()

    def q_values(self) -> Floats:
        return q_values_for_users(self._game, self._q, self._game.legal)

    def policy(self) -> ProductPolicy:
        spec = self._game.spec
        greedy = spec.by_step(self._q).argmax(axis=-1)
        tables = []
        for i, count in enumerate(spec.action_counts):
            is_greedy = greedy[..., i, None] == np.arange(count)
            tables.append(is_greedy.astype(np.float64))
        return ProductPolicy(tables)


@spliced
def _greedy(q: Floats, h: int, s: int, player: int) -> int:
    """The player's first action with the greatest Q-value."""
    best = 0
    for a in range(1, q.shape[3]):
        best = a if q[h, s, player, a] > q[h, s, player, best] else best
    return best


@kernel
def _learn(
    tables: OutcomeTables,
    rules: Rules,
    position: Position,
    episodes: int,
    rng: np.random.Generator,
    q: Floats,
    visits: Ints,
) -> None:
    """Play and learn until so many episodes are over, play has settled, or the block ends.

    `q[H, S, n, A]` has the Q-values, and `visits` how often each was updated.
    """
    players = len(tables.action_counts)
    joint_actions = int(np.prod(tables.action_counts))
    greedy = np.empty(players, np.int64)
    actions = np.empty(players, np.int64)
    for _ in range(steps_left_in_block(position)):
        if not has_step_to_play(tables, rules, position, episodes, rng):
            return
        h = min(position["step"], len(q) - 1)
        s = position["state"]

        played = 0
        for i in range(players):
            greedy[i] = _greedy(q, h, s, i)
            actions[i] = explored(tables, rules, position, i, greedy[i], rng)
            played = played * tables.action_counts[i] + actions[i]
        row = s * joint_actions + played
        outcome, next_h = take_step(tables, rules, position, row, rng.random())
        next_s = tables.successors[outcome]

        position["unchanged_steps"] += 1
        for i in range(players):
            a = actions[i]
            target = tables.rewards[outcome, i]
            if next_h != NO_STEP:
                target += tables.discounts[i] * q[next_h, next_s, i, _greedy(q, next_h, next_s, i)]
            visits[h, s, i, a] += 1
            rate = learning_rate_of(rules, position, i, visits[h, s, i, a])
            q[h, s, i, a] += rate * (target - q[h, s, i, a])
            if _greedy(q, h, s, i) != greedy[i]:
                position["unchanged_steps"] = 0
        position["env_steps"] += 1
