"""Exploring a game that is given as a rule, and turning it into tables."""

import itertools
import math
from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from markov_ce._support.checks import ROUNDING, whole_number
from markov_ce._support.memory import require_memory
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.from_arrays import read_arrays, table_bytes
from markov_ce.envs.tabular.tables import Outcomes, Successors, Tables

ActionsRule = Callable[[Any], Sequence[Iterable[Hashable]]]
StepRule = Callable[[Any, Any], Iterable[tuple[float, Any, Sequence[float]]]]


def read_rule(
    start: Any,
    actions: ActionsRule,
    step: StepRule,
    *,
    horizon: int,
    discount: Any,
    max_states: int,
    player_names: Iterable[str] | None,
) -> tuple[GameSpec, Tables]:
    """The work of `TabularGame.from_rule`."""
    whole_number(horizon, "horizon", least=1)
    if not (callable(actions) and callable(step)):
        raise ValueError("actions and step must be functions: actions(state), step(state, joint).")
    start = start if isinstance(start, Mapping) else {_one_start(start): 1.0}
    if not start or None in start:
        raise ValueError("start must be a state other than None, or a dict of such to chances.")
    found = _Exploration(actions, step, whole_number(max_states, "max_states", least=1))
    found.explore(start)

    # The end of the game, if it can be reached, is the last state.
    successors = np.array(found.successors)
    states = found.states + [None] * bool((successors < 0).any())
    successors[successors < 0] = len(found.states)
    shape = (len(states), *map(len, found.labels))
    players, size = len(found.labels), math.prod(shape)
    rows = np.ravel_multi_index(tuple(np.reshape(found.rows, (-1, players + 1)).T), shape)
    chances, paid = np.array(found.chances), np.reshape(found.rewards, (-1, players)).T

    legal = [np.zeros((len(states), len(labels)), bool) for labels in found.labels]
    for s, choices in enumerate(found.choices):
        for mask, indices in zip(legal, choices, strict=True):
            mask[s, indices] = True

    # Averaging differences keeps a reward exact where all of a row's outcomes pay it.
    expected = np.zeros((players, size))
    expected[:, rows] = paid
    with np.errstate(all="ignore"):  # `read_arrays` reports what is not finite, with its place.
        shares = chances / np.bincount(rows, chances, size)[rows]
        spread = np.nan_to_num(shares) * (paid - expected[:, rows])
        expected += [np.bincount(rows, differences, size) for differences in spread]

    spec, tables = read_arrays(
        expected.T.reshape(*shape, players),
        sparse.coo_array((chances, (rows, successors)), shape=(size, len(states))),
        horizon=horizon,
        initial=start,
        legal=legal,
        terminal=[state is None for state in states],
        discount=discount,
        player_names=player_names,
        state_names=states,
        action_names=found.labels,
    )
    if spread.any():
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(size + 1))
        outcomes = Successors.of(starts, successors[order], shares[order])
        tables = replace(tables, outcomes=Outcomes(outcomes, np.ascontiguousarray(paid[:, order])))
        seen = np.hstack([paid, spec.reward_bounds])
        spec = replace(spec, payoff_bounds=np.stack([seen.min(axis=1), seen.max(axis=1)], axis=1))
    return spec, tables


class _Exploration:
    """A breadth-first search that numbers states and actions in the order that it meets them."""

    def __init__(self, actions: ActionsRule, step: StepRule, max_states: int) -> None:
        self._actions, self._step, self._max_states = actions, step, max_states
        self._indices: dict[Hashable, int] = {None: -1}
        self._checked_bytes = 0
        self.states: list[Hashable] = []
        self.labels: list[dict[Hashable, int]] = []
        self.choices: list[list[list[int]]] = []
        # For each outcome: its state and actions, its next state, its chance and its rewards.
        self.rows, self.successors = array("q"), array("q")
        self.chances, self.rewards = array("d"), array("d")

    def explore(self, starts: Iterable[Hashable]) -> None:
        for state in starts:
            self._number(state)
        for s, state in enumerate(self.states):  # The list grows as states are found.
            options = self._options(state)
            self.choices.append(
                [
                    [known.setdefault(label, len(known)) for label in own]
                    for known, own in zip(self.labels, options, strict=True)
                ]
            )
            self._require_room()
            for joint, indices in zip(
                itertools.product(*options), itertools.product(*self.choices[s]), strict=True
            ):
                self._record(state, joint, (s, *indices))

    def _number(self, state: Hashable) -> int:
        if state not in self._indices:
            if len(self.states) == self._max_states:
                raise ValueError(
                    f"The rule reaches more than max_states={self._max_states:,} states, the next "
                    f"being {state!r}. All reachable states count, whatever the horizon: bound "
                    "any counter in the state, or raise max_states."
                )
            self._indices[state] = len(self.states)
            self.states.append(state)
        return self._indices[state]

    def _options(self, state: Hashable) -> list[list[Hashable]]:
        answer = self._actions(state)
        try:
            options = [list(dict.fromkeys(own)) for own in answer if not isinstance(own, str)]
            well_formed = len(options) == len(answer) == (len(self.labels) or len(options))
        except TypeError:
            options, well_formed = [], False
        if not (well_formed and options):
            raise ValueError(
                f"actions({state!r}) gave {answer!r}. It must give a list of hashable labels for "
                "each player, with the same players in every state."
            )
        if not all(options):
            raise ValueError(
                f"actions({state!r}) gives player {options.index([])} no legal action. "
                "Give one, or end the game before this state with a next state of None."
            )
        self.labels = self.labels or [{} for _ in options]
        return options

    def _require_room(self) -> None:
        rows = len(self.states) * math.prod(map(len, self.labels))
        needed = 2 * table_bytes(rows, len(self.labels), max(rows, len(self.chances)))
        if needed > 1.25 * self._checked_bytes:
            require_memory(needed, "This game", "Use fewer states, actions or players.")
            self._checked_bytes = needed

    def _record(self, state: Hashable, joint: tuple[Hashable, ...], row: tuple[int, ...]) -> None:
        answer, recorded = self._step(state, joint), len(self.chances)

        def fault(given: object) -> ValueError:
            return ValueError(
                f"step({state!r}, {joint!r}) gave {given!r}. It must give a list of "
                "(probability, next_state, rewards), with probabilities that sum to 1, hashable "
                f"states, and a list of {len(joint)} finite rewards each."
            )

        # A generator runs outside the `try`, so that an error in the user's code stays their own.
        for triple in answer if isinstance(answer, Iterable) else ():
            try:
                chance, successor, paid = triple
                chance, rewards, _ = float(chance), array("d", paid), hash(successor)
            except (TypeError, ValueError):
                raise fault(triple) from None
            ordered = not isinstance(paid, Mapping | Set)
            if not (ordered and len(rewards) == len(joint) and all(map(math.isfinite, rewards))):
                raise fault(triple)
            if not -ROUNDING <= chance <= 0:
                self.rows.extend(row)
                self.successors.append(self._number(successor))
                self.chances.append(chance)
                self.rewards.extend(rewards)
        if len(self.chances) == recorded:
            raise fault(answer)


def _one_start(state: Any) -> Hashable:
    try:
        hash(state)
    except TypeError:
        raise ValueError(
            f"start is {state!r}. Give one hashable state, or a dict of states to probabilities."
        ) from None
    return state
