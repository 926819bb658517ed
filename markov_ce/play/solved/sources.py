"""How play can go on in an env, and what one player is shown there. `tracking` reads this."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from markov_ce._support.arrays import Bools
from markov_ce._support.plain_labels import decoded, encoded
from markov_ce.envs.hashing import DIGEST, LABEL, hashable
from markov_ce.envs.importers.information.observations import ObservationRecord
from markov_ce.envs.importers.keys import observations_in
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.provenance import provenance_of
from markov_ce.envs.reach import reachable_states
from markov_ce.envs.tabular.conversion import tables_of

# The indices of a joint action.
Joint = tuple[int, ...]


class Place(NamedTuple):
    """A step and a state, with whatever else decides what the player is shown there."""

    step: int
    state: int
    detail: Any = None


class Source(Protocol):
    """An env as one player meets it. A *digest* is a hashable stand-in for an observation."""

    first_action: int  # The env's action for the first entry of a mask.

    def starts(self) -> Collection[Place]:
        """Where an episode can begin."""

    def moves(self, place: Place) -> Iterator[tuple[Joint, Place]]:
        """Each legal joint action, with each place before the game's end to which it can lead."""

    def unforeseen(self, step: int, digest: Hashable) -> Collection[Place]:
        """Where play may show this though no move leads there, if the game is only an estimate."""

    def is_asked(self, place: Place) -> bool:
        """Whether the player has a move there."""

    def shown(self, place: Place) -> Collection[Hashable]:
        """The digests of all that it may observe at that move."""

    def digest(self, observation: Any, info: Any) -> Hashable: ...

    def env_action(self, state: int, action: int) -> Hashable:
        """What the env calls the player's action of this index."""


class _FromTables(ABC):
    """The part of a `Source` that a game's tables give."""

    def __init__(self, game: MarkovGame, player: int, first_action: int) -> None:
        self.first_action = first_action
        self._game = game
        self._spec = game.spec
        self._player = player
        self._tables = tables_of(game, "An agent of this policy")

    def starts(self) -> list[Place]:
        states = np.flatnonzero(self._spec.initial * ~self._spec.terminal).tolist()
        return [Place(0, state) for state in states]

    def moves(self, place: Place) -> Iterator[tuple[Joint, Place]]:
        spec = self._spec
        if place.step + 1 >= spec.horizon:
            return
        _, successors = self._tables.at(place.step)
        first_row = place.state * math.prod(spec.action_counts)
        for joint in legal_joints(spec.legal, place.state):
            row = first_row + int(np.ravel_multi_index(joint, spec.action_counts))
            entries = slice(successors.starts[row], successors.starts[row + 1])
            for state in successors.states[entries].tolist():
                if not spec.terminal[state]:
                    yield joint, Place(place.step + 1, state, self._detail(place.state, joint))

    def unforeseen(self, step: int, digest: Hashable) -> list[Place]:
        """States that the import's sample has at this step come before those that it has not."""
        spec = self._spec
        if provenance_of(self._game).estimate is None or step >= spec.horizon:
            return []
        live = (Place(step, state) for state in np.flatnonzero(~spec.terminal).tolist())
        places = [place for place in live if self.is_asked(place) and digest in self.shown(place)]
        is_usual = self._is_reachable[step % spec.steps]
        return [place for place in places if is_usual[place.state]] or places

    @abstractmethod
    def is_asked(self, place: Place) -> bool: ...

    @abstractmethod
    def shown(self, place: Place) -> Collection[Hashable]: ...

    def env_action(self, state: int, action: int) -> Hashable:
        return self._spec.labels.action(state, self._player, action)

    @cached_property
    def _is_reachable(self) -> Bools:
        """By step and state."""
        return reachable_states(self._game, self._spec)

    def _detail(self, state: int, joint: Joint) -> Hashable:
        """What is kept of the step that has led to a place."""
        return None


class OwnSource(_FromTables):
    """One of our envs. It shows the state, which `read` finds, and takes the actions' indices."""

    def __init__(
        self, game: MarkovGame, player: int, read: Callable[[Any, Any], tuple[int | None, int]]
    ) -> None:
        super().__init__(game, player, first_action=0)
        self._read = read

    def is_asked(self, place: Place) -> bool:
        return True

    def shown(self, place: Place) -> Collection[Hashable]:
        return [place.state]

    def digest(self, observation: Any, info: Any) -> Hashable:
        return self._read(observation, info)[1]

    def env_action(self, state: int, action: int) -> Hashable:
        return action


class RecordedSource(_FromTables):
    """An imported env, by the `record` of what its agents observed during the import."""

    def __init__(
        self, game: MarkovGame, player: int, first_action: int, record: ObservationRecord
    ) -> None:
        super().__init__(game, player, first_action)
        self._record = record

    def is_asked(self, place: Place) -> bool:
        return self._record.is_asked(self._player, place.state)

    def shown(self, place: Place) -> Collection[Hashable]:
        return self._record.shown(self._player, place.state, place.step, arrival=place.detail)

    def digest(self, observation: Any, info: Any) -> Hashable:
        return hashable(observation, DIGEST)

    def _detail(self, state: int, joint: Joint) -> Hashable:
        """The arrival, since an env may show the last move though its key leaves that out."""
        actions = [self._spec.labels.action(state, i, action) for i, action in enumerate(joint)]
        return state, tuple(actions)


class LabelledSource(_FromTables):
    """An env that was imported with the default key, whose labels hold the observations.

    It raises `ValueError` if the game has other labels.
    """

    def __init__(
        self, game: MarkovGame, player: int, first_action: int, *, takes_turns: bool
    ) -> None:
        super().__init__(game, player, first_action)
        labels = self._spec.labels
        self._digests: dict[int, Hashable] = {}  # By state, where the player is asked.
        for state in np.flatnonzero(~self._spec.terminal).tolist():
            seen = observations_in(labels.states[state], labels.players, takes_turns=takes_turns)
            if labels.players[player] in seen:
                self._digests[state] = decoded(encoded(seen[labels.players[player]]))

    def is_asked(self, place: Place) -> bool:
        return place.state in self._digests

    def shown(self, place: Place) -> Collection[Hashable]:
        return [self._digests[place.state]]

    def digest(self, observation: Any, info: Any) -> Hashable:
        return decoded(encoded(hashable(observation, LABEL)))


def legal_joints(legal: Collection[Any], state: int) -> Iterator[Joint]:
    """The legal joint actions in a state, given each player's legal actions `[S, A_i]`."""
    return itertools.product(*[mask[state].nonzero()[0].tolist() for mask in legal])
