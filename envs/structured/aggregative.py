"""Games in which the others matter only through a sum.

Each action has a whole load. With `L = Σ_j loads_j(a_j)`:

    r_i(s, a) = rewards_i(s, a_i, L)        P(s' | s, a) = transitions(s' | s, L)
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.checks import real_array
from markov_ce._support.distributions import draw_each
from markov_ce._support.memory import require_memory
from markov_ce._support.trees import Tree
from markov_ce.envs.describe import game_spec, scale_cap, with_rewards
from markov_ce.envs.structured import base
from markov_ce.envs.structured.load_chain import LoadChain
from markov_ce.envs.structured.load_tree import LoadTree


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
        `[S, L + 1, S]`: the next state's distribution, by the state and the total.
    horizon
        The number of steps, or `math.inf`.
    options
        The other options of `TabularGame.from_arrays`.

    Raises
    ------
    ValueError
        If the shapes disagree, a reward is not finite, or a row of transitions is no distribution.
    """

    many_marginals, is_stationary = base.StructuredGame.many_marginals, True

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
        are_whole = np.isin(given, given.clip(0, 1e9).round()).all()
        if given.ndim != 2 or not given.size or not are_whole:
            raise ValueError("loads must be whole numbers from 0 to 1e9, with one row a player.")
        self._loads = given.astype(np.int64, order="C")
        (players, actions), totals = given.shape, int(self._loads.max(axis=1).sum()) + 1
        states = max(len(np.atleast_1d(moves)), 1)
        moves = base.shaped(moves, "transitions", "S, L + 1, S", (states, totals, states), 3)
        shape = players, states, actions, totals
        paid = base.shaped(rewards, "rewards", "n, S, A, L + 1", shape, 2)
        spec = game_spec(states, [actions] * players, (0, 0), horizon=horizon, **options)
        self._played = base.played_actions(spec)

        # A total outside what the others' legal loads span is never read.
        least = np.where(self._played, self._loads[:, None], totals).min(axis=2) * ~spec.terminal
        most = (self._played * self._loads[:, None]).max(axis=2)
        live = _within(least.sum(axis=0), most.sum(axis=0), totals) & ~spec.terminal[:, None]
        self._moves = base.distributions(moves, live, "transitions", "state, total")
        self._paid = np.ascontiguousarray(np.broadcast_to(paid, (len(paid), *shape[1:])))
        # Players with the same loads, actions and rewards have the same bounds.
        traits = self._loads, self._played.reshape(players, -1), np.arange(players) % len(paid)
        _, examples, kinds = np.unique(
            np.c_[traits], axis=0, return_index=True, return_inverse=True
        )
        bounds, ends = np.zeros((players, 2)), [(end.sum(axis=0), end) for end in (least, most)]
        caps = np.zeros(players)
        for i in examples:
            low, high = ((total - end[i])[:, None] + self._loads[i] for total, end in ends)
            possible, table = _within(low, high, totals) & self._played[i, ..., None], self._of(i)
            base.require_finite(np.where(possible, table, 0.0), "rewards", "state, action, total")
            bounds[i] = np.quantile(table[possible] if possible.any() else 0.0, [0, 1])
            caps[i] = scale_cap(table[possible])
        alike = examples[kinds.ravel()]
        arrays = self._loads, self._paid, self._moves, self._played
        self._spec = with_rewards(spec, bounds[alike], caps[alike], base.fingerprint(*arrays))
        method = LoadTree if LoadTree.suits(self._spec, self._paid, self._moves) else LoadChain
        self._method = method(*arrays)
        needed = 8 * (spec.steps + 1) * players * states * self._method.width
        require_memory(needed, "This game", "Use smaller loads.")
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

    def _answers(self, x: Floats) -> base.StepAnswers:
        return self._method.answers(x * self._played, self._spec)

    def to_tree(self) -> Tree:
        """:meta private:"""
        rewards = self._paid if len(self._paid) > 1 else self._paid[0]
        return {"loads": self._loads, "rewards": rewards, "transitions": self._moves}


def _within(low: Ints, high: Ints, totals: int) -> Bools:
    return (low[..., None] <= np.arange(totals)) & (np.arange(totals) <= high[..., None])
