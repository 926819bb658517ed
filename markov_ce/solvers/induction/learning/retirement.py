"""Retiring the stages that are done, and writing down what their players will be told.

A batch of stages has a budget for each player's weighted mean stage gap. The rounds that a stage
needs fall about as one over its gap, so the cheapest way to spend the budget allows a stage of
weight `w` a gap in proportion to `1/√w`. What a stage does not use is left to the others.
"""

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import kernel
from markov_ce.solvers.induction.learning.oracles import Stages

# Probabilities that only keep a learner's chain irreducible.
_NEGLIGIBLE = 1e-20
# A slow stage may end with this many times its own allowance, if the budget as a whole is met.
# With more, play would too often run into such a stage and miss the target.
_STRAGGLING = 16.0


class Retirement:
    """Writes each stage's joint play into its row of `joint[S, J]`, when it is done."""

    def __init__(self, joint: Floats, states: Ints, weights: Floats, budgets: Floats) -> None:
        self._joint, self._weights, self._budgets = joint, weights, budgets
        self._left = np.ones(len(budgets))
        self._most = _STRAGGLING / np.sqrt(weights).sum()
        self.states, self.open = states, np.ones(len(states), bool)

    def review(
        self, stages: Stages, legal: Bools, average: Floats, gaps: Floats, last: bool
    ) -> int:
        """Retire what is done, or everything if this is the `last` review. Count what is not.

        `gaps[n, stages]` are those of `average`. A stage takes this round's own play instead if
        that is better, as it is once the learners have found a pure equilibrium.
        """
        shares, latest = _shares(
            gaps, self._budgets, stages.firsts, stages.played, stages.paid, legal
        )
        done = (
            self.open.copy()
            if last
            else _spend(shares, self._weights, self.open, self._left, self._most)
        )
        _write(done, latest, average, stages.firsts, stages.played, self.states, self._joint)
        self.open &= ~done
        return int(np.count_nonzero(self.open))

    def drop_retired(self) -> Ints:
        kept = np.flatnonzero(self.open)
        self.states, self._weights, self.open = (
            self.states[kept],
            self._weights[kept],
            self.open[kept],
        )
        return kept


def within_budget(gaps: Floats, weights: Floats, budgets: Floats) -> tuple[Bools, Floats]:
    """Which stages' `gaps[n, stages]` are small enough, and the budgets that those leave."""
    left, shares = np.ones(len(budgets)), np.divide(gaps, budgets[:, None], order="C")
    done = _spend(shares, weights, np.ones(len(weights), bool), left, 1 / np.sqrt(weights).sum())
    return done, budgets * np.maximum(left, 1e-9)


@kernel
def _shares(
    gaps: Floats, budgets: Floats, firsts: Ints, x: Floats, q: Floats, legal: Bools
) -> tuple[Floats, Bools]:
    """The better play's gaps `[n, stages]` in budgets, and where that is this round's."""
    players, stages = gaps.shape
    own, best, worst = np.zeros((players, stages)), np.empty(stages), np.zeros((2, stages))
    for i in range(players):
        best[:], scale = -np.inf, 1.0 / budgets[i]
        for a in range(firsts[i], firsts[i + 1]):
            paid, played, allowed = q[a], x[a], legal[a]
            for s in range(stages):
                best[s] = np.maximum(best[s], paid[s] + (0.0 if allowed[s] else -np.inf))
                own[i, s] -= played[s] * paid[s]
        for s in range(stages):
            own[i, s], gaps[i, s] = (own[i, s] + best[s]) * scale, gaps[i, s] * scale
            worst[0, s] = np.maximum(worst[0, s], own[i, s])
            worst[1, s] = np.maximum(worst[1, s], gaps[i, s])
    latest = worst[0] <= worst[1]
    for i in range(players):
        for s in range(stages):
            own[i, s] = own[i, s] if latest[s] else gaps[i, s]
    return own, latest


@kernel
def _spend(shares: Floats, weights: Floats, is_open: Bools, left: Floats, most: float) -> Bools:
    """The open stages that fit in what is `left` of the budgets, which is then reduced."""
    players, stages = shares.shape
    worst, spent, roots = np.zeros(stages), np.zeros(players), np.sqrt(weights) * is_open
    for i in range(players):
        for s in range(stages):
            worst[s] = np.maximum(worst[s], shares[i, s])
            spent[i] += shares[i, s] * weights[s] * is_open[s]
    done = is_open & (worst * roots <= most)
    if (spent > left).any():
        done &= worst * roots * roots.sum() <= left.min()
    for i in range(players):
        for s in range(stages):
            left[i] -= shares[i, s] * weights[s] * done[s]
    return done


@kernel
def _write(
    done: Bools,
    latest: Bools,
    average: Floats,
    firsts: Ints,
    x: Floats,
    states: Ints,
    joint: Floats,
) -> None:
    _, width, lanes = average.shape
    row = np.empty(width)
    for s in np.flatnonzero(done):
        if latest[s]:
            row[0], size = 1.0, 1
            for i in range(len(firsts) - 2, -1, -1):
                for a in range(firsts[i + 1] - firsts[i] - 1, -1, -1):
                    for m in range(size):
                        row[np.uint64(a * size + m)] = row[m] * x[firsts[i] + a, s]
                size *= firsts[i + 1] - firsts[i]
        else:
            block, k = np.uint64(s // lanes), np.uint64(s % lanes)
            for j in range(width):
                row[j] = average[block, j, k]
        scale = 1.0 / row.sum()
        for j in range(width):
            joint[states[s], j] = row[j] * scale if row[j] > _NEGLIGIBLE else 0.0
