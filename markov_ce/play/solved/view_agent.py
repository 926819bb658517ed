"""The agent of a partially observable game's policy, which plays one player's controller."""

import random
from typing import Any

from markov_ce._support.arrays import FrozenArrays
from markov_ce.envs.game_env import WAITING_ACTION
from markov_ce.envs.views import NO_VIEW
from markov_ce.play.solved.base import SolvedAgent
from markov_ce.play.solved.recognising import ViewRecogniser
from markov_ce.policies.controllers import BEGINNING, Controller, NextNodes


class Machine(FrozenArrays):
    """A controller, asked about one node at a time. All of an agent's copies share it."""

    def __init__(self, controller: Controller, legal: Any) -> None:
        self._controller = controller
        self._legal = legal  # [V, A_i]
        self._only_nodes = controller.only_nodes(len(legal)).tolist()
        self._next_nodes = NextNodes(controller)

    def next_node(self, node: int, action: int, view: int) -> int:
        """It raises `ValueError` for a history that the controller lacks."""
        if self._only_nodes[view] != BEGINNING:
            return self._only_nodes[view]
        return self._next_nodes.after(node, action, view)

    def actions(self, view: int) -> list[int]:
        """The legal ones."""
        return self._legal[view].nonzero()[0].tolist()

    def chances(self, node: int, view: int) -> list[float]:
        """The probability of each legal action."""
        return self._controller.probabilities[node, self._legal[view]].tolist()


class ViewAgent(SolvedAgent):
    """If it is asked while its player waits, it plays the one action there, and notices nothing."""

    def __init__(
        self,
        machine: Machine,
        recogniser: ViewRecogniser,
        player: int,
        name: str,
        seed: int,
        identity: str,
    ) -> None:
        super().__init__(player, name, seed, identity)
        self._machine = machine
        self._recogniser = recogniser

    def __call__(self, observation: Any, info: Any = None) -> Any:
        self._join_episode(info)
        view = self._recogniser.view(observation, info)
        if view == NO_VIEW:
            self._view = NO_VIEW
            return WAITING_ACTION
        self._node = self._node_after(view)
        self._view = view
        chances = self._machine.chances(self._node, view)
        [drawn] = self._rng.choices(range(len(chances)), chances)
        self._action = self._machine.actions(view)[drawn]
        return self._recogniser.env_actions(view)[drawn]

    def note_overruled(self, action: Any) -> None:
        if self._view == NO_VIEW:
            return
        offer = self._recogniser.env_actions(self._view)
        place = offer.index(action) if action in offer else 0
        self._action = self._machine.actions(self._view)[place]

    def _start(self, seed: int) -> None:
        self._rng = random.Random(f"{seed} {self.player}")
        self._node = BEGINNING
        self._action = BEGINNING
        self._view = NO_VIEW

    def _node_after(self, view: int) -> int:
        try:
            return self._machine.next_node(self._node, self._action, view)
        except ValueError:
            if not self._may_miss_resets:
                raise
            return self._machine.next_node(BEGINNING, BEGINNING, view)
