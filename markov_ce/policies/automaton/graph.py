"""The graph of an automaton. A node of the graph is a state and a node of the automaton."""

import math
from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce._support.kernels import tiered_kernel
from markov_ce._support.memory import require_memory
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.tables import Tables
from markov_ce.policies.automaton.tables import Automaton, Ragged, spans
from markov_ce.policies.graphs.protocol import Nodes

# How a cell is reached: not at all, only by play that starts elsewhere, or from the game's start.
_UNSEEN, _ELSEWHERE, _REACHED = range(3)


class AutomatonGraph:
    """It holds the cells that some play reaches from any start, and one for each terminal state."""

    known, markov, independent = True, False, False

    def __init__(self, spec: GameSpec, tables: Tables, automaton: Automaton) -> None:
        self.spec, self._tables, self._automaton = spec, tables, automaton
        shape = (spec.steps, *automaton.cells.shape[1:])
        require_memory(16 * math.prod(shape), "Reading this automaton", "Use fewer nodes.")
        self._cells = np.broadcast_to(automaton.cells, shape)
        starts = np.broadcast_to(automaton.starts[:, None], shape)
        starts = starts * ((self._cells >= 0) | (starts == 0)).all(axis=2, keepdims=True)
        self._marks = self._explore(starts > 0)
        self._marks[:, spec.terminal, 0], starts[:, spec.terminal, 0] = _ELSEWHERE, 1.0
        self._places = [np.nonzero(marks) for marks in self._marks]
        self._nodes = [Nodes.alone(at[0], starts[h][at]) for h, at in enumerate(self._places)]
        # An endless game is swept many times, so its edges are kept.
        self._edges = cache(self._read_edges) if spec.endless else self._read_edges

    def _explore(self, starts: Bools) -> Ints:
        spec, marks = self.spec, np.zeros(starts.shape, np.int8)
        marks[starts] = _ELSEWHERE
        marks[0, starts[0] & (spec.initial > 0)[:, None]] = _REACHED
        for h in filter(spec.goes_on_after, range(spec.steps)):
            moves = (*self._automaton.links(), *self._tables.at(h)[1].arrays[:2])
            _spread(marks, h, (h + 1) % spec.steps, self._cells[h], *moves)
        marks[:, spec.terminal] = _UNSEEN
        return marks

    def nodes(self, h: int) -> Nodes:
        return self._nodes[h]

    def reached(self, h: int) -> Bools:
        return self._marks[h][self._places[h]] == _REACHED

    def memories(self, h: int) -> list[Hashable]:
        return [self._automaton.names[k] for k in self._places[h][1].tolist()]

    def joint(self, h: int, nodes: Ints) -> Floats:
        rows, cell_rows = self._automaton.rows, self._cells[h][self._places[h]][nodes]
        joint = np.zeros((len(cell_rows), math.prod(self.spec.action_counts)))
        live = np.flatnonzero(cell_rows >= 0)
        owners, entries = spans(rows.starts, cell_rows[live])
        np.add.at(joint, (live[owners], rows.items[entries]), rows.chances[entries])
        return joint

    def advance(self, h: int, drawn: Floats) -> Floats:
        obeying = np.tile(np.arange(self.spec.action_counts[0]), (len(drawn), 1))
        return drawn @ self.moves(h, 0, obeying)

    def q_values(self, player: int, h: int, later: Floats) -> Iterator[tuple[Floats, Floats]]:
        told, rewards, edges = self._edges(h, player)
        onward = (edges @ (self.spec.discounts[player] * later)).reshape(*rewards.shape, -1)
        yield told, (rewards[..., None] + onward) / np.where(told > 0, told, 1.0)[..., None, None]

    def moves(self, h: int, player: int, rule: Ints) -> Any:
        chosen = np.arange(rule.size) * rule.shape[1] + rule.ravel()
        parts = np.ones(rule.size), chosen, np.arange(0, rule.size + 1, rule.shape[1])
        choice = sparse.csr_array(parts, (len(rule), rule.size * rule.shape[1]))
        return choice @ self._edges(h, player)[2]

    def _read_edges(self, h: int, player: int) -> tuple[Floats, Floats, Any]:
        """The chances `[C, told]`, and by `[C, told, played]` the rewards and moves times those."""
        spec, automaton, (rewards, successors) = self.spec, self._automaton, self._tables.at(h)
        after, counts = self._places[(h + 1) % spec.steps], spec.action_counts
        index = np.full(self._cells.shape[1:], -1)
        if spec.goes_on_after(h):
            index[after] = np.arange(len(after[0]))
        states, rows = self._places[h][0], self._cells[h][self._places[h]]
        paid = np.zeros((len(states), counts[player], counts[player]))
        told, ends = np.zeros(paid.shape[:2]), np.zeros(paid.size + 1, np.int64)
        stride = math.prod(counts[player + 1 :])
        cells = (np.ascontiguousarray(states), rows, index, stride, *automaton.links())
        outcomes = (*successors.arrays, rewards[player], spec.reward_offsets[player])
        columns, weights = _list_edges(*cells, *outcomes, told, paid, ends)
        edges = sparse.csr_array((weights, columns, ends), (paid.size, len(after[0])))
        return freeze(told), paid, edges


