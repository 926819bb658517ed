"""From the play of each direction to a small automaton.

Node `k` is direction `k`. With any threats, the `n` minmax nodes follow. A player who deviates, or
the first of several, is sent to its threat's node. Nodes that behave alike are merged, those that
no play reaches are dropped, and each step's are then numbered in the order that play meets them.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.trees import Tree
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import joint_actions
from markov_ce.policies.automaton.tables import Automaton, Ragged
from markov_ce.solvers.whole_game.lumping import mixed
from markov_ce.solvers.whole_game.operator import Entries
from markov_ce.solvers.whole_game.passes import Approximation, Passes

# Nodes whose probabilities agree to this many significant bits are merged.
_BITS = 42


class _Step(NamedTuple):
    """A step's entries, each with its state and node."""

    states: Ints
    nodes: Ints
    told: Ints
    next_nodes: Ints
    chances: Floats

    def only(self, entries: Any) -> "_Step":
        return _Step._make(column[entries] for column in self)


class Automata:
    """All the automata of one approximation, which differ only in where they start."""

    def __init__(self, spec: GameSpec, threats: Ints, firsts: Ints, steps: list[_Step]) -> None:
        """`firsts` has, by step and node, the first node that behaves as that one does."""
        self._spec, self._threats, self._firsts, self._steps = spec, threats, firsts, steps

    @classmethod
    def of(cls, passes: Passes, found: Approximation) -> Self:
        spec, count, minmax = passes.spec, len(found.directions), passes.minmax
        steps = [
            _listed([played, *(minmax.entries[h] if minmax else [])])
            for h, played in enumerate(found.entries)
        ]
        firsts: list[Ints] = [np.zeros(count + (spec.num_players if minmax else 0), np.int64)]
        for step in reversed(steps):  # Nothing follows the last step.
            firsts.insert(0, _merged(spec, step, firsts[0]))
        while spec.endless and not (firsts[0] == firsts[1]).all():
            firsts = [_merged(spec, steps[0], firsts[0]), firsts[0]]
        steps = [step.only(firsts[h][step.nodes] == step.nodes) for h, step in enumerate(steps)]
        threats = np.arange(spec.num_players) + (count if minmax else 0)
        return cls(spec, threats, np.array(firsts[:-1]), steps)

    def to_tree(self) -> Tree:
        columns = zip(_Step._fields, zip(*self._steps, strict=True), strict=True)
        ends = np.cumsum([len(step.nodes) for step in self._steps])
        entries = {name: np.concatenate(parts) for name, parts in columns}
        return {"threats": self._threats, "firsts": self._firsts, "ends": ends, **entries}

    @classmethod
    def from_tree(cls, tree: Tree, spec: GameSpec) -> Self:
        columns = (np.split(tree[name], tree["ends"][:-1]) for name in _Step._fields)
        return cls(spec, tree["threats"], tree["firsts"], list(map(_Step, *columns)))

    def starting(self, start: Floats, classes: Ints) -> tuple[Automaton, Ints]:
        """The automaton that draws its first direction from `start[K]`, and each direction's node.

        `classes` has the solved state of each of the game's own.
        """
        spec, chosen, solved = self._spec, np.flatnonzero(start), classes.max() + 1
        numbers = self._numbers(chosen)
        size, after = max(step.max() for step in numbers) + 1, numbers[1:] + numbers[:1]
        starts, cells = (
            np.zeros((spec.steps, size)),
            np.full((spec.steps, solved, size), -1, np.int32),
        )
        parts, lengths, rows = [], list[Ints](), 0
        for h, step in enumerate(self._steps):
            np.add.at(starts[h], numbers[h][chosen], start[chosen])
            step = step.only(numbers[h][step.nodes] >= 0)
            used, counts = np.unique(step.nodes * solved + step.states, return_counts=True)
            cells[h, used % solved, numbers[h][used // solved]] = rows + np.arange(len(used))
            is_last = not spec.goes_on_after(h)
            next_nodes = numbers[h][step.nodes] if is_last else after[h][step.next_nodes]
            threats = np.zeros_like(self._threats) if is_last else after[h][self._threats]
            parts.append((step.told, next_nodes, step.chances, threats))
            lengths, rows = [*lengths, counts], rows + len(used)
        told, next_nodes, chances = (
            np.concatenate(part) for part in list(zip(*parts, strict=True))[:3]
        )
        automaton = Automaton(
            range(size),
            spec.endless,
            starts,
            cells.take(classes, axis=1),
            Ragged(np.append(0, np.concatenate(lengths).cumsum()), told, chances).frozen(),
            next_nodes,
            *self._reactions([(part[0], part[3]) for part in parts]),
            Ragged(np.arange(size + 1), np.arange(size), np.ones(size)).frozen(),
        )
        return automaton, numbers[0]

    def _numbers(self, chosen: Ints) -> list[Ints]:
        """By step, each node's new number, or −1 if it is dropped. Play may start at any step."""
        numbers, onward = [], chosen[:0]
        for firsts, step in zip(self._firsts, self._steps, strict=True):
            met = list(dict.fromkeys(firsts[np.append(chosen, onward)].tolist()))
            while True:
                onward = np.append(
                    np.unique(step.next_nodes[np.isin(step.nodes, met)]), self._threats
                )
                more = list(dict.fromkeys([*met, *firsts[onward].tolist()]))
                if not self._spec.endless or more == met:
                    break
                met = more
            places = np.full(len(firsts), -1)
            places[met] = range(len(met))
            numbers.append(places[firsts])
        return numbers

    def _reactions(self, steps: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
        """Each entry's reaction and their answers, from each step's `told` and threats' nodes."""
        actions, known, reactions = joint_actions(self._spec.action_counts), dict[Any, int](), []
        for told, threats in steps:
            distinct, places = np.unique(told, return_inverse=True)
            keys = [(joint, *threats.tolist()) for joint in distinct.tolist()]
            reactions.append(
                np.array([known.setdefault(key, len(known)) for key in keys], np.int64)[places]
            )
        answers = np.empty((len(known), actions.shape[1]), np.int32)
        for (joint, *nodes), row in known.items():
            answers[row] = np.take(nodes, (actions != actions[:, [joint]]).argmax(axis=0))
        return np.concatenate(reactions), answers


def _merged(spec: GameSpec, step: _Step, later: Ints) -> Ints:
    """Nodes are alike if in each state they tell the same, and go on to alike nodes."""
    sizes = spec.num_states, math.prod(spec.action_counts), len(later)
    moves = np.ravel_multi_index((step.states, step.told, later[step.next_nodes]), sizes)
    distinct, places = np.unique(step.nodes * math.prod(sizes) + moves, return_inverse=True)
    nodes, moves = np.divmod(distinct, math.prod(sizes))
    chances = np.bincount(places, step.chances).astype(np.float64).view(np.int64)
    rounded = (chances + (1 << 51 - _BITS)) >> 52 - _BITS
    codes = np.zeros(len(later), np.uint64)
    np.add.at(codes, nodes, mixed(mixed(moves.astype(np.uint64)) + rounded.astype(np.uint64)))
    _, firsts, classes = np.unique(codes, return_index=True, return_inverse=True)
    return firsts[classes]


def _listed(groups: list[Entries]) -> _Step:
    """The entries of several groups of nodes, by node and then by state."""
    parts, first = [], 0
    for sizes, told, next_nodes, chances in groups:
        states, nodes = np.divmod(np.arange(sizes.size).repeat(sizes.ravel()), sizes.shape[1])
        parts.append((states, first + nodes, told, first + next_nodes, chances))
        first += sizes.shape[1]
    step = _Step(*map(np.concatenate, zip(*parts, strict=True)))
    return step.only(np.argsort(step.nodes, kind="stable"))
