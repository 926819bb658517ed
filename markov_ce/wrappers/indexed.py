"""A user's own env, with the indices of the game that was imported from it."""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from markov_ce._support.plain_labels import decoded, encoded
from markov_ce.envs.drivers import Driver, driver_of
from markov_ce.envs.game_env import ByAgent, GameEnv
from markov_ce.envs.hashing import LABEL_WITHOUT_NAMES
from markov_ce.envs.importers.information.observations import ObservationRecord
from markov_ce.envs.importers.keys import Key, Labeller
from markov_ce.envs.observations import OneHot
from markov_ce.envs.parallel import game_of, partially_observable_in
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.provenance import provenance_of
from markov_ce.envs.spec import GameSpec


def indexed_env(env: Any, game: Any, *, key: Key | None = None) -> "IndexedEnv":
    """Wrap the env that `game` was imported from, so that the game's policies can play in it.

    Parameters
    ----------
    env
        Any env that `from_pettingzoo` takes.
    game
        The game from `from_pettingzoo`.
    key
        The default is the import's own. A game that was saved or pickled has lost it, and needs it
        again unless it was the default one.

    Returns
    -------
    pettingzoo.ParallelEnv
        It has the env's agents and observations, and the game's action indices, which its masks
        follow. Each info gains `step`, `state` and `action_mask`, and `state()` is as in
        `parallel_env`. All agents stay until the env ends or the game's horizon comes. Its `reset`
        and `step` raise `ValueError` in a state that the game lacks.

    Raises
    ------
    ValueError
        If the env has other players than the game.
    """
    if partially_observable_in(game) is not None:
        raise ValueError(
            "This game is partially observable. To play it in the env that it came from, use "
            "solution.agents(env). Or give rollout, seat_env or audit the game itself. "
            "indexed_env takes only game.reveal(), in which all see the state: a policy's gaps "
            "there are only upper bounds on its gaps here."
        )
    game = game_of(game)
    driver = driver_of(env, "indexed_env")
    if len(driver.agents) != game.spec.num_players:
        raise ValueError(
            f"The env has {len(driver.agents)} agents, but the game has {game.spec.num_players}."
        )
    origin = provenance_of(game).origin
    record = None
    if key is None and origin is not None:
        key = origin.key
        if key is not None and env is not origin.env:
            record = origin.observations
    labeller = Labeller(driver, key, counts_steps=_default_key_counts_steps(game.spec, driver))
    return IndexedEnv(driver, labeller, game, record)


def _default_key_counts_steps(spec: GameSpec, driver: Driver) -> bool:
    """Whether the game's labels, if the default key made them, hold the step.

    They do unless the import was infinite-horizon. The game's horizon may have been replaced since,
    so this reads a label: without the step, it is a tuple of one entry.
    """
    label = spec.labels.states[0]
    if driver.takes_turns and isinstance(label, tuple):
        label = label[-1]  # The mover comes before it.
    return not (isinstance(label, tuple) and len(label) == 1)


def _labels_are_env_actions(spec: GameSpec, player: int, env_actions: list[int]) -> bool:
    """An imported game's action labels are the env's own. Any other's actions go by their order."""
    if spec.labels.state_actions is not None:
        return True
    return all(
        label is None or (isinstance(label, Integral) and label in env_actions)
        for label in spec.labels.actions[player]
    )