@tiered_kernel
def _spread(
    marks: Ints,
    h: int,
    after: int,
    cells: Ints,
    rows: Ragged,
    next_nodes: Ints,
    reactions: Ints,
    answers: Ints,
    lotteries: Ragged,
    starts: Ints,
    successors: Ints,
) -> None:
    """Pass the marks of step `h` on to all that may follow. In an endless game, to the end."""
    (states, nodes), width = cells.shape, answers.shape[1]
    pending: list[Any] = [(s, k) for s in range(states) for k in range(nodes) if marks[h, s, k]]
    while pending:
        s, node = pending.pop()
        row, mark = cells[s, node], marks[h, s, node]
        for entry in range(rows.starts[row], rows.starts[row + 1] if row >= 0 else 0):
            for played in range(width):
                lottery, joint = answers[reactions[entry], played], s * width + played
                obeys, first = played == rows.items[entry], lotteries.starts[lottery]
                for m in range(first, first + 1 if obeys else lotteries.starts[lottery + 1]):
                    to = next_nodes[entry] if obeys else lotteries.items[m]
                    for move in range(starts[joint], starts[joint + 1]):
                        if marks[after, successors[move], to] < mark:
                            marks[after, successors[move], to] = mark
                            if after == h:
                                pending.append((np.int64(successors[move]), to))


@tiered_kernel
def _list_edges(
    states: Ints,
    cell_rows: Ints,
    index: Ints,
    stride: int,
    rows: Ragged,
    next_nodes: Ints,
    reactions: Ints,
    answers: Ints,
    lotteries: Ragged,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
    rewards: Floats,
    offset: float,
    told: Floats,
    paid: Floats,
    ends: Ints,
) -> tuple[Ints, Floats]:
    """Compressed sparse rows by `[C, told, played]`. One pass counts them, and one fills them."""
    actions, width = told.shape[1], answers.shape[1]
    columns, weights, cursors = np.empty(0, np.int64), np.empty(0), ends[1:]
    for filling in (False, True):
        for c, row in enumerate(cell_rows):
            for entry in range(rows.starts[row], rows.starts[row + 1] if row >= 0 else 0):
                a, chance = rows.items[entry] // stride % actions, rows.chances[entry]
                told[c, a] += chance * filling
                for b in range(actions):
                    played = rows.items[entry] + (b - a) * stride
                    place = (c * actions + a) * actions + b
                    lottery, joint = answers[reactions[entry], played], states[c] * width + played
                    paid[c, a, b] += chance * (rewards[joint] - offset) * filling
                    first = lotteries.starts[lottery]
                    for m in range(first, first + 1 if b == a else lotteries.starts[lottery + 1]):
                        to = next_nodes[entry] if b == a else lotteries.items[m]
                        share = chance if b == a else chance * lotteries.chances[m]
                        for move in range(starts[joint], starts[joint + 1]):
                            if index[successors[move], to] >= 0:
                                if filling:
                                    columns[cursors[place]] = index[successors[move], to]
                                    weights[cursors[place]] = share * probabilities[move]
                                cursors[place] += 1
        if not filling:
            total = 0
            for place in range(len(cursors)):
                cursors[place], total = total, total + cursors[place]
            columns, weights = np.empty(total, np.int64), np.empty(total)
    return columns, weights
