"""One seat of a game as a Gymnasium env, with a policy in the others."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium

from markov_ce._support.checks import unknown_name
from markov_ce.envs.drivers.openspiel import is_spiel_game
from markov_ce.envs.game_env import WAITING_ACTION, ByAgent, GameEnv
from markov_ce.envs.parallel import env_like
from markov_ce.play.agent_seat import MOST_TRIES, NoMoveError, UsersSeat
from markov_ce.play.agents import Player
from markov_ce.play.setup import match_in
from markov_ce.policies.protocol import Policy
from markov_ce.policies.tables import check_index
from markov_ce.wrappers.indexed import IndexedEnv
from markov_ce.wrappers.mediated import Mediator


def seat_env(
    game: Any,
    policy: Policy | Mapping[Any, Player],
    *,
    player: Any = 0,
    recommendation: bool = True,
    **options: Any,
) -> gymnasium.Env[Any, Any]:
    """A `gymnasium.Env` in which you are one player, and the others follow a policy or your agents.

    Against a policy, no agent can expect more than the player's value plus its gap, as the game
    discounts. Among agents, a step lasts until your next move, the info holds only your mask, and a
    masked action becomes the first legal one, in each part of the action that has a mask.

    In a `PartiallyObservableGame` a step lasts while you are waiting, and an episode in which you
    have no move is skipped. The bound is then for agents that do not act on the rewards they get.

    Parameters
    ----------
    game
        For a policy: a game, a bare env whose options are copied, or an `indexed_env`, which is
        played itself. For agents: any env that `audit` takes, which is played itself.
    policy
        Any `Policy` for the game, or a dict of the other players' agents, as in `audit`. In an
        OpenSpiel game, an OpenSpiel `Policy` may stand for those.
    player
        The index of your seat, or its agent's name in the env.
    recommendation
        Whether you see what the policy recommends to you, as in `mediated_env`.
    options
        For a policy, those of `parallel_env`. For agents, `max_cycles`, as in `audit`.

    Returns
    -------
    gymnasium.Env
        It has your player's observations, actions and undiscounted rewards.

    Raises
    ------
    ValueError
        If the policy or the agents do not fit, there is no such player, or an option is unknown.
    """
    if isinstance(policy, Mapping) or is_spiel_game(game):
        for name in options.keys() - {"max_cycles"}:
            raise unknown_name("option", name, ["max_cycles"])
        match = match_in(game, policy, options.get("max_cycles"), "seat_env")
        return UsersSeat(match, match.name_of(player))
    if isinstance(game, IndexedEnv) and options:
        raise ValueError(f"An indexed env has no options, such as {next(iter(options))}.")
    env = game if isinstance(game, IndexedEnv) else env_like(game, **options)
    if player not in env.possible_agents:
        check_index("player", player, env.game_spec.num_players)
        player = env.possible_agents[player]
    return SeatEnv(env, policy, player, bool(recommendation))


class _Outcome(NamedTuple):
    """What one step gives the player."""

    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class SeatEnv(gymnasium.Env[Any, Any]):
    """The env that `seat_env` makes for a policy."""

    def __init__(self, env: GameEnv, policy: Policy, agent: str, recommending: bool) -> None:
        self._env, self._agent, self._recommending = env, agent, recommending
        self._mediator = Mediator(policy, env)
        self.metadata, self.render_mode = env.metadata, env.render_mode
        space_of = env.recommending_space if recommending else env.observation_space
        self.observation_space = space_of(agent)
        self.action_space = env.action_space(agent)
        self._unpaid = 0.0  # What the player earned before its first move.

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Gymnasium has no episodes without a step, so those in which the player has none are
        # skipped.
        for _ in range(MOST_TRIES):
            observations, infos = self._env.reset(seed=seed, options=options)
            super().reset(seed=seed)
            self._mediator.reset(seed, infos)
            observation, info = self._view(observations, infos)
            first = self._after_waiting(_Outcome(observation, 0.0, False, False, info))
            if self._env.agents:
                self._unpaid = first.reward
                return first.observation, first.info
            seed = None
        raise NoMoveError(f"In {MOST_TRIES:,} episodes, {self._agent} never had a move.")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._after_waiting(self._play(action))
        reward += self._unpaid
        self._unpaid = 0.0
        return observation, reward, terminated, truncated, info

    def _after_waiting(self, outcome: _Outcome) -> _Outcome:
        """Play on while the player waits, and add what it earns meanwhile."""
        while self._env.agents and self._agent in self._env.waiting:
            later = self._play(WAITING_ACTION)
            outcome = later._replace(reward=outcome.reward + later.reward)
        return outcome

    def _play(self, action: Any) -> _Outcome:
        agent = self._agent
        joint = {**self._mediator.told, agent: action}
        observations, rewards, terminated, truncated, infos = self._env.step(joint)
        self._mediator.step(self._env.played, infos, over=terminated[agent])
        observation, info = self._view(observations, infos)
        return _Outcome(observation, rewards[agent], terminated[agent], truncated[agent], info)

    def render(self) -> Any:
        return self._env.render()

    def _view(self, observations: ByAgent, infos: ByAgent) -> tuple[Any, dict[str, Any]]:
        observation, info = observations[self._agent], infos[self._agent]
        if not self._recommending:
            return observation, info
        told = self._mediator.told[self._agent]
        return self._env.recommend(observation, told), {**info, "recommendation": told}
