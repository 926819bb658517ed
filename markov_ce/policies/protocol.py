"""What rollouts and evaluation need from a policy."""

from collections.abc import Callable
from typing import Protocol

from markov_ce._support.arrays import Ints
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.policies.unrolled import Unrolled

# Plays many episodes side by side: given each step in turn and their states [B], it gives their
# joint actions [B, n]. A policy offers one as `_many(episodes, rng)`, for fast rollouts.
ManyEpisodes = Callable[[int, Ints], Ints]


class Actor(Protocol):
    """One player's part of a policy."""

    def reset(self) -> None:
        """Begin an episode. All players' actors must be reset equally often."""

    def act(self, h: int, state: int) -> int:
        """The player's action at step `h` in the state of that index."""


class Policy(Protocol):
    """A joint policy. It may also have `check(spec)`, which raises if it cannot play that game."""

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part. Actors made with the same seed play the joint policy."""


def check_policy(policy: object, spec: GameSpec) -> None:
    if not hasattr(policy, "actor"):
        raise ValueError(
            f"A {type(policy).__name__} is no policy. Give solution.policy, or make a policy "
            "such as ProductPolicy(tables)."
        )
    if hasattr(policy, "check"):
        policy.check(spec)


def unroll(policy: object, game: MarkovGame) -> Unrolled:
    """A checked policy, in the form that evaluation reads."""
    check_policy(policy, game.spec)
    if not hasattr(policy, "_unroll"):
        raise ValueError(
            f"A {type(policy).__name__} can be rolled out, but it does not show its "
            "probabilities. Give them to tabulate, ProductPolicy or JointPolicy."
        )
    return policy._unroll(game)
