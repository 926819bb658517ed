"""An agent that plays one of several agents for a whole episode, drawn at its start."""

import bisect
import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, freeze
from markov_ce._support.checks import SUM_TOLERANCE, real_array, whole_number
from markov_ce._support.seeds import NUMBER_LIMIT, number_for
from markov_ce._support.text import abridged
from markov_ce.play.agents import Cue, Player, Relay, begin_episode
from markov_ce.play.own_loop import EpisodeCounter


def mix(
    agents: Iterable[Player], *, weights: ArrayLike | None = None, seed: int | None = None
) -> "Mix":
    """An agent that draws one of `agents` at each `reset`, and plays as it does for the episode.

    Mixes in different seats draw independently, even if their seeds are equal.

    Parameters
    ----------
    agents
        Functions `agent(observation, info)`, such as one player's checkpoints. They are not copied.
    weights
        Each one's probability. The default is equal ones.
    seed
        For its draws. In `rollout`, `crossplay` and `audit` those also follow the episode's seed,
        and are repeatable even with None. In a loop of your own, None takes the system's entropy.

    Returns
    -------
    Mix
        An agent with a memory.

    Raises
    ------
    ValueError
        If there is no agent, one is no function, or the weights are no probabilities of them.
    """
    is_listed = isinstance(agents, Iterable) and not isinstance(agents, Mapping)
    members = tuple(agents) if is_listed else ()
    if not (members and all(map(callable, members))):
        raise ValueError(
            "mix takes a list of one player's agents, each a function agent(observation, info), "
            f"not {agents!r:.200}. Of a dict, give its values(), and of a solution its agents."
        )
    if seed is not None:
        seed = whole_number(seed, "seed", least=0)
    return Mix(members, _read_weights(weights, len(members)), seed)


def _read_weights(weights: ArrayLike | None, count: int) -> Floats:
    if weights is None:
        return freeze(np.full(count, 1 / count))
    given = real_array(weights, "weights").astype(np.float64)
    sums_to_one = abs(given.sum() - 1) <= SUM_TOLERANCE
    if not (given.shape == (count,) and (given >= 0).all() and sums_to_one):
        raise ValueError(
            f"weights is {weights!r:.200}. It must have a probability for each of the {count} "
            "agents, and they must sum to 1."
        )
    return freeze(given / given.sum())


class Mix(Relay):
    """The agent that `mix` makes.

    Attributes
    ----------
    agents, weights
        Those that it draws from, and their probabilities.
    agent
        The one that it has drawn for this episode.
    """

    def __init__(self, agents: tuple[Player, ...], weights: Floats, seed: int | None) -> None:
        self.agents = agents
        self.weights = weights
        self.agent = _before_first_episode
        self._seed = seed
        self._possible = np.flatnonzero(weights).tolist()
        self._cuts = weights[self._possible].cumsum()[:-1].tolist()
        self._counter = EpisodeCounter(seed)

    def __call__(self, observation: Any, info: Any = None) -> Any:
        """The drawn agent's action, given the observation and its info."""
        return self.agent(observation, info)

    def advance(self) -> None:
        """:meta private:"""
        self._counter.advance()

    def begin(self, cue: Cue | None) -> None:
        """:meta private:"""
        if cue is None:
            where = f"{self._counter.episode} {self._counter.seat}"
        else:
            where = f"{cue.episode} {cue.seat}"
        uniform = number_for(f"mix {self._seed} {where}") / NUMBER_LIMIT
        drawn = self._possible[bisect.bisect(self._cuts, uniform)]
        self.agent = self.agents[drawn]
        begin_episode(self.agent, cue and Cue(cue.episode, (*cue.seat, drawn), cue.occasion))

    def copied(self, copy_of: Callable[[Player], Player]) -> Self:
        """:meta private:"""
        twin = copy.copy(self)
        twin.agents = tuple(map(copy_of, self.agents))
        return twin

    def inner_agents(self) -> Sequence[Player]:
        """:meta private:"""
        return self.agents

    def __repr__(self) -> str:
        weights = abridged([f"{weight:.3g}" for weight in self.weights])
        return f"Mix({len(self.agents)} agents, weights=[{weights}])"


def _before_first_episode(observation: Any, info: Any) -> Any:
    raise ValueError("A mix draws its agent when it is reset. Call reset() before each episode.")
