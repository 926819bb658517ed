"""An aggregative game's expectations, from each player's distribution of the others' load.

That is the earlier players' load convolved with the later ones'. Dividing one player out of
everyone's would be faster, and is unstable. `load_tree` is faster where players share rewards.
"""

from dataclasses import dataclass

import numpy as np

from markov_ce._support.arrays import Bools, Floats, FrozenArrays, Ints
from markov_ce._support.kernels import kernel
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.tables import Successors

# The tails of a load's distribution are cut where their chance is this small. No sum notices.
_NEGLIGIBLE = 1e-30


class LoadChain(FrozenArrays):
    """`width` is how many numbers a step's answers hold for each player and state."""

    def __init__(self, loads: Ints, rewards: Floats, moves: Floats, played: Bools) -> None:
        self.loads, self.rewards, self.played, self.width = loads, rewards, played, moves.shape[1]
        self.successors = Successors.of_dense(moves.reshape(-1, len(moves)))

    def answers(self, x: Floats, spec: GameSpec) -> "_Answers":
        return _Answers(self, spec, *_load_chances(x, self.loads, self.width))


@dataclass(frozen=True)
class _Answers:
    game: LoadChain
    spec: GameSpec
    others: Floats  # [n, S, L + 1]: the distribution of the others' load.
    everyone: Floats  # [S, L + 1]

    def expect(self, players: Ints, values: Floats, reward_weight: float) -> Floats:
        game, answers = self.game, []
        for i, later in zip(players.tolist(), values, strict=True):
            rewards = game.rewards[i % len(game.rewards)]
            tables = self.others[i], game.loads[i], game.played[i], rewards
            units = self.spec.reward_offsets[i], reward_weight, self.spec.discounts[i]
            answers.append(_expect(*tables, *units, *game.successors.arrays, later))
        return np.array(answers)

    def advance(self, chances: Floats) -> Floats:
        return self.game.successors.advance(chances[:, None] * self.everyone, len(chances))


@kernel
def _load_chances(x: Floats, loads: Ints, totals: int) -> tuple[Floats, Floats]:
    players, states, _ = x.shape
    others, everyone = np.zeros((players, states, totals)), np.empty((states, totals))
    before, after = np.empty((players + 1, totals)), np.empty((2, totals))
    for s in range(states):
        before[0], after[players % 2] = 0.0, 0.0
        before[0, 0] = after[players % 2, 0] = 1.0
        for i in range(players):
            _add_player(before[i], x[i, s], loads[i], before[i + 1])
        everyone[s] = before[players]
        for i in range(players - 1, -1, -1):
            later = after[(i + 1) % 2]
            (first, last), (start, stop) = likely_loads(before[i]), likely_loads(later)
            inner = later[start:stop]
            for load in range(first, last):
                chance, total = before[i, load], others[i, s, load + start :]
                for k in range(len(inner)):
                    total[k] += chance * inner[k]
            _add_player(later, x[i, s], loads[i], after[i % 2])
    return others, everyone


@kernel
def _add_player(chances: Floats, x: Floats, loads: Ints, after: Floats) -> None:
    start, stop = likely_loads(chances)
    inner = chances[start:stop]
    after[:] = 0.0
    for a in range(len(x)):
        shifted = after[start + loads[a] :]
        for k in range(len(inner)):
            shifted[k] += x[a] * inner[k]


@kernel
def likely_loads(chances: Floats) -> tuple[int, int]:
    start, stop = 0, len(chances)
    while start < stop and chances[start] < _NEGLIGIBLE:
        start += 1
    while start < stop and chances[stop - 1] < _NEGLIGIBLE:
        stop -= 1
    return start, stop


@kernel
def _expect(
    others: Floats,
    loads: Ints,
    played: Bools,
    rewards: Floats,
    offset: float,
    reward_weight: float,
    discount: float,
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
    values: Floats,
) -> Floats:
    (states, totals), columns = others.shape, values.shape[1]
    answer, later = np.zeros((states, len(loads), columns)), np.empty(totals)
    for s in range(states):
        start, stop = likely_loads(others[s])
        for k in range(columns):
            for total in range(start, min(stop + loads.max(), totals)):
                row, future = np.uint64(s * totals + total), 0.0
                for entry in range(starts[row], starts[row + np.uint64(1)]):
                    future += probabilities[entry] * values[successors[entry], k]
                later[total] = discount * future
            for a in range(len(loads)):
                if played[s, a]:
                    chances, first, mean = others[s, start:stop], start + loads[a], 0.0
                    paid, onward = rewards[s, a, first:], later[first:]
                    for m in range(len(chances)):
                        mean += chances[m] * (reward_weight * (paid[m] - offset) + onward[m])
                    answer[s, a, k] = mean
    return answer
