"""The test of a sampled import: does what a row leads to depend on more than the row?

If the key is Markov, a row's outcomes are alike whatever came before, so shuffling them among the
row's plays changes nothing. Each *cause*, such as the step, sorts the plays into groups. A cause is
blamed if its groups differ more than in any of many shuffles (Besag and Clifford 1991).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Bools, Floats, Ints, distinct
from markov_ce.envs.importers.log import END, RESET, Log

# There are at most 36 comparisons, so an honest env fails one with a chance of at most 0.45%.
_SHUFFLES = 8000
# So many plays take long to shuffle, and chance then never doubles the most of the first shuffles.
_MANY_PLAYS, _FIRST_SHUFFLES = 20_000, 200
# A row that one episode plays twice has its second play because of how the first turned out. That
# tilts a row with few plays, so there only the first counts.
_FEW_PLAYS = 30


class Dependence(NamedTuple):
    what: str
    cause: str
    play: int  # One from the group that stands out most.
    other: int  # One of the same row, from outside that group.


def find_dependence(
    log: Log, first_fresh: int, is_blind_used: bool, rng: np.random.Generator
) -> Dependence | None:
    rows, steps, afters = (np.array(part) for part in (log.rows, log.steps, log.afters))
    rewards = np.array(log.rewards)
    units = 1e-9 * abs(rewards).max(axis=0, initial=1e-290)
    rewards = (rewards / units).round()  # What is left out is rounding.
    counted = np.bincount(rows)[rows] >= _FEW_PLAYS
    counted[distinct(np.cumsum(steps == 0) * len(log.joints) + rows)[0]] = True

    codes: dict[object, int] = {}
    joints = np.array([codes.setdefault(joint, len(codes)) for joint in log.joints])[rows]
    changes = np.flatnonzero(np.diff(joints, prepend=-1))
    runs = np.arange(len(rows)) - changes.repeat(np.diff(changes, append=len(rows)))
    luck = np.sign(_residuals(rows, rewards).round()) @ rng.integers(2**31, size=len(units))
    causes = {
        "the step": np.where(rows == RESET, np.arange(len(rows)) >= first_fresh, steps + 1),
        "whether the episode is truncated": np.array(log.truncated),
        "the move before": np.roll(joints, 1) * (steps > 0),
        "the state before": np.roll(np.array(log.origins)[rows], 1) * (steps > 0),
        "how long the joint action has been held": runs * (steps > 0),
        "the rewards before": np.roll(luck, 1) * (steps > 0),
    }
    # Next states that differ in their chances differ in the means of a few random signs.
    signs = rng.choice([-1.0, 1.0], (len(log.labels) + 2, 6))
    places = np.c_[afters == END, signs[afters]]
    is_told = (np.array(log.blind) == 0) | is_blind_used
    of_rewards = "the rewards depend", rewards, counted
    of_states = "the next state depends", places, counted & is_told
    for what, outcomes, is_used in (of_rewards, of_states):
        plays = np.flatnonzero(is_used)
        plays = plays[abs(_residuals(rows[plays], outcomes[plays])).sum(axis=1) > 1e-6]
        plays = np.flatnonzero(is_used & np.isin(rows, rows[plays]))
        plays = plays[rows[plays].argsort(kind="stable")]
        for cause, groups in causes.items() if len(plays) else ():
            test = _Test(rows[plays], groups[plays], outcomes[plays])
            if test.is_failed(rng):
                return Dependence(what, cause, *plays[test.example()].tolist())
    return None


def _residuals(rows: Ints, outcomes: Floats) -> Floats:
    return outcomes - _means(rows, outcomes)


def _means(rows: Ints, outcomes: Floats) -> Floats:
    """For each play, the mean of its row."""
    totals = np.transpose([np.bincount(rows, column) for column in outcomes.T])
    return totals[rows] / np.bincount(rows)[rows, None]


class _Test:
    """One cause, over plays that are sorted by row. A *cell* is one row's part of a group."""

    def __init__(self, rows: Ints, groups: Ints, outcomes: Floats) -> None:
        self._rows, self._residuals = rows, _residuals(rows, outcomes)
        groups = distinct(groups)[1]
        firsts, self._cells = distinct(rows * (groups.max() + 1) + groups)
        self._by_cell, self._by_group = _adder(self._cells), _adder(groups[firsts])
        sizes, totals = np.bincount(self._cells), np.bincount(rows)[rows[firsts]]
        # These are the variances of a cell's sum over all shuffles.
        spreads = _means(rows, self._residuals**2)[firsts]
        variances = spreads * (sizes * (totals - sizes) / (totals - 1))[:, None]
        self._weights = [
            np.divide(1, part, out=np.zeros_like(part), where=part > 1e-9)[:, None]
            for part in (variances, self._by_group @ variances)
        ]

    def is_failed(self, rng: np.random.Generator) -> bool:
        size = len(self._rows)
        seen = self._statistics(np.arange(size)[:, None])[0]
        is_open: Bools = seen > 0
        shuffled = np.empty((0, len(seen)))
        while is_open.any() and len(shuffled) < _SHUFFLES:
            count = min(len(shuffled) + 8, 200_000 // size + 1)
            orders = (self._rows + rng.random((count, size))).argsort(axis=1).T
            shuffled = np.vstack([shuffled, self._statistics(orders)])
            is_open &= shuffled.max(axis=0) < seen * (1 - 1e-9)
            mean = shuffled.mean(axis=0)
            is_far = seen - mean > 2 * (shuffled.max(axis=0) - mean)
            if size > _MANY_PLAYS and len(shuffled) >= _FIRST_SHUFFLES and (is_open & is_far).any():
                break
        return bool(is_open.any())

    def example(self) -> list[int]:
        """The most unusual play of the most unusual cell, and its opposite in the row."""
        sums = self._by_cell @ self._residuals
        cell = (sums**2 * self._weights[0][:, 0]).max(axis=1).argmax()
        leaning, inside = self._residuals @ sums[cell], self._cells == cell
        play = int(np.where(inside, leaning, -np.inf).argmax())
        is_other = ~inside & (self._rows == self._rows[play])
        return [play, int(np.where(is_other, leaning, np.inf).argmin())]

    def _statistics(self, orders: Ints) -> Floats:
        """For each of `orders[plays, K]`: the worst cell, all cells together, the worst group."""
        sums = self._by_cell @ self._residuals[orders].reshape(len(orders), -1)
        cells, groups = (
            part.reshape(len(part), orders.shape[1], -1) ** 2 * weights
            for part, weights in zip((sums, self._by_group @ sums), self._weights, strict=True)
        )
        return np.c_[cells.max(axis=(0, 2)), cells.sum(axis=(0, 2)), groups.max(axis=(0, 2))]


def _adder(groups: Ints) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
