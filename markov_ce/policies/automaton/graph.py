"""The graph of an automaton. The cells of a state that share a row are one node of the graph."""

import math
from collections.abc import Hashable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Bools, Floats, Ints, freeze, owners_of, spans
from markov_ce._support.kernels import tiered_kernel
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.tables import Tables
from markov_ce.policies.automaton.tables import Automaton, Cells, Ragged, find_cell
from markov_ce.policies.graphs.protocol import Move, Nodes


class _Step(NamedTuple):
    cells: Cells
    owners: Ints  # Each cell's node of the graph.
    nodes: Nodes  # Each terminal state has one too.
    rows: Ints  # By node of the graph, or −1 in a terminal state.


class AutomatonGraph:
    known, markov, independent = True, False, False

    def __init__(self, spec: GameSpec, tables: Tables, automaton: Automaton) -> None:
        self.spec, self._tables, self._automaton = spec, tables, automaton
        steps = [self._read_step(h) for h in range(automaton.shape[0])]
        self._steps = steps * (spec.steps // len(steps))
        # A stationary graph is swept many times, so its edges are kept.
        self._edges = cache(self._read_edges) if spec.stationary else self._read_edges

    def _read_step(self, h: int) -> _Step:
        cells, size = self._automaton.cells_at(h), len(self._automaton.rows.starts)
        over = np.flatnonzero(self.spec.terminal)
        codes = np.append(owners_of(cells.starts) * size + cells.rows + 1, over * size)
        distinct, index = np.unique(codes, return_inverse=True)
        starts = np.bincount(index, np.append(self._automaton.first_chances(h), np.ones(len(over))))
        nodes = Nodes.alone(distinct // size, starts.astype(np.float64))
        return _Step(cells, index[: len(cells.rows)], nodes, distinct % size - 1)

    @cached_property
    def _marks(self) -> list[Bools]:
        """By step and cell, whether some play reaches it from the game's start."""
        spec, steps = self.spec, self._steps
        marks = [np.zeros(len(step.owners), bool) for step in steps]
        may_start = spec.initial[owners_of(steps[0].cells.starts)] > 0
        marks[0] = may_start & (self._automaton.first_chances(0) > 0)
        for h, after in spec.successive_steps():
            step = steps[h]
            moves: Any = (*self._automaton.links(), *self._tables.at(h)[1].arrays[:2])
            sources: Any = step.nodes.states, step.rows, step.owners, marks[h], after == h
            _mark_next(*sources, *(steps[after].cells, *moves, marks[after]))
        return marks

    def nodes(self, h: int) -> Nodes:
        return self._steps[h].nodes

    def reached(self, h: int) -> Bools:
        return np.bincount(self._steps[h].owners, self._marks[h], len(self._steps[h].rows)) > 0

    def reached_cells(self, h: int) -> tuple[Ints, Ints, Ints]:
        """Their states, the automaton's nodes and their rows."""
        (starts, nodes, rows), marks = self._steps[h].cells, self._marks[h]
        return owners_of(starts)[marks], nodes[marks], rows[marks]

    def memory(self, h: int, node: int) -> Hashable:
        step = self._steps[h]
        cell = np.argmax((step.owners == node) * (1 + self._marks[h]))
        return self._automaton.names[step.cells.nodes[cell]]

    def listing(self, h: int) -> Iterator[Move]:
        automaton, rows, names = self._automaton, self._automaton.rows, self._automaton.names
        for s, node, row in zip(*(part.tolist() for part in self.reached_cells(h)), strict=True):
            by_joint: dict[int, dict[Hashable, float]] = {}
            entries = (part[rows.span(row)].tolist() for part in (*rows[1:], automaton.next_nodes))
            for joint, chance, k in sorted(zip(*entries, strict=True)):
                after = by_joint.setdefault(joint, {})
                after[names[k]] = after.get(names[k], 0.0) + chance
            for joint, after in by_joint.items():
                total = sum(after.values())
                onward = {k: p / total for k, p in after.items() if self.spec.goes_on_after(h)}
                yield Move(s, joint, total, names[node], onward)

    def joint(self, h: int, nodes: Ints) -> Floats:
        rows, cell_rows = self._automaton.rows, self._steps[h].rows[nodes]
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
        after, counts = self._steps[(h + 1) % spec.steps], spec.action_counts
        states, rows = self._steps[h].nodes.states, self._steps[h].rows
        later = after.cells._replace(starts=freeze(after.cells.starts * spec.goes_on_after(h)))
        paid = np.zeros((len(states), counts[player], counts[player]))
        told, ends = np.zeros(paid.shape[:2]), np.zeros(paid.size + 1, np.int64)
        stride = math.prod(counts[player + 1 :])
        cells = (states, rows, later, after.owners, stride, *automaton.links())
        outcomes = (*successors.arrays, rewards[player], spec.reward_offsets[player])
        columns, weights = _list_edges(*cells, *outcomes, told, paid, ends)
        edges = sparse.csr_array((weights, columns, ends), (paid.size, len(after.rows)))
        return freeze(told), paid, edges


@tiered_kernel
def _mark_next(
    states: Ints,
    cell_rows: Ints,
    index: Ints,
    marked: Bools,
    is_cycle: bool,
    later: Cells,
    rows: Ragged,
    next_nodes: Ints,
    reactions: Ints,
    answers: Ints,
    lotteries: Ragged,
    starts: Ints,
    successors: Ints,
    marks: Bools,
) -> None:
    """Mark all the cells that may follow the `marked` ones. In a cycle, go on from those too."""
    width, is_done = answers.shape[1], np.zeros(len(states), np.bool_)
    pending = [index[cell] for cell in range(len(index)) if marked[cell]]
    while pending:
        c = pending.pop()
        if is_done[c]:
            continue
        row, is_done[c] = cell_rows[c], True
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            for played in range(width):
                lottery, joint = answers[reactions[entry], played], states[c] * width + played
                obeys, first = played == rows.items[entry], lotteries.starts[lottery]
                for m in range(first, first + 1 if obeys else lotteries.starts[lottery + 1]):
                    to = next_nodes[entry] if obeys else lotteries.items[m]
                    for move in range(starts[joint], starts[joint + 1]):
                        cell = find_cell(later, np.int64(successors[move]), to)
                        if cell >= 0 and not marks[cell]:
                            marks[cell] = True
                            if is_cycle:
                                pending.append(index[cell])


@tiered_kernel
def _list_edges(
    states: Ints,
    cell_rows: Ints,
    later: Cells,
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
                            cell = find_cell(later, np.int64(successors[move]), to)
                            if cell >= 0:
                                if filling:
                                    columns[cursors[place]] = index[cell]
                                    weights[cursors[place]] = share * probabilities[move]
                                cursors[place] += 1
        if not filling:
            total = 0
            for place in range(len(cursors)):
                cursors[place], total = total, total + cursors[place]
            columns, weights = np.empty(total, np.int64), np.empty(total)
    return columns, weights
