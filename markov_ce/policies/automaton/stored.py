"""An automaton's arrays, to and from storage. The kernels check no bounds, so reading does."""

import math

import numpy as np

from markov_ce._support.arrays import Ints, owners_of, spans
from markov_ce._support.checks import SUM_TOLERANCE
from markov_ce._support.trees import Names, Tree
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.conversion import tables_of
from markov_ce.envs.tabular.joint import played_rows
from markov_ce.policies.automaton.tables import Automaton, Cells, Ragged

# Files have other names for these fields.
_KEYS = {"next_nodes": "following", "stationary": "endless"}


def automaton_tree(automaton: Automaton) -> Tree:
    tree = {_KEYS.get(name, name): value for name, value in vars(automaton).items()}
    ragged = {name: tree[name]._asdict() for name in ("cells", "rows", "lotteries")}
    return {**tree, **ragged, "names": Names(automaton.names)}


def automaton_from(tree: Tree, game: MarkovGame) -> Automaton:
    spec, nodes, width = game.spec, len(tree["names"]), math.prod(game.spec.action_counts)
    rows, lotteries = _ragged(tree["rows"], width), _ragged(tree["lotteries"], nodes)
    steps, answers = 1 if tree["endless"] else spec.steps, tree["answers"]
    automaton = Automaton(
        tree["names"],
        bool(tree["endless"]),
        tree["starts"].reshape(steps, nodes),
        _cells(tree["cells"], (steps, spec.num_states, nodes), len(rows.starts) - 1),
        rows,
        _indices(tree["following"], rows.items.shape, 0, nodes),
        _indices(tree["reactions"], rows.items.shape, 0, len(answers)),
        _indices(answers, (len(answers), width), 0, len(lotteries.starts) - 1),
        lotteries,
    )
    states = owners_of(automaton.cells.starts) % spec.num_states
    owners, entries = spans(rows.starts, automaton.cells.rows)
    is_legal = played_rows(tables_of(game, "An automaton"))
    if not is_legal[states[owners] * width + rows.items[entries]].all():
        raise ValueError("the automaton recommends an illegal action")
    return automaton


def _cells(stored: Tree | Ints, shape: tuple[int, int, int], rows: int) -> Cells:
    count = shape[0] * shape[1]
    if isinstance(stored, np.ndarray):  # Version 2 lists every cell, with −1 for no row.
        table = _indices(stored, shape, -1, rows).reshape(count, -1)
        listed = np.nonzero(table >= 0)
        return Cells.of(listed[0], listed[1], table[listed], count)
    places = owners_of(_indices(stored["starts"], (count + 1,), 0, len(stored["rows"]) + 1))
    nodes = _indices(stored["nodes"], places.shape, 0, shape[2])
    return Cells.of(places, nodes, _indices(stored["rows"], places.shape, 0, rows), count)


def _indices(array: Ints, shape: tuple[int, ...], least: int, end: int) -> Ints:
    if array.shape != shape or array.dtype.kind != "i" or ((array < least) | (array >= end)).any():
        raise ValueError("the automaton does not fit the game")
    return array


def _ragged(tree: Tree, end: int) -> Ragged:
    starts, items, chances = found = Ragged(**tree).frozen()
    _indices(items, chances.shape, 0, end)
    totals = np.bincount(owners_of(starts), chances, len(starts) - 1)
    if starts[0] or not ((chances >= 0).all() and (abs(totals - 1) <= SUM_TOLERANCE).all()):
        raise ValueError("the automaton's probabilities do not sum to 1")
    return found
