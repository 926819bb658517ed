"""What an estimated game knows of its own sampling."""

from dataclasses import dataclass

from markov_ce._support.arrays import FrozenArrays, Ints


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimate(FrozenArrays):
    """How much play an estimated game's tables rest on.

    Attributes
    ----------
    counts
        How often each state and joint action was played, `[S, A_1, ..., A_n]`. It is 0 for illegal
        actions and terminal states.
    resets
        How many episodes the initial distribution was counted from, or 0 if it was given.
    """

    counts: Ints
    resets: int

    def __repr__(self) -> str:
        return f"Estimate(steps={self.counts.sum()}, resets={self.resets})"
