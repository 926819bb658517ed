"""Playing a policy of a partially observable game wherever the state's index is at hand.

Rollouts and mediators know the state. `ControlledPolicy` is a `Policy` for them, which gives each
controller only its own player's view of that state, and only when the player is not waiting.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.seeds import stream
from markov_ce.envs.any_game import AnyGame
from markov_ce.envs.partially_observable import NO_VIEW, PartiallyObservableGame
from markov_ce.policies.controllers import BEGINNING, Controller, HasControllers, NextNodes
from markov_ce.policies.draws import draw, draw_rows
from markov_ce.policies.protocol import ManyEpisodes, checked_policy
from markov_ce.policies.tables import check_index


def controllers_of(policy: object, game: PartiallyObservableGame) -> Sequence[Controller]:
    """It raises `ValueError` unless the policy is one for this game."""
    if not isinstance(policy, HasControllers):
        raise ValueError(
            f"A {type(policy).__name__} is no policy for a partially observable game, whose "
            "players do not see the state. Give one from tabulate(game, fn) or solve_nash(game), "
            "or play this one in game.reveal()."
        )
    return policy.controllers(game)


class ControlledPolicy:
    def __init__(self, policy: object, game: PartiallyObservableGame) -> None:
        self._controllers = controllers_of(policy, game)
        self._views = [views.of_states for views in game.views]
        # By player and state. It is the only action of one who waits.
        self._first_actions = [legal.argmax(axis=1) for legal in game.reveal().spec.legal]

    def actor(self, player: int, seed: int) -> "ControlledActor":
        check_index("player", player, len(self._controllers))
        rng = stream(seed, "controller", player)
        return ControlledActor(
            player, self._controllers[player], self._views[player], self._first_actions[player], rng
        )

    def play_many(self, episodes: int, rng: np.random.Generator) -> ManyEpisodes:
        nodes = np.full((len(self._controllers), episodes), BEGINNING)
        last_actions = nodes.copy()

        def act(h: int, states: Ints) -> Ints:
            actions = np.array([first[states] for first in self._first_actions])
            for i, controller in enumerate(self._controllers):
                views = self._views[i][states]
                acting = np.flatnonzero(views != NO_VIEW)
                if not len(acting):
                    continue
                now = controller.next_nodes(
                    nodes[i, acting], last_actions[i, acting], views[acting]
                )
                drawn = draw_rows(controller.probabilities, now, rng.random(len(acting)))
                nodes[i, acting] = now
                last_actions[i, acting] = drawn
                actions[i, acting] = drawn
            return actions.T

        return act


class ControlledActor:
    """One player's part. It remembers the actions that were really played in its seat."""

    def __init__(
        self,
        player: int,
        controller: Controller,
        views: Ints,
        first_actions: Ints,
        rng: np.random.Generator,
    ) -> None:
        self._player = player
        self._probabilities: Floats = controller.probabilities
        self._views = views
        self._first_actions = first_actions
        self._rng = rng
        self._next_nodes = NextNodes(controller)
        self.reset()

    def reset(self) -> None:
        self._node = BEGINNING
        self._last_action = BEGINNING
        self._is_waiting = True

    def act(self, h: int, state: int) -> int:
        view = int(self._views[state])
        self._is_waiting = view == NO_VIEW
        if self._is_waiting:
            return int(self._first_actions[state])
        self._node = self._next_nodes.after(self._node, self._last_action, view)
        return int(draw(self._probabilities[self._node], self._rng.random()))

    def observe(self, joint_action: Sequence[int]) -> None:
        if not self._is_waiting:
            self._last_action = joint_action[self._player]


def playable(policy: Any, game: AnyGame) -> Any:
    """A `Policy` whose actors take this game's states. It raises unless the user's policy fits."""
    if isinstance(game, PartiallyObservableGame):
        return ControlledPolicy(policy, game)
    return checked_policy(policy, game)
