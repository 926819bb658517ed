"""Markov policies whose players act independently."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays
from markov_ce._support.checks import real_array, whole_number
from markov_ce._support.seeds import stream
from markov_ce._support.trees import Tree, listed
from markov_ce.envs.parallel import game_of
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.policies import tables as checks
from markov_ce.policies.draws import draw, draw_rows
from markov_ce.policies.factors import Factor
from markov_ce.policies.graphs.protocol import PolicyGraph
from markov_ce.policies.graphs.rounds import rounds_graph
from markov_ce.policies.matching import matching_of
from markov_ce.policies.protocol import Actor, ManyEpisodes


class ProductPolicy(FrozenArrays):
    """Each player draws its own action, given the step and the state.

    Parameters
    ----------
    tables
        One array of probabilities `[H, S, A_i]` a player, or `[S, A_i]` for a stationary policy.

    Raises
    ------
    ValueError
        If the shapes disagree, or a row is no probability distribution.
    """

    def __init__(self, tables: Sequence[ArrayLike]) -> None:
        is_list = isinstance(tables, Sequence | np.ndarray) and len(tables) > 0
        self._stationary = is_list and real_array(tables[0], "tables[0]").ndim == 2
        if self._stationary:
            tables = [real_array(x, f"tables[{i}]")[None] for i, x in enumerate(tables)]
        self._shapes = checks.shapes_of(tables, "tables")
        self._tables = checks.player_tables(tables, "tables", self._shapes)
        self._home: GameSpec | None = None

    @property
    def tables(self) -> Sequence[Floats]:
        """One read-only array `[H, S, A_i]` a player, with no step axis if stationary."""
        return tuple(table[0] for table in self._tables) if self._stationary else self._tables

    @property
    def stationary(self) -> bool:
        """Whether the tables have no step axis."""
        return self._stationary

    def strategies(
        self, game: Any, state: Hashable, *, step: int = 0
    ) -> dict[str, dict[Hashable, float]]:
        """What each player does in one state, by name.

        Parameters
        ----------
        game
            The game, or its env with no wrappers.
        state, step
            The state's label, and the step.

        Returns
        -------
        dict
            For each player's name, a dict of the actions that it plays to their probabilities.

        Raises
        ------
        ValueError
            If the policy does not fit the game, or there is no such state or step.
        """
        game = game_of(game)
        spec = game.spec
        policy = self.numbered_as(game)
        policy.check(spec)
        labels, s = spec.labels, spec.labels.index(state)
        if whole_number(step, "step", least=0) >= spec.horizon:
            checks.check_index("step", step, spec.steps)
        tables = [table[None] if policy.stationary else table for table in policy.tables]
        rows = (table[step % len(table), s].tolist() for table in tables)
        return {
            name: {
                labels.action(s, i, a): p for a, p in enumerate(row) if p and not spec.terminal[s]
            }
            for i, (name, row) in enumerate(zip(labels.players, rows, strict=True))
        }

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part, which holds only that player's table.

        `player`, `seed` and the result are as in `Policy.actor`.
        """
        checks.check_index("player", player, len(self._tables))
        return ProductActor(self._tables[player], stream(seed, "actions", player))

    def plays_alike(self, player: int, one: tuple[int, int], other: tuple[int, int]) -> bool:
        """:meta private:"""
        table = self._tables[player]
        return checks.are_alike(*(table[h % len(table), s] for h, s in (one, other)))

    def check(self, spec: GameSpec) -> None:
        """Raise `ValueError` unless this policy can play the game with this `spec`."""
        checks.check_numbering(self._home, spec)
        checks.check_shapes(self._shapes, spec, stationary=self._stationary)
        checks.player_tables(self._tables, "tables", self._shapes, spec.allowed())

    def with_labels(self, spec: GameSpec) -> Self:
        """`made_for`, for which this policy needs only the spec.

        :meta private:
        """
        policy: Self = copy.copy(self)
        policy._home = spec
        return policy

    def made_for(self, game: MarkovGame) -> Self:
        """:meta private:"""
        return self.with_labels(game.spec)

    def numbered_as(self, game: MarkovGame) -> Self:
        """:meta private:"""
        if not (matching := matching_of(self._home, game.spec)):
            return self
        tables = [matching.table(table, i) for i, table in enumerate(self.tables)]
        return type(self)(tables).made_for(game)

    def graph(self, game: MarkovGame) -> PolicyGraph:
        """:meta private:"""
        spec = game.spec.with_period(len(self._tables[0]))
        tables = tuple(map(np.broadcast_to, self._tables, spec.policy_shapes))
        return rounds_graph(game, spec.steps, [tables])

    def factors(self, seats: tuple[int, ...]) -> list[Factor]:
        """:meta private:"""
        return [Factor((seat,), [[self._tables[seat][None]]]) for seat in seats]

    def to_tree(self) -> Tree:
        """:meta private:"""
        return {"tables": list(self.tables)}

    @classmethod
    def from_tree(cls, tree: Tree, game: MarkovGame) -> Self:
        """:meta private:"""
        (policy := cls(listed(tree["tables"]))).check(game.spec)
        return policy

    def play_many(self, episodes: int, rng: np.random.Generator) -> ManyEpisodes:
        """:meta private:"""
        return lambda h, states: np.column_stack(
            [draw_rows(x[h % len(x)], states, rng.random(episodes)) for x in self._tables]
        )

    def __repr__(self) -> str:
        return f"ProductPolicy({len(self._tables)} players)"


class ProductActor:
    def __init__(self, table: Floats, rng: np.random.Generator) -> None:
        self._table, self._rng = table, rng

    def reset(self) -> None:
        pass

    def act(self, h: int, state: int) -> int:
        h = checks.step_in(h, state, self._table.shape)
        return draw(self._table[h, state], self._rng.random())


def padded_strategies(policy: ProductPolicy, spec: GameSpec) -> Floats:
    """A policy's tables as one array `[H, S, n, A]`, with 0 for the actions that a player lacks."""
    x = np.zeros((spec.steps, spec.num_states, spec.num_players, spec.max_actions))
    for i, table in enumerate(policy.tables):
        x[:, :, i, : table.shape[-1]] = table
    return x
