"""Which states of an imported game are alike, by partition refinement.

Two states are alike for `k` steps if they allow the same actions, pay the same, and lead with the
same chances to states that are alike for `k − 1`. In an estimated game, the same means no more
different than the sampling explains.
"""

import math

import numpy as np
from scipy.special import ndtri

from markov_ce._support.arrays import Floats, Ints
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.joint import played_rows

# The chance that sampling parts two states which are alike, in one step of refinement.
_FALSE_ALARMS = 1e-3


class Likeness:
    def __init__(self, game: TabularGame) -> None:
        self._game, self._rng = game, np.random.default_rng(0)
        self._classes: list[Ints] = [np.zeros(game.num_states, int)]  # By the steps that are left.
        self._is_settled = False

    def holds(self, one: int, other: int, steps: float) -> bool:
        classes = self._classes
        while len(classes) <= steps and not self._is_settled:
            if classes[-1][one] != classes[-1][other]:
                return False
            classes.append(self._refined(classes[-1]))
            self._is_settled = len(classes) > 2 and classes[-1].max() == classes[-2].max()
        last = classes[int(min(steps, len(classes) - 1))]
        return bool(last[one] == last[other])

    def _refined(self, classes: Ints) -> Ints:
        game, tables = self._game, self._game.joint_tables()
        (rewards, moves), states = tables.at(0), game.num_states
        seen = moves if tables.outcomes is None else tables.outcomes.successors
        rows = np.arange(rewards.shape[1]).repeat(np.diff(seen.starts).astype(int))
        paid = rewards[:, rows] if tables.outcomes is None else tables.outcomes.rewards
        # Chances over the classes differ if the means of a few random numbers for them do.
        marks = self._rng.random((3, classes.max() + 1))[:, classes[seen.states]]
        columns = np.vstack([paid / abs(paid).max(axis=1, keepdims=True, initial=1e-300), marks])

        def by_row(entries: Floats) -> Floats:
            weighted = seen.probabilities * entries
            return np.array([np.bincount(rows, x, len(rewards.T)) for x in weighted])

        means = by_row(columns)
        variances = by_row((columns - means[:, rows]) ** 2) * (game.estimate is not None)
        is_noisy, played = variances.max(axis=1) > 1e-20, played_rows(tables).reshape(states, -1)
        means, variances = (each.reshape(-1, *played.shape) for each in (means, variances))
        traits = [classes, played, *means[~is_noisy].round(10) + 0.0]
        refined = np.unique(np.column_stack(traits), axis=0, return_inverse=True)[1].ravel()
        if game.estimate is None or not is_noisy.any():
            return refined
        counts = game.estimate.counts.reshape(played.shape).clip(1)
        return _parted(refined, means[is_noisy], variances[is_noisy], counts)


def _parted(classes: Ints, means: Floats, variances: Floats, counts: Ints) -> Ints:
    """In each class, the best sampled state takes those that are near it, and so on.

    If two rows are alike, their variance is that of an even mixture of their plays. It is also
    taken to be no more than the noisiest row's, which tells more when there are few plays.
    """
    far = -ndtri(_FALSE_ALARMS / 2 / math.prod(means.shape))
    noisiest = (variances * counts / (counts + 3)).max(axis=(1, 2), keepdims=True)
    parted, count = np.empty_like(classes), 0
    order = np.lexsort(((1 / counts).sum(axis=1), classes))
    for left in np.split(order, np.bincount(classes).cumsum()[:-1]):
        while len(left):
            apart = abs(means[:, left] - means[:, left[:1]])
            mixed = (variances[:, left] + variances[:, left[:1]]) / 2 + apart**2 / 4
            errors = np.sqrt(np.minimum(mixed, noisiest) * (1 / counts[left] + 1 / counts[left[0]]))
            is_near = (apart <= far * errors + 1e-10).all(axis=(0, 2))
            parted[left[is_near]], left, count = count, left[~is_near], count + 1
    return parted
