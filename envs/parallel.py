"""A Markov game as a PettingZoo parallel env."""

import itertools
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from markov_ce._support.checks import unknown_name
from markov_ce._support.seeds import stream
from markov_ce.envs.any_game import AnyGame, underlying
from markov_ce.envs.game_env import MAKE_A_GAME, WAITING_ACTION, ByAgent, GameEnv, check_options
from markov_ce.envs.observations import OBSERVERS, ObservationForm, Observer, OneHot
from markov_ce.envs.partially_observable import PartiallyObservableGame, require_public_state
from markov_ce.envs.periods import episode_length
from markov_ce.envs.protocol import MarkovGame, is_game
from markov_ce.envs.rendering import render_modes, state_image, state_text
from markov_ce.envs.spec import MOST_STEPS
from markov_ce.envs.vector import MarkovVectorEnv
from markov_ce.envs.view_observations import ViewObserver


def parallel_env(
    game: AnyGame,
    *,
    observation: ObservationForm = "one_hot",
    illegal_action: Literal["first_legal", "raise"] = "first_legal",
    render_mode: str | None = None,
    max_cycles: int | None = None,
) -> "MarkovGameEnv":
    """Make a PettingZoo `ParallelEnv` that plays `game`.

    Every player has `Discrete(max A)` actions. Its info holds `step`, `state` (an index) and
    `action_mask`. All players terminate together, at the horizon or in a terminal state. An
    infinite-horizon game shows no step in its observations.

    In a `PartiallyObservableGame` an agent is shown only its own observation, as its place in
    `game.observations[player]`, and its mask. One who is waiting gets a blank (zeros, or the last
    index) and the one action 0. A loop that calls it even then lets it count the steps, and one
    that shows it its rewards tells it those. The game does neither, nor do `rollout` and `audit`.

    Parameters
    ----------
    game
        Any kind of game.
    observation
        "one_hot" is a flat float32 `Box`: the step from 0 to `H`, then the state. "index" is
        the pair (step, state). "dict" holds the `Box` and the mask, which then leaves the info.
    illegal_action
        Whether a masked action is played as the first legal one, or raises.
    render_mode
        "human" prints each step, and "ansi" returns that text from `render`. A game on a grid
        also has "rgb_array".
    max_cycles
        Where an infinite-horizon game is truncated. The default discounts a reward to 1e-4. It has
        no effect on a finite game.

    Returns
    -------
    pettingzoo.ParallelEnv
        Its agents are `player_0`, `player_1` and so on, and its `game` is the game.

    Raises
    ------
    ValueError
        If this is no game, or an option is unknown.
    """
    dynamics = underlying(game)
    check_options("parallel_env", dynamics, observation, illegal_action, max_cycles)
    if render_mode not in (None, *render_modes(dynamics.spec)):
        raise unknown_name("render_mode", render_mode, render_modes(dynamics.spec))
    if isinstance(game, PartiallyObservableGame):
        return PartiallyObservableEnv(game, observation, illegal_action, render_mode, max_cycles)
    return MarkovGameEnv(game, observation, illegal_action, render_mode, max_cycles)


def env_of(game_or_env: Any) -> "MarkovGameEnv":
    """The bare parallel env itself, or else the default env of the game."""
    return game_or_env if is_bare_env(game_or_env) else parallel_env(any_game_of(game_or_env))


def is_bare_env(env: object) -> bool:
    """Whether this is just what `parallel_env` gives. A subclass may change the rewards."""
    return type(env) in (MarkovGameEnv, PartiallyObservableEnv)


def partially_observable_in(game_or_env: Any) -> PartiallyObservableGame | None:
    """The game itself, or the game of a bare env, if that is partially observable."""
    game = game_or_env.game if is_bare_env(game_or_env) else game_or_env
    return game if isinstance(game, PartiallyObservableGame) else None


def any_game_of(game_or_env: Any) -> AnyGame:
    """As `game_of`, for work that also takes a partially observable game."""
    return partially_observable_in(game_or_env) or game_of(game_or_env)


def env_like(game_or_env: Any, **changes: Any) -> "MarkovGameEnv":
    """A new env with the options of a bare one, or the defaults for a game, and these changes."""
    env = env_of(game_or_env)
    options = {name: getattr(env, name) for name in parallel_env.__kwdefaults__ or {}}
    for name in changes.keys() - options.keys():
        raise unknown_name("option", name, options)
    return parallel_env(env.game, **options | changes)


def game_of(game_or_env: Any) -> MarkovGame:
    """The game itself, or the game of a bare env, if it is short enough to work on."""
    game = _bare_game(game_or_env)
    if game.spec.steps > MOST_STEPS:
        raise ValueError(
            f"The horizon is {game.spec.steps:,}, and the limit is {MOST_STEPS:,}. For a game "
            "that hardly ends, give math.inf and a discount."
        )
    return game


def _bare_game(game_or_env: Any) -> MarkovGame:
    require_public_state(getattr(getattr(game_or_env, "unwrapped", None), "game", game_or_env))
    if type(game_or_env) in (MarkovGameEnv, MarkovVectorEnv):
        return game_or_env.game
    # Wrappers forward unknown attributes, so rule them out before asking if this is a game.
    if isinstance(getattr(game_or_env, "unwrapped", None), MarkovGameEnv | MarkovVectorEnv):
        raise ValueError(
            f"This env is wrapped in {type(game_or_env).__name__}, which may change its rewards, "
            "so a certificate would be for another game. Pass the game or the bare env."
        )
    if isinstance(getattr(game_or_env, "unwrapped", None), GameEnv):
        raise ValueError("This env is for playing in, and for tabulate. Give its game instead.")
    if not is_game(game_or_env):
        raise ValueError(
            f"Expected a game or an env from parallel_env, not {game_or_env!r}. {MAKE_A_GAME}"
        )
    return game_or_env


