"""The output policy of the paper (Algorithm 2).

With `j_0 = T`, at step `h` all players draw the same index `j_h ≤ j_{h−1}`, with probability
`α_{j_{h−1}}^{j_h}` (equation 2). Each then draws an action of its own from iterate `j_h`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, freeze
from markov_ce._support.checks import whole_number
from markov_ce._support.seeds import stream
from markov_ce.envs.spec import GameSpec
from markov_ce.policies import tables
from markov_ce.policies.protocol import Actor


class MixturePolicy:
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
        self._iterates = self._checked(rounds, [freeze(np.ones(s[1:], bool)) for s in self._shapes])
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
        tables.check_game(self._shapes, self._fingerprint, spec, "MixturePolicy(policy.iterates)")
        if self._fingerprint is None:
            self._checked(self._iterates, spec.legal)

    def _checked(
        self, rounds: Sequence[Any], legal: Sequence[Any]
    ) -> tuple[tuple[Floats, ...], ...]:
        return tuple(
            tables.player_tables(iterate, f"iterates[{k}]", self._shapes, legal)
            for k, iterate in enumerate(rounds)
        )

    def __repr__(self) -> str:
        return f"MixturePolicy({len(self._iterates)} iterates, {len(self._shapes)} players)"


class MixtureActor:
    def __init__(self, iterates: Sequence[Floats], player: int, seed: int) -> None:
        seed = whole_number(seed, "The seed that the actors share", least=0)
        self._iterates = iterates
        self._shape: tables.Shape = iterates[0].shape
        self._shared = stream(seed, "shared index")
        self._private = stream(seed, "actions", player)
        self._log_totals = log_weight_totals(self._shape[0], len(iterates))
        self._indices: list[int] = []

    def reset(self) -> None:
        # A whole episode's indices are drawn at once, so actors stay in step however it ends.
        index, self._indices = len(self._iterates) - 1, []
        for fall in self._shared.standard_exponential(self._shape[0]).tolist():
            index = int(self._log_totals.searchsorted(self._log_totals[index] - fall))
            self._indices.append(index)

    def act(self, h: int, state: int) -> int:
        if not self._indices:
            raise ValueError("No episode has begun. Call the actor's reset() first.")
        tables.check_place(h, state, self._shape)
        return tables.draw(self._iterates[self._indices[h]][h, state], self._private)


def log_weight_totals(horizon: int, rounds: int) -> Floats:
    """`log Σ_{j ≤ t} w_j = log C(H + t, H + 1)` for `t = 1..rounds` (equation 3).

    `Pr[j_h ≤ j | j_{h−1} = t]` is the ratio of the totals at `j` and at `t`.
    """
    return np.append(0.0, np.log1p((horizon + 1) / np.arange(1, rounds)).cumsum())
