"""What rollouts and evaluation need from a policy, and what some policies can also do."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from markov_ce._support.arrays import Ints
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.policies.controllers import HasControllers
from markov_ce.policies.factors import Factor
from markov_ce.policies.graphs.protocol import PolicyGraph

# Given each step in turn and the states [B] of many episodes, it gives their joint actions [B, n].
ManyEpisodes = Callable[[int, Ints], Ints]
_Policy = TypeVar("_Policy")


class Actor(Protocol):
    """One player's part of a policy.

    It may also have `observe(joint_action)`, which is called after each step with the indices of
    the actions that were really played.
    """

    def reset(self) -> None:
        """Begin an episode. All players' actors must be reset equally often."""

    def act(self, h: int, state: int) -> int:
        """Choose an action.

        Parameters
        ----------
        h
            The step.
        state
            The state's index, as in the env's info.

        Returns
        -------
        int
            The action's index.
        """


class Policy(Protocol):
    """A joint policy. It may also have `check(spec)`, which raises if it cannot play that game."""

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part. Actors made with the same seed play the joint policy.

        Parameters
        ----------
        player
            The player's index.
        seed
            For the draws that all players share, and for this player's own.

        Returns
        -------
        Actor
            Reset it before each episode.

        Raises
        ------
        ValueError
            If there is no such player.
        """


@runtime_checkable
class Observes(Protocol):
    """An actor whose play depends on what was played."""

    def observe(self, joint_action: Sequence[int]) -> None: ...


@runtime_checkable
class MayWatch(Protocol):
    """A policy that knows whether its actors make any use of what they `observe`."""

    @property
    def watches_actions(self) -> bool: ...


@runtime_checkable
class Positional(Protocol):
    """A policy whose actors need be asked only where their own player has a move."""

    def plays_alike(self, player: int, one: tuple[int, int], other: tuple[int, int]) -> bool:
        """Whether the joint play stays the same if the player takes one position for the other.

        A position is a step and a state.
        """


@runtime_checkable
class ChecksGame(Protocol):
    """A policy that can tell whether it fits a game."""

    def check(self, spec: GameSpec) -> None: ...


@runtime_checkable
class KnowsLabels(Protocol):
    """A policy that can keep the labels of the game that it was made for, and be read by them."""

    def made_for(self, game: MarkovGame) -> Self:
        """The same policy, knowing that its indices are those of this game."""

    def numbered_as(self, game: MarkovGame) -> Self:
        """The policy that does the same by label in this game. It raises if there is none."""


@runtime_checkable
class PlaysMany(Protocol):
    """A policy that can play many episodes side by side, which makes rollouts fast."""

    def play_many(self, episodes: int, rng: np.random.Generator) -> ManyEpisodes: ...


@runtime_checkable
class HasFactors(Protocol):
    """A policy of tables, which can say what some of its players do whatever the others play."""

    def factors(self, seats: tuple[int, ...]) -> list[Factor]:
        """These players' play, as factors that are independent of each other."""


@runtime_checkable
class HasRules(Protocol):
    """An automaton, with the members that `AutomatonPolicy` describes."""

    @property
    def start(self) -> dict[Hashable, float]: ...

    def recommend(self, h: int, state: Hashable, node: Hashable) -> dict[Any, float]: ...

    def update(
        self, h: int, state: Hashable, node: Hashable, told: Any, played: Any
    ) -> dict[Hashable, float]: ...


@runtime_checkable
class HasGraph(Protocol):
    """A policy that shows its probabilities, so that it can be evaluated exactly."""

    def graph(self, game: MarkovGame) -> PolicyGraph: ...


def labelled(policy: _Policy, game: MarkovGame) -> _Policy:
    """A policy that was made for this game, with the game's labels if it can keep them."""
    return policy.made_for(game) if isinstance(policy, KnowsLabels) else policy


def matched(policy: _Policy, game: MarkovGame) -> _Policy:
    """The policy in this game's numbering of states and actions."""
    return policy.numbered_as(game) if isinstance(policy, KnowsLabels) else policy


def checked_policy(policy: _Policy, game: MarkovGame) -> _Policy:
    """What to play in a user's policy's stead: the `matched` one. It raises unless that fits."""
    if isinstance(policy, HasControllers):
        raise ValueError(
            "This policy is for a partially observable game, and here all players see the state. "
            "Give that game. For its reveal(), an ObservationPolicy has policy.reveal(game)."
        )
    if not hasattr(policy, "actor"):
        raise ValueError(
            f"A {type(policy).__name__} is no policy. Give solution.policy, or make a policy "
            "such as ProductPolicy(tables)."
        )
    policy = matched(policy, game)
    if isinstance(policy, ChecksGame):
        policy.check(game.spec)
    return policy


def observers(actors: Iterable[object]) -> list[Observes]:
    return [actor for actor in actors if isinstance(actor, Observes)]


def watches_actions(policy: Policy) -> bool:
    """Whether the policy's actors must be told what was played."""
    if isinstance(policy, MayWatch):
        return policy.watches_actions
    return isinstance(policy.actor(0, 0), Observes)


def graph_of(policy: object, game: MarkovGame) -> PolicyGraph:
    """Check a policy, and convert it to the form that evaluation reads."""
    policy = checked_policy(policy, game)
    if not isinstance(policy, HasGraph):
        raise ValueError(
            f"A {type(policy).__name__} can be rolled out, but it does not show its "
            "probabilities. Give them to tabulate, ProductPolicy or JointPolicy."
        )
    return policy.graph(game)
