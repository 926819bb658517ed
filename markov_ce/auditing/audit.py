"""Are these agents in equilibrium? The steps of an audit, in order.

The agents play fresh episodes. Then each audited player in turn learns a response to the others,
which plays the same seeds. A player's gap is the most that any deviation gains, so a lower
confidence bound on its response's gain is one on the gap. The risk `1 − confidence` is split evenly
among the players, by Bonferroni's inequality.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import real_array, real_number, seconds_of, whole_number
from markov_ce._support.compiling import work_clock
from markov_ce._support.progress import task_bar
from markov_ce._support.seeds import stream
from markov_ce.auditing.cuts import Allowance, FixedAllowance, set_default_cut
from markov_ce.auditing.known_rewards import known_return_ranges
from markov_ce.auditing.measuring import Measurement
from markov_ce.auditing.practice import Practice
from markov_ce.auditing.responders import Responder, Trainer, default_trainer, users_response
from markov_ce.auditing.response import Change, TableResponse
from markov_ce.auditing.result import Audit
from markov_ce.play.agent_seat import NoMoveError
from markov_ce.play.agents import Player
from markov_ce.play.arena import SEED_LIMIT, Arena
from markov_ce.play.length import discounts_of
from markov_ce.play.match import Match
from markov_ce.play.returns import LEAST_EPISODES
from markov_ce.play.setup import arena_in, require_agents
from markov_ce.policies.protocol import Policy

# How many of a response's commonest changes are reported.
_REPORTED_CHANGES = 3
# The most of a time limit that goes to choosing the responders.
_PROBING_SHARE = 0.1


def audit(
    env: Any,
    agents: Mapping[Any, Player] | Policy,
    *,
    steps: int = 200_000,
    episodes: int = 2_000,
    copies: int = 1,
    discount: ArrayLike | None = None,
    max_cycles: int | None = None,
    players: Iterable[Any] | None = None,
    responder: Responder | None = None,
    confidence: float = 0.95,
    return_range: ArrayLike | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Audit:
    """Search for a gainful deviation by each player, and bound the agents' gaps from below.

    A bound above 0 shows the agents exploitable, at the given confidence. Finding no gain says
    nothing of equilibrium, since a better responder may find one.

    Parameters
    ----------
    env
        A parallel env, a turn-based (AEC) one, a Gymnasium env with a tuple of action spaces, a
        `pyspiel.Game` or one of our games. It is reset and stepped, and never copied or closed. In
        a turn-based env a step is one move. A player of a `PartiallyObservableGame` is not asked
        while it is waiting. Or a function that makes any of those. Its envs are closed at the end.
    agents
        A dict of each agent's name to a function `agent(observation, info)` that gives an action.
        One with a memory also has `reset()`, which is called before each episode. Or a `Policy`,
        for a game or its bare env: a player who deviates then hears its own recommendation. In an
        OpenSpiel game the agents are `player_0` and so on, and an OpenSpiel `Policy` may stand for
        all of them, or for one in the dict.
    steps
        The env steps that each player's responder learns for.
    episodes
        How many fresh ones measure the agents, and then each response.
    copies
        How many episodes to play side by side, each in an env of its own. An agent that has
        `batch(observations, infos)` and no memory is then asked once for all the copies in which it
        is to move: it gets two lists, and gives a list of actions. Agents with a memory are copied,
        all but their random generators. Unless `env` is a game or its bare env, it must be a
        function that makes one.
    discount
        One number from 0 to 1, or one a player. The default is 1, or for our envs the game's.
    max_cycles
        Where to cut an episode. The default is 1,000 steps, or sooner where a reward is discounted
        to 1e-4, and then the bounds allow for later rewards within the range of those seen. Our
        envs keep their own length, which for a game follows the discount.
    players
        The names or indices of those to audit. The default is all.
    responder
        `responder(seat, steps, seed)` learns in a `seat_env`, and gives an agent, which is then
        held to its masks as it was there. The default is a table over the player's own history. If
        its observations hardly repeat, or its actions are not `Discrete`, it is Stable-Baselines3's
        PPO, from the `trainers` extra.
    confidence
        The chance that all of `gaps_lower` hold together.
    return_range
        The least and the greatest that an episode can return, as one pair or one a player. With it
        the bounds hold for any rewards. It defaults to the known range of a game, of our own envs
        with no wrappers, or of an OpenSpiel game. Elsewhere the bounds are approximate without it,
        and assume that no large loss is too rare to come up.
    seed
        The same seed gives the same result, if the agents are seeded too.
    time_limit
        In seconds. Learning and measuring share it. A `responder` of your own is not stopped.
    progress
        Show a progress bar on standard error. By default a long audit does so on a terminal.

    Returns
    -------
    Audit
        With `values`, `gains` and `gaps_lower`, each `[n]`, and the `responses`.

    Raises
    ------
    ValueError
        If an option is out of range, an agent fails, a return is outside `return_range`, a mask
        does not fit its space, or PPO is needed and is missing or cannot take a player's spaces.
    TimeoutError
        If the time limit comes before two episodes are played.
    """
    deadline = work_clock() + seconds_of(time_limit)
    steps = whole_number(steps, "steps", least=1)
    episodes = whole_number(episodes, "episodes", least=LEAST_EPISODES)
    seed = whole_number(seed, "seed", least=0)
    if not 0 < real_number(confidence, "confidence", least=0) < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}.")
    if not (responder is None or callable(responder)):
        raise ValueError(f"responder must be a function (seat, steps, seed), not {responder!r}.")
    with (
        arena_in(
            env, agents, copies=copies, discount=discount, max_cycles=max_cycles, caller="audit"
        ) as arena,
        task_bar(progress, "Auditing") as show,
    ):
        match = arena.first
        require_agents(match)
        names = _audited_names(match, players)
        discounts = discounts_of(match, discount)
        allowance: Allowance = FixedAllowance(np.zeros(len(discounts)))
        if max_cycles is None:
            allowance = set_default_cut(arena, discounts)
        if return_range is None:
            return_ranges = known_return_ranges(match, discounts)
        else:
            return_ranges = _read_return_range(return_range, len(match.names))
        env_seeds = stream(seed, "fresh episodes").integers(SEED_LIMIT, size=episodes).tolist()
        measurement = Measurement(arena, discounts, env_seeds, return_ranges)

        responses = {}
        changes = {}
        was_hurried = False
        trainers = _trainers(arena, names, responder, seed, deadline)
        measurement.play_agents(deadline, len(names), steps)
        learning_share = steps / (steps + measurement.agent_steps)
        for done, name in enumerate(names):
            now = work_clock()
            seconds = (deadline - now) / (len(names) - done)
            practice = Practice(
                arena,
                name,
                discounts,
                rng=stream(seed, "responder", match.names.index(name)),
                steps=steps,
                deadline=now + seconds * learning_share,
                show=partial(_show_progress, show, names, done),
            )
            responses[name] = _learn(trainers[name], practice, measurement)
            changes[name] = _measure(responses[name], name, measurement, now + seconds)
            was_hurried |= practice.was_hurried

    values = measurement.values()
    gains = measurement.gains()
    gain_bounds = measurement.gain_bounds(risk=(1 - confidence) / len(names))
    was_hurried |= measurement.episodes < episodes
    return Audit(
        players=tuple(match.names),
        values=values.means,
        stderr=values.errors,
        gains=gains.means,
        gains_stderr=gains.errors,
        gaps_lower=np.maximum(gain_bounds - allowance.amounts(), 0.0),
        confidence=confidence,
        approximate=return_ranges is None,
        responses=responses,
        changes=changes,
        stop_reason="time_limit" if was_hurried else "solved",
        episodes=measurement.episodes,
        cut_at=measurement.cut_at,
        never_moved=measurement.never_moved,
        truncated_before_reward=measurement.truncated_before_reward,
    )


def _audited_names(match: Match, players: Any) -> list[Any]:
    if players is None:
        return match.names
    is_one = isinstance(players, str) or not isinstance(players, Iterable)
    listed = [players] if is_one else players
    names = list(dict.fromkeys(map(match.name_of, listed)))
    if not names:
        raise ValueError("players is empty. Give at least one name, or None for all.")
    return names


def _read_return_range(return_range: ArrayLike, players: int) -> Floats:
    """Each player's least and greatest return, `[n, 2]`."""
    given = real_array(return_range, "return_range").astype(np.float64)
    is_shaped = given.shape in ((2,), (players, 2))
    if not (is_shaped and np.isfinite(given).all() and (np.diff(given) >= 0).all()):
        raise ValueError(
            f"return_range is {return_range!r}. It must be the least and the greatest return, both "
            f"finite: one pair, or one for each of the {players} players."
        )
    return np.full((players, 2), given)


