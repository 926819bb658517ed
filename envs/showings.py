"""What an env would show a player at each step and state, so that an agent can be tabulated."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from markov_ce._support.arrays import Ints
from markov_ce.envs.drivers import driver_of
from markov_ce.envs.game_env import GameEnv
from markov_ce.envs.parallel import MarkovGameEnv, game_of, parallel_env
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.provenance import provenance_of
from markov_ce.envs.reach import reachable_states
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.vector import MarkovVectorEnv


class Choices(NamedTuple):
    """One player's, with the actions as the env numbers them."""

    cells: Ints  # [B, 2]: the steps and states at which to ask the agent.
    masks: NDArray[np.int8]  # [S, A]
    places: Ints  # [S, A_i]: the env's number for each of the game's actions.


class Showing(Protocol):
    spec: GameSpec
    nbytes: int  # About those of one observation.
    is_strict: bool  # Whether the env raises on a masked action.

    def choices(self, player: int) -> Choices: ...

    def widths(self, player: int) -> Sequence[int]:
        """How many actions an agent's answer may have."""

    def observations(self, player: int, steps: Ints, states: Ints) -> Any: ...


def showing_of(env: Any) -> Showing:
    if type(env) in (MarkovGameEnv, MarkovVectorEnv):
        return _OfOurEnv(env)
    if isinstance(env, GameEnv):
        return _OfImport(env.game)
    game = game_of(env)
    return _OfImport(game) if provenance_of(game).imported else _OfOurEnv(parallel_env(game))


class _OfOurEnv:
    def __init__(self, env: MarkovGameEnv | MarkovVectorEnv) -> None:
        self._env, self.spec, self.nbytes = env, game_of(env).spec, env.observer.nbytes
        self.is_strict = env.illegal_action == "raise"

    def choices(self, player: int) -> Choices:
        spec = self.spec
        cells = np.argwhere(np.tile(~spec.terminal, (spec.steps, 1)))
        return Choices(cells, self._env.masks[player], np.indices(spec.legal[player].shape)[1])

    def widths(self, player: int) -> Sequence[int]:
        return self.spec.max_actions, self.spec.action_counts[player]

    def observations(self, player: int, steps: Ints, states: Ints) -> Any:
        masks = self._env.masks[player][states]
        return self._env.observer.batch(steps, states, np.full_like(steps, player), masks)


class _OfImport:
    """The observations that the import kept. An agent is asked only where it has a choice."""

    nbytes, is_strict = 2**15, False

    def __init__(self, game: MarkovGame) -> None:
        if (origin := provenance_of(game).origin) is None:
            raise ValueError(
                "This game does not hold its env's observations. Only a game from from_pettingzoo "
                "does, until it is saved or pickled: import it again. For an agent that reads our "
                "own one-hot observations, give parallel_env(game)."
            )
        self.spec, self._views = game.spec, origin.views
        self._actions = driver_of(origin.env, "tabulate").all_actions
        self._reached = reachable_states(game, game.spec)

    def choices(self, player: int) -> Choices:
        legal, every = self.spec.legal[player], self._actions[player]
        masks, places = np.zeros((len(legal), len(every)), np.int8), np.zeros(legal.shape, int)
        chooses = (legal.sum(axis=1) > 1) & ~self.spec.terminal
        for s, a in np.argwhere(legal & chooses[:, None]).tolist():
            places[s, a] = every.index(self.spec.labels.action(s, player, a))  # type: ignore[arg-type]
            masks[s, places[s, a]] = 1
        masks[~chooses, 0] = 1  # The one legal action, or any at the end, stands in this place.
        return Choices(np.argwhere(self._reached & chooses), masks, places)

    def widths(self, player: int) -> Sequence[int]:
        return (len(self._actions[player]),)

    def observations(self, player: int, steps: Ints, states: Ints) -> Any:
        seen, labels, views = [], self.spec.labels, self._views
        for step, s in zip(steps.tolist(), states.tolist(), strict=True):
            codes = views.shown(player, s, step) if self.spec.clock else views.ever_shown(player, s)
            if len(codes) != 1:
                raise ValueError(
                    f"The import saw {labels.players[player]} with {len(codes)} different "
                    f"observations at step {step} in the state {labels.states[s]!r:.200}, so no "
                    "table says what it does there. Import the env with a key that tells its "
                    "observations apart, as the default one does."
                )
            seen.append(views.observation(*codes))
        return _stacked(seen)


def _stacked(seen: Sequence[Any]) -> Any:
    """Observations as a batch, as Gymnasium's vector envs make one."""
    if isinstance(seen[0], Mapping):
        return {name: _stacked([entry[name] for entry in seen]) for name in seen[0]}
    if isinstance(seen[0], tuple):
        return tuple(map(_stacked, zip(*seen, strict=True)))
    return np.array(seen)
