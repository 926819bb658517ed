"""Tables that an estimated game's env might really have: the Bayesian bootstrap (Rubin 1981).

Each row's outcomes, and the start, are redrawn from a Dirichlet distribution whose weights are
their counts. An outcome that was never seen stays impossible.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.joint import tables_of
from markov_ce.envs.tabular.tables import Tables


def resampled_games(game: MarkovGame, rng: np.random.Generator) -> Iterator[TabularGame]:
    """They keep the game's fingerprint, so that its solved policies will play them."""
    spec, tables = game.spec, tables_of(game, "Resampling")
    assert spec.estimate is not None
    counts, resets = spec.estimate.counts.ravel(), spec.estimate.resets
    (rewards, successors), outcomes = tables.at(0), tables.outcomes
    seen = successors if outcomes is None else outcomes.successors
    rows = np.repeat(np.arange(len(counts)), np.diff(seen.starts).astype(np.int64))
    weights = seen.probabilities * counts[rows].clip(1)
    spreads = np.empty((0, 0)) if outcomes is None else outcomes.rewards - rewards[:, rows]
    while True:
        draws = rng.standard_gamma(weights)
        chances = draws / np.bincount(rows, draws)[rows]
        means = rewards.copy()
        for player, spread in enumerate(spreads):
            means[player] += np.bincount(rows, chances * spread, len(counts))
        starts = rng.standard_gamma(spec.initial * resets) if resets else spec.initial
        redrawn = Tables((means,), (replace(seen, probabilities=chances),))
        yield TabularGame(replace(spec, initial=starts / starts.sum()), redrawn)
