"""An irreducible chain's stationary distribution, by Grassmann, Taksar and Heyman (1985).

Node after node is cut out, and the moves through it are added to those between the others. Then
the nodes are put back, each with what flows into it over what leaves it. Nothing is subtracted, so
rare moves keep their digits. Shares can span more than floating point does, so they are logarithms.
"""

from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.memory import require_memory

# A chain with moves between over this share of its pairs of nodes is held as a dense matrix.
_DENSE = 0.03
# So many nodes of a dense matrix are cut out by one matrix product.
_PANEL = 96
# A product of chances above this keeps its digits.
_TINY = 1e-290


def stationary_logs(chain: Any) -> Floats:
    """The logarithms of the shares, up to a constant."""
    moves, size = chain.tocoo(), chain.shape[0]
    is_move = moves.row != moves.col
    rows, columns = moves.row[is_move].astype(np.int64), moves.col[is_move].astype(np.int64)
    logs, is_left, cuts = np.log(moves.data[is_move]), np.ones(size, bool), []
    rng = np.random.default_rng(0)
    while (count := is_left.sum()) > 2 and len(rows) < _DENSE * count**2:
        # Nodes that are no neighbours go together. Those that add the fewest moves go first.
        outs, ins = np.bincount(rows, minlength=size), np.bincount(columns, minlength=size)
        costs = outs * ins + rng.permutation(size) / size
        is_cut = is_left & (costs <= 4 * costs[is_left].min())
        is_cut[np.where(costs[rows] > costs[columns], rows, columns)] = False
        into, out_of = is_cut[columns], np.flatnonzero(is_cut[rows])
        out_of = out_of[rows[out_of].argsort(kind="stable")]
        leaving = np.zeros(size)
        leaving[is_cut] = _summed(rows[out_of], logs[out_of])[1]
        sources, nodes, inflows = rows[into], columns[into], logs[into] - leaving[columns[into]]
        cuts.append((sources, nodes, inflows))

        # Each move into a node that is cut is joined to each move out of it.
        repeats = outs[nodes]
        skips = rows[out_of].searchsorted(nodes) - repeats.cumsum() + repeats
        onward = out_of[np.arange(repeats.sum()) + skips.repeat(repeats)]
        stays = ~into & ~is_cut[rows]
        rows = np.r_[rows[stays], sources.repeat(repeats)]
        columns = np.r_[columns[stays], columns[onward]]
        logs = np.r_[logs[stays], inflows.repeat(repeats) + logs[onward]]
        pairs, logs = _summed((rows * size + columns)[rows != columns], logs[rows != columns])
        (rows, columns), is_left = np.divmod(pairs, size), is_left & ~is_cut

    require_memory(32 * int(count) ** 2, "This chain", "Estimate it by rollouts.")
    places, dense = is_left.cumsum() - 1, np.full((count, count), -np.inf)
    dense[places[rows], places[columns]] = logs
    shares = np.zeros(size)
    shares[is_left] = _dense_logs(dense)
    for sources, nodes, inflows in reversed(cuts):
        restored, totals = _summed(nodes, shares[sources] + inflows)
        shares[restored] = totals
    return shares


def _summed(keys: Ints, logs: Floats) -> tuple[Ints, Floats]:
    """The distinct keys in order, and the logarithm of each one's sum."""
    order = keys.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order[firsts]], np.logaddexp.reduceat(logs[order], firsts)


def _dense_logs(logs: Floats) -> Floats:
    """Once node `k` is cut, column `k` above the diagonal is its inflows over its outflow."""
    units = logs.max(axis=1, keepdims=True, initial=np.log(_TINY) * len(logs) ** 2)
    logs -= units
    if (cut := _cut_plainly(logs)) is not None:
        logs = cut
    for k in range(len(logs) - 1 if cut is None else 0, 0, -1):
        logs[:k, k] -= np.logaddexp.reduce(logs[k, :k])
        into, out_of = np.ix_(logs[:k, k] > -np.inf, logs[k, :k] > -np.inf)
        logs[into, out_of] = np.logaddexp(logs[into, out_of], logs[into, k] + logs[k, out_of])
    shares = np.zeros(len(logs))
    for k in range(1, len(logs)):
        shares[k] = np.logaddexp.reduce(shares[:k] + logs[:k, k])
    return shares - units[:, 0]


def _cut_plainly(logs: Floats) -> Floats | None:
    """The same without logarithms, which is far faster. None if a chance would lose digits."""
    if logs.min(where=logs > -np.inf, initial=0.0) < np.log(_TINY):
        return None
    chain = np.exp(logs)
    for end in range(len(chain), 1, -_PANEL):
        first = max(end - _PANEL, 1)
        for k in range(end - 1, first - 1, -1):
            row, column, done = chain[k, :k], chain[:k, k], slice(k + 1, end)
            row += chain[k, done] @ chain[done, :k]
            column += chain[:k, done] @ chain[done, k]
            column /= row.sum()
            if _least(row) * _least(column) < _TINY:
                return None
        for rows in np.array_split(np.arange(first), first // 1000 + 1):  # Ctrl-C waits for each.
            part = slice(rows[0], rows[-1] + 1)
            chain[part, :first] += chain[part, first:end] @ chain[first:end, :first]
    with np.errstate(divide="ignore"):
        return np.log(chain, out=chain)


def _least(chances: Floats) -> float:
    return float(chances.min(where=chances > 0, initial=1.0))
