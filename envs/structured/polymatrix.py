"""Games on a graph.

    r_i(s, a) = rewards_i(s, a_i) + Σ_{edges e = (i, j)} edge_rewards_e(s, a_i, a_j)
    P(s' | s, a) = Σ_j weights_j(s) transitions_j(s' | s, a_j)

Both are sums, so an expectation over the others takes each of them alone.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.checks import real_array
from markov_ce._support.distributions import draw_each
from markov_ce._support.kernels import kernel
from markov_ce._support.memory import require_memory
from markov_ce._support.trees import Tree
from markov_ce.envs.describe import game_spec, scale_cap, with_rewards
from markov_ce.envs.structured import base
from markov_ce.envs.structured.neighbours import Graph, PolymatrixAnswers


class PolymatrixGame(base.StructuredGame):
    """Rewards are sums over a graph's edges, and one player, drawn at random, moves the state.

    Parameters
    ----------
    edges
        Pairs of players `[E, 2]`. The edge `(i, j)` pays `i` alone, so list `(j, i)` too.
    edge_rewards
        `[E, S, A, A]`, by the action of `i` and then of `j`. Leading axes may be left out.
    transitions
        `[n, S, A, S]`: where the state goes if this player is drawn, given its action.
    horizon
        The number of steps, or `math.inf`.
    rewards
        `[n, S, A]`, for a player's own action alone. Leading axes may be left out.
    weights
        `[S, n]` or `[n]`: the chance that each player is drawn. The default is even.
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
        edges: ArrayLike,
        edge_rewards: ArrayLike,
        transitions: ArrayLike,
        *,
        horizon: float,
        rewards: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        moves = real_array(transitions, "transitions")
        if moves.ndim != 4 or moves.size == 0:
            raise ValueError(f"transitions has shape {moves.shape}. It must be (n, S, A, S).")
        players, states, actions, _ = moves.shape
        moves = base.shaped(moves, "transitions", "n, S, A, S", (*moves.shape[:3], states), 4)
        spec = game_spec(states, [actions] * players, (0, 0), horizon=horizon, **options)
        played = self._played = base.played_actions(spec)
        self._moves = base.distributions(moves, played, "transitions", "player, state, action")

        weights = np.full(players, 1 / players) if weights is None else weights
        weights = base.shaped(weights, "weights", "S, n", (states, players), 1)
        self._weights = base.distributions(weights, ~spec.terminal, "weights", "state")
        rewards = np.zeros(actions) if rewards is None else rewards
        unary = np.where(played, base.shaped(rewards, "rewards", "n, S, A", played.shape, 1), 0.0)
        base.require_finite(unary, "rewards", "player, state, action")
        self._unary = unary
        self._edges, self._pairs = _merged(edges, edge_rewards, played)

        # Each term is held net of a constant, so that 10⁹ + small keeps its digits.
        payees, others = self._edges.T
        both = played[payees, :, :, None] & played[others, :, None, :]
        net_unary, constants = _net(unary, played)
        net_pairs, least = _net(self._pairs, both)
        constants += np.bincount(payees, least, players)
        low, high = net_unary.copy(), net_unary.copy()
        lowest = net_pairs.min(3, where=both, initial=np.inf)
        np.add.at(low, payees, np.where(both.any(3), lowest, 0.0))
        highest = net_pairs.max(3, where=both, initial=-np.inf)
        np.add.at(high, payees, np.where(both.any(3), highest, 0.0))
        bounds = constants[:, None] + np.c_[_least(low, played), -_least(-high, played)]
        arrays = self._edges, self._pairs, unary, self._moves, self._weights, played
        firsts = payees.searchsorted(np.arange(players + 1))
        caps = np.empty(players)
        for i, edges_of in enumerate(map(slice, firsts, firsts[1:])):
            terms = unary[i, played[i]], self._pairs[edges_of][both[edges_of]]
            caps[i] = scale_cap(np.concatenate(terms))
        self._spec = with_rewards(spec, bounds, caps, base.fingerprint(*arrays))
        net_unary += (constants - self._spec.reward_offsets)[:, None, None] * played
        self._graph = Graph(
            firsts,
            others.copy(),
            np.ascontiguousarray(net_unary),
            np.ascontiguousarray(net_pairs),
            self._moves * self._weights.T[..., None, None],
            played,
        )
        self.__post_init__()

    def _rewards(self, states: Ints, actions: Ints) -> Floats:
        return _pay(states, actions, self._unary, self._edges, self._pairs)

    def _next_chances(self, states: Ints, actions: Ints) -> Floats:
        moves = self._moves[np.arange(self.num_players), states[:, None], actions]
        return np.einsum("bj,bjt->bt", self._weights[states], moves)

    def _next_states(self, states: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        movers = draw_each(self._weights[states], rng)
        return draw_each(self._moves[movers, states, actions[np.arange(len(states)), movers]], rng)

    def _answers(self, x: Floats) -> base.StepAnswers:
        return PolymatrixAnswers(self._graph, x, self._spec.discounts)

    def to_tree(self) -> Tree:
        """:meta private:"""
        names = "edges", "edge_rewards", "transitions", "rewards", "weights"
        arrays = self._edges, self._pairs, self._moves, self._unary, self._weights
        return dict(zip(names, arrays, strict=True))


def _merged(edges: ArrayLike, edge_rewards: ArrayLike, played: Bools) -> tuple[Ints, Floats]:
    """The distinct edges in order, and their summed rewards, with 0 where nothing is played."""
    (players, states, actions), pairs = played.shape, real_array(edges, "edges")
    pairs = pairs.reshape(0, 2) if pairs.size == 0 else pairs
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"edges has shape {pairs.shape}. It must be (E, 2): pairs of players.")
    faulty = ~np.isin(pairs, np.arange(players)).all(axis=1) | (pairs[:, 0] == pairs[:, 1])
    if faulty.any():
        raise ValueError(
            f"edges[{faulty.argmax()}] is {pairs[faulty.argmax()].tolist()}. "
            f"An edge joins two different players, from 0 to {players - 1}."
        )
    pairs, shape = pairs.astype(np.int64), (len(pairs), states, actions, actions)
    tables = base.shaped(edge_rewards, "edge_rewards", "E, S, A, A", shape, 2)
    require_memory(40 * len(pairs) * states * actions**2, "This game", "Use fewer edges.")
    both = played[pairs[:, 0], :, :, None] & played[pairs[:, 1], :, None, :]
    tables = np.where(both, tables, 0.0)
    base.require_finite(tables, "edge_rewards", "edge, state, action, action")
    distinct, places = np.unique(pairs, axis=0, return_inverse=True)
    merged = np.zeros((len(distinct), *shape[1:]))
    np.add.at(merged, places.ravel(), tables)
    return np.ascontiguousarray(distinct), merged


def _least(tables: Floats, played: Bools) -> Floats:
    axes = tuple(range(1, tables.ndim))
    return np.nan_to_num(tables.min(axes, where=played, initial=np.inf), posinf=0)


def _net(tables: Floats, played: Bools) -> tuple[Floats, Floats]:
    """Each table less a constant, and those. It is the nearest to 0 within the table's range.

    Taking off the least entry would wipe out all the others if it were a huge penalty.
    """
    constants = np.clip(0.0, _least(tables, played), -_least(-tables, played))
    return (tables.T - constants).T * played, constants


@kernel
def _pay(states: Ints, actions: Ints, unary: Floats, edges: Ints, pairs: Floats) -> Floats:
    paid = np.empty(actions.shape)
    for k, s in enumerate(states):
        for i in range(len(unary)):
            paid[k, i] = unary[i, s, actions[k, i]]
        for e in range(len(edges)):
            i, j = edges[e, 0], edges[e, 1]
            paid[k, i] += pairs[e, s, actions[k, i], actions[k, j]]
    return paid