class MarkovGameEnv(GameEnv):
    """The PettingZoo `ParallelEnv` that `parallel_env` makes.

    `reset(options={"state": state})` starts an episode in a state of your choice.

    Attributes
    ----------
    game
        The game that it plays.
    max_cycles
        The number of steps after which an episode is cut.
    """

    max_cycles: int

    def __init__(
        self,
        game: MarkovGame,
        observation: ObservationForm,
        illegal_action: str,
        render_mode: str | None,
        max_cycles: int | None,
    ) -> None:
        spec = game.spec
        super().__init__(game, spec.agent_names, illegal_action, max_cycles or episode_length(spec))
        self._dynamics = game
        self.observer: Observer = OBSERVERS[observation](spec)
        self.observation, self.render_mode = observation, render_mode
        self.metadata = {"name": "markov_ce", "render_modes": render_modes(spec), "render_fps": 2}
        self.observation_spaces = {agent: self.observer.space() for agent in self.possible_agents}
        self._one_hot = OneHot(spec)
        self.state_space = self._one_hot.space()
        self._starts = np.flatnonzero(spec.initial)
        self._start_cuts = np.cumsum(spec.initial[self._starts])[:-1]
        # Made at the first reset, so that copies of a new env do not share one stream.
        self._rng: np.random.Generator | None = None
        self._step = 0

    def recommending_space(self, agent: str) -> spaces.Space[Any]:
        return self.observer.space(recommending=True)

    def recommend(self, observation: Any, action: int) -> Any:
        return self.observer.recommend(observation, action)

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start an episode, in `options["state"]` if that is given.

        An integer there is an index, as in the infos. Anything else is one of `game.states`.
        """
        chosen = None
        if options and "state" in options:
            chosen = self.game_spec.labels.locate(options["state"])
        if seed is not None or self._rng is None:
            self._rng = stream(seed, "env")
        self.seed_wrappers(seed)
        if chosen is None:
            chosen = int(self._starts[self._start_cuts.searchsorted(self._rng.random(), "right")])
        self._step, self._state = 0, chosen
        self.agents = list(self.possible_agents)
        return self._observe()

    def _advance(self) -> tuple[list[float], bool, bool]:
        states, rewards = self._dynamics.sample(
            self._step, np.array([self._state]), np.array([self.played]), self._require_reset()
        )
        self._step += 1
        self._state = states.item()
        spec = self.game_spec
        over = self._step == spec.horizon or bool(spec.terminal[self._state])
        cut = spec.endless and not over and self._step >= episode_length(spec, self.max_cycles)
        return rewards[0].tolist(), over, cut

    def state(self) -> NDArray[np.float32]:
        self._require_reset()
        return self._one_hot.encode(self._step, self._state)

    def render(self) -> Any:
        self._require_reset()
        if self.render_mode == "rgb_array":
            return state_image(self.game_spec, self._state)
        text = state_text(self.game_spec, self._step, self._state)
        if self.render_mode == "human":
            print(text)
        return text if self.render_mode == "ansi" else None

    def _require_reset(self) -> np.random.Generator:
        if self._rng is None:
            raise ValueError("No episode has begun. Call reset() first.")
        return self._rng

    def _observe(self) -> tuple[ByAgent, ByAgent]:
        if self.render_mode == "human":
            self.render()
        observations = {}
        infos = {}
        for player, agent in enumerate(self.agents):
            mask = self.masks[player][self._state].copy()
            observations[agent], infos[agent] = self.observer.observe(self._step, self._state, mask)
        return observations, infos


class PartiallyObservableEnv(MarkovGameEnv):
    """The env of a partially observable game. Only `state` and `render` show the state."""

    def __init__(
        self,
        game: PartiallyObservableGame,
        observation: ObservationForm,
        illegal_action: str,
        render_mode: str | None,
        max_cycles: int | None,
    ) -> None:
        super().__init__(game.reveal(), observation, illegal_action, render_mode, max_cycles)
        self.game = game
        self.view_observer = ViewObserver(game, observation)
        self.observation_spaces = {a: self.view_observer.space() for a in self.possible_agents}
        self._blank_mask = np.zeros(self.game_spec.max_actions, np.int8)
        self._blank_mask[WAITING_ACTION] = 1
        self._are_blank = [True] * len(self.possible_agents)  # By player, as last observed.

    @property
    def waiting(self) -> list[Any]:
        return list(itertools.compress(self.possible_agents, self._are_blank))

    def position(self, info: Mapping[str, Any]) -> tuple[int, int]:
        return self._step, self._state

    def recommending_space(self, agent: str) -> spaces.Space[Any]:
        return self.view_observer.space(recommending=True)

    def _mask(self, player: int) -> NDArray[np.int8]:
        return self._blank_mask if self._are_blank[player] else super()._mask(player)

    def _played(self, player: int, agent: Any, given: Any) -> int:
        chosen = super()._played(player, agent, given)
        return int(self.masks[player][self._state].argmax()) if self._are_blank[player] else chosen

    def _observe(self) -> tuple[ByAgent, ByAgent]:
        if self.render_mode == "human":
            self.render()
        observer = self.view_observer
        observations = {}
        infos = {}
        is_over = self._step == self.game_spec.horizon
        for i, agent in enumerate(self.agents):
            number = observer.blank if is_over else observer.numbers[i].item(self._state)
            self._are_blank[i] = number == observer.blank
            observations[agent], infos[agent] = observer.observe(number, self._mask(i).copy())
        return observations, infos
