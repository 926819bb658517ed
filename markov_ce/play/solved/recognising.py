"""Finding which of a player's views an env shows it. A view is an observation and a mask."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import FrozenArrays
from markov_ce.envs.drivers import mask_of
from markov_ce.envs.hashing import DIGEST, hashable
from markov_ce.envs.parallel import PartiallyObservableEnv
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.views import NO_VIEW


class ViewRecogniser(FrozenArrays):
    """One player's views in an env. By view, it is given the `digests` and the `offers`.

    An offer has the legal actions as the env calls them, which are numbers from `first_action`.
    """

    def __init__(
        self,
        name: str,
        digest_of: Callable[[Any], Hashable],
        digests: Sequence[Hashable],
        offers: Sequence[Sequence[Any]],
        *,
        first_action: int,
        blank: Hashable = None,
    ) -> None:
        self._name = name
        self._digest_of = digest_of
        self._offers = offers
        self._first_action = first_action
        self._views: dict[Hashable, list[int]] = {} if blank is None else {blank: [NO_VIEW]}
        for view, digest in enumerate(digests):
            self._views.setdefault(digest, []).append(view)

    def view(self, observation: Any, info: Any) -> int:
        """The view's number, or `NO_VIEW`. It raises `ValueError` if the game has none like it."""
        views = self._views.get(self._digest_of(observation), [])
        if len(views) > 1:
            views = self._fitting(views, mask_of(observation, info))
        if not views:
            raise ValueError(
                f"In the game that was solved, {self._name} never has the observation "
                f"{observation!r:.200} with these legal actions. Either the env has gone past the "
                "game's horizon, or it is another env, or its import never met this observation."
            )
        return views[0]

    def env_actions(self, view: int) -> Sequence[Hashable]:
        return self._offers[view]

    def _fitting(self, views: list[int], mask: Any) -> list[int]:
        if mask is None:
            raise ValueError(
                f"{self._name} has this observation with several sets of legal actions. Give the "
                "agent its info, with the action_mask."
            )
        allowed = set((self._first_action + np.flatnonzero(mask)).tolist())
        return [view for view in views if set(self._offers[view]) == allowed]


def in_our_env(env: PartiallyObservableEnv, player: int) -> ViewRecogniser:
    """Our env shows an observation's number, and takes the actions' indices."""
    views = env.game.views[player]
    observer = env.view_observer
    return ViewRecogniser(
        env.possible_agents[player],
        observer.read,
        observer.numbers[player][views.first_states].tolist(),
        [legal.nonzero()[0].tolist() for legal in views.legal],
        first_action=0,
        blank=observer.blank,
    )


def in_source(
    game: PartiallyObservableGame, player: int, digest_of: Callable[[Any], Hashable]
) -> ViewRecogniser:
    """In the env or the OpenSpiel game that was imported, whose observations the game has kept."""
    views = game.views[player]
    source = views.source
    if source is None or source.observations is None:
        raise ValueError(
            f"This game does not hold the observations that its env gives {game.players[player]}. "
            "Import it again, and give the result as game=."
        )
    return ViewRecogniser(
        game.players[player],
        digest_of,
        list(map(digest_of, source.observations)),
        views.action_labels(game.reveal().spec, player),
        first_action=source.actions.start,
    )


def env_digest(observation: Any) -> Hashable:
    return hashable(observation, DIGEST)
