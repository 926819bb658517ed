"""An aggregative game's expectations by a tree of convolutions, if all share their rewards.

The players are the leaves of a binary tree. Going up, a node's load is the convolution of its
children's. Going down, each function `g` of the total is averaged over what lies outside a node:

    g_child(ℓ) = Σ_m p_sibling(m) g_parent(ℓ + m)

At a leaf, that is `g` as the player expects it, by its own load `ℓ`. The functions are each
action's reward and each successor's chance. Node `v` has the children `2v` and `2v + 1`, and player
`i` is node `n + i`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from markov_ce._support.arrays import Bools, Floats, FrozenArrays, Ints
from markov_ce._support.checks import LARGEST_REWARD
from markov_ce._support.kernels import inlined, kernel
from markov_ce._support.threads import split
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.structured.load_chain import likely_loads

# The answers may hold this many numbers a player and state, or else as many as there are totals.
_FEW = 64


class LoadTree(FrozenArrays):
    """`width` is how many numbers a step's answers hold for each player and state."""

    @staticmethod
    def suits(spec: GameSpec, rewards: Floats, moves: Floats) -> bool:
        """The players must share their rewards, and so nearly their offsets too."""
        shared = np.ptp(spec.reward_offsets) <= np.ptp(spec.reward_bounds, axis=1).min()
        width = spec.max_actions * moves.any(axis=1).sum(axis=1).max()
        return bool(len(rewards) == 1 and shared and width <= max(moves.shape[1], _FEW))

    def __init__(self, loads: Ints, rewards: Floats, moves: Floats, played: Bools) -> None:
        reached = moves.any(axis=1)
        # Each state's own successors come first, and the rest have no chance.
        order = np.argsort(~reached, axis=1, kind="stable")
        self.successors = order[:, : reached.sum(axis=1).max()].copy()
        self._moves = np.take_along_axis(moves, self.successors[:, None], axis=2)
        # A total that cannot occur may hold anything, and 0·NaN would spread.
        usable = np.where(abs(rewards[0]) <= LARGEST_REWARD, rewards[0], 0.0)
        self._rewards = np.ascontiguousarray(usable.swapaxes(1, 2))
        self._loads, self.played = loads, played
        self.width = loads.shape[1] * (1 + self.successors.shape[1])
        self.__post_init__()

    def answers(self, x: Floats, spec: GameSpec) -> "_Answers":
        means = np.zeros((*x.shape, 1 + self.successors.shape[1]))
        tables = self._loads, self._rewards, spec.reward_offsets[0], self._moves
        split(_average, x.shape[1], 100 * means.size, x, *tables, means)
        return _Answers(self, spec, x, means)


@dataclass(frozen=True)
class _Answers:
    game: LoadTree
    spec: GameSpec
    x: Floats
    # [n, S, A, 1 + successors]: the reward net of player 0's offset, and the chances.
    means: Floats

    def expect(self, players: Ints, values: Floats, reward_weight: float) -> Floats:
        units = self.spec.reward_offsets, self.spec.discounts
        tables: Any = self.means, self.game.successors, self.game.played
        return _expect(players, values, reward_weight, *units, *tables)

    def advance(self, chances: Floats) -> Floats:
        flows = np.einsum("s,sa,saw->sw", chances, self.x[0], self.means[0, :, :, 1:])
        return np.bincount(self.game.successors.ravel(), flows.ravel(), len(chances)).astype(float)


