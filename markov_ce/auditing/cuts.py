"""Where a discounted episode is cut, and the allowance that a bound on the gap makes for that.

A deviation just before a cut at step `T` goes unpunished, so it would gain even at an equilibrium.
If rewards lie in a range of width `R`, then under the discount `γ` the punishment that was cut off
is worth at most `R·γ^T/(1 − γ)`. That is the *allowance*, which is taken off the bound.
"""

from dataclasses import replace
from typing import Protocol

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.envs.periods import episode_length, steps_that_matter, tails
from markov_ce.play.arena import Arena
from markov_ce.play.length import cut_by_discount, game_spec_of, paying_spec
from markov_ce.play.match import Match


class Allowance(Protocol):
    def amounts(self) -> Floats:
        """What to take off each player's bound, `[n]`. Ask once all episodes have been played."""


def set_default_cut(arena: Arena, discounts: Floats) -> Allowance:
    """Cut the arena's episodes once later rewards hardly count, and give the allowance for that.

    Our envs keep their own length. Where the cut comes too soon to stand for the discount, the
    audit is of the cut game, and makes no allowance.
    """
    no_allowance = FixedAllowance(np.zeros(len(discounts)))
    if discounts.max() == 1:
        return no_allowance
    match = arena.first
    spec = game_spec_of(match)
    has_full_length = spec is not None and match.max_cycles >= episode_length(spec)
    if spec is not None and has_full_length:
        if not spec.endless:
            return no_allowance
        if paying_spec(match.driver.env) is not None:
            cut_spec = replace(spec.with_period(match.max_cycles), discounts=discounts)
            return FixedAllowance(tails(cut_spec))
    elif steps_that_matter(discounts) > match.max_cycles:
        return no_allowance
    cut_by_discount(arena, discounts)
    allowance = ObservedAllowance(discounts)
    arena.watch(allowance.record)
    return allowance


class FixedAllowance:
    """An allowance that is known before any play."""

    def __init__(self, amounts: Floats) -> None:
        self._amounts = amounts

    def amounts(self) -> Floats:
        return self._amounts


class ObservedAllowance:
    """An allowance for later rewards within the range of those seen in episodes that were cut."""

    def __init__(self, discounts: Floats) -> None:
        self._discounts = discounts
        # The range includes 0, which an episode pays from its end on.
        self._lowest = np.zeros(len(discounts))
        self._highest = np.zeros(len(discounts))
        self._earliest_cut = np.inf

    def record(self, match: Match) -> None:
        """Take in the rewards of the match's episode, if it has just run out of time."""
        driver = match.driver
        if not (driver.step == match.max_cycles or (driver.over and match.is_cut)):
            return
        rewards = np.array(match.paid)
        self._lowest = np.minimum(self._lowest, rewards.min(axis=0))
        self._highest = np.maximum(self._highest, rewards.max(axis=0))
        self._earliest_cut = min(self._earliest_cut, len(rewards))

    def amounts(self) -> Floats:
        later_steps = self._discounts**self._earliest_cut / (1 - self._discounts)
        return later_steps * (self._highest - self._lowest)
