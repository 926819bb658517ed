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
            return np.array(
                [np.bincount(rows, seen.probabilities * own, len(rewards.T)) for own in entries]
            )

        means, noise = by_row(columns), np.zeros(len(columns))
        if game.estimate is not None:
            counts = game.estimate.counts.ravel()
            # The noisiest row sets the noise of all, since most have too few plays to tell.
            noise = (by_row((columns - means[:, rows]) ** 2) * counts / (counts + 3)).max(axis=1)
        is_noisy, played = noise > 1e-20, played_rows(tables).reshape(states, -1)
        traits = [classes, played, *means[~is_noisy].round(10).reshape(-1, *played.shape) + 0.0]
        refined = np.unique(np.column_stack(traits), axis=0, return_inverse=True)[1].ravel()
        if not is_noisy.any():
            return refined
        scores = (means[is_noisy] / np.sqrt(noise[is_noisy, None])).reshape(-1, *played.shape)
        return _parted(refined, scores, 1 / counts.reshape(played.shape).clip(1))


def _parted(classes: Ints, scores: Floats, variances: Floats) -> Ints:
    """In each class, the best sampled state takes those that are near it, and so on."""
    far = -ndtri(_FALSE_ALARMS / 2 / math.prod(scores.shape))
    parted, count = np.empty_like(classes), 0
    order = np.lexsort((variances.sum(axis=1), classes))
    for left in np.split(order, np.bincount(classes).cumsum()[:-1]):
        while len(left):
            errors = np.sqrt(variances[left] + variances[left[0]])
            is_near = (abs(scores[:, left] - scores[:, left[:1]]) <= far * errors).all(axis=(0, 2))
            parted[left[is_near]], left, count = count, left[~is_near], count + 1
    return parted
