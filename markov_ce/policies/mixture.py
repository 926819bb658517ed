"""The output policy of the paper (Algorithm 2).

With `j_0 = T`, at step `h` all players draw the same index `j_h ≤ j_{h−1}`, with probability
`α_{j_{h−1}}^{j_h}` (equation 2). Each then draws an action of its own from iterate `j_h`.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Bools, Floats, FrozenArrays
from markov_ce._support.seeds import stream
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.policies import tables
from markov_ce.policies.protocol import Actor
from markov_ce.policies.rounds import UnrolledRounds
from markov_ce.policies.unrolled import Unrolled


class MixturePolicy(FrozenArrays):
    """Algorithm 2's correlated policy. It is not Markov: the shared index has a memory.

    Parameters
    ----------
    iterates
        For each round in order, one array `[H, S, A_i]` a player, as the agents' `act` gave them.
    """

    def __init__(self, iterates: Iterable[Sequence[ArrayLike]]) -> None:
        rounds = list(iterates) if isinstance(iterates, Iterable) else []
        if not rounds:
            raise ValueError("iterates must be a list with at least one round of policies.")
        self._shapes = tables.shapes_of(rounds[0], "iterates[0]")
        self._iterates = self._checked(rounds, None)
        self._fingerprint: str | None = None

    @classmethod
    def _solved(cls, iterates: Sequence[tuple[Floats, ...]], spec: GameSpec) -> Self:
        """The policy of a run on `spec`, whose agents have checked every iterate."""
        policy = cls(iterates[:1])
        policy._iterates, policy._fingerprint = tuple(iterates), spec.fingerprint
        return policy

    @property
    def iterates(self) -> Sequence[Sequence[Floats]]:
        """`iterates[k][i]` is player `i`'s read-only array `[H, S, A_i]` in round `k + 1`."""
        return self._iterates

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part, which holds only that player's iterates."""
        tables.check_player(player, len(self._shapes))
        return MixtureActor([iterate[player] for iterate in self._iterates], player, seed)

    def check(self, spec: GameSpec) -> None:
        """Raise unless this policy can play the game."""
        tables.check_shapes(self._shapes, spec)
        tables.check_fingerprint(self._fingerprint, spec, "MixturePolicy(policy.iterates)")
        if self._fingerprint is None:
            self._checked(self._iterates, spec.allowed())

    def _unroll(self, game: MarkovGame) -> Unrolled:
        return UnrolledRounds(game, self._iterates)

    def _checked(
        self, rounds: Sequence[Any], legal: Sequence[Bools] | None
    ) -> tuple[tuple[Floats, ...], ...]:
        return tuple(
            tables.player_tables(iterate, f"iterates[{k}]", self._shapes, legal)
            for k, iterate in enumerate(rounds)
        )

    def __repr__(self) -> str:
        return f"MixturePolicy({len(self._iterates)} iterates, {len(self._shapes)} players)"


class MixtureActor:
    def __init__(self, iterates: Sequence[Floats], player: int, seed: int) -> None:
        self._iterates = iterates
        self._shape: tables.Shape = iterates[0].shape
        self._shared = tables.SharedDraws(seed, self._shape[0])
        self._private = stream(seed, "actions", player)
        self._log_totals = log_weight_totals(self._shape[0], len(iterates))
        self._indices = [len(iterates) - 1]  # j_0, j_1 and so on, less 1.

    def reset(self) -> None:
        self._shared.reset()
        del self._indices[1:]

    def act(self, h: int, state: int) -> int:
        tables.check_place(h, state, self._shape)
        indices = self._indices
        for step in range(len(indices) - 1, h + 1):
            indices.append(draw_index(self._log_totals, indices[step], self._shared.at(step)))
        return tables.draw(self._iterates[indices[h + 1]][h, state], self._private.random())


def log_weight_totals(horizon: int, rounds: int) -> Floats:
    """`log Σ_{j ≤ t} w_j = log C(H + t, H + 1)` for `t = 1..rounds` (equation 3)."""
    return np.append(0.0, np.log1p((horizon + 1) / np.arange(1, rounds)).cumsum())


def draw_index(log_totals: Floats, t: int, uniform: float) -> int:
    """Draw `j ≤ t` by the weights `α_t^j`, whose sum up to `j` is the ratio of the two totals."""
    return int(log_totals.searchsorted(log_totals[t] + math.log1p(-uniform)))
