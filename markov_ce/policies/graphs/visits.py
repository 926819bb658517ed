"""The graph of V-learning's policy, which has one node for each visit."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce._support.kernels import kernel
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.reach import reachable_states
from markov_ce.envs.tabular.conversion import tables_of
from markov_ce.envs.tabular.marginals import joint_table
from markov_ce.policies.graphs.protocol import Nodes

# How many joint actions to spell out at once.
_BATCH = 2**20


class VisitsGraph:
    known, markov, independent = False, False, True

    def __init__(
        self,
        game: MarkovGame,
        count: int,
        episodes: Sequence[Ints],
        states: Sequence[Ints],
        played: Sequence[Sequence[Floats]],
    ) -> None:
        self.spec, self._tables = game.spec, tables_of(game, "V-learning's certificate")
        self._played, self._reached = played, cache(lambda: reachable_states(game, game.spec))
        self._nodes = []
        for h, (when, where) in enumerate(zip(episodes, states, strict=True)):
            visits, next_visits = _tally(where, when, count, self.spec.num_states)
            rates = (len(states) + 1) / (len(states) + np.maximum(visits, 1))
            # Play moves to a visit of an earlier episode. Adding the step to the keys says so.
            keys = np.where(when < 0, -1, when + h)
            starts = (np.minimum(next_visits, count - 1) - when) / count
            self._nodes.append(Nodes(where, where, keys, rates, starts))

    def nodes(self, h: int) -> Nodes:
        return self._nodes[h]

    def reached(self, h: int) -> Bools:
        return self._reached()[h][self.nodes(h).states]

    def joint(self, h: int, nodes: Ints) -> Floats:
        return joint_table([x[nodes] for x in self._played[h]])

    def advance(self, h: int, drawn: Floats) -> Floats:
        arrivals = np.zeros(len(self._nodes[h + 1].states))
        for run, walk in self._runs(h):
            flows = joint_table([drawn[run, None], *(x[run] for x in self._played[h])])
            _advance(flows, arrivals, *walk)
        return arrivals

    def q_values(self, player: int, h: int, later: Floats) -> Iterator[tuple[Floats, Floats]]:
        spec, counts = self.spec, self.spec.action_counts
        rewards = self._tables.at(h)[0][player] - spec.reward_offsets[player]
        player_actions = np.arange(math.prod(counts)) // math.prod(counts[player + 1 :])
        player_actions %= counts[player]
        for run, walk in self._runs(h):
            played = [mixes[run] for mixes in self._played[h]]
            x, played[player] = played[player], np.ones_like(played[player])
            others, q = joint_table(played), np.zeros((*x.shape, later.shape[1]))
            _expect(others, player_actions, rewards, spec.discounts[player], later, q, *walk)
            yield freeze(x), q[:, None]

    def _runs(self, h: int) -> Iterator[tuple[slice, Any]]:
        """Runs of nodes, each with what the kernels need to walk from them to the next step."""
        nodes, after = self._nodes[h], self._nodes[(h + 1) % len(self._nodes)]
        latest = np.arange(self.spec.num_states)
        size = max(_BATCH // math.prod(self.spec.action_counts), 1)
        for start in range(0, len(nodes.states), size):
            run = slice(start, start + size)
            # Before node c is walked, the next step's nodes up to reached[c] are brought in.
            reached = after.keys.searchsorted(nodes.keys[max(start - 1, 0) : run.stop], "right")
            reached = reached if start else np.append(0, reached)
            walk = (nodes.states[run], reached, after.states, latest)
            yield run, (*walk, *self._tables.at(h)[1].arrays)


@kernel
def _tally(states: Ints, episodes: Ints, count: int, num_states: int) -> tuple[Ints, Ints]:
    """For each node: how many of its state's came before it, and the episode of the next."""
    earlier, next_visit = np.zeros_like(states), np.full_like(states, count)
    latest = np.arange(num_states)
    for c in range(num_states, len(states)):
        previous = latest[states[c]]
        earlier[c], next_visit[previous], latest[states[c]] = earlier[previous] + 1, episodes[c], c
    return earlier, next_visit


@kernel
def _advance(
    flows: Floats,
    arrivals: Floats,
    states: Ints,
    reached: Ints,
    next_states: Ints,
    latest: Ints,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
) -> None:
    for c in range(len(states)):
        for node in range(reached[c], reached[c + 1]):
            latest[next_states[node]] = node
        for joint in range(flows.shape[1]):
            row = states[c] * flows.shape[1] + joint
            for entry in range(starts[row], starts[row + 1]):
                arrivals[latest[successors[entry]]] += flows[c, joint] * probabilities[entry]


@kernel
def _expect(
    others: Floats,
    player_actions: Ints,
    rewards: Floats,
    discount: float,
    later: Floats,
    q: Floats,
    states: Ints,
    reached: Ints,
    next_states: Ints,
    latest: Ints,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
) -> None:
    for c in range(len(states)):
        for node in range(reached[c], reached[c + 1]):
            latest[next_states[node]] = node
        for joint, a in enumerate(player_actions):
            row = states[c] * len(player_actions) + joint
            for entry in range(starts[row], starts[row + 1]):
                chance, arrival = others[c, joint] * probabilities[entry], latest[successors[entry]]
                for k in range(later.shape[1]):
                    q[c, a, k] += chance * (rewards[row] + discount * later[arrival, k])
