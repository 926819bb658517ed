"""`rollout` for a user's agents, in any env."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import ArrayLike

from markov_ce._support.progress import Bar
from markov_ce.evaluation.episodes import Rollout, Trajectories, skipped_steps
from markov_ce.play.arena import Arena, Episode
from markov_ce.play.length import game_spec_of, player_names, prepared_discounts
from markov_ce.play.match import Match
from markov_ce.play.returns import (
    env_seeds,
    play_episodes,
    require_room,
    seeds_in_time,
)
from markov_ce.play.setup import require_agents


def rollout_of_agents(
    arena: Arena,
    *,
    episodes: int,
    seed: int,
    discount: ArrayLike | None,
    max_cycles: int | None,
    keeps_trajectories: bool,
    deadline: float,
    show: Bar,
) -> Rollout:
    """No episode begins after the `deadline`, and each that has begun is finished."""
    match = arena.first
    require_agents(match)
    discounts = prepared_discounts(arena, discount, max_cycles)
    require_room(episodes * len(discounts) * (1 + match.max_cycles if keeps_trajectories else 1))
    recorder = _Recorder(arena, episodes) if keeps_trajectories else None

    def to_play() -> Iterator[Episode]:
        seeds = seeds_in_time(env_seeds(seed, episodes), lambda begun: deadline)
        for begun, env_seed in enumerate(seeds):
            show(begun / episodes, f"Playing {episodes:,} episodes")
            yield Episode(env_seed, {})

    def finished(number: int, match: Match) -> None:
        if recorder is not None:
            recorder.keep(number, match)

    played = play_episodes(arena, discounts, to_play(), episodes, finished)
    count = len(played.values)
    return Rollout(
        players=player_names(match),
        returns=played.values,
        trajectories=None if recorder is None else recorder.trajectories.first(count),
        cut_errors=played.cut_errors,
        stop_reason="finished" if count == episodes else "time_limit",
        _spec=None if recorder is None else game_spec_of(match),
    )


class _Recorder:
    """Follows the states and the actions in each of an arena's matches, in one of our envs."""

    def __init__(self, arena: Arena, episodes: int) -> None:
        match = arena.first
        if game_spec_of(match) is None:
            raise ValueError(
                "Trajectories hold a game's indices of states and actions, which this env lacks. "
                "Play in parallel_env(game) or indexed_env(env, game), or leave them out."
            )
        self.trajectories = Trajectories.blank(episodes, match.max_cycles, len(match.names))
        # By match: each state of its episode so far, with the joint action that led there.
        self._visits: dict[Match, list[tuple[int, list[int]]]] = {}
        arena.watch(self._note)

    def keep(self, episode: int, match: Match) -> None:
        """Record the match's episode, which is over."""
        visits = self._visits[match]
        for step, rewards in enumerate(match.paid):
            next_state, joint = visits[step + 1]
            self.trajectories.add(
                episode,
                step,
                states=visits[step][0],
                actions=joint,
                rewards=rewards,
                next_states=next_state,
            )

    def _note(self, match: Match) -> None:
        driver = match.driver
        bare_env: Any = match.game_env
        step, state = bare_env.position(driver.infos[match.names[0]])
        if step != driver.step:
            raise skipped_steps(driver.step - 1, step)
        if step == 0:
            self._visits[match] = []
        self._visits[match].append((state, bare_env.played))
