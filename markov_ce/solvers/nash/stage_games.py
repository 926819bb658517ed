"""The stage games `q = r + γ P V` of one step: an equilibrium of each, or what strategies earn.

This is Python's way in to the kernels of `stage/`. A stage that they leave unsolved goes on to
`bimatrix/`, if just two players have a choice in it.
"""

from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints, owners_of, totals
from markov_ce._support.threads import haltable, split
from markov_ce.envs.tabular.prepared import StepTables
from markov_ce.solvers.nash.bimatrix.equilibrium import bimatrix_equilibrium
from markov_ce.solvers.nash.stage.arrays import new_scratch, new_stage, new_system
from markov_ce.solvers.nash.stage.batch import Task, solve_stages, value_stages
from markov_ce.solvers.nash.symmetry.reduced_game import ReducedGame

# Solving a stage takes about as long as this many passes over its payoffs and Newton's matrix.
_PASSES_A_STAGE = 30
# A call of more multiply-adds than this must be open to Ctrl-C.
_LONG_WORK = 10**7


class Profile(NamedTuple):
    """Everyone's strategies in the solved states, and their values."""

    x: Floats  # [R, n, A]
    values: Floats  # [R, n]


class Valuation(NamedTuple):
    """What given strategies earn in the stage games."""

    action_values: Floats  # [R, n, A]
    values: Floats  # [R, n]
    slopes: Floats  # [R, n·A, n·A]: of the action values in the probabilities, if asked for.


class StageGames:
    """The stage games that one step's `tables` make in the solved states of a `game`.

    Each method takes the `continuation_values[R, n]`, which are those of the next step.
    """

    def __init__(self, game: ReducedGame, tables: StepTables) -> None:
        self.game = game
        self.tables = tables
        self._stage = new_stage(tables)

    def valuation(
        self, x: Floats, continuation_values: Floats, *, with_slopes: bool = False
    ) -> Valuation:
        """What the strategies `x[R, n, A]` earn."""
        states, players, width = x.shape
        action_values = np.empty(x.shape)
        values = np.empty((states, players))
        slopes = np.empty((states if with_slopes else 0, players * width, players * width))
        by_state = self.game.expanded(continuation_values)
        leaders = self.game.leaders
        value_stages(self.tables, leaders, by_state, self._stage, x, action_values, values, slopes)
        return Valuation(action_values, values, slopes)

    def equilibria(
        self,
        continuation_values: Floats,
        *,
        near: Floats,
        guesses: Floats,
        weights: Floats,
        tolerance: float,
        states: Ints | None = None,
    ) -> Profile:
        """An equilibrium of each stage, and of several the one nearer to `near[K, n, A]`.

        The other arguments are as in a `Task`, and the default `states` are all that are solved. A
        stage in which over two players have a choice may be left unsolved, as the certificate will
        show.
        """
        game = self.game
        tables = self.tables
        count, players, width = near.shape
        if states is None:
            states = np.arange(count)
        by_state = game.expanded(continuation_values)
        task = Task(states, game.leaders, by_state, guesses, weights, tolerance)
        x = near.copy()
        values = np.zeros((count, players))
        is_solved = np.zeros(count, bool)
        work = _PASSES_A_STAGE * count * (tables.actions.size + (players * width) ** 2)

        def solve(start: int, stop: int) -> None:
            haltable(
                solve_stages,
                start,
                stop,
                tables,
                task,
                new_stage(tables),  # Each thread needs arrays of its own.
                new_system(players, width),
                new_scratch(players, width),
                x,
                values,
                is_solved,
                is_long=work > _LONG_WORK,
            )

        split(solve, count, work)
        for k in np.flatnonzero(~is_solved).tolist():
            choosers = np.flatnonzero(game.legal[states[k]].sum(axis=1) > 1)
            if len(choosers) == 2:
                values[k] = self._solve_bimatrix(task, k, choosers, x[k])
        return Profile(x, values)

    def _solve_bimatrix(self, task: Task, k: int, choosers: Ints, x: Floats) -> Floats:
        """Write the two `choosers`' equilibrium of the task's stage `k` to `x[n, A]`.

        It gives the values `[n]`.
        """
        r = int(task.states[k])
        row_player, column_player = choosers
        legal = [np.flatnonzero(own) for own in self.game.legal[r]]
        rows = legal[row_player]
        columns = legal[column_player]
        payoffs = self._payoffs(task.continuation_values, r)[np.ix_(np.arange(len(x)), *legal)]
        payoffs = payoffs.reshape(len(x), len(rows), len(columns))
        sides = [payoffs[row_player]]
        if task.leaders[r, column_player] != row_player:
            sides.append(payoffs[column_player].T)
        prior = task.weights[k, column_player, columns]
        strategies = bimatrix_equilibrium(sides, prior, task.tolerance)
        x[row_player, rows] = strategies[0]
        x[column_player, columns] = strategies[-1]
        return payoffs @ strategies[-1] @ strategies[0]

    def _payoffs(self, continuation_values: Floats, r: int) -> Floats:
        """The stage game `[n, A_1, ..., A_n]` of state `r`, with `continuation_values[S, n]`."""
        tables = self.tables
        joints = tables.actions.shape[1]
        starts = tables.starts[r * joints : (r + 1) * joints + 1]
        entries = slice(starts[0], starts[-1])
        terms = tables.chances[entries] * continuation_values[tables.successors[entries]].T
        expected = np.array([totals(owners_of(starts), own, joints) for own in terms])
        rewards = tables.rewards[:, r * joints : (r + 1) * joints]
        payoffs = rewards + tables.discounts[:, None] * expected
        return payoffs.reshape(-1, *self.game.spec.action_counts)
