"""Algorithm 1: independent agents, each on its own oracle, until all are certified."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markov_ce._support.threads import spread, thread_pool, threads_for
from markov_ce.agents.agent import Agent, require_independent, require_room
from markov_ce.agents.certificate import Certificate
from markov_ce.agents.learners.log_barrier import LogBarrier
from markov_ce.agents.learners.protocol import Learner, one_each
from markov_ce.envs.parallel import game_of
from markov_ce.envs.periods import periodic
from markov_ce.oracles.player import player_oracles
from markov_ce.oracles.protocol import Oracle
from markov_ce.oracles.rounds import seat_of
from markov_ce.policies.iterates import Recorder
from markov_ce.policies.mixture import MixturePolicy
from markov_ce.solvers.audit import Audit, seated
from markov_ce.solvers.history import History
from markov_ce.solvers.progress import progress_bar
from markov_ce.solvers.solution import Solution
from markov_ce.solvers.stopping import (
    Callback,
    Limits,
    TargetGap,
    require_period_fits,
    targets_of,
    warn_if_missed,
)

_ADAPTIVE = LogBarrier()
_ADVICE = (
    "Raise max_iterations or target_gap. PredictiveRegretMatching() usually needs fewer "
    "iterations, and solve_backward is faster still on a game with tables."
)


def solve(
    game_or_env: Any,
    *,
    target_gap: TargetGap = None,
    max_iterations: int | None = None,
    learner: Learner | Sequence[Learner] = _ADAPTIVE,
    seed: int | None = None,
    oracles: Mapping[str, Oracle] | None = None,
    keep_iterates: bool = True,
    memory_limit: float | None = None,
    threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> Solution[MixturePolicy]:
    """Learn a correlated equilibrium, and certify how close it is.

    In an endless game the policy starts again after as many steps as the target needs, and the
    gaps include all that could be gained later.

    Parameters
    ----------
    game_or_env
        A game, or its env from `parallel_env` with no wrappers.
    target_gap
        Stop when every player's gap is within this, in reward units. The default is 1% of the
        scale of each player's rewards. A missed target warns. 0 runs all of `max_iterations`.
        A list has one a player, and `math.inf` there leaves out a player who does not learn.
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
        Without them only the history grows, but the solution has no policy.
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
    targets = targets_of(game.spec, target_gap)
    given, spec = (
        (None, periodic(game.spec, targets)) if oracles is None else seated(oracles, game.spec)
    )
    limits = Limits.checked(spec, targets, max_iterations, memory_limit, keep_iterates)
    learners = one_each(learner, spec.num_players)
    if spec.endless:
        require_period_fits(spec, limits)
    require_room(seat_of(spec, player) for player in range(spec.num_players))
    history, iterates = History(), Recorder(spec)

    with (
        thread_pool(threads_for(spec.query_size, threads)),
        progress_bar(progress, limits.targets, limits.iterations) as show,
    ):
        seats = given or player_oracles(spec, game.marginals).values()
        agents = [Agent(*pair, seed=seed) for pair in zip(seats, learners, strict=True)]
        require_independent(agents)
        audit = None if oracles is None else Audit(game, spec)
        players: Sequence[Agent | Certificate] = agents if audit is None else audit.certificates
        for t in itertools.count(1):
            policies = tuple(spread(Agent.act, agents))
            spread(Agent.learn, agents)
            if audit is not None:
                audit.follow(t, policies)
            if keep_iterates:
                iterates.add(policies)
            record = history.add(t, [p.gap for p in players], [p.value for p in players])
            show(record)
            if reason := limits.reached(record, callback):
                break

    assert reason is not None
    solution: Solution[MixturePolicy] = Solution(
        game=game,
        method="solve",
        values=record.values,
        gaps=record.gaps,
        targets=limits.targets,
        state_values=np.stack([player.state_values for player in players]),
        state_gaps=np.stack([player.state_gaps for player in players]),
        stop_reason=reason,
        history=history.table(),
        _policy=MixturePolicy._solved(iterates.iterates(), spec) if keep_iterates else None,
    )
    warn_if_missed(solution, _ADVICE)
    return solution
