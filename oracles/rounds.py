"""The table of current policies that the oracles of one env share."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from markov_ce._support.arrays import Floats, freeze
from markov_ce._support.checks import whole_number
from markov_ce._support.distributions import policy_table
from markov_ce._support.memory import require_memory
from markov_ce.envs.spec import GameSpec
from markov_ce.oracles.protocol import Seat


class Model(Protocol):
    """Exact or estimated answers, as in `Marginals.expect`."""

    def expect(self, player: int, h: int, values: Floats, *, rewards: bool = True) -> Floats: ...


ModelOf = Callable[[Sequence[Floats]], Model]


class Rounds:
    """Keeps the players in step, and makes one model of each round's policies for all to ask."""

    def __init__(self, spec: GameSpec, model_of: ModelOf) -> None:
        require_memory(
            8 * spec.steps * spec.num_states * sum(spec.action_counts),
            "One policy for each player",
            "Shorten the horizon, or use fewer states.",
        )
        self.seats = [seat_of(spec, player) for player in range(spec.num_players)]
        self._model_of = model_of
        self._policies = [freeze(seat.uniform()) for seat in self.seats]
        self._rounds = [0] * spec.num_players
        self._model: tuple[int, Model] | None = None
        self._lock = threading.Lock()

    def submit(self, player: int, t: int, policy: Floats) -> None:
        seat = self.seats[player]
        if whole_number(t, "The round", least=1) != self._rounds[player] + 1:
            raise ValueError(
                f"{seat.name} is in round {self._rounds[player]} and cannot play round {t}. "
                "Rounds go up by one, so a new run needs new oracles."
            )
        policy = policy_table(policy, f"The policy of {seat.name}", seat.shape, seat.legal)
        with self._lock:
            self._policies[player], self._rounds[player], self._model = policy, t, None

    def skip_to(self, player: int, t: int) -> None:
        """Take up a run whose round `t` is over."""
        self._rounds[player], self._model = t, None

    def model(self, t: int) -> Model:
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
            for seat, current in zip(self.seats, self._rounds, strict=True)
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


def seat_of(spec: GameSpec, player: int) -> Seat:
    name, key = spec.labels.players[player], f"player_{player}"
    low, high = spec.reward_bounds[player].tolist()
    return Seat(
        player=player,
        name=name if name == key else f"{name} ({key})",
        num_players=spec.num_players,
        max_actions=max(spec.action_counts),
        horizon=spec.steps,
        endless=spec.endless,
        recency=spec.steps,
        legal=spec.legal[player],
        initial=spec.initial,
        discount=float(spec.discounts[player]),
        reward_bounds=(low, high),
        reward_scale=float(spec.reward_scales[player]),
        reward_offset=float(spec.reward_offsets[player]),
    )
