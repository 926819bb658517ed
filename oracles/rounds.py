"""The table of current policies that the oracles of one env share."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from markov_ce._support.arrays import Floats, freeze
from markov_ce._support.checks import whole_number
from markov_ce._support.distributions import policy_table
from markov_ce._support.memory import require_memory
from markov_ce.envs.spec import GameSpec
from markov_ce.oracles.protocol import Seat, Seats


class Model(Protocol):
    """Exact or estimated answers, as in `Marginals.expect`."""

    def expect(self, player: int, h: int, values: Floats, *, rewards: bool = True) -> Floats: ...


ModelOf = Callable[[Sequence[Floats]], Model]


_Model = TypeVar("_Model")


class Rounds(Generic[_Model]):
    """Keeps the players in step, and makes one model of each round's policies for all to ask.

    A *place* is an index into `seats`: that of a player, or of a batch of them.
    """

    def __init__(
        self, seats: Sequence[Seat | Seats], model_of: Callable[[Sequence[Floats]], _Model]
    ) -> None:
        needed = 8 * sum(math.prod(seat.shape) for seat in seats)
        require_memory(needed, "One policy for each player", "Use fewer steps or states.")
        self._seats, self._model_of = seats, model_of
        self._policies = [freeze(seat.uniform()) for seat in self._seats]
        self._rounds = [0] * len(seats)
        self._model: tuple[int, _Model] | None = None
        self._lock = threading.Lock()

    def submit(self, place: int, t: int, policy: Floats) -> None:
        seat = self._seats[place]
        if whole_number(t, "The round", least=1) != self._rounds[place] + 1:
            raise ValueError(
                f"{seat.name} is in round {self._rounds[place]} and cannot play round {t}. "
                "Rounds go up by one, so a new run needs new oracles."
            )
        policy = policy_table(policy, f"The policy of {seat.name}", seat.shape, seat.legal)
        with self._lock:
            self._policies[place], self._rounds[place], self._model = policy, t, None

    def skip_to(self, place: int, t: int) -> None:
        """Take up a run whose round `t` is over."""
        self._rounds[place], self._model = t, None

    def model(self, t: int) -> _Model:
        if (made := self._model) is not None and made[0] == t:
            return made[1]
        with self._lock:
            if self._model is None or self._model[0] != t:
                self._require_round(t)
                self._model = t, self._model_of(self._policies)
            return self._model[1]

    def _require_round(self, t: int) -> None:
        astray = [
            f"{seat.name} is in round {current}"
            for seat, current in zip(self._seats, self._rounds, strict=True)
            if current != t
        ]
        if astray:
            raise ValueError(
                f"Round {t} cannot be asked about while {' and '.join(astray[:5])}. "
                "Take all oracles from one new make_oracles call. Then let every agent act before "
                "any learns, and every agent learn before any acts again."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None, "_model": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())


def seats_of(spec: GameSpec) -> list[Seat]:
    return [seat_of(spec, player) for player in range(spec.num_players)]


def seat_of(spec: GameSpec, player: int) -> Seat:
    name, key = spec.labels.players[player], f"player_{player}"
    low, high = spec.reward_bounds[player].tolist()
    return Seat(
        player=player,
        name=name if name == key else f"{name} ({key})",
        num_players=spec.num_players,
        max_actions=spec.max_actions,
        horizon=spec.steps,
        endless=spec.endless,
        recency=spec.steps,
        legal=spec.legal[player],
        states=np.arange(spec.num_states),
        initial=spec.initial,
        discount=float(spec.discounts[player]),
        reward_bounds=(low, high),
        reward_scale=float(spec.reward_scales[player]),
        reward_offset=float(spec.reward_offsets[player]),
    )
