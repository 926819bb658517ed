"""The graph of rounds of product policies: one round is Markov, and many are Algorithm 2's."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce._support.memory import require_memory
from markov_ce._support.threads import spread
from markov_ce.envs.protocol import Marginals, MarkovGame
from markov_ce.envs.reach import reachable_states
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import HasTables
from markov_ce.envs.tabular.marginals import joint_table
from markov_ce.policies.graphs.joint import JointGraph
from markov_ce.policies.graphs.protocol import Nodes, PolicyGraph


def rounds_graph(game: MarkovGame, steps: int, iterates: Sequence[Sequence[Floats]]) -> PolicyGraph:
    """A Markov policy in an endless game is read from the tables, which allow linear solves."""
    spec = game.spec.with_period(steps)
    if not (spec.endless and len(iterates) == 1 and isinstance(game, HasTables)):
        return RoundsGraph(game, spec, iterates)
    return JointGraph(game, spec, lambda h: joint_table([x[h] for x in iterates[0]]), True)


class RoundsGraph:
    """Node `t·S + s` is round `t` in state `s`. It needs only the game's marginals."""

    independent = True

    def __init__(
        self, game: MarkovGame, spec: GameSpec, iterates: Sequence[Sequence[Floats]]
    ) -> None:
        self._game, self.spec, self._iterates = game, spec, iterates
        horizon, states, rounds = spec.steps, spec.num_states, len(iterates)
        require_memory(40 * rounds * states, "Reading this policy", "Use fewer iterates.")
        self._states, self._round = states, lru_cache(maxsize=4)(self._read_round)
        self._reached = cache(lambda: reachable_states(game, spec))
        self.known = self.markov = rounds == 1
        keys = np.arange(rounds).repeat(states)
        rates = (horizon + 1) / (horizon + 1 + keys)  # Equation (1).
        where = np.tile(np.arange(states), rounds)
        self._nodes = Nodes(where, where, keys, rates, 1.0 * (keys == keys[-1]))

    def nodes(self, h: int) -> Nodes:
        return self._nodes

    def reached(self, h: int) -> Bools:
        return self._reached()[h][self.nodes(h).states]

    def joint(self, h: int, nodes: Ints) -> Floats:
        rounds, states = np.divmod(nodes, self._states)
        cuts = np.flatnonzero(np.diff(rounds)) + 1
        runs = zip(rounds[np.append(0, cuts)], np.split(states, cuts), strict=True)
        return np.concatenate([joint_table([x[h, s] for x in self._iterates[t]]) for t, s in runs])

    def advance(self, h: int, drawn: Floats) -> Floats:
        by_round = drawn.reshape(-1, self._states)

        def advance_round(t: int) -> Floats:
            return self._game.marginals(self._iterates[t]).advance(h, by_round[t])

        arrivals = np.array(spread(advance_round, range(len(by_round))))
        if h + 1 == self.spec.steps:  # Each period starts again from the last round.
            arrivals[-1], arrivals[:-1] = arrivals.sum(axis=0), 0.0
        return arrivals.ravel()

    def q_values(self, player: int, h: int, later: Floats) -> Iterator[tuple[Floats, Floats]]:
        by_round = later.reshape(len(self._iterates), self._states, -1)
        for t in range(len(by_round)):
            iterate, marginals = self._round(t)
            values = by_round[t if h + 1 < self.spec.steps else -1]
            yield freeze(iterate[player][h].copy()), marginals.expect(player, h, values)[:, None]

    def _read_round(self, t: int) -> tuple[Sequence[Floats], Marginals]:
        iterate = self._iterates[t]
        return iterate, self._game.marginals(iterate)
