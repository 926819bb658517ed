"""What the structured games have in common. All players have `A` actions, some perhaps illegal."""

import hashlib
import inspect
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce._support.checks import (
    LARGEST_REWARD,
    ROUNDING,
    SUM_TOLERANCE,
    first_index,
    real_array,
)
from markov_ce._support.memory import require_memory
from markov_ce._support.trees import Tree
from markov_ce.envs.game import Game
from markov_ce.envs.protocol import ManyMarginals, Marginals
from markov_ce.envs.spec import GameSpec

# How many numbers to hold at once.
_BATCH = 2**20


class StructuredGame(Game):
    _played: Bools  # [n, S, A]: legal, in a state that is not terminal.

    @classmethod
    def from_tree(cls, tree: Tree, **options: Any) -> Self:
        """A structured game stores the arguments of its constructor.

        :meta private:
        """
        taken = inspect.signature(cls).parameters
        return cls(**{name: tree[name] for name in tree if name in taken}, **options)

    def many_marginals(self, policies: Floats) -> ManyMarginals:
        """:meta private:"""
        return _Marginals(lambda h: self._answers(policies[h]))

    def _marginals(self, policies: Sequence[Floats]) -> Marginals:
        tables = tuple(policies)
        return _Marginals(lambda h: self._answers(freeze(np.array([table[h] for table in tables]))))

    @abstractmethod
    def _answers(self, x: Floats) -> "StepAnswers":
        """The work that all players share, given one step's policies `[n, S, A]`."""

    @abstractmethod
    def _rewards(self, states: Ints, actions: Ints) -> Floats:
        """`[B, n]`, for plays that are legal."""

    @abstractmethod
    def _next_chances(self, states: Ints, actions: Ints) -> Floats:
        """`[B, S]`, for plays that are legal."""

    @abstractmethod
    def _next_states(self, states: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        """One draw from each row of `_next_chances`."""

    def _sample(
        self, h: int, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats, int]:
        _, count, width = self._played.shape
        known = (states >= 0) & (states < count)
        live = known & ~self._spec.terminal[states * known]
        faulty = ~known | live & ((actions < 0) | (actions >= width)).any(axis=1)
        if not faulty.any():
            faulty[live] = ~self._legal(states[live], actions[live])
        rewards = np.zeros(actions.shape)
        if faulty.any():
            return states, rewards, int(faulty.argmax())
        plays = states[live], actions[live]
        states[live], rewards[live] = self._next_states(*plays, rng), self._rewards(*plays)
        return states, rewards, -1

    def _dense_step(self, h: int, rewards: Floats, transitions: Floats) -> None:
        size = max(_BATCH // (self.num_states + self.num_players), 1)
        for start in range(0, len(rewards), size):
            rows = np.arange(start, min(start + size, len(rewards)))
            states, *joint = np.unravel_index(rows, (self.num_states, *self.action_counts))
            actions = np.stack(joint, axis=1)
            legal = self._legal(states, actions)
            plays = states[legal], actions[legal]
            rewards[rows[legal]] = self._rewards(*plays)
            transitions[rows[legal]] = self._next_chances(*plays)

    def _legal(self, states: Ints, actions: Ints) -> Bools:
        players = np.arange(self.num_players)
        return np.asarray(self._played[players, states[:, None], actions].all(axis=1))


class StepAnswers(Protocol):
    """The work on one step's policies that all players share."""

    def expect(self, players: Ints, values: Floats, reward_weight: float) -> Floats:
        """As `ManyMarginals.expect_many`."""

    def advance(self, chances: Floats) -> Floats: ...


class _Marginals:
    """A step's shared work is done once, by whichever player asks first."""

    def __init__(self, answers_at: Callable[[int], StepAnswers]) -> None:
        self._answers_at, self._lock = answers_at, threading.Lock()
        self._done: dict[int, StepAnswers] = {}

    def expect(self, player: int, h: int, values: Floats, *, rewards: bool = True) -> Floats:
        players = freeze(np.array([player]))
        return self.expect_many(players, h, values[None], rewards=rewards)[0]

    def expect_many(self, players: Ints, h: int, values: Floats, *, rewards: bool = True) -> Floats:
        # Each kind of array would compile a kernel of its own, which might round otherwise.
        values = freeze(np.ascontiguousarray(values).view())
        return self._step(h).expect(players, values, float(rewards))

    def advance(self, h: int, chances: Floats) -> Floats:
        return self._step(h).advance(chances)

    def _step(self, h: int) -> StepAnswers:
        if h not in self._done:
            with self._lock:
                if h not in self._done:
                    self._done[h] = self._answers_at(h)
        return self._done[h]


def played_actions(spec: GameSpec) -> Bools:
    return freeze(np.array(spec.legal) & ~spec.terminal[:, None])


def shaped(value: Any, name: str, axes: str, shape: tuple[int, ...], least: int) -> NDArray[Any]:
    """A float copy of an array of `shape`, of which all but the last `least` axes may be left out.

    Those are not repeated in memory.
    """
    array = real_array(value, name)
    if array.ndim < least or array.shape != shape[len(shape) - array.ndim :]:
        raise ValueError(
            f"{name} has shape {array.shape}. It must be ({axes}) = {shape}"
            + (", or that without its leading axes." if least < len(shape) else ".")
        )
    require_memory(32 * array.size, f"This game's {name}", "Use fewer states or players.")
    return np.array(array, np.float64, order="C", ndmin=len(shape))


def require_finite(rewards: Floats, name: str, axes: str) -> None:
    faulty = ~(abs(rewards) <= LARGEST_REWARD)
    if faulty.any():
        place = first_index(faulty)
        raise ValueError(
            f"{name} holds {rewards[place]} at ({axes}) = {place}. "
            f"Rewards must be finite, and within ±{LARGEST_REWARD:g}."
        )


def distributions(chances: Floats, played: Any, name: str, axes: str) -> Floats:
    """Check and renormalise the `played` rows. The others become 0."""
    chances = np.where(np.asarray(played)[..., None], chances, 0.0)
    totals = chances.sum(axis=-1)
    faulty = played & ~((chances >= -ROUNDING).all(axis=-1) & (abs(totals - 1) <= SUM_TOLERANCE))
    if faulty.any():
        place = first_index(faulty)
        raise ValueError(
            f"{name} at ({axes}) = {place} sums to {totals[place]:.9g}, and its least entry is "
            f"{chances[place].min():.6g}. Each row must be probabilities that sum to 1."
        )
    return chances.clip(0) / np.where(abs(totals - 1) > ROUNDING, totals + ~played, 1.0)[..., None]


def fingerprint(*arrays: NDArray[Any]) -> str:
    digest = hashlib.sha256(repr([array.shape for array in arrays]).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
