"""V-learning: independent agents that learn from the env's `reset` and `step` alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce._support.memory import require_memory
from markov_ce._support.seeds import stream
from markov_ce.agents.batch import require_room
from markov_ce.agents.v_learner import VLearner
from markov_ce.envs.parallel import MarkovGameEnv, game_of, parallel_env
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import tables_of
from markov_ce.oracles.rounds import seats_of
from markov_ce.policies.visits import VisitPolicy
from markov_ce.solvers.from_play.training import train
from markov_ce.solvers.solution import Solution
from markov_ce.solvers.stopping import Callback


def v_learning(
    env: Any,
    *,
    episodes: int = 100_000,
    seed: int = 0,
    target_gap: float | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Solution[VisitPolicy]:
    """Learn a correlated equilibrium from play alone. Its gap falls about as `1/√episodes`.

    The agents cannot certify themselves. `evaluate` does that from the game's tables, after 1, 2,
    4, 8... episodes and at the end, and those are the rows of `history`.

    Parameters
    ----------
    env
        An env from `parallel_env` with no wrappers, or a game.
    episodes
        How many to play. They are the solution's `iterations`.
    seed
        The same seed gives the same run.
    target_gap
        Stop at the first row within this, and warn if there is none. With None, all episodes are
        played, and `converged` refers to the default target.
    progress, callback
        As in `solve`, for each row of `history`.

    Returns
    -------
    Solution
        Its policy is a `VisitPolicy`. `env_steps` has the steps played by each row of `history`.

    Raises
    ------
    ValueError
        If the game is endless or has no tables, the env is wrapped, or an option is out of range.
    """
    game = game_of(env)
    env = env if isinstance(env, MarkovGameEnv) else parallel_env(game, observation="index")
    game.spec.require_finite("V-learning", ", or use solve_lp")
    tables_of(game, "V-learning's certificate")
    episodes, seed = (
        whole_number(episodes, "episodes", least=1),
        whole_number(seed, "seed", least=0),
    )
    trainer = _VLearning(env, episodes, seed)
    return train(
        game, "v_learning", trainer, target_gap, progress, callback, episodes=episodes, seed=seed
    )


class _VLearning:
    def __init__(self, env: Any, episodes: int, seed: int) -> None:
        spec = env.game.spec
        require_room(spec.policy_shapes)
        self._env, self._seed, self._visits = env, seed, _Visits(spec, episodes)
        self._agents = [
            VLearner(seat, bounds, stream(seed, "v-learning", seat.player))
            for seat, bounds in zip(seats_of(spec), spec.payoff_bounds, strict=True)
        ]
        self._episodes = self._steps = 0

    def play_until(self, episodes: int) -> int:
        for episode in range(self._episodes, episodes):
            self._play(episode)
        self._episodes = episodes
        return self._steps

    def policy(self) -> VisitPolicy:
        return self._visits.policy()

    def _play(self, episode: int) -> None:
        env, agents, names = self._env, self._agents, self._env.possible_agents
        info = env.reset(seed=None if episode else self._seed)[1][names[0]]
        while env.agents:
            h, state = info["step"], info["state"]
            self._visits.add(episode, h, state, agents)
            actions = {name: own.act(h, state) for name, own in zip(names, agents, strict=True)}
            _, rewards, _, _, infos = env.step(actions)
            info, self._steps = infos[names[0]], self._steps + 1
            successor = info["state"] if env.agents else None
            for name, agent in zip(names, agents, strict=True):
                agent.learn(h, state, actions[name], rewards[name], successor)


class _Visits:
    """Where each episode went and how each player mixed there, which is the output policy."""

    def __init__(self, spec: GameSpec, episodes: int) -> None:
        shape = (spec.steps, episodes)
        needed = 8 * spec.steps * episodes * (3 * sum(spec.action_counts) + 12)
        require_memory(needed, "The record of these episodes", "Play fewer.")
        self._spec = spec
        self._states = np.full(shape, -1)
        self._played = [np.empty((*shape, count)) for count in spec.action_counts]

    def add(self, episode: int, h: int, state: int, agents: Sequence[VLearner]) -> None:
        self._states[h, episode] = state
        for played, agent in zip(self._played, agents, strict=True):
            played[h, episode] = agent.policy[h, state]

    def policy(self) -> VisitPolicy:
        episodes = [np.flatnonzero(states >= 0) for states in self._states]
        states = [self._states[h, when] for h, when in enumerate(episodes)]
        played = [[own[h, when] for own in self._played] for h, when in enumerate(episodes)]
        return VisitPolicy(self._spec, episodes, states, played)
