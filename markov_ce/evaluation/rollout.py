"""Estimating a policy's values by playing it.

Player `i`'s return in an episode is `Σ_h γ_i^h r_{i,h}`, and its value is estimated by the mean
return. Episodes are played one at a time in an env, through its driver, or many at once by sampling
from a game's tables. Agents are handed on to `agents_rollout`.
"""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pettingzoo import AECEnv

from markov_ce._support.arrays import Ints
from markov_ce._support.checks import seconds_of, whole_number
from markov_ce._support.compiling import work_clock
from markov_ce._support.memory import require_memory
from markov_ce._support.progress import Bar, task_bar
from markov_ce._support.seeds import stream
from markov_ce.envs.any_game import underlying
from markov_ce.envs.drivers import driver_of
from markov_ce.envs.drivers.openspiel_agents import SpielPolicy
from markov_ce.envs.game_env import GameEnv
from markov_ce.envs.parallel import any_game_of, parallel_env
from markov_ce.envs.periods import cut_errors, episode_length
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.evaluation.agents_rollout import rollout_of_agents
from markov_ce.evaluation.episodes import Rollout, Trajectories, skipped_steps
from markov_ce.play.agents import Player
from markov_ce.play.returns import BYTES_PER_RETURN, LEAST_EPISODES, env_seeds
from markov_ce.play.setup import arena_in, envs_from
from markov_ce.policies.playing import playable
from markov_ce.policies.protocol import PlaysMany, Policy, observers

# From the tables, a batch has enough episodes to draw this many actions at each step.
_ACTIONS_PER_BATCH = 2**18
_LEAST_EPISODES_PER_BATCH = 2048


