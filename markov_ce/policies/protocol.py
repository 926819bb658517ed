"""What rollouts need from a policy."""

from typing import Protocol

from markov_ce.envs.spec import GameSpec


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
            "such as MixturePolicy(iterates)."
        )
    if hasattr(policy, "check"):
        policy.check(spec)
