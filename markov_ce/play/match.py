"""A user's agents at play in a user's env."""

import itertools
import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, Protocol

from gymnasium import spaces

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import unknown_name
from markov_ce.envs.drivers import Driver, mask_of
from markov_ce.envs.game_env import GameEnv
from markov_ce.play.action_masks import made_legal
from markov_ce.play.agents import (
    Cue,
    OwnAgent,
    Player,
    Relay,
    asking_cue,
    begin_episode,
    has_memory,
    takes_batches,
)

# They begin at random, since an agent may come here from another process.
_occasions = itertools.count(random.SystemRandom().getrandbits(62))


class Watcher(Protocol):
    """Something that follows a match's episodes."""

    def __call__(self, match: "Match") -> None:
        """The match has just been reset, or has taken a step."""


class Match:
    """An env, an agent for each of its `names`, and the episode that they are playing.

    `copy_of` gives what this match plays in an agent's stead, since other matches may play it too.

    Attributes
    ----------
    agents
        By name, as they were given.
    playing
        By name, who has each seat in this episode: a copy of its agent, or of a substitute.
    chosen, paid
        For each step of this episode, the movers' actions by name, and all players' rewards.
    cues
        By name, those of this episode.
    note
        What an error says of this episode, after the step at which it came.
    steps
        The number of steps in all episodes.
    game_env
        One of our envs, if that is what is played, under whatever wrappers.
    """

    def __init__(
        self,
        driver: Driver,
        agents: dict[Any, Player],
        max_cycles: int,
        copy_of: Callable[[Player], Player],
    ) -> None:
        self.driver = driver
        self.names: list[Any] = driver.agents
        self.agents = agents
        self.max_cycles = max_cycles
        self.playing: dict[Any, Player] = {}
        self.chosen: list[dict[Any, Any]] = []
        self.paid: list[tuple[float, ...]] = []
        self.cues: dict[Any, Cue] = {}
        self.note = ""
        self.steps = 0
        self.watcher: Watcher | None = None
        bare = getattr(driver.env, "unwrapped", None)
        self.game_env = bare if isinstance(bare, GameEnv) else None
        self._copy_of = copy_of
        self._seats = {name: (index,) for index, name in enumerate(self.names)}

    def name_of(self, player: Any) -> Any:
        """A player is given by its name, or by its index."""
        if isinstance(player, Hashable) and player in self.names:
            return player
        if isinstance(player, Integral) and 0 <= int(player) < len(self.names):
            return self.names[player]
        raise unknown_name("player", player, map(str, self.names))

    def actions_of(self, name: Any) -> range | None:
        """All of a player's actions, if they are `Discrete`."""
        space = self.driver.env.action_space(name)
        if isinstance(space, spaces.Discrete):
            return range(space.start, space.start + space.n)
        return None

    @property
    def is_over(self) -> bool:
        return self.driver.over or self.driver.step >= self.max_cycles

    @property
    def is_cut(self) -> bool:
        """Whether an episode that is over stopped short of its game's end.

        Another env may truncate at its game's own end. Ours do so only short of that.
        """
        driver = self.driver
        return not driver.over or (self.game_env is not None and driver.truncated)

    def is_cut_for(self, name: Any) -> bool:
        """Whether an episode that is over only ran out of time, with this player still in it."""
        driver = self.driver
        return name in driver.playing and (driver.truncated or not driver.over)

    def returns(self, discounts: Floats) -> Sequence[float]:
        """Each player's discounted return `Σ γ^t r_t` in this episode, `[n]`."""
        returns = []
        by_player = zip(*self.paid, strict=True)
        for discount, rewards in zip(discounts.tolist(), by_player, strict=True):
            if discount == 1:
                returns.append(sum(rewards))
            else:
                returns.append(sum([discount**step * paid for step, paid in enumerate(rewards)]))
        return returns

    def reset(self, seed: int, substitutes: Mapping[Any, Player], **options: Any) -> None:
        """Begin an episode, in which the `substitutes` play in place of their seats' agents."""
        seated = {**self.agents, **substitutes}
        self.playing = {name: self._copy_of(agent) for name, agent in seated.items()}
        for name, substitute in substitutes.items():
            if self._must_keep_up(name, substitute):
                displaced = self._copy_of(self.agents[name])
                self.playing[name] = _Displacing(self.playing[name], displaced)
        self.chosen = []
        self.paid = []
        self.driver.reset(seed, **options)
        occasion = next(_occasions)
        self.cues = {name: Cue(seed, seat, occasion) for name, seat in self._seats.items()}
        for name, agent in self.playing.items():
            try:
                begin_episode(agent, self.cues[name])
            except Exception as error:
                raise self.failure(name, error) from error
        if self.watcher:
            self.watcher(self)

    def step(self) -> None:
        """Ask each mover's agent, and play their actions."""
        driver = self.driver
        actions = {}
        for name in driver.movers:
            outer = asking_cue.set(self.cues[name])
            try:
                info = driver.infos.get(name, {})
                actions[name] = self.playing[name](driver.observations[name], info)
            except Exception as error:
                raise self.failure(name, error) from error
            finally:
                asking_cue.reset(outer)
        self.play(actions)

    def play(self, actions: dict[Any, Any]) -> None:
        """Take a step with the movers' `actions`, by name."""
        driver = self.driver
        try:
            self.paid.append(driver.play(list(map(actions.get, self.names))))
        except Exception as error:
            for name, action in actions.items():
                if objection := self._objection(name, action):
                    raise ValueError(
                        f"The agent of {name} chose {action!r:.200} at step {driver.step - 1}"
                        f"{self.note}, which {objection}."
                    ) from error
            raise
        self.chosen.append(actions)
        self.steps += 1
        if self.watcher:
            self.watcher(self)

    def finish(self) -> None:
        """Play the rest of the episode."""
        driver = self.driver
        while not driver.over and driver.step < self.max_cycles:
            self.step()

    def failure(self, name: Any, error: Exception) -> ValueError:
        """The error that blames an agent for one of its own."""
        cause = f"{type(error).__name__}: {error}"
        where = f"at step {self.driver.step}{self.note}"
        return ValueError(f"The agent of {name} failed {where}: {cause}")

    def _must_keep_up(self, name: Any, substitute: Player) -> bool:
        """Whether the seat's own agent might fall out of step with others, if it were left out.

        It may hold another seat too, or repeat a mediator's draws as the other agents do.
        """
        agent = self.agents.get(name)
        if agent is None or takes_batches(agent) or isinstance(agent, OwnAgent):
            return False
        is_asked = substitute is agent or (
            isinstance(substitute, Relay) and substitute.inner_agents()[0] is agent
        )
        is_shared = sum(other is agent for other in self.agents.values()) > 1
        return not is_asked and (is_shared or has_memory(agent))

    def _objection(self, name: Any, action: Any) -> str | None:
        """Why the env may have refused this action."""
        driver = self.driver
        if not (space := driver.env.action_space(name)).contains(action):
            return f"is not in its action space, {space}"
        mask = mask_of(driver.observations.get(name), driver.infos.get(name))
        try:
            is_legal = made_legal(space, action, mask, name) is action
        except ValueError:  # A mask that cannot be read must not hide the env's own error.
            return None
        return None if is_legal else "its action mask forbids"


class _Displacing(Relay):
    """A substitute `agent`. The `displaced` one is still reset and asked, to no effect."""

    def __init__(self, agent: Player, displaced: Player) -> None:
        self.agent = agent
        self._displaced = displaced

    def begin(self, cue: Cue | None) -> None:
        begin_episode(self._displaced, cue)
        super().begin(cue)

    def decide(self, observation: Any, info: Any, proposal: Any) -> Any:
        self._displaced(observation, info)
        return proposal
