"""A user's own env, with the indices of the game that was imported from it."""

import inspect
import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any

from gymnasium import spaces
from pettingzoo import AECEnv

from markov_ce._support.plain_labels import decoded, encoded
from markov_ce.envs.game_env import ByAgent, GameEnv
from markov_ce.envs.importers.drivers import Driver, driver_of
from markov_ce.envs.importers.keys import Key
from markov_ce.envs.origin import Origin
from markov_ce.envs.parallel import game_of
from markov_ce.envs.protocol import MarkovGame


def indexed_env(env: Any, game: Any, *, key: Key | None = None) -> "IndexedEnv":
    """Wrap the env that `game` was imported from, so that the game's policies can play in it.

    Parameters
    ----------
    env
        A parallel or turn-based PettingZoo env.
    game
        The game from `from_pettingzoo`.
    key
        The default is the import's own. A game that was saved or pickled has lost it, and needs it
        again unless it was the default one.

    Returns
    -------
    pettingzoo.ParallelEnv
        It has the env's agents and observations, and the game's action indices. Each info gains
        `step`, `state` and `action_mask`. All agents stay until the env ends or the game's horizon
        comes. `rollout`, `mediated_env` and actors work on it. Its `reset` and `step` raise
        `ValueError` in a state that the game lacks.

    Raises
    ------
    ValueError
        If the env has other players than the game, or the import's key reads another env.
    """
    game = game_of(game)
    origin = game.spec.origin or Origin(env, None, _has_clock(env, game.spec.labels.states[0]))
    driver = driver_of(env, key or origin.key, clock=origin.clock, caller="indexed_env")
    if len(driver.agents) != game.spec.num_players:
        raise ValueError(
            f"The env has {len(driver.agents)} agents, but the game has {game.spec.num_players}."
        )
    if key is None and _bare(env) is not _bare(origin.env) and _reads(origin.key, origin.env):
        raise ValueError(
            "The import's key reads the env that was imported, so it cannot name the states of "
            "this one. Give that same env, or a key= that reads this one."
        )
    return IndexedEnv(driver, game)


def _has_clock(env: Any, label: Any) -> bool:
    """The default key is a tuple that starts with the step, unless the import was endless."""
    key = label[-1] if isinstance(env, AECEnv) and isinstance(label, tuple) else label
    return not (isinstance(key, tuple) and len(key) == 1)


def _bare(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def _reads(key: Key | None, env: Any) -> bool:
    """Whether the key is one of the env's methods, or names the env in its own code."""
    named = [getattr(key, "__self__", None)]
    if inspect.isfunction(key):
        used = inspect.getclosurevars(key)
        named += [*used.nonlocals.values(), *used.globals.values(), *(key.__defaults__ or ())]
    if isinstance(key, partial):
        named += [*key.args, *key.keywords.values()]
    return any(thing is env or thing is _bare(env) for thing in named)


class IndexedEnv(GameEnv):
    """The env that `indexed_env` makes. `env` is the user's own."""

    def __init__(self, driver: Driver, game: MarkovGame) -> None:
        super().__init__(game, driver.agents, "first_legal", math.inf)
        self._driver, self.env, spec = driver, driver.env, game.spec
        self.metadata = getattr(self.env, "metadata", {})
        self.render_mode = getattr(self.env, "render_mode", None)
        self._indices = {state: s for s, state in enumerate(spec.labels.states)}
        self._observations: ByAgent = {}
        # An imported game's labels are the env's own actions. Any other's go by their order.
        self._is_labelled = [
            spec.labels.state_actions is not None
            or all(a is None or (isinstance(a, Integral) and a in own) for a in labels)
            for labels, own in zip(spec.labels.actions, driver.all_actions, strict=True)
        ]

    def observation_space(self, agent: Any) -> spaces.Space[Any]:
        return self.env.observation_space(agent)

    def recommending_space(self, agent: Any) -> spaces.Space[Any]:
        told = spaces.Discrete(self.masks[0].shape[1] + 1)
        return spaces.Dict({"observation": self.observation_space(agent), "recommendation": told})

    def recommend(self, observation: Any, action: int) -> Any:
        return {"observation": observation, "recommendation": action % (self.masks[0].shape[1] + 1)}

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self._driver.reset(seed, **({} if options is None else {"options": options}))
        self.seed_wrappers(seed)
        self._state, self._observations = self._live_state(), {}
        self.agents = list(self.possible_agents)
        return self._observe()

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _advance(self) -> tuple[list[float], bool, bool]:
        driver, spec = self._driver, self.game.spec
        joint = [
            spec.labels.action(self._state, i, a) if self._is_labelled[i] else own[a]
            for i, (a, own) in enumerate(zip(self.played, driver.all_actions, strict=True))
        ]
        rewards = list(driver.play(joint))
        if not driver.over and driver.step < spec.horizon:
            self._state = self._live_state()
            return rewards, False, False
        # No move is made here, so the game need not have this state.
        known = self._find(driver.state())
        self._state = self._indices.get(None, self._state) if known is None else known
        cut = driver.truncated and driver.step < spec.horizon
        return rewards, not cut, cut

    def _observe(self) -> tuple[ByAgent, ByAgent]:
        driver = self._driver
        self._observations |= driver.observations  # An agent that has finished keeps its last.
        where = {"step": driver.step, "state": self._state}
        infos = {
            agent: {**driver.infos.get(agent, {}), **where, "action_mask": own[self._state].copy()}
            for agent, own in zip(self.agents, self.masks, strict=True)
        }
        return {agent: self._observations.get(agent) for agent in self.agents}, infos

    def _live_state(self) -> int:
        key = self._driver.state()
        if (state := self._find(key)) is None:
            raise ValueError(
                f"At step {self._driver.step} the env is in the state {key!r:.200}, which the game "
                "lacks. Give the key that it was imported with. If the import never met this "
                "state, import it again with more samples."
            )
        return state

    def _find(self, key: Hashable) -> int | None:
        with suppress(KeyError):
            return self._indices[key]
        return self._indices.get(decoded(encoded(key)))  # A loaded game has its labels so.
