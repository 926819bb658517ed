"""One player's budget for learning, and the choice among its responses by held-out play.

The choice is by sequential halving (Karnin, Koren and Somekh 2013): the candidates play the same
env seeds, and the worse half is dropped at each stage.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.compiling import work_clock
from markov_ce.play.agents import Player
from markov_ce.play.arena import SEED_LIMIT, Arena, Episode

# A simpler candidate is as good as the best, if it is within this many standard errors of it.
_AS_GOOD = 0.5
# The time that a practice is taken to have if its deadline has already passed.
_LEAST_SECONDS = 1e-9


class Practice:
    """What the player `name` may spend on learning: so many env `steps`, until a `deadline`.

    `agent`, `index` and `discount` are that player's own. `show` is told the share that is spent.
    `was_hurried` says whether the deadline ended any part before its steps did.
    """

    def __init__(
        self,
        arena: Arena,
        name: Any,
        discounts: Floats,
        *,
        rng: np.random.Generator,
        steps: int,
        deadline: float,
        show: Callable[[float], None],
    ) -> None:
        self.arena = arena
        self.name = name
        self.rng = rng
        self.steps = steps
        self.index = arena.first.names.index(name)
        self.agent = arena.first.agents[name]
        self.discount = float(discounts[self.index])
        self.was_hurried = False
        self._discounts = discounts
        self._show = show
        self._first_step = arena.steps
        self._began = work_clock()
        self._seconds = max(deadline - self._began, _LEAST_SECONDS)

    def lasts_until(self, share: float) -> bool:
        """Whether to go on, in a part that ends once this share of the budget is spent."""
        share_of_steps = (self.arena.steps_begun - self._first_step) / self.steps
        share_of_time = (work_clock() - self._began) / self._seconds
        spent = max(share_of_steps, share_of_time)
        self._show(spent)
        if share_of_steps < share <= share_of_time:
            self.was_hurried = True
        return spent < share

    def seed(self) -> int:
        """A new seed for an env or a trainer."""
        return int(self.rng.random() * SEED_LIMIT)

    def seeds_until(self, share: float) -> Iterator[int]:
        """New seeds, for as long as it `lasts_until` this share."""
        while self.lasts_until(share):
            yield self.seed()

    def best_of(self, candidates: Sequence[Player], spent: float) -> Player:
        """Choose a response with the budget that is left, after the share `spent`.

        The `candidates` come simplest first, and a later one must be clearly better to be chosen.
        """
        survivors = list(range(len(candidates)))
        returns: list[list[float]] = [[] for _ in candidates]
        stage_end = spent
        while len(survivors) > 1:
            stages_left = np.ceil(np.log2(len(survivors)))
            stage_end += (1 - stage_end) / stages_left
            rivals = [candidates[k] for k in survivors]
            played = self._contest(rivals, stage_end, least_seeds=0 if returns[survivors[0]] else 1)
            for row, k in enumerate(survivors):
                returns[k] += played[row :: len(survivors)]
            kept = _better_half(np.array([returns[k] for k in survivors]))
            survivors = [survivors[row] for row in kept]
        return candidates[survivors[0]]

    def _contest(self, rivals: list[Player], share: float, *, least_seeds: int) -> list[float]:
        """Each rival's return in turn under one seed after another, until `share` is spent."""

        def episodes() -> Iterator[Episode]:
            seeds = 0
            while self.lasts_until(share) or seeds < least_seeds:
                seed = self.seed()
                seeds += 1
                for rival in rivals:
                    yield Episode(seed, {self.name: rival})

        played = {
            number: match.returns(self._discounts)[self.index]
            for number, match in self.arena.play(episodes())
        }
        return [played[number] for number in range(len(played))]


def _better_half(returns: Floats) -> list[int]:
    """The rows to keep of `[candidates, episodes]`, in order.

    They are the simplest candidate that is as good as the best, and then those of the best means.
    """
    candidates, episodes = returns.shape
    ranking = np.argsort(-returns.mean(axis=1), kind="stable").tolist()
    shortfalls = returns[ranking[0]] - returns
    errors = shortfalls.std(axis=1) / np.sqrt(episodes)
    is_as_good = shortfalls.mean(axis=1) <= _AS_GOOD * errors
    simplest = int(is_as_good.argmax())
    ranking.remove(simplest)
    kept = [simplest, *ranking][: (candidates + 1) // 2]
    return sorted(kept)
