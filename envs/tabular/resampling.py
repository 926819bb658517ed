"""Tables that an estimated game's env might really have: a Bayesian bootstrap (Rubin 1981).

Each row's outcomes, and the start, are redrawn from a Dirichlet distribution whose weights are
their counts. A few plays miss much of what can happen, so each row also gets a *surprise* with the
weight of one play. It leads where some row of the same state has led, and pays each player the
least or the most that it was ever paid.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from markov_ce.envs.estimate import Estimate
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.conversion import tables_of
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.tables import Successors, Tables


def resampled_games(
    game: MarkovGame, estimate: Estimate, rng: np.random.Generator
) -> Iterator[TabularGame]:
    """They keep the game's fingerprint, so that its solved policies will play them."""
    spec, tables, counts = game.spec, tables_of(game, "Resampling"), estimate.counts.ravel()
    (rewards, successors), outcomes = tables.at(0), tables.outcomes
    seen = successors if outcomes is None else outcomes.successors
    starts, width = seen.starts.astype(np.int64), len(counts) // spec.num_states
    rows, played = np.arange(len(counts)).repeat(np.diff(starts)), np.flatnonzero(np.diff(starts))
    weights = np.append(seen.probabilities * counts[rows].clip(1), np.ones(len(played)))
    paid = rewards[:, rows] if outcomes is None else outcomes.rewards
    rows, firsts = np.append(rows, played), played - played % width
    while True:
        draws = rng.standard_gamma(weights)
        chances = draws / np.bincount(rows, draws)[rows]
        elsewhere = rng.integers(starts[firsts], starts[firsts + width])
        afters = np.append(seen.states, seen.states[elsewhere])
        moves = sparse.csr_array((chances, (rows, afters)), (len(counts), spec.num_states))
        surprises = np.array([rng.choice(bounds, len(played)) for bounds in spec.payoff_bounds])
        spreads = np.hstack([paid, surprises]) - rewards[:, rows]
        means = rewards + [np.bincount(rows, chances * spread, len(counts)) for spread in spreads]
        resets = estimate.resets
        start = rng.standard_gamma(spec.initial * resets) if resets else spec.initial
        redrawn = Tables((means,), (Successors.of(moves.indptr, moves.indices, moves.data),))
        yield TabularGame(replace(spec, initial=start / start.sum()), redrawn)
