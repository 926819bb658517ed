"""Where a policy's agents get their random draws."""

import copy
from collections.abc import Callable
from typing import Self

from markov_ce._support.seeds import number_for, stream
from markov_ce.play.agents import Cue, OwnAgent, Player


class SolvedAgent(OwnAgent):
    """One player's part of a policy. Each episode has one seed, which all its players arrive at.

    That seed follows from the user's `seed`, the episode, and the policy's `identity`, so that the
    mediators of two policies draw independently.
    """

    def __init__(self, player: int, name: str, seed: int, identity: str) -> None:
        self.player = player
        self.name = name
        self._prefix = f"{identity} {seed}"
        self._episodes = stream(seed, "own episodes")
        self._has_begun = False
        self._is_cued = False

    def begin(self, cue: Cue | None) -> None:
        episode = int(self._episodes.integers(2**63)) if cue is None else cue.episode
        text = f"{self._prefix} {episode}"
        if cue is not None and cue.seat[0] != self.player:
            # It may meet a copy of itself, as in a symmetric game, and must not mirror that one.
            text += f" in seat {cue.seat[0]}"
        self._has_begun = True
        self._is_cued = cue is not None
        self._start(number_for(text))

    def copied(self, copy_of: Callable[[Player], Player]) -> Self:
        """`_start` makes its memory anew, so a copy shares only what never changes."""
        return copy.copy(self)

    def _start(self, seed: int) -> None:
        """Forget the last episode, and draw by this seed in the next."""
        raise NotImplementedError

    def _begin_if_first(self) -> None:
        if not self._has_begun:
            self.begin(None)

    @property
    def _may_miss_resets(self) -> bool:
        """Whether it is in a user's own loop, which may begin an episode and not say so."""
        return not self._is_cued

    def __repr__(self) -> str:
        return f"<solved agent of {self.name}>"
