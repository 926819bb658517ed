"""What an agent is, and what the library's own agents can do besides.

An agent is any function `agent(observation, info)` that gives an action. It may also have:

- `reset()`, which is called before each episode. That marks it as having a *memory*.
- `batch(observations, infos)`, which takes two lists and gives a list of actions. It serves many
  episodes at once, so it is used only if the agent has no memory.
"""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

Player = Callable[[Any, Any], Any]


class Cue(NamedTuple):
    """Where an episode is played. Our own agents draw by this, and not by how much they played.

    So they play an episode alike in any copy of the env, and after any other episodes.
    """

    episode: int  # The env's seed.
    seat: tuple[int, ...]  # The player's index, and then the member's in each mix around the agent.
    occasion: int  # It tells apart two plays of one seed, and decides no draw.


# The cue of the seat whose agent is being asked. It reaches our agents through users' wrappers.
asking_cue: ContextVar[Cue | None] = ContextVar("asking_cue", default=None)


class CuedInfo(dict[str, Any]):
    """An info that a seat hands to a user's loop, with the cue for any agent of ours there."""

    cue: Cue | None = None


def cue_in(info: Any) -> Cue | None:
    """The cue of the episode about which an agent is asked with this info, if that is known."""
    return info.cue if isinstance(info, CuedInfo) else asking_cue.get()


class OwnAgent:
    """An agent of the library's own. It has a memory."""

    def __call__(self, observation: Any, info: Any = None) -> Any:
        raise NotImplementedError

    def reset(self) -> None:
        """Begin an episode."""
        for agent in memories_in(self):
            if isinstance(agent, OwnAgent):
                agent.advance()
        self.begin(None)

    def advance(self) -> None:
        """Count an episode of a user's own loop, even one that it sits out, to stay in step.

        :meta private:
        """

    def begin(self, cue: Cue | None) -> None:
        """Begin an episode. A user's own loop gives no cue.

        :meta private:
        """
        raise NotImplementedError

    def copied(self, copy_of: Callable[[Player], Player]) -> Self:
        """The same agent with a memory of its own. `copy_of` copies the agents that it may ask.

        :meta private:
        """
        raise NotImplementedError

    def note_overruled(self, action: Any) -> None:
        """Its last choice was not played, and `action` was.

        :meta private:
        """

    def inner_agents(self) -> Sequence[Player]:
        """All the agents that it may ask.

        :meta private:
        """
        return ()


class Relay(OwnAgent):
    """An agent that asks another at each move: `agent`, which holds for the whole episode.

    Its work comes before or after that question, so the question can wait for a batch.
    """

    agent: Player

    def __call__(self, observation: Any, info: Any = None) -> Any:
        """An action, given the observation and its info."""
        proposal = self.agent(observation, self.passed_on(info))
        return self.decide(observation, info, proposal)

    def passed_on(self, info: Any) -> Any:
        """What `agent` is shown of the info.

        :meta private:
        """
        return info

    def decide(self, observation: Any, info: Any, proposal: Any) -> Any:
        """The action, given the one that `agent` chose.

        :meta private:
        """
        return proposal

    def begin(self, cue: Cue | None) -> None:
        """:meta private:"""
        begin_episode(self.agent, cue)

    def note_overruled(self, action: Any) -> None:
        """:meta private:"""
        overrule(self.agent, action)

    def inner_agents(self) -> Sequence[Player]:
        """:meta private:"""
        return (self.agent,)


def has_memory(agent: Player) -> bool:
    return hasattr(agent, "reset")


def takes_batches(agent: Player) -> bool:
    return hasattr(agent, "batch") and not has_memory(agent)


def begin_episode(agent: Any, cue: Cue | None) -> None:
    if isinstance(agent, OwnAgent):
        agent.begin(cue)
    elif has_memory(agent):
        agent.reset()


def overrule(agent: Player, action: Any) -> None:
    """Tell an agent that `action` is played in place of its choice, if it can be told."""
    if isinstance(agent, OwnAgent):
        agent.note_overruled(action)


def memories_in(agent: Player) -> Iterator[Player]:
    """The agent and all that it may ask, however indirectly, if they have a memory. Each once."""
    pending = [agent]
    met = {id(agent)}
    while pending:
        current = pending.pop()
        if has_memory(current):
            yield current
        if isinstance(current, OwnAgent):
            unmet = {id(inner): inner for inner in current.inner_agents() if id(inner) not in met}
            met.update(unmet)
            pending.extend(unmet.values())
