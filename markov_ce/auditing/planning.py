"""From a player's recorded moves to tables that improve on its agent.

For each memory, the moves are read as a Markov decision process on its keys. An *arm* is an action,
or following the agent. Value iteration leaves the agent only for an arm that is better by some
standard errors, so a good agent keeps what is good. A memory that is too short makes the process
wrong, which held-out play will show.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Bools, Floats, Ints, distinct, mixed, totals
from markov_ce.auditing.response import Memory

FOLLOW = 0
_DEPTHS, _MOST_SWEEPS = (0, 1, 2, 3, 5, 8, 16), 300


class Moves(NamedTuple):
    """A player's moves, in order."""

    views: Ints
    actions: Ints  # From 0.
    arms: Ints  # FOLLOW, or 1 more than the action.
    places: Ints  # Within its episode.
    rewards: Floats  # Until the next move.
    discounts: Floats  # Of the next move, or 0 if there is none.
    is_cut: Bools  # Whether time ran out after it.


def memories(moves: Moves) -> Iterator[tuple[Memory, Ints, Ints]]:
    """Those that are worth a table, each with a move that has each key, and the moves' keys."""
    views, places = mixed(moves.views.astype(np.uint64) + np.uint64(1)), moves.places
    pairs, codes, count = mixed(views + moves.actions.astype(np.uint64)), views, 0
    for depth in range(min(_DEPTHS[-1], places.max()) + 1):
        if depth:
            codes = np.where(places >= depth, mixed(codes) + np.roll(pairs, depth), codes)
        if depth in _DEPTHS or depth == places.max():
            firsts, keys = distinct(codes)
            if depth and len(firsts) > len(keys) / 4:  # They hardly repeat.
                return
            if len(firsts) > count:
                yield Memory(depth), firsts, keys
            count = len(firsts)
        timed, most = mixed(views + places.astype(np.uint64)), count
        for memory in () if depth else (Memory(0, clock=True), Memory(0, clock=True, first=True)):
            timed = mixed(timed) + views[np.arange(len(views)) - places] if memory.first else timed
            firsts, keys = distinct(timed)
            if most < len(firsts) <= len(keys) / 4:
                yield memory, firsts, keys
            most = len(firsts)


def best_arms(moves: Moves, keys: Ints, cautions: Sequence[float]) -> Iterator[Ints]:
    """Each key's arm, for each number of standard errors by which it must beat following."""
    count, width = int(keys.max()) + 1, int(moves.arms.max()) + 1
    # Every key has a cell for following, which comes first.
    listed = np.append(np.arange(count) * width, keys * width + moves.arms)
    codes, cells = np.unique(listed, return_inverse=True)
    firsts, cells, owners, size = cells[:count], cells[count:], codes // width, len(codes)
    tries, after = totals(cells, None, size), np.roll(keys, -1)
    rewards = totals(cells, moves.rewards, size) / tries.clip(1)

    # Time runs out whatever is played, so that is one chance for all but the keys that show it.
    visits, cuts = totals(keys, None, count), totals(keys, moves.is_cut, count)
    lasting = 1 - cuts[cuts < visits].sum() / max(visits[cuts < visits].sum(), 1)
    uncut = totals(cells, ~moves.is_cut, size)
    shares = lasting * moves.discounts / uncut.clip(1)[cells]
    onward = sparse.csr_array((shares, (cells, after)), (size, count))
    # A cell that was always cut, though its key need not be, goes on as its key does.
    is_blind = (uncut == 0) & (cuts < visits)[owners]

    def expected(values: Floats) -> Floats:
        q = rewards + np.where(is_blind, lasting * values[owners], onward @ values)
        means = totals(owners, tries * q, count) / visits
        return np.where(tries > 0, q, means[owners])

    def errors(values: Floats) -> Floats:
        """Of each cell's lead over following. A few tries borrow the variance of all."""
        later = np.where(moves.is_cut, lasting * is_blind[cells] * values[keys], 0.0)
        later += lasting * moves.discounts * values[after]
        misses = moves.rewards + later - expected(values)[cells]
        squares = totals(cells, np.where(moves.is_cut & (uncut[cells] > 0), 0.0, misses) ** 2, size)
        variances = (squares + squares.sum() / max(len(keys) - size, 1)) / tries.clip(1) ** 2
        return np.sqrt(variances + variances[firsts][owners]) * (codes % width != FOLLOW)

    values, sweeps = np.zeros(count), min(int(moves.places.max()) + 1, _MOST_SWEEPS)
    rounding = 1e-13 * sweeps * abs(moves.rewards).max() * (codes % width != FOLLOW)
    spread = np.ptp(moves.rewards)
    for caution in cautions:
        for _ in range(2):
            penalties = caution * errors(values) + rounding
            for _ in range(sweeps):
                scores, before = expected(values) - penalties, values
                values = np.maximum.reduceat(scores, firsts)
                if np.ptp(values - before) <= 1e-4 * spread and sweeps > 16:
                    break
        best = np.flatnonzero(scores >= values[owners])
        yield codes[best[distinct(owners[best])[0]]] % width
