"""The output policy of V-learning (Jin, Liu, Wang and Yu 2021).

All players draw the same episode `k`. At each step they take the `t` visits to the step and state
before episode `k`, draw visit `i` with probability `α_t^i`, move `k` to that visit's episode, and
play as they did then. Where there was no visit, they play uniformly to the end.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.seeds import stream
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.policies import tables
from markov_ce.policies.mixture import draw_index, log_weight_totals
from markov_ce.policies.protocol import Actor
from markov_ce.policies.unrolled import Unrolled
from markov_ce.policies.visits_unrolled import UnrolledVisits


class VisitPolicy:
    """V-learning's correlated policy. It is not Markov: the shared episode has a memory.

    It is made by `v_learning`, from each step's visits in the order of their episodes: their
    `episodes[h][C]`, their `states[h][C]` and the mixed actions `played[h][i][C, A_i]`.
    """

    def __init__(
        self,
        spec: GameSpec,
        episodes: Sequence[Ints],
        states: Sequence[Ints],
        played: Sequence[Sequence[Floats]],
    ) -> None:
        self._shapes = [(spec.horizon, *legal.shape) for legal in spec.legal]
        self._fingerprint = spec.fingerprint
        self._count = len(episodes[0])
        # Each state opens with a visit in episode −1, which plays uniformly.
        everywhere = np.arange(spec.num_states)
        uniform = [legal / legal.sum(axis=1, keepdims=True) for legal in spec.legal]
        self._episodes = [np.append(np.full(spec.num_states, -1), step) for step in episodes]
        self._states = [np.append(everywhere, step) for step in states]
        self._played = [list(map(np.vstack, zip(uniform, step, strict=True))) for step in played]

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part, which holds only that player's mixed actions."""
        tables.check_player(player, len(self._shapes))
        steps = []
        for episodes, states, played in zip(
            self._episodes, self._states, self._played, strict=True
        ):
            order = np.argsort(states, kind="stable")
            starts = np.searchsorted(states[order], np.arange(self._shapes[0][1] + 1))
            steps.append(_ByState(starts, episodes[order], played[player][order]))
        return VisitActor(steps, self._count, self._shapes[player], player, seed)

    def check(self, spec: GameSpec) -> None:
        """Raise unless this policy can play the game."""
        tables.check_shapes(self._shapes, spec)
        tables.check_fingerprint(self._fingerprint, spec, None)

    def _unroll(self, game: MarkovGame) -> Unrolled:
        return UnrolledVisits(game, self._count, self._episodes, self._states, self._played)

    def __repr__(self) -> str:
        return f"VisitPolicy({self._count} episodes, {len(self._shapes)} players)"


class _ByState(NamedTuple):
    starts: Ints
    episodes: Ints
    played: Floats


class VisitActor:
    """It must act at every step, in order, because the shared episode follows the states."""

    def __init__(
        self, steps: Sequence[_ByState], episodes: int, shape: tables.Shape, player: int, seed: int
    ) -> None:
        self._steps, self._count, self._shape = steps, episodes, shape
        self._shared = tables.SharedDraws(seed, len(steps) + 1)
        self._private = stream(seed, "actions", player)
        self._log_totals = log_weight_totals(len(steps), episodes)
        self._episode = 0

    def reset(self) -> None:
        self._shared.reset()
        self._episode = int(self._shared.at(-1) * self._count)

    def act(self, h: int, state: int) -> int:
        tables.check_place(h, state, self._shape)
        starts, episodes, played = self._steps[h]
        visit, chance = starts[state], self._shared.at(h)
        earlier = int(episodes[visit + 1 : starts[state + 1]].searchsorted(self._episode))
        if earlier:
            visit += 1 + draw_index(self._log_totals, earlier - 1, chance)
        self._episode = episodes[visit]
        return tables.draw(played[visit], self._private.random())
