"""Games as trees of arrays. A stored game is made anew by its constructor, which checks it."""

import dataclasses
import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markov_ce.envs.game import Game
from markov_ce.envs.structured.aggregative import AggregativeGame
from markov_ce.envs.structured.polymatrix import PolymatrixGame
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.tables import Outcomes, Successors
from markov_ce.storage.hdf5 import Text, Tree, listed
from markov_ce.storage.names import labels_from, labels_text


def require_storable(game: object) -> str:
    """The name of the game's kind."""
    for name, kind in _KINDS.items():
        if type(game) is kind.type:
            return name
    raise ValueError(
        f"A {type(game).__name__} is code of your own, which is never stored. "
        "Save the policy's arrays with NumPy instead."
    )


def game_tree(game: Any) -> Tree:
    kind, spec = require_storable(game), game.spec
    return {
        "kind": kind,
        "horizon": spec.horizon,
        "longest_horizon": spec.longest_horizon or 0,
        "names": Text(labels_text(spec.labels)),
        "boards": Text(json.dumps(spec.boards)),
        "legal": list(spec.legal),
        **{
            name: getattr(spec, name)
            for name in ("terminal", "initial", "discounts", "payoff_bounds")
        },
        **_KINDS[kind].arrays(game),
    }


def game_from(tree: Tree) -> Game:
    labels, boards = labels_from(tree["names"]), json.loads(tree["boards"])
    game = _KINDS[tree["kind"]].make(
        tree,
        horizon=tree["horizon"],
        initial=tree["initial"],
        legal=listed(tree["legal"]),
        terminal=tree["terminal"],
        discount=tree["discounts"],
        player_names=labels.players,
        state_names=labels.states,
        action_names=labels.actions,
    )
    game._spec = dataclasses.replace(
        game.spec,
        labels=labels,
        initial=tree["initial"],  # Normalising it again could move its last digit.
        payoff_bounds=tree["payoff_bounds"],
        boards=boards and tuple(boards),
        longest_horizon=tree["longest_horizon"] or None,
    )
    return game


def _tabular_arrays(game: TabularGame) -> Tree:
    tables = game._joint_tables()
    tree = {"rewards": list(tables.rewards), "transitions": [vars(t) for t in tables.transitions]}
    if tables.outcomes is None:
        return tree
    return {
        **tree,
        "outcomes": {**vars(tables.outcomes.successors), "rewards": tables.outcomes.rewards},
    }


def _tabular(tree: Tree, **options: Any) -> TabularGame:
    shape = (len(tree["terminal"]), *(own.shape[1] for own in options["legal"]))

    def matrix(rows: Tree) -> Any:
        parts = (
            rows["probabilities"],
            rows["states"].astype(np.int64),
            rows["starts"].astype(np.int64),
        )
        found = sparse.csr_array(parts, (math.prod(shape), shape[0]))
        found.check_format(full_check=True)
        return found

    rewards = [step.T.reshape(*shape, -1) for step in listed(tree["rewards"])]
    moves = list(map(matrix, listed(tree["transitions"])))
    game = TabularGame.from_arrays(
        *(steps if steps[1:] else steps[0] for steps in (rewards, moves)), **options
    )
    if "outcomes" not in tree:
        return game
    rows, paid = matrix(tree["outcomes"]), tree["outcomes"]["rewards"]
    paid = paid.astype(np.float64).reshape(game.num_players, rows.nnz)
    outcomes = Outcomes(Successors.of(rows.indptr, rows.indices, rows.data), paid)
    return TabularGame(game.spec, dataclasses.replace(game._joint_tables(), outcomes=outcomes))


def _polymatrix_arrays(game: PolymatrixGame) -> Tree:
    return {
        "edges": game._edges,
        "edge_rewards": game._pairs,
        "transitions": game._moves,
        "rewards": game._own,
        "weights": game._weights,
    }


def _aggregative_arrays(game: AggregativeGame) -> Tree:
    rewards = game._paid if len(game._paid) > 1 else game._paid[0]
    return {"loads": game._loads, "rewards": rewards, "transitions": game._moves}


def _from_arguments(make: Callable[..., Game], *names: str) -> Callable[..., Game]:
    return lambda tree, **options: make(**{name: tree[name] for name in names}, **options)


class _Kind(NamedTuple):
    type: type
    arrays: Callable[[Any], Tree]
    make: Callable[..., Game]


_KINDS = {
    "tabular": _Kind(TabularGame, _tabular_arrays, _tabular),
    "polymatrix": _Kind(
        PolymatrixGame,
        _polymatrix_arrays,
        _from_arguments(
            PolymatrixGame, "edges", "edge_rewards", "transitions", "rewards", "weights"
        ),
    ),
    "aggregative": _Kind(
        AggregativeGame,
        _aggregative_arrays,
        _from_arguments(AggregativeGame, "loads", "rewards", "transitions"),
    ),
}
