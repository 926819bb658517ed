"""Algorithm 1: independent agents, each on its own oracle, until all are certified."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numba
import numpy as np

from markov_ce._support.checks import whole_number
from markov_ce._support.threads import spread, thread_pool
from markov_ce.agents.agent import Agent, require_room
from markov_ce.agents.learners.log_barrier import LogBarrier
from markov_ce.agents.learners.protocol import Learner
from markov_ce.envs.parallel import game_of
from markov_ce.envs.spec import GameSpec
from markov_ce.oracles.player import make_oracles
from markov_ce.oracles.protocol import Oracle
from markov_ce.oracles.rounds import seat_of
from markov_ce.policies.mixture import MixturePolicy
from markov_ce.solvers.audit import Audit, seated
from markov_ce.solvers.history import Certified, History, Record
from markov_ce.solvers.progress import progress_bar
from markov_ce.solvers.solution import Solution
from markov_ce.solvers.stopping import Limits, warn_if_missed

_ADAPTIVE = LogBarrier()

# With fewer pairs of a state and a joint action, threads lose more to the GIL than they gain.
_ROWS_WORTH_THREADS = 8_000


def solve(
    game_or_env: Any,
    *,
    target_gap: float | None = None,
    max_iterations: int | None = None,
    learner: Learner | Sequence[Learner] = _ADAPTIVE,
    seed: int | None = None,
    oracles: Mapping[str, Oracle] | None = None,
    keep_iterates: bool = True,
    memory_limit: float | None = None,
    threads: int | None = None,
    progress: bool = False,
    callback: Callable[[Record], object] | None = None,
) -> Solution[MixturePolicy]:
    """Learn a correlated equilibrium, and certify how close it is.

    Parameters
    ----------
    game_or_env
        A game, or its env from `parallel_env` with no wrappers.
    target_gap
        Stop when every player's gap is within this, in reward units. The default is 1% of the
        scale of each player's rewards. A missed target warns. 0 runs all of `max_iterations`.
    max_iterations
        The default is 20,000.
    learner
        One learner, or one a player.
    seed
        None gives the paper's run, with no randomness. A number perturbs each learner's first
        prediction, which lets the players of a symmetric game part ways.
    oracles
        Unused oracles for the agents, keyed as `make_oracles` keys them. The solution's values
        and gaps then come from exact oracles that follow the run.
    keep_iterates
        Without them memory does not grow, but the solution has no policy.
    memory_limit
        Stop before the iterates pass this many bytes. The default is 4 GB, or half the free
        memory if that is less.
    threads
        The default is all cores for a game large enough to gain. Results do not depend on it.
    progress
        Show a progress bar on standard error.
    callback
        Called after each iteration with its row of `history`. Return True to stop.
    """
    game = game_of(game_or_env)
    spec = game.spec
    limits = Limits.checked(spec, target_gap, max_iterations, memory_limit, keep_iterates)
    learners = _one_each(learner, spec.num_players)
    require_room(seat_of(spec, player) for player in range(spec.num_players))
    history, iterates = History(), []

    with (
        thread_pool(_thread_count(threads, spec)),
        progress_bar(progress, limits.targets, limits.iterations) as show,
    ):
        seats = seated(make_oracles(game) if oracles is None else oracles, spec)
        agents = [Agent(*pair, seed=seed) for pair in zip(seats, learners, strict=True)]
        audit = None if oracles is None else Audit(game)
        players: Sequence[Certified] = agents if audit is None else audit.certificates
        for t in itertools.count(1):
            policies = tuple(spread(Agent.act, agents))
            spread(Agent.learn, agents)
            if audit is not None:
                audit.follow(t, policies)
            if keep_iterates:
                iterates.append(policies)
            record = history.add(t, players)
            show(record)
            asked_to_stop = callback is not None and callback(record)
            reason = limits.reached(record)
            if reason or asked_to_stop:
                break

    solution: Solution[MixturePolicy] = Solution(
        game=game,
        values=record.values,
        gaps=record.gaps,
        targets=limits.targets,
        state_values=np.stack([player.state_values for player in players]),
        state_gaps=np.stack([player.state_gaps for player in players]),
        stop_reason=reason or "callback",
        history=history.table(),
        _policy=MixturePolicy._solved(iterates, spec) if keep_iterates else None,
    )
    warn_if_missed(solution)
    return solution


def _one_each(learner: Learner | Sequence[Learner], players: int) -> Sequence[Learner]:
    if not isinstance(learner, Sequence) or isinstance(learner, str):
        return [learner] * players
    if len(learner) != players:
        raise ValueError(
            f"learner has {len(learner)} entries. Give one learner, or {players}, one a player."
        )
    return learner


def _thread_count(threads: int | None, spec: GameSpec) -> int:
    if threads is not None:
        return whole_number(threads, "threads", least=1)
    rows = spec.num_states * math.prod(spec.action_counts)
    return numba.config.NUMBA_NUM_THREADS if rows >= _ROWS_WORTH_THREADS else 1
