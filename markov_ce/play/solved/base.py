"""Where a policy's agents get their random draws."""

import copy
from collections import deque
from collections.abc import Callable
from typing import Any, Self

from markov_ce._support.seeds import number_for, stream
from markov_ce.play.agents import Cue, OwnAgent, Player, asking_cue, cue_in

# So many episodes are remembered, to notice one that comes back. That is more than any copies.
_REMEMBERED_EPISODES = 4096


class SolvedAgent(OwnAgent):
    """One player's part of a policy. Each episode has one seed, which all its players arrive at.

    That seed follows from the user's `seed`, the episode, and the policy's `identity`, so that the
    mediators of two policies draw independently. The episode is that of a cue, or in a user's own
    loop the next of a stream. An agent that a user has wrapped finds its cue when it is asked.
    """

    def __init__(self, player: int, name: str, seed: int, identity: str) -> None:
        self.player = player
        self.name = name
        self._prefix = f"{identity} {seed}"
        self._own_episodes = stream(seed, "own episodes")
        self._own_episode: int | None = None
        self._occasion: int | None = None
        self._joined: deque[int] = deque(maxlen=_REMEMBERED_EPISODES)
        # Whether it is in a user's code, which may begin an episode and not say so.
        self._may_miss_resets = True

    def advance(self) -> None:
        self._own_episode = int(self._own_episodes.integers(2**63))

    def begin(self, cue: Cue | None) -> None:
        text = f"{self._prefix} {self._own_episode if cue is None else cue.episode}"
        if cue is not None and cue.seat[0] != self.player:
            # It may meet a copy of itself, as in a symmetric game, and must not mirror that one.
            text += f" in seat {cue.seat[0]}"
        # A reset within another agent's move begins an episode that this one only imagines.
        around = cue or asking_cue.get()
        self._occasion = None if around is None else around.occasion
        self._may_miss_resets = cue is None
        self._start(number_for(text))

    def copied(self, copy_of: Callable[[Player], Player]) -> Self:
        """`_start` makes its memory anew, so a copy shares only what never changes."""
        return copy.copy(self)

    def _start(self, seed: int) -> None:
        """Forget the last episode, and draw by this seed in the next."""
        raise NotImplementedError

    def _join_episode(self, info: Any) -> None:
        """Begin the episode about which it is being asked, unless it has."""
        cue = cue_in(info)
        if cue is None:
            if self._own_episode is None and self._occasion is None:
                self.reset()
        elif cue.occasion != self._occasion:
            if cue.occasion in self._joined:
                raise ValueError(
                    f"The solved agent of {self.name} has a memory, but is asked about several "
                    "episodes at once. Wrap it in an object with reset(), so that it is copied."
                )
            self._joined.append(cue.occasion)
            self.begin(cue)
            self._may_miss_resets = True

    def __repr__(self) -> str:
        return f"<solved agent of {self.name}>"
