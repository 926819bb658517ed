"""One seat of any env as a Gymnasium env, with a user's agents in the others."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import gymnasium

from markov_ce.envs.drivers import mask_of
from markov_ce.play.action_masks import made_legal
from markov_ce.play.agents import CuedInfo, Player, Relay, overrule
from markov_ce.play.arena import SEED_LIMIT
from markov_ce.play.batching import step_together
from markov_ce.play.match import Match
from markov_ce.play.setup import require_agents

# A seat gives up after so many episodes in which its player has no move.
MOST_TRIES = 1000

# An observation, a reward, whether the episode is terminated or truncated, and an info.
Outcome = tuple[Any, float, bool, bool, dict[str, Any]]


class NoMoveError(ValueError):
    """A seat found no episode in which its player has a move."""


class AgentSeat(gymnasium.Env[Any, Any]):
    """A step lasts until the player must choose again, and pays all that it earns meanwhile."""

    def __init__(self, match: Match, name: Any) -> None:
        require_agents(match, but=name)
        env = match.driver.env
        self.observation_space = env.observation_space(name)
        self.action_space = env.action_space(name)
        self.metadata = getattr(env, "metadata", {})
        self.render_mode = getattr(match.driver.given, "render_mode", None)
        self.match = match
        self._name = name
        self._index = match.names.index(name)
        self._occupant = _Occupant()
        self._shown: tuple[Any, dict[str, Any]] = None, {}
        self._has_move = False
        self._paid_steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        match = self.match
        more = {} if options is None else {"options": options}
        # Gymnasium has no episodes without a step, so those in which the player has none are
        # skipped.
        for _ in range(MOST_TRIES):
            env_seed = int(self.np_random.integers(SEED_LIMIT)) if seed is None else seed
            match.reset(env_seed, {self._name: self._occupant}, **more)
            while not (match.is_over or self._name in match.driver.movers):
                match.step()
            if not match.is_over:
                self._has_move = True
                self._paid_steps = 0
                return self._look()
            seed = None
        raise NoMoveError(f"In {MOST_TRIES:,} episodes, {self._name} never had a move.")

    def step(self, action: Any) -> Outcome:
        self._choose(action)
        self.match.step()
        while self._waits_for_others():
            self.match.step()
        return self._outcome()

    @classmethod
    def step_all(cls, seats: Sequence[Self], actions: Sequence[Any]) -> list[Outcome]:
        """`step` in each of the seats, with the others' agents asked in batches."""
        for seat, action in zip(seats, actions, strict=True):
            cls._choose(seat, action)
        waiting = list(seats)
        while waiting:
            step_together([seat.match for seat in waiting])
            waiting = list(filter(cls._waits_for_others, waiting))
        return list(map(cls._outcome, seats))

    def render(self) -> Any:
        return self.match.driver.given.render()

    def _choose(self, action: Any) -> None:
        if not self._has_move:
            raise ValueError("No episode is under way. Call reset() to start one.")
        mask = mask_of(*self._shown)
        self._occupant.action = made_legal(self.action_space, action, mask, self._name)

    def _waits_for_others(self) -> bool:
        driver = self.match.driver
        is_playing = not self.match.is_over and self._name in driver.playing
        return is_playing and self._name not in driver.movers

    def _outcome(self) -> Outcome:
        match = self.match
        reward = sum(rewards[self._index] for rewards in match.paid[self._paid_steps :])
        self._paid_steps = len(match.paid)
        self._has_move = not match.is_over and self._name in match.driver.playing
        is_cut = match.is_over and match.is_cut_for(self._name)
        observation, info = self._look()
        return observation, reward, not (self._has_move or is_cut), is_cut, info

    def _look(self) -> tuple[Any, dict[str, Any]]:
        """A player who has left keeps its last view."""
        driver = self.match.driver
        if driver.takes_turns and self._name in set(driver.playing) - driver.observations.keys():
            # A turn-based episode was cut on another's turn.
            driver.observations[self._name] = driver.env.observe(self._name)
        if self._name in driver.observations:
            self._shown = driver.observations[self._name], self._info()
        return self._shown

    def _info(self) -> dict[str, Any]:
        return own_part(self.match.driver.infos.get(self._name))


class UsersSeat(AgentSeat):
    """A user may play a solution's agent here, who needs the cue. A responder is not shown that."""

    def _info(self) -> dict[str, Any]:
        info = CuedInfo(super()._info())
        info.cue = self.match.cues[self._name]
        return info


class _Occupant:
    """The agent in a seat: it plays the `action` that the seat was last given."""

    action: Any = None

    def __call__(self, observation: Any, info: Any) -> Any:
        return self.action


class SeatedAgent(Relay):
    """An agent that `learned` in the seat of `name`, playing in the env as it did in that seat.

    It is shown only its own part of each info, and an action that its mask forbids becomes a legal
    one. A trainer that ignores masks relies on that.
    """

    def __init__(self, learned: Player, action_space: gymnasium.Space[Any], name: Any) -> None:
        self.agent = learned
        self._action_space = action_space
        self._name = name

    @property
    def learned(self) -> Player:
        return self.agent

    def passed_on(self, info: Any) -> Any:
        return own_part(info)

    def decide(self, observation: Any, info: Any, proposal: Any) -> Any:
        action = made_legal(self._action_space, proposal, mask_of(observation, info), self._name)
        if action is not proposal:
            overrule(self.agent, action)
        return action

    def copied(self, copy_of: Callable[[Player], Player]) -> Self:
        return type(self)(copy_of(self.agent), self._action_space, self._name)

    def __repr__(self) -> str:
        return f"SeatedAgent({self.agent!r})"


def own_part(info: Any) -> dict[str, Any]:
    """What a player may be shown of an info, which can hold the state or another's secret."""
    names = ("action_mask", "recommendation") if isinstance(info, Mapping) else ()
    return {name: info[name] for name in names if name in info}
