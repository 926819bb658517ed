"""What all envs that play one of our games have in common."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from markov_ce._support.checks import unknown_name, whole_number
from markov_ce._support.seeds import stream
from markov_ce.envs.observations import OBSERVERS
from markov_ce.envs.partially_observable import require_public_state
from markov_ce.envs.protocol import MarkovGame, is_game
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import legal_table

ByAgent = dict[Any, Any]
StepResult = tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]

# The one action that a waiting player's mask allows. Its real one might give away the state.
WAITING_ACTION = 0


MAKE_A_GAME = (
    "Import an env of your own with from_pettingzoo or from_openspiel, and play a solution in it "
    "as solution.agents(env). Or make a game with make_game, TabularGame.from_arrays or "
    "TabularGame.from_rule."
)


def check_options(
    caller: str, game: object, observation: str, illegal_action: str, max_cycles: int | None
) -> None:
    require_public_state(game)
    if not is_game(game):
        raise ValueError(f"{caller} takes a game, not {game!r}. {MAKE_A_GAME}")
    if observation not in OBSERVERS:
        raise unknown_name("observation", observation, OBSERVERS)
    if illegal_action not in ("first_legal", "raise"):
        raise unknown_name("illegal_action", illegal_action, ["first_legal", "raise"])
    if max_cycles is not None:
        whole_number(max_cycles, "max_cycles", least=1)


def no_action(agents: list[Any], actions: Any) -> ValueError:
    given = actions if isinstance(actions, Mapping) else {}
    agent = next(agent for agent in agents if agent not in given)
    return ValueError(f"{agent} has no action. Give a dict with one for each of env.agents.")


def bad_action(agent: object, action: object, width: int) -> ValueError:
    return ValueError(
        f"The action of {agent} is {action!r}. It must be an integer from 0 to {width - 1}."
    )


def masked_action(agent: object, action: int, state: object, mask: NDArray[np.int8]) -> ValueError:
    return ValueError(
        f"Action {action} is illegal for {agent} in state {state!r}. "
        f"Choose from {np.flatnonzero(mask).tolist()}."
    )


def action_masks(spec: GameSpec) -> NDArray[np.int8]:
    """Each player's legal actions by state, `[n, S, max A]`."""
    return legal_table(spec).swapaxes(0, 1).astype(np.int8, order="C")


class GameEnv(ParallelEnv[Any, Any, Any], ABC):
    """An env whose actions are a game's indices, and whose infos hold its `step` and `state`.

    `masks` hold each player's legal actions by state. `played` is the joint action that was really
    played in the last step. An infinite-horizon game is truncated after `max_cycles` steps.
    `game_spec` is the game's spec, which a partially observable game keeps in its `reveal()`.
    """

    game: Any
    render_mode: str | None

    def __init__(
        self, game: MarkovGame, agents: list[Any], illegal_action: str, max_cycles: float
    ) -> None:
        self.game, self.illegal_action, self.max_cycles = game, illegal_action, max_cycles
        self.possible_agents, self.agents, self.masks = agents, [], list(action_masks(game.spec))
        self.action_spaces = {agent: spaces.Discrete(self.masks[0].shape[1]) for agent in agents}
        self.game_spec = game.spec
        self.played: list[int] = []
        self._state = 0
        self._seed: int | None = None

    @cached_property
    def np_random(self) -> np.random.Generator:
        """For wrappers, such as SuperSuit's frame skip. A seeded reset renews it."""
        return stream(self._seed, "wrappers")

    def seed_wrappers(self, seed: int | None) -> None:
        if seed is not None:
            self._seed = seed
            vars(self).pop("np_random", None)

    @property
    def waiting(self) -> list[Any]:
        """The agents who have no move now, and are not meant to notice this step."""
        return []

    def position(self, info: Mapping[str, Any]) -> tuple[int, int]:
        """The step and the state's index, for those who play a policy, given an agent's info."""
        return int(info["step"]), int(info["state"])

    def observation_space(self, agent: Any) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: Any) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def step(self, actions: Mapping[Any, Any]) -> StepResult:
        if not self.agents:
            if not self.played:
                raise ValueError("No episode has begun. Call reset() first.")
            if actions:
                raise ValueError("The episode is over. Call reset() to start another.")
            return {}, {}, {}, {}, {}
        agents = self.agents
        try:
            given = [actions[agent] for agent in agents]
        except (LookupError, TypeError):
            raise no_action(agents, actions) from None
        self.played = list(map(self._played, range(len(agents)), agents, given))
        rewards, over, cut = self._advance()
        observations, infos = self._observe()
        if over or cut:
            self.agents = []
        paid = {agent: rewards[player] for player, agent in enumerate(agents)}
        return observations, paid, dict.fromkeys(agents, over), dict.fromkeys(agents, cut), infos

    @abstractmethod
    def recommending_space(self, agent: Any) -> spaces.Space[Any]:
        """The space of what `recommend` gives."""

    @abstractmethod
    def recommend(self, observation: Any, action: int) -> Any:
        """Add a recommended action, or −1 for none, to an observation."""

    @abstractmethod
    def _advance(self) -> tuple[list[float], bool, bool]:
        """Play `played`. Give the rewards, and whether the episode is terminated or truncated."""

    @abstractmethod
    def _observe(self) -> tuple[ByAgent, ByAgent]:
        """The observations and the infos."""

    def _mask(self, player: int) -> NDArray[np.int8]:
        """The actions that the player may give now."""
        return self.masks[player][self._state]

    def _played(self, player: int, agent: Any, given: Any) -> int:
        """The action that `agent` really plays, if it has given this one."""
        mask = self._mask(player)
        try:
            action = operator.index(given)
        except TypeError:
            action = -1
        if not 0 <= action < len(mask):
            raise bad_action(agent, given, len(mask))
        if mask[action]:
            return action
        if self.illegal_action == "raise":
            raise masked_action(agent, action, self.game_spec.labels.states[self._state], mask)
        return int(mask.argmax())
