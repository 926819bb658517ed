"""Playing many episodes, in one env or in several copies of it side by side."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from markov_ce.play.agents import OwnAgent, Player, memories_in
from markov_ce.play.batching import step_together
from markov_ce.play.copying import require_fresh_draws
from markov_ce.play.match import Match, Watcher

# Seeds lie below this, which any env takes.
SEED_LIMIT = 2**31


class Episode(NamedTuple):
    """An episode to play: the env's seed, and who plays in place of which seats' agents."""

    seed: int
    substitutes: Mapping[Any, Player]
    note: str = ""  # As in `Match`.

    def begin_in(self, match: Match) -> None:
        match.note = self.note
        match.reset(self.seed, self.substitutes)


class Arena:
    """The `matches`, which have the same agents, each in a copy of one env.

    `first` is one of them, which answers whatever is asked of the env or the agents.
    """

    def __init__(self, matches: Sequence[Match]) -> None:
        self.matches = matches
        self.first = matches[0]
        self._under_way: dict[Match, int] = {}  # With the number of its episode.
        self._finished_episodes = 0
        self._finished_steps = 0
        self._vetted: dict[int, Player] = {}  # The agents whose copies draw apart, by their ids.

    @property
    def steps(self) -> int:
        """The env steps that have been played."""
        return sum([match.steps for match in self.matches])

    @property
    def steps_begun(self) -> float:
        """`steps`, with an estimate of those that the episodes under way will still take."""
        usual = self._finished_steps / max(self._finished_episodes, 1)
        to_come = [max(usual - match.driver.step, 0) for match in self._under_way]
        return self.steps + sum(to_come)

    def cut_at(self, max_cycles: int) -> None:
        for match in self.matches:
            match.max_cycles = max_cycles

    def watch(self, watcher: Watcher) -> None:
        for match in self.matches:
            match.watcher = watcher

    def play(self, episodes: Iterable[Episode]) -> Iterator[tuple[int, Match]]:
        """Each episode's number from 0, with the match in which it has just ended.

        An episode is taken from `episodes` only when a match is free for it, and is then always
        played to its end. Dropping those that last longest would bias every estimate.
        """
        if len(self.matches) > 1:
            yield from self._play_side_by_side(episodes)
            return
        for number, episode in enumerate(episodes):
            episode.begin_in(self.first)
            self.first.finish()
            yield number, self.first

    def _play_side_by_side(self, episodes: Iterable[Episode]) -> Iterator[tuple[int, Match]]:
        free = list(reversed(self.matches))
        for number, episode in enumerate(episodes):
            match = free.pop()
            self._vet(match, episode)
            episode.begin_in(match)
            self._under_way[match] = number
            while not free:
                yield from self._advance(free)
        while self._under_way:
            yield from self._advance(free)

    def _advance(self, free: list[Match]) -> Iterator[tuple[int, Match]]:
        """Step all the episodes under way. Give those that end, and free their matches."""
        step_together(list(self._under_way))
        for match in [match for match in self._under_way if match.is_over]:
            self._finished_episodes += 1
            self._finished_steps += match.driver.step
            free.append(match)
            yield self._under_way.pop(match), match

    def _vet(self, match: Match, episode: Episode) -> None:
        """Try the copies of any users' agents that are new in this episode, on their first view."""
        for name, agent in {**match.agents, **episode.substitutes}.items():
            if id(agent) in self._vetted:
                continue
            copied = [
                inner
                for inner in memories_in(agent)
                if not isinstance(inner, OwnAgent) and id(inner) not in self._vetted
            ]
            self._vetted |= {id(each): each for each in [agent, *copied]}
            if not copied:
                continue
            episode.begin_in(match)
            driver = match.driver
            while not (match.is_over or name in driver.movers):
                match.step()
            for inner in copied if not match.is_over else ():
                require_fresh_draws(inner, driver.observations[name], driver.infos.get(name, {}))
