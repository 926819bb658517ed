"""Whether an automaton looks at what was played, which it cannot where actions are hidden."""

import numpy as np

from markov_ce._support.arrays import Bools, owners_of, spans, totals
from markov_ce.policies.automaton.tables import Automaton

# How many pairs of an entry and a joint action to compare at once.
_BATCH = 2**20


def watching_cell(automaton: Automaton, playable: Bools) -> int | None:
    """A cell whose next node depends on which of the `playable[S, J]` joint actions is played.

    Each node gets a random number, so that two lotteries differ if their means do.
    """
    rows, lotteries, cells = automaton.rows, automaton.lotteries, automaton.cells
    codes = np.random.default_rng(0).random(len(automaton.names))
    means = totals(owners_of(lotteries.starts), lotteries.chances * codes[lotteries.items])
    obeying, answered = codes[automaton.next_nodes], means[automaton.answers]
    is_fixed = (np.ptp(answered, axis=1) == 0)[automaton.reactions]
    is_fixed &= answered[automaton.reactions, 0] == obeying
    suspects = np.flatnonzero(totals(owners_of(rows.starts), ~is_fixed)[cells.rows])
    states, width = owners_of(cells.starts) % len(playable), playable.shape[1]
    size = max(_BATCH // (width * int(np.diff(rows.starts).max(initial=1))), 1)
    for start in range(0, len(suspects), size):
        owners, entries = spans(rows.starts, cells.rows[suspects[start : start + size]])
        # Entries that tell the same joint action are one lottery over the next node.
        told, groups = np.unique(owners * width + rows.items[entries], return_inverse=True)
        shifts, found = np.zeros((len(told), width)), suspects[start + told // width]
        changes = answered[automaton.reactions[entries]] - obeying[entries, None]
        shares = rows.chances[entries] / totals(groups, rows.chances[entries])[groups]
        np.add.at(shifts, groups, shares[:, None] * changes)
        shifts[np.arange(len(told)), told % width] = 0.0
        if (is_watching := ((abs(shifts) > 1e-12) & playable[states[found]]).any(axis=1)).any():
            return int(found[is_watching.argmax()])
    return None