@kernel
def _average(
    start: int,
    stop: int,
    x: Floats,
    loads: Ints,
    rewards: Floats,
    offset: float,
    moves: Floats,
    means: Floats,
) -> None:
    players, actions = loads.shape
    # A node's greatest load, the greatest of any one of its players, and where its loads are kept.
    most, reach, places = np.zeros((3, 2 * players + 1), np.int64)
    for v in range(2 * players - 1, 0, -1):
        if v >= players:
            most[v] = reach[v] = loads[v - players].max()
        else:
            most[v], reach[v] = most[2 * v] + most[2 * v + 1], max(reach[2 * v], reach[2 * v + 1])
    for v in range(1, 2 * players):
        places[v + 1] = places[v] + most[v] + 1
    chances, g = np.empty(places[-1]), np.empty(places[-1] * (actions + moves.shape[2]))
    likely, kept = np.zeros((2, 2 * players, 2), np.int64)
    columns = np.empty(moves.shape[2], np.int64)
    for s in range(start, stop):
        if not x[0, s].any():  # The state is terminal.
            continue
        _going_up(x, s, loads, places, chances, likely)
        for v in range(1, 2 * players):
            # One player may deviate, so a node's function is needed beyond its likely loads.
            kept[v, 0] = max(likely[v, 0] - reach[v], 0)
            kept[v, 1] = min(likely[v, 1] + reach[v], most[v] + 1)

        count = 0  # Only the successors that a likely total can lead to are carried down.
        for column in range(moves.shape[2]):
            columns[count] = column
            count += 1 if moves[s, kept[1, 0] : kept[1, 1], column].any() else 0
        width = actions + count
        for total in range(kept[1, 0], kept[1, 1]):
            for a in range(actions):
                g[total * width + a] = rewards[s, total, a] - offset
            for c in range(count):
                g[total * width + actions + c] = moves[s, total, columns[c]]
        _going_down(g, width, places, chances, likely, kept)

        for i in range(players):
            for a in range(actions):
                at = (places[players + i] + loads[i, a]) * width
                means[i, s, a, 0] = g[at + a]
                for c in range(count):
                    means[i, s, a, 1 + columns[c]] = g[at + actions + c]


@inlined
def _going_up(x: Floats, s: int, loads: Ints, places: Ints, chances: Floats, likely: Ints) -> None:
    """Fill in each node's distribution, and the range of its `likely` loads."""
    players = len(loads)
    for v in range(2 * players - 1, 0, -1):
        low, high = 0, places[v + 1] - places[v]
        if v < players:
            low = likely[2 * v, 0] + likely[2 * v + 1, 0]
            high = likely[2 * v, 1] + likely[2 * v + 1, 1] - 1
        _clear(chances, places[v] + low, high - low)
        if v >= players:
            for a in range(loads.shape[1]):
                chances[places[v] + loads[v - players, a]] += x[v - players, s, a]
        else:
            first, last = likely[2 * v, 0], likely[2 * v, 1]
            for m in range(likely[2 * v + 1, 0], likely[2 * v + 1, 1]):
                weight = chances[places[2 * v + 1] + m]
                _add(chances, places[v] + first + m, places[2 * v] + first, last - first, weight)
        first, last = likely_loads(chances[places[v] + low : places[v] + high])
        likely[v, 0], likely[v, 1] = low + first, low + last


@inlined
def _going_down(
    g: Floats, width: int, places: Ints, chances: Floats, likely: Ints, kept: Ints
) -> None:
    """`g` has `width` functions for each load of each node, within its range of `kept` loads."""
    for v in range(2, len(kept)):
        parent, sibling = v // 2, v ^ 1
        _clear(g, (places[v] + kept[v, 0]) * width, (kept[v, 1] - kept[v, 0]) * width)
        for m in range(likely[sibling, 0], likely[sibling, 1]):
            first, last = max(kept[v, 0], kept[parent, 0] - m), min(kept[v, 1], kept[parent, 1] - m)
            target, source = (places[v] + first) * width, (places[parent] + first + m) * width
            _add(g, target, source, (last - first) * width, chances[places[sibling] + m])


@inlined
def _clear(array: Floats, start: int, count: int) -> None:
    for k in range(count):
        array[np.uint64(start + k)] = 0.0


@inlined
def _add(array: Floats, target: int, source: int, count: int, weight: float) -> None:
    for k in range(count):
        array[np.uint64(target + k)] += weight * array[np.uint64(source + k)]


@kernel
def _expect(
    players: Ints,
    values: Floats,
    reward_weight: float,
    offsets: Floats,
    discounts: Floats,
    means: Floats,
    successors: Ints,
    played: Bools,
) -> Floats:
    (_, states, actions), columns = played.shape, values.shape[2]
    answer = np.zeros((len(players), states, actions, columns))
    for m, i in enumerate(players):
        for s in range(states):
            for a in range(actions):
                reward = reward_weight * (means[i, s, a, 0] + (offsets[0] - offsets[i]))
                for k in range(columns * played[i, s, a]):
                    later = 0.0
                    for w in range(successors.shape[1]):
                        later += means[i, s, a, 1 + w] * values[m, np.uint64(successors[s, w]), k]
                    answer[m, s, a, k] = reward + discounts[i] * later
    return answer
