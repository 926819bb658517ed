"""The output policy of the paper (Algorithm 2).

With `j_0 = T`, at step `h` all players draw the same index `j_h ≤ j_{h−1}`, with probability
`α_{j_{h−1}}^{j_h}` (equation 2). Each then draws an action of its own from iterate `j_h`. In an
infinite-horizon game, the index starts again from `T` every `H` steps.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints
from markov_ce._support.memory import require_memory
from markov_ce._support.seeds import stream
from markov_ce._support.trees import Tree
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.policies import tables
from markov_ce.policies.draws import SharedDraws, draw, draw_index, log_weight_totals
from markov_ce.policies.factors import Factor
from markov_ce.policies.graphs.protocol import PolicyGraph
from markov_ce.policies.graphs.rounds import rounds_graph
from markov_ce.policies.iterates import Iterates, iterate_bytes
from markov_ce.policies.matching import matching_of
from markov_ce.policies.protocol import Actor, ManyEpisodes


class MixturePolicy(FrozenArrays):
    """Algorithm 2's correlated policy. It is not Markov: the shared index has a memory.

    Parameters
    ----------
    iterates
        For each round in order, one array `[H, S, A_i]` a player, as the agents' `act` gave them.

    Raises
    ------
    ValueError
        If the shapes disagree, or a row is no probability distribution.
    """

    def __init__(self, iterates: Iterable[Sequence[ArrayLike]]) -> None:
        self._iterates = iterates if isinstance(iterates, Iterates) else _checked(iterates)
        self._shapes: list[tables.Shape] = [table.shape for table in self._iterates[0]]
        self._log_totals = log_weight_totals(self._shapes[0][0], len(self._iterates))
        self._fingerprint: str | None = None
        self._home: MarkovGame | None = None

    @classmethod
    def solved(cls, iterates: Iterates, spec: GameSpec) -> Self:
        """The policy of a run on `spec`, whose agents have checked every iterate.

        :meta private:
        """
        policy = cls(iterates)
        policy._fingerprint = spec.fingerprint
        return policy

    @property
    def iterates(self) -> Sequence[Sequence[Floats]]:
        """`iterates[k][i]` is player `i`'s read-only array `[H, S, A_i]` in round `k + 1`."""
        return self._iterates

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part, which holds only that player's iterates.

        `player`, `seed` and the result are as in `Policy.actor`.
        """
        tables.check_index("player", player, len(self._shapes))
        return MixtureActor(self._iterates.of_player(player), self._log_totals, player, seed)

    def plays_alike(self, player: int, one: tuple[int, int], other: tuple[int, int]) -> bool:
        """Each step has its own shared index.

        :meta private:
        """
        (step, state), (other_step, other_state) = one, other
        h = step % self._shapes[player][0]
        return step == other_step and all(
            tables.are_alike(chunk[:, h, state], chunk[:, h, other_state])
            for chunk in self._iterates.chunks[player]
        )

    def check(self, spec: GameSpec) -> None:
        """Raise `ValueError` unless this policy can play the game with this `spec`."""
        tables.check_numbering(None if self._home is None else self._home.spec, spec)
        tables.check_shapes(self._shapes, spec)
        tables.check_fingerprint(self._fingerprint, spec, "MixturePolicy(policy.iterates)")
        if self._fingerprint is None:
            allowed = spec.allowed()
            for k, iterate in enumerate(self._iterates):
                tables.player_tables(iterate, f"iterates[{k}]", self._shapes, allowed)

    def made_for(self, game: MarkovGame) -> Self:
        """:meta private:"""
        policy: Self = copy.copy(self)
        policy._home = game
        return policy

    def numbered_as(self, game: MarkovGame) -> Self:
        """:meta private:"""
        if self._home is None or not (matching := matching_of(self._home.spec, game.spec)):
            return self
        matching.require_same_tables(self._home, game)
        needed = len(self._iterates) * iterate_bytes(game.spec.with_period(self._shapes[0][0]))
        require_memory(needed, "Renumbering this policy", "Play it in its own game.")
        chunks = [
            [matching.table(chunk, i) for chunk in own]
            for i, own in enumerate(self._iterates.chunks)
        ]
        return self.solved(Iterates(chunks, self._iterates.lengths), game.spec).made_for(game)

    def graph(self, game: MarkovGame) -> PolicyGraph:
        """:meta private:"""
        return rounds_graph(game, self._shapes[0][0], self._iterates)

    def factors(self, seats: tuple[int, ...]) -> list[Factor]:
        """:meta private:"""
        return [Factor(seats, [self._iterates.chunks[seat] for seat in seats])]

    def to_tree(self) -> Tree:
        """:meta private:"""
        return {"iterates": self._iterates}

    @classmethod
    def from_tree(cls, tree: Tree, game: MarkovGame) -> Self:
        """:meta private:"""
        cls(tree["iterates"]).check(game.spec)
        return cls.solved(tree["iterates"], game.spec)

    def play_many(self, episodes: int, rng: np.random.Generator) -> ManyEpisodes:
        """:meta private:"""
        indices = np.empty(episodes, np.int64)

        def act(h: int, states: Ints) -> Ints:
            h %= self._shapes[0][0]
            if h == 0:
                indices[:] = len(self._iterates) - 1
            indices[:] = draw_index(self._log_totals, indices, rng.random(episodes))
            uniforms = rng.random((len(self._shapes), episodes))
            return self._iterates.draw(indices, h, states, uniforms).T

        return act

    def __repr__(self) -> str:
        return f"MixturePolicy({len(self._iterates)} iterates, {len(self._shapes)} players)"


def _checked(iterates: Any) -> Iterates:
    rounds = list(iterates) if isinstance(iterates, Iterable) else []
    if not rounds:
        raise ValueError("iterates must be a list with at least one round of policies.")
    shapes = tables.shapes_of(rounds[0], "iterates[0]")
    # Each round is a chunk of its own, so what the agents gave is not copied.
    chunks = [
        [table[None] for table in tables.player_tables(iterate, f"iterates[{k}]", shapes)]
        for k, iterate in enumerate(rounds)
    ]
    return Iterates(list(zip(*chunks, strict=True)), [1] * len(rounds))


class MixtureActor:
    def __init__(self, iterates: Iterates, log_totals: Floats, player: int, seed: int) -> None:
        self._iterates = iterates
        self._shape: tables.Shape = iterates[0][0].shape
        self._shared = SharedDraws(seed, self._shape[0])
        self._private = stream(seed, "actions", player)
        self._log_totals = log_totals
        self._indices: list[int] = []  # j_1, j_2 and so on, less 1.

    def reset(self) -> None:
        self._shared.reset()
        self._indices.clear()

    def act(self, h: int, state: int) -> int:
        phase, indices = tables.step_in(h, state, self._shape), self._indices
        for step in range(len(indices), h + 1):
            before = indices[-1] if step % self._shape[0] else len(self._iterates) - 1
            indices.append(draw_index(self._log_totals, before, self._shared.at(step)))
        return draw(self._iterates[indices[h]][0][phase, state], self._private.random())
