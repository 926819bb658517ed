"""V-learning: independent agents that learn from the env's `reset` and `step` alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce._support.memory import require_memory
from markov_ce._support.seeds import stream
from markov_ce.agents.batch import require_room
from markov_ce.agents.v_learner import VLearner
from markov_ce.envs.parallel import game_of, parallel_env
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import tables_of
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.oracles.rounds import seat_of
from markov_ce.policies.visits import VisitPolicy
from markov_ce.solvers.history import History
from markov_ce.solvers.progress import progress_bar
from markov_ce.solvers.solution import Certified, Solution, solution_of
from markov_ce.solvers.stopping import Callback, Limits, targets_of, warn_if_missed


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
    target_gap
        Stop at the first row within this, and warn if there is none. With None, all episodes are
        played, and `converged` refers to the default target.
    progress, callback
        As in `solve`, for each row of `history`.
    """
    game = game_of(env)
    env, spec = parallel_env(game, observation="index") if env is game else env, game.spec
    spec.require_finite("V-learning", ", or use solve_lp")
    tables_of(game, "V-learning's certificate")
    episodes, seed = (
        whole_number(episodes, "episodes", least=1),
        whole_number(seed, "seed", least=0),
    )
    targets = targets_of(spec, target_gap)
    limits = Limits(targets * (target_gap is not None), episodes, np.inf)
    seats = [seat_of(spec, player) for player in range(spec.num_players)]
    require_room(spec.policy_shapes)
    visits, history = _Visits(spec, episodes), History()
    agents = [
        VLearner(seat, bounds, stream(seed, "v-learning", seat.player))
        for seat, bounds in zip(seats, spec.payoff_bounds, strict=True)
    ]

    with progress_bar(progress, targets, episodes) as show:
        for episode in range(episodes):
            _play(env, agents, visits, episode, seed if episode == 0 else None)
            played = episode + 1
            if played.bit_count() == 1 or played == episodes:
                policy = visits.policy()
                evaluation = evaluate(game, policy, deviations=0)
                record = history.add(played, evaluation.gaps, evaluation.values)
                show(record)
                if reason := limits.reached(record, callback):
                    break

    assert reason is not None
    by_state = evaluation.state_values, evaluation.state_gaps
    found = Certified(policy, evaluation.values, evaluation.gaps, *by_state)
    solution = solution_of(
        game, "v_learning", found, targets, reason, history, episodes=episodes, seed=seed
    )
    if target_gap is not None:
        warn_if_missed(solution, "Raise episodes or target_gap, or use solve.")
    return solution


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


def _play(
    env: Any, agents: Sequence[VLearner], visits: _Visits, episode: int, seed: int | None
) -> None:
    names = env.possible_agents
    info = env.reset(seed=seed)[1][names[0]]
    while env.agents:
        h, state = info["step"], info["state"]
        visits.add(episode, h, state, agents)
        actions = {name: agent.act(h, state) for name, agent in zip(names, agents, strict=True)}
        _, rewards, _, _, infos = env.step(actions)
        info = infos[names[0]]
        successor = info["state"] if env.agents else None
        for name, agent in zip(names, agents, strict=True):
            agent.learn(h, state, actions[name], rewards[name], successor)
