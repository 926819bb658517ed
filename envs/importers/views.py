"""What each agent was shown, by step and state."""

import copy
from collections.abc import Hashable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

# The state before, and the joint action that led on from it.
Edge = tuple[int, Hashable]

# Noise makes every observation new, so only this many are told apart in one step and state.
_MOST_KEPT = 64
# The steps of an endless game from this one on are taken together.
LAST_STEP = 100


class Views:
    """Observations go by their digests. One of each step and state is kept whole.

    A key may leave out something that an agent sees, such as the last move. So the digests are also
    kept by *edge*: the state before, the joint action, and the state.
    """

    def __init__(self, players: int) -> None:
        self._digests: list[dict[int, dict[int, set[int]]]] = [{} for _ in range(players)]
        self._by_edge: dict[tuple[int, int, Hashable, int], set[int]] = {}
        self._kept: dict[int, Any] = {}

    def add(
        self, player: int, state: int, step: int, observation: Any, edge: Edge | None = None
    ) -> None:
        seen = self._digests[player].setdefault(state, {}).setdefault(min(step, LAST_STEP), set())
        if len(seen) < _MOST_KEPT:
            seen.add(code := digest(observation))
            if len(seen) == 1 and code not in self._kept:
                self._kept[code] = copy.deepcopy(observation)  # An env may reuse its arrays.
            if edge is not None:
                self._by_edge.setdefault((player, *edge, state), set()).add(code)

    def renumber(self, indices: Mapping[int, int]) -> None:
        """Name the states by these indices from now on, and forget the others."""
        self._digests = [
            {indices[state]: seen for state, seen in by_state.items() if state in indices}
            for by_state in self._digests
        ]
        self._by_edge = {
            (player, indices[before], joint, indices[state]): codes
            for (player, before, joint, state), codes in self._by_edge.items()
            if before in indices and state in indices
        }

    def shown(self, player: int, state: int, step: int, edge: Edge | None = None) -> set[int]:
        """The digests. Unless the step shows in them, those of the state's other steps serve."""
        codes = self._digests[player].get(state, {}).get(min(step, LAST_STEP), set())
        if not self.shows_step[player]:
            codes = self.ever_shown(player, state) if edge or not codes else codes
        return codes & self._by_edge.get((player, *edge, state), codes) if edge else codes

    def ever_shown(self, player: int, state: int) -> set[int]:
        return set[int]().union(*self._digests[player].get(state, {}).values())

    def rules_out(self, player: int, state: int, code: int) -> bool:
        """Whether the player's observations follow from the state alone, and this is not one."""
        return self._is_plain[player] and code not in self.ever_shown(player, state)

    def observation(self, code: int) -> Any:
        return self._kept[code]

    @cached_property
    def shows_step(self) -> list[bool]:
        """For each player, whether a state has looked wholly different to it at two steps."""
        return [
            any(not set.intersection(*by_step.values()) for by_step in by_state.values())
            for by_state in self._digests
        ]

    @cached_property
    def _is_plain(self) -> list[bool]:
        return [
            all(len(self.ever_shown(player, state)) == 1 for state in by_state)
            for player, by_state in enumerate(self._digests)
        ]


def digest(value: Any) -> int:
    """A hash of text or bytes, because that of numbers confuses −1 with −2."""
    if isinstance(value, np.ndarray | np.generic | Real):
        array = np.asarray(value)  # Equal numbers are one observation, whatever their types.
        if array.dtype.kind in "biuf":
            return hash(np.add(array, 0.0, dtype=float).tobytes())
        return hash(repr(array.tolist()))
    if isinstance(value, Mapping):
        value = [(name, value[name]) for name in sorted(value, key=str)]
    return hash(tuple(map(digest, value)) if isinstance(value, list | tuple) else repr(value))
