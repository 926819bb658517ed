"""An OpenSpiel game as a `Source`. Its own states are walked, since a key may merge several."""

from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from markov_ce._support.plain_labels import decoded, encoded
from markov_ce.envs.drivers.openspiel import SpielEnv
from markov_ce.envs.hashing import DIGEST, hashable
from markov_ce.envs.importers.spiel.tree import GameTree, Node, has_move
from markov_ce.envs.spec import GameSpec
from markov_ce.play.solved.sources import Joint, Place, legal_joints


@dataclass(frozen=True)
class _History:
    """One of the histories that have a place's state, and show the player the same."""

    digest: Hashable
    node: Node = field(compare=False)


class SpielSource:
    """`spec` is that of the game which was imported from `spiel_game` with this `key`."""

    first_action = 0

    def __init__(
        self, spiel_game: Any, key: Callable[[Any], Hashable], spec: GameSpec, player: int
    ) -> None:
        self._tree = GameTree(spiel_game, key, max_states=spec.num_states)
        self._env = SpielEnv(spiel_game)
        self._spec = spec
        self._player = player
        self._state_of_label = {label: state for state, label in enumerate(spec.labels.states)}

    def starts(self) -> list[Place]:
        return [self._place(root) for _, root in self._tree.roots]

    def moves(self, place: Place) -> Iterator[tuple[Joint, Place]]:
        spec = self._spec
        if place.step + 1 >= spec.horizon:
            return
        node = place.detail.node
        offered = self._tree.actions(node)
        for joint in legal_joints(spec.legal, place.state):
            actions: Any = [spec.labels.action(place.state, i, a) for i, a in enumerate(joint)]
            # OpenSpiel does not check a move, and an illegal one may crash the process.
            if not all(action in legal for action, legal in zip(actions, offered, strict=True)):
                raise _another_game(node)
            for branch in self._tree.branches(node, tuple(actions)):
                if branch.node is not None:
                    yield joint, self._place(branch.node)

    def unforeseen(self, step: int, digest: Hashable) -> Collection[Place]:
        """An import from OpenSpiel is exact."""
        return []

    def is_asked(self, place: Place) -> bool:
        return has_move(place.detail.node.state, self._player)

    def shown(self, place: Place) -> Collection[Hashable]:
        return [place.detail.digest]

    def digest(self, observation: Any, info: Any) -> Hashable:
        return spiel_digest(observation)

    def env_action(self, state: int, action: int) -> Hashable:
        return self._spec.labels.action(state, self._player, action)

    def _place(self, node: Node) -> Place:
        state = self._state_of_label.get(node.label)
        if state is None:  # A saved game has its labels as JSON holds them.
            state = self._state_of_label.get(decoded(encoded(node.label)))
        if state is None:
            raise _another_game(node)
        digest = spiel_digest(self._env.observation_in(node.state, self._player))
        return Place(node.depth, state, _History(digest, node))


def spiel_digest(observation: Any) -> Hashable:
    """OpenSpiel itself gives a tensor as a list, where our driver gives an array."""
    if not isinstance(observation, str):
        observation = np.asarray(observation, np.float32)
    return hashable(observation, DIGEST)


def _another_game(node: Node) -> ValueError:
    return ValueError(
        f"The game that was solved has no state like OpenSpiel's {node.label!r:.200}. Give the "
        "OpenSpiel game that it was imported from. If that import had a key, and was saved since, "
        "import it again, and give the result as game=."
    )
