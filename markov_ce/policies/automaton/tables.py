"""An automaton as arrays.

At each step the mediator is in a *node*, which everyone knows. A *cell* is a step, a state and a
node, and it has a *row* of *entries*. The mediator draws one entry, which gives the joint action to
tell and the node that follows if all obey. If they do not, the entry's *reaction* gives, for each
joint action that may be played, a *lottery* over the next node.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays, Ints, freeze


class Ragged(NamedTuple):
    """Distributions of unequal lengths. Number `k` runs from `starts[k]` to `starts[k + 1]`."""

    starts: Ints
    items: Ints
    chances: Floats

    def span(self, k: int) -> slice:
        return slice(*self.starts[k : k + 2])

    def frozen(self) -> "Ragged":
        """The form that the kernels are compiled for."""
        kinds = zip(self, (np.int64, np.int64, np.float64), strict=True)
        return Ragged._make(freeze(np.ascontiguousarray(array, kind)) for array, kind in kinds)


@dataclass(frozen=True, eq=False)
class Automaton(FrozenArrays):
    """An endless game's automaton has one step, and serves at every step of any game."""

    names: Sequence[Hashable]  # Of the `N` nodes.
    endless: bool
    starts: Floats  # [steps, N]: the first node, for play that starts at each step.
    cells: Ints  # [steps, S, N]: a row, or −1 if the automaton has no answer there.
    rows: Ragged  # Each entry's joint action.
    next_nodes: Ints  # By entry.
    reactions: Ints  # By entry: a row of `answers`.
    answers: Ints  # [reaction, J]: a lottery.
    lotteries: Ragged

    def links(self) -> tuple[Ragged, Ints, Ints, Ints, Ragged]:
        """All that leads from a row to the next node, in the order that the kernels take."""
        return self.rows, self.next_nodes, self.reactions, self.answers, self.lotteries

    def first_nodes(self) -> dict[Hashable, float]:
        """The probability of each node that the game can begin in, by name."""
        return {self.names[k]: p for k, p in enumerate(self.starts[0].tolist()) if p}


def spans(starts: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """For the items of the `chosen` distributions: each one's place in `chosen`, and its index."""
    lengths = starts[chosen + 1] - starts[chosen]
    owners = np.arange(len(chosen)).repeat(lengths)
    return owners, np.arange(len(owners)) + (starts[chosen] - lengths.cumsum() + lengths)[owners]