def _trainers(
    arena: Arena, names: list[Any], responder: Responder | None, seed: int, deadline: float
) -> dict[Any, Trainer]:
    """All are chosen before any learning, so that a refusal comes at once."""
    if responder is not None:
        return dict.fromkeys(names, partial(users_response, responder))
    seconds_each = _PROBING_SHARE * (deadline - work_clock()) / len(names)
    trainers = {}
    for name in names:
        rng = stream(seed, "probe", arena.first.names.index(name))
        trainers[name] = default_trainer(arena, name, rng, work_clock() + seconds_each)
    return trainers


def _learn(trainer: Trainer, practice: Practice, measurement: Measurement) -> Player:
    """The player's response. One who never has a move keeps its agent, and the report says why."""
    try:
        return trainer(practice)
    except NoMoveError:
        if practice.name not in measurement.never_moved:
            raise
        return practice.agent


def _measure(
    response: Player, name: Any, measurement: Measurement, deadline: float
) -> list[Change]:
    """Play a response on the fresh episodes. If it is a table, give its commonest changes there."""
    if not isinstance(response, TableResponse):
        measurement.play_response(name, response, deadline)
        return []
    response.forget_changes()
    measurement.play_response(name, response, deadline)
    return response.commonest_changes(_REPORTED_CHANGES)


def _show_progress(
    show: Callable[[float, str], None], names: list[Any], done: int, share: float
) -> None:
    """`done` players are finished, and the next has spent this `share` of its practice."""
    show((done + share) / len(names), f"Auditing {names[done]}")
