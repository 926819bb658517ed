"""Games in which the others matter only through a sum.

Each action has a whole load. With `L = Σ_j loads_j(a_j)`:

    r_i(s, a) = rewards_i(s, a_i, L)        P(s' | s, a) = transitions(s' | s, L)

The distribution of the others' load is that of the earlier players convolved with that of the
later ones. Dividing one player out of everyone's would be faster, and is unstable.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce._support.checks import real_array
from markov_ce._support.distributions import draw_each
from markov_ce._support.kernels import kernel
from markov_ce._support.memory import require_memory
from markov_ce._support.trees import Tree
from markov_ce.envs.describe import game_spec, with_rewards
from markov_ce.envs.protocol import Marginals
from markov_ce.envs.structured import base
from markov_ce.envs.tabular.tables import Successors

# The tails of a load's distribution are cut where their chance is this small. No sum notices.
_NEGLIGIBLE = 1e-30


class AggregativeGame(base.StructuredGame):
    """Rewards depend on one's own action and the total load, and transitions on the total load.

    Parameters
    ----------
    loads
        Whole numbers `[n, A]`, from 0. The greatest total, `L`, is the sum of the rows' maxima.
    rewards
        `[n, S, A, L + 1]`, by the total of all loads, one's own included. Leading axes may be left
        out.
    transitions
        `[S, L + 1, S]`.
    options
        `horizon`, and the other options of `TabularGame.from_arrays`.
    """

    def __init__(
        self,
        loads: ArrayLike,
        rewards: ArrayLike,
        transitions: ArrayLike,
        *,
        horizon: float,
        **options: Any,
    ) -> None:
        given, moves = real_array(loads, "loads"), real_array(transitions, "transitions")
        if (
            given.ndim != 2
            or not given.size
            or not np.isin(given, given.clip(0, 1e9).round()).all()
        ):
            raise ValueError("loads must be whole numbers from 0 to 1e9, with one row a player.")
        self._loads = given.astype(np.int64, order="C")
        (players, actions), totals = given.shape, int(self._loads.max(axis=1).sum()) + 1
        states = max(len(np.atleast_1d(moves)), 1)
        moves = base.shaped(moves, "transitions", "S, L + 1, S", (states, totals, states), 3)
        paid = base.shaped(
            rewards, "rewards", "n, S, A, L + 1", (players, states, actions, totals), 2
        )
        spec = game_spec(states, [actions] * players, (0, 0), horizon=horizon, **options)
        require_memory(
            8 * (spec.steps + 1) * players * states * totals, "This game", "Use smaller loads."
        )
        self._played = base.played_actions(spec)

        # A total outside what the others' legal loads span is never read.
        least = np.where(self._played, self._loads[:, None], totals).min(axis=2) * ~spec.terminal
        most = (self._played * self._loads[:, None]).max(axis=2)
        live = _within(least.sum(axis=0), most.sum(axis=0), totals) & ~spec.terminal[:, None]
        self._moves = base.distributions(moves, live, "transitions", "state, total")
        self._successors = Successors.of_dense(self._moves.reshape(-1, states))
        self._paid = np.ascontiguousarray(
            np.broadcast_to(paid, (len(paid), states, actions, totals))
        )
        bounds = np.zeros((players, 2))
        for i, own in enumerate(self._loads):
            low, high = ((end.sum(axis=0) - end[i])[:, None] + own for end in (least, most))
            possible, table = _within(low, high, totals) & self._played[i, ..., None], self._of(i)
            base.require_finite(np.where(possible, table, 0.0), "rewards", "state, action, total")
            bounds[i] = np.quantile(table[possible] if possible.any() else 0.0, [0, 1])
        arrays = self._loads, self._paid, self._moves, self._played
        self._spec = with_rewards(spec, bounds, paid[np.isfinite(paid)], base.fingerprint(*arrays))
        self.__post_init__()

    def _of(self, player: Any) -> Floats:
        """A player's rewards, which may be all the players'."""
        return self._paid[player % len(self._paid)]

    def _totals(self, actions: Ints) -> Ints:
        return self._loads[np.arange(self.num_players), actions].sum(axis=1)

    def _rewards(self, states: Ints, actions: Ints) -> Floats:
        tables = np.arange(self.num_players) % len(self._paid)
        return self._paid[tables, states[:, None], actions, self._totals(actions)[:, None]]

    def _next_chances(self, states: Ints, actions: Ints) -> Floats:
        return self._moves[states, self._totals(actions)]

    def _next_states(self, states: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        return draw_each(self._next_chances(states, actions), rng)

    def _marginals(self, policies: Sequence[Floats]) -> Marginals:
        def shared(x: Floats) -> _Step:
            return _Step(*_load_chances(x * self._played, self._loads, self._moves.shape[1]))

        steps = base.SharedByStep(policies, shared)
        return _AggregativeMarginals(steps, self._successors, self._expect)

    def _expect(self, others: Floats, player: int, values: Floats, rewards: bool) -> Floats:
        own = self._loads[player], self._played[player], self._of(player)
        offset, discount = self._spec.reward_offsets[player], self._spec.discounts[player]
        return _expect(
            others, *own, offset, float(rewards), *self._successors.arrays, discount, values
        )

    def to_tree(self) -> Tree:
        """:meta private:"""
        rewards = self._paid if len(self._paid) > 1 else self._paid[0]
        return {"loads": self._loads, "rewards": rewards, "transitions": self._moves}


class _Step(NamedTuple):
    others: Floats  # [n, S, L + 1]: the distribution of the others' load.
    everyone: Floats  # [S, L + 1]


class _AggregativeMarginals(NamedTuple):
    steps: base.SharedByStep[_Step]
    successors: Successors
    against: Callable[[Floats, int, Floats, bool], Floats]  # It answers, given the others' load.

    def expect(self, player: int, h: int, values: Floats, *, rewards: bool = True) -> Floats:
        return self.against(self.steps[h].others[player], player, freeze(values.view()), rewards)

    def advance(self, h: int, chances: Floats) -> Floats:
        return self.successors.advance(chances[:, None] * self.steps[h].everyone, len(chances))


def _within(low: Ints, high: Ints, totals: int) -> Bools:
    return (low[..., None] <= np.arange(totals)) & (np.arange(totals) <= high[..., None])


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
            (first, last), (start, stop) = _support(before[i]), _support(later)
            inner = later[start:stop]
            for load in range(first, last):
                chance, total = before[i, load], others[i, s, load + start :]
                for k in range(len(inner)):
                    total[k] += chance * inner[k]
            _add_player(later, x[i, s], loads[i], after[i % 2])
    return others, everyone


@kernel
def _add_player(chances: Floats, x: Floats, loads: Ints, after: Floats) -> None:
    start, stop = _support(chances)
    inner = chances[start:stop]
    after[:] = 0.0
    for a in range(len(x)):
        shifted = after[start + loads[a] :]
        for k in range(len(inner)):
            shifted[k] += x[a] * inner[k]


@kernel
def _support(chances: Floats) -> tuple[int, int]:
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
    starts: Ints,
    successors: Ints,
    probabilities: Floats,
    discount: float,
    values: Floats,
) -> Floats:
    (states, totals), columns = others.shape, values.shape[1]
    answer, later = np.zeros((states, len(loads), columns)), np.empty(totals)
    for s in range(states):
        start, stop = _support(others[s])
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