class IndexedEnv(GameEnv):
    """Your own env as a PettingZoo parallel env, in which an imported game's policies can play.

    `indexed_env` makes it. Observations and rewards are your env's, and actions are the game's
    indices. Each info also has the `step`, `state` and `action_mask` that a policy's actor needs.

    A `key` that was written for another env object may still be reading that one. So the states
    that it names are checked against what the players saw in them during the import.

    Attributes
    ----------
    env
        Your own env.
    game
        The game whose states and actions the indices stand for.
    """

    def __init__(
        self, driver: Driver, labeller: Labeller, game: MarkovGame, record: ObservationRecord | None
    ) -> None:
        super().__init__(game, driver.agents, "first_legal", math.inf)
        spec = game.spec
        self._driver = driver
        self._labeller = labeller
        self._record = record
        self._one_hot = OneHot(spec)
        self._state_of_label = {label: state for state, label in enumerate(spec.labels.states)}
        self._sends_labels = [
            _labels_are_env_actions(spec, player, env_actions)
            for player, env_actions in enumerate(driver.all_actions)
        ]
        self._latest_observations: ByAgent = {}

        self.env = driver.given
        self.observation_spaces = {}
        self.state_space = self._one_hot.space()
        self.metadata = getattr(self.env, "metadata", {})
        self.render_mode = getattr(self.env, "render_mode", None)

    def observation_space(self, agent: Any) -> spaces.Space[Any]:
        if agent not in self.observation_spaces:
            space = self._driver.env.observation_space(agent)
            if isinstance(space, spaces.Dict) and "action_mask" in space.spaces:
                mask = spaces.Box(0, 1, self.masks[0].shape[1:], np.int8)
                space = spaces.Dict({**space.spaces, "action_mask": mask})
            self.observation_spaces[agent] = space
        return self.observation_spaces[agent]

    def recommending_space(self, agent: Any) -> spaces.Space[Any]:
        told = spaces.Discrete(self.masks[0].shape[1] + 1)
        return spaces.Dict({"observation": self.observation_space(agent), "recommendation": told})

    def recommend(self, observation: Any, action: int) -> Any:
        return {"observation": observation, "recommendation": action % (self.masks[0].shape[1] + 1)}

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        if options is None:
            self._driver.reset(seed)  # An env's own reset need not take options.
        else:
            self._driver.reset(seed, options=options)
        self.seed_wrappers(seed)
        self._state = self._live_state()
        self._latest_observations = {}
        self.agents = list(self.possible_agents)
        return self._observe()

    def state(self) -> NDArray[np.float32]:
        return self._one_hot.encode(self._driver.step, self._state)

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _advance(self) -> tuple[list[float], bool, bool]:
        driver = self._driver
        joint = [self._env_action(player, action) for player, action in enumerate(self.played)]
        rewards = list(driver.play(joint))
        is_before_horizon = driver.step < self.game.spec.horizon
        if is_before_horizon and not driver.over:
            self._state = self._live_state()
            return rewards, False, False
        self._state = self._final_state()
        is_out_of_time = driver.truncated or driver.step == provenance_of(self.game).max_cycles
        is_truncated = is_out_of_time and is_before_horizon
        return rewards, not is_truncated, is_truncated

    def _env_action(self, player: int, action: int) -> Any:
        """What the env calls the game's action of this index, in the current state."""
        if self._sends_labels[player]:
            return self.game.spec.labels.action(self._state, player, action)
        return self._driver.all_actions[player][action]

    def _observe(self) -> tuple[ByAgent, ByAgent]:
        driver = self._driver
        self._latest_observations |= driver.observations  # An agent that has left keeps its last.
        observations = {}
        infos = {}
        for agent, masks in zip(self.agents, self.masks, strict=True):
            mask = masks[self._state]
            observation = self._latest_observations.get(agent)
            if isinstance(observation, Mapping) and "action_mask" in observation:
                observation = {**observation, "action_mask": mask.copy()}
            observations[agent] = observation
            infos[agent] = {
                **driver.infos.get(agent, {}),
                "step": driver.step,
                "state": self._state,
                "action_mask": mask.copy(),
            }
        return observations, infos

    def _live_state(self) -> int:
        """The state of an env in which a move is to be made. The game must have it."""
        label = self._labeller.label()
        state = self._find(label)
        if state is None:
            raise ValueError(
                f"At step {self._driver.step} the env is in the state {label!r:.200}, which the "
                "game lacks. Give the key that it was imported with. If the import never met this "
                "state, import it again with more samples."
            )
        if self._record is None:
            return state
        for player, agent in enumerate(self._driver.agents):
            if self._record.contradicts(player, state, self._driver.observations.get(agent)):
                raise ValueError(
                    f"The import's key names the state {label!r:.200}, but {agent} sees something "
                    "else than it did there. If the key reads the env that was imported, write it "
                    "as key(observations, step, env)."
                )
        return state

    def _final_state(self) -> int:
        """The state to report after an episode's last step.

        No move is made there, so the game need not have it. The game's end then stands in, or else
        the state before.
        """
        driver = self._driver
        state = None
        if driver.truncated or not driver.over:
            with suppress(Exception):  # A key may rely on what an env drops when its time is up.
                state = self._find(self._labeller.label())
        return self._state_of_label.get(None, self._state) if state is None else state

    def _find(self, label: Hashable) -> int | None:
        """The game's index for the env's current state, which has this label, or None."""
        state = self._state_of_label.get(label)
        if state is not None:
            return state
        # A saved game has its labels as JSON holds them, and an old one has them without names.
        for candidate in (label, self._labeller.label(form=LABEL_WITHOUT_NAMES)):
            stored = decoded(encoded(candidate))
            if stored in self._state_of_label:
                return self._state_of_label[stored]
        return None
