"""The agent of a policy whose actors go by the step and the state."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

from markov_ce.play.solved.base import SolvedAgent
from markov_ce.policies.protocol import Policy


class Passage(NamedTuple):
    """A step that has been played. Its `joint` action's indices are None unless they are needed."""

    step: int
    state: int
    joint: tuple[int, ...] | None


class Situation(Protocol):
    """What a player knows at one of its moves."""

    @property
    def step(self) -> int: ...

    @property
    def state(self) -> int: ...

    @property
    def trail(self) -> tuple[Passage, ...]:
        """The steps since its last move, with that one. It is empty if the policy needs none."""


class Locator(Protocol):
    """It finds one player's situations. It holds no episode, so all an agent's copies share it."""

    def first(self, observation: Any, info: Any) -> Situation | None:
        """The situation at the player's first move, or None if no episode begins like this."""

    def after(self, last: Any, action: int, observation: Any, info: Any) -> Situation | None:
        """The situation that follows the `last` and the action's index there, or None."""

    def env_action(self, state: int, action: int) -> Hashable:
        """What the env calls the action of this index."""

    def action_index(self, state: int, env_action: Any) -> int:
        """The inverse of `env_action`. An illegal action stands for the first legal one."""


class StateAgent(SolvedAgent):
    """It takes its actor through every step that the `locator` says has been played."""

    def __init__(
        self, policy: Policy, locator: Locator, player: int, name: str, seed: int, identity: str
    ) -> None:
        super().__init__(player, name, seed, identity)
        self._policy = policy
        self._locator = locator
        self._last: Situation | None = None

    def __call__(self, observation: Any, info: Any = None) -> Any:
        self._join_episode(info)
        situation = self._locate(observation, info)
        for step, state, joint in situation.trail:
            if self._last is None or step != self._last.step:
                self._actor.act(step, state)
            if joint is not None:
                self._actor.observe(joint)
        self._last = situation
        self._action = int(self._actor.act(situation.step, situation.state))
        return self._locator.env_action(situation.state, self._action)

    def note_overruled(self, action: Any) -> None:
        if self._last is not None:
            self._action = self._locator.action_index(self._last.state, action)

    def _start(self, seed: int) -> None:
        self._actor: Any = self._policy.actor(self.player, seed)
        self._actor.reset()
        self._last = None
        self._action = 0

    def _locate(self, observation: Any, info: Any) -> Situation:
        if self._last is None:
            situation = self._locator.first(observation, info)
        else:
            situation = self._locator.after(self._last, self._action, observation, info)
            if situation is None and self._may_miss_resets:
                self.reset()
                situation = self._locator.first(observation, info)
        if situation is None:
            raise ValueError(
                f"In the game that was solved, {self.name} cannot observe {observation!r:.200} "
                "after what it has seen and done in this episode. If the env has gone past the "
                "game's horizon, give that as max_cycles. Otherwise it is another env, its import "
                "never met this observation, or the agent was not asked at each of its moves."
            )
        return situation
