"""The graph of a Markov policy on a game with tables."""

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.reach import reachable_states
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.conversion import tables_of
from markov_ce.envs.tabular.joint import played_rows
from markov_ce.policies.graphs.protocol import Nodes


class JointGraph:
    """Node `s` is state `s`. `joint_at(h)` gives that step's distributions `[S, J]`."""

    known = markov = True

    def __init__(
        self, game: MarkovGame, spec: GameSpec, joint_at: Callable[[int], Floats], independent: bool
    ) -> None:
        self.spec, self.independent = spec, independent
        self._tables = tables_of(game, "A JointPolicy")
        self._played = played_rows(self._tables)
        self._reached = cache(lambda: reachable_states(game, spec))
        self._joint_at = lru_cache(maxsize=1)(joint_at)
        self._matrix = lru_cache(maxsize=1)(lambda rows: rows.matrix(spec.num_states))
        self._nodes = Nodes.alone(np.arange(spec.num_states), np.ones(spec.num_states))

    def nodes(self, h: int) -> Nodes:
        return self._nodes

    def reached(self, h: int) -> Bools:
        return self._reached()[h][self.nodes(h).states]

    def joint(self, h: int, nodes: Ints) -> Floats:
        return self._joint_at(h)[nodes]

    def advance(self, h: int, drawn: Floats) -> Floats:
        return self._tables.at(h)[1].advance(drawn[:, None] * self._joint_at(h), len(drawn))

    def q_values(self, player: int, h: int, later: Floats) -> Iterator[tuple[Floats, Floats]]:
        spec, (rewards, successors) = self.spec, self._tables.at(h)
        net = np.where(self._played, rewards[player] - spec.reward_offsets[player], 0.0)
        q = net[:, None] + self._matrix(successors) @ (spec.discounts[player] * later)
        joint = self._by_action_of(h, player).swapaxes(1, 2)
        states, actions, earlier, after = joint.shape
        q = q.reshape(states, earlier, actions, after, -1).swapaxes(2, 3)
        told = joint.sum(axis=(2, 3))
        others = joint.reshape(states, actions, -1) / np.where(told > 0, told, 1.0)[..., None]
        expected = others @ q.reshape(states, earlier * after, -1)
        yield freeze(told), expected.reshape(states, actions, actions, -1)

    def moves(self, h: int, player: int, rule: Ints) -> Any:
        from scipy.sparse import csr_array

        joint = self._by_action_of(h, player)
        states, _, actions, stride = joint.shape
        # Playing another action moves an entry along the table by a multiple of the stride.
        shifts = (rule - np.arange(actions))[:, None, :, None] * stride
        rows = np.arange(joint.size).reshape(joint.shape) + shifts
        entries = np.flatnonzero(joint > 0)
        starts = entries.searchsorted(np.arange(states + 1) * joint[0].size)
        flows = csr_array((joint.take(entries), rows.take(entries), starts), (states, joint.size))
        return flows @ self._matrix(self._tables.at(h)[1])

    def _by_action_of(self, h: int, player: int) -> Floats:
        """The step's joint play as `[S, the earlier players' actions, own, the later players']`."""
        counts = self.spec.action_counts
        shape = (self.spec.num_states, math.prod(counts[:player]), counts[player], -1)
        return self._joint_at(h).reshape(shape)