def rollout(
    env: Any,
    policy: Policy | Mapping[Any, Player],
    *,
    episodes: int = 10_000,
    seed: int = 0,
    trajectories: bool = False,
    copies: int = 1,
    discount: ArrayLike | None = None,
    max_cycles: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Rollout:
    """Play a policy or agents, and estimate their values. The same seed gives the same returns.

    Parameters
    ----------
    env
        For agents, any env that `audit` takes. For a policy, an env from `parallel_env` or
        `indexed_env`, which is played through its `reset` and `step`, in any wrappers that keep its
        agents, actions and infos. Or a *game*, in which a policy is played from the tables, many
        episodes at once, which has the same distribution and is far faster. Or a function that
        makes any of those.
    policy
        A dict of agents, as in `audit`, or any `Policy`. One of your own class is always played
        through the env. In a `PartiallyObservableGame`, one from `tabulate` or `solve_nash`.
    episodes
        How many to play.
    seed
        For the env and for the policy's draws. Your own agents have their own seeds.
    trajectories
        Keep every state, action and reward. Only our own envs and `indexed_env` have those.
    copies, discount
        For agents, as in `audit`. A policy needs no copies, and is discounted as its game is.
    max_cycles
        Where to cut an infinite-horizon game's episodes. The default is the env's own. For agents
        it is as in `audit`.
    time_limit
        In seconds. At the limit, the result has the episodes that were finished, and its
        `stop_reason` is "time_limit". From the tables, episodes finish in large batches. Agents
        finish the episodes that they have begun, and at least two.
    progress
        Show a progress bar on standard error. By default a long rollout does so on a terminal.

    Returns
    -------
    Rollout
        The `returns` `[episodes, n]`, with their `mean` and `stderr`, each `[n]`.

    Raises
    ------
    ValueError
        If the policy does not fit the game, an agent fails, an option is out of range, an indexed
        env reaches a state that the game lacks, or a wrapper skips steps that matter.
    TimeoutError
        If the time limit comes before a policy has finished two episodes.
    """
    deadline = work_clock() + seconds_of(time_limit)
    episodes = whole_number(episodes, "episodes", least=1)
    seed = whole_number(seed, "seed", least=0)
    copies = whole_number(copies, "copies", least=1)
    with task_bar(progress, f"Playing {episodes:,} episodes") as show:
        options: dict[str, Any] = {
            "episodes": episodes,
            "seed": seed,
            "max_cycles": max_cycles,
            "keeps_trajectories": bool(trajectories),
            "deadline": deadline,
            "show": show,
        }
        if isinstance(policy, Collection | SpielPolicy):
            with arena_in(
                env,
                policy,
                copies=copies,
                discount=discount,
                max_cycles=max_cycles,
                caller="rollout",
            ) as arena:
                return rollout_of_agents(arena, discount=discount, **options)
        if discount is not None:
            raise ValueError(
                "A policy is discounted as its game is. Use game.replace(discount=...)."
            )
        with envs_from(env, 1) as [made]:
            return _rollout_of_policy(made, policy, **options)


def _rollout_of_policy(
    env: Any,
    policy: Policy,
    *,
    episodes: int,
    seed: int,
    max_cycles: int | None,
    keeps_trajectories: bool,
    deadline: float,
    show: Bar,
) -> Rollout:
    if isinstance(env, AECEnv):
        raise ValueError(
            "A policy plays in a parallel env, not an AEC one. Give parallel_env(game). In an env "
            "of your own, play solution.agents(env), or give indexed_env(env, game)."
        )
    is_env = isinstance(getattr(env, "unwrapped", None), GameEnv)
    given = env.unwrapped.game if is_env else any_game_of(env)
    game = underlying(given)
    spec = game.spec
    steps = _episode_steps(spec, max_cycles, env.unwrapped.max_cycles if is_env else math.inf)
    policy = playable(policy, given)

    tally = _Tally(spec, episodes, steps, keeps_trajectories=keeps_trajectories)
    if is_env:
        _play_in_env(env, policy, tally, seed=seed, deadline=deadline, show=show)
    elif isinstance(policy, PlaysMany):
        _play_from_tables(game, policy, tally, seed=seed, deadline=deadline, show=show)
    else:
        own_env = parallel_env(game, observation="index", max_cycles=steps)
        _play_in_env(own_env, policy, tally, seed=seed, deadline=deadline, show=show)
    return tally.result()


def _episode_steps(spec: GameSpec, max_cycles: int | None, env_max_cycles: float) -> int:
    """The most steps in an episode. An env's own limit, if it has one, cannot be changed here."""
    if max_cycles is not None:
        whole_number(max_cycles, "max_cycles", least=1)
    steps = episode_length(spec, max_cycles or env_max_cycles)
    if env_max_cycles < math.inf and episode_length(spec, env_max_cycles) != steps:
        raise ValueError("An env is cut at its own max_cycles. Give that to parallel_env instead.")
    return steps


class _Tally:
    """Room for a rollout of so many `episodes` of at most `steps` steps, which play fills in.

    The first `finished` episodes are complete. `earliest_cut` is the fewest steps after which one
    was cut short, which is less than `steps` if a user's env has a time limit of its own.
    """

    def __init__(
        self, spec: GameSpec, episodes: int, steps: int, *, keeps_trajectories: bool
    ) -> None:
        entries = episodes * spec.num_players * (1 + steps if keeps_trajectories else 1)
        require_memory(BYTES_PER_RETURN * entries, "This rollout", "Play fewer episodes.")
        self.spec = spec
        self.episodes = episodes
        self.steps = steps
        self.finished = 0
        self.earliest_cut = steps
        self.returns = np.zeros((episodes, spec.num_players))
        self.trajectories: Trajectories | None = None
        if keeps_trajectories:
            self.trajectories = Trajectories.blank(episodes, steps, spec.num_players)

    def result(self) -> Rollout:
        """The finished episodes."""
        finished = self.finished
        is_complete = finished == self.episodes
        if not is_complete and finished < LEAST_EPISODES:
            raise TimeoutError("rollout had no result yet at its time limit. Raise time_limit.")
        return Rollout(
            players=self.spec.labels.players,
            returns=self.returns[:finished],
            trajectories=None if self.trajectories is None else self.trajectories.first(finished),
            cut_errors=cut_errors(self.spec, self.earliest_cut),
            stop_reason="finished" if is_complete else "time_limit",
            _spec=None if self.trajectories is None else self.spec,
        )


def _play_in_env(
    env: Any, policy: Policy, tally: _Tally, *, seed: int, deadline: float, show: Bar
) -> None:
    """Fill the tally one episode at a time, until `deadline` on the work clock."""
    env_play = _EnvPlay(env, policy, tally, seed)
    text = f"Playing {tally.episodes:,} episodes"
    for episode, env_seed in enumerate(env_seeds(seed, tally.episodes)):
        returns = env_play.play(episode, env_seed, deadline)
        if returns is None:
            return
        tally.returns[episode] = returns
        tally.finished += 1
        show(tally.finished / tally.episodes, text)


class _EnvPlay:
    """A policy's actors in a `GameEnv`, perhaps wrapped, which gives the step and the state."""

    def __init__(self, env: Any, policy: Policy, tally: _Tally, seed: int) -> None:
        self._driver = driver_of(env, "rollout", movers_only=True)
        self._bare_env = env.unwrapped
        self._tally = tally
        self._discounts = tally.spec.discounts.tolist()
        self._actors = [policy.actor(player, seed) for player in range(tally.spec.num_players)]
        # The actors with a memory, who must be told each joint action.
        self._observers = observers(self._actors)
        self._needs_each_step = (
            min(self._discounts) < 1 or tally.trajectories is not None or bool(self._observers)
        )

    def play(self, episode: int, seed: int, deadline: float) -> list[float] | None:
        """Each player's return in one episode, or None if the deadline comes before its end."""
        driver = self._driver
        tally = self._tally
        first_agent = driver.agents[0]  # Every agent's info has the same step and state.
        driver.reset(seed)
        for actor in self._actors:
            actor.reset()
        returns = [0.0] * len(self._actors)
        step = 0  # The game's, which runs ahead of the driver's if a wrapper skips frames.
        _, state = self._bare_env.position(driver.infos[first_agent])
        while not driver.over and step < tally.steps:
            if deadline < math.inf and work_clock() >= deadline:
                return None
            joint = [actor.act(step, state) for actor in self._actors]
            rewards = driver.play(joint)
            next_step, next_state = self._bare_env.position(driver.infos[first_agent])
            if next_step != step + 1 and self._needs_each_step:
                raise skipped_steps(step, next_step)

            for observer in self._observers:
                observer.observe(self._bare_env.played)
            for player, discount in enumerate(self._discounts):
                returns[player] += discount**step * rewards[player]
            if tally.trajectories is not None:
                tally.trajectories.add(
                    episode,
                    step,
                    states=state,
                    actions=joint,
                    rewards=rewards,
                    next_states=next_state,
                )
            step = next_step
            state = next_state
        if driver.truncated:
            tally.earliest_cut = min(tally.earliest_cut, step)
        return returns


def _play_from_tables(
    game: MarkovGame, policy: PlaysMany, tally: _Tally, *, seed: int, deadline: float, show: Bar
) -> None:
    """Fill the tally a batch of episodes at a time, until `deadline` on the work clock."""
    spec = game.spec
    env_rng = stream(seed, "env")
    policy_rng = stream(seed, "many episodes")
    batch_size = max(_ACTIONS_PER_BATCH // spec.num_players, _LEAST_EPISODES_PER_BATCH)
    text = f"Playing {tally.episodes:,} episodes"
    for start in range(0, tally.episodes, batch_size):
        returns = tally.returns[start : start + batch_size]
        count = len(returns)
        act = policy.play_many(count, policy_rng)
        states: Ints = env_rng.choice(spec.num_states, count, p=spec.initial)
        is_live = np.ones(count, bool)
        for step in range(tally.steps):
            if work_clock() >= deadline:
                return
            # An episode that is over stays in its terminal state, which pays nothing.
            actions = act(step, states)
            next_states, rewards = game.sample(step, states, actions, env_rng)
            returns += rewards * spec.discounts**step
            if tally.trajectories is not None:
                tally.trajectories.add(
                    start + np.flatnonzero(is_live),
                    step,
                    states=states[is_live],
                    actions=actions[is_live],
                    rewards=rewards[is_live],
                    next_states=next_states[is_live],
                )
            show((start + count * (step + 1) / tally.steps) / tally.episodes, text)
            states = next_states
            is_live = ~spec.terminal[states]
            if not is_live.any():
                break
        tally.finished += count
