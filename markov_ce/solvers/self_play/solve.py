"""Algorithm 1: independent agents, each on its own oracle, until all are certified."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.files import PathLike, as_path
from markov_ce._support.threads import spread, thread_pool, threads_for
from markov_ce.agents.batch import AgentBatch
from markov_ce.agents.learners.log_barrier import LogBarrier
from markov_ce.agents.learners.protocol import GivesAdvice, Learner, one_each
from markov_ce.envs.parallel import game_of
from markov_ce.envs.periods import periodic, tails
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import HasTables
from markov_ce.oracles.protocol import Oracle
from markov_ce.policies.mixture import MixturePolicy
from markov_ce.solvers.history import History
from markov_ce.solvers.progress import progress_bar
from markov_ce.solvers.self_play.batches import gathered, query_size, seat_agents
from markov_ce.solvers.self_play.checkpoints import run_store
from markov_ce.solvers.self_play.given_oracles import ExactCertificates, seated
from markov_ce.solvers.self_play.outlook import Outlook
from markov_ce.solvers.solution import Certified, Solution, solution_of
from markov_ce.solvers.stopping import (
    Callback,
    Limits,
    TargetGap,
    require_period_fits,
    targets_of,
    warn_if_missed,
)

_ADAPTIVE = LogBarrier()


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
    checkpoint: PathLike | None = None,
    resume: bool = False,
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
        prediction, so that the players of a symmetric game start differently.
    oracles
        Unused oracles for the agents, keyed as `make_oracles` keys them. The solution's values
        and gaps then come from exact oracles that follow the run.
    keep_iterates
        Without them only the history grows, but the solution has no policy.
    memory_limit
        Stop before the iterates pass this many bytes. The default is 4 GB, or half the free
        memory if that is less.
    checkpoint
        A folder to keep the run in. The iterates stream there, with no memory limit, and the
        policy reads them from there.
    resume
        Go on from the folder's last checkpoint, if it has one. The target and `max_iterations` may
        change. The numbers are those of an unbroken run.
    threads
        The default is all cores for a game large enough to gain. Results do not depend on it.
    progress
        Show a progress bar on standard error.
    callback
        Called after each iteration with its row of `history`. Return True to stop.

    Returns
    -------
    Solution
        Its policy is a `MixturePolicy`, and its `gaps` `[n]` are the agents' certificates.
        `history` has a row for each iteration.

    Raises
    ------
    ValueError
        If an option is out of range, the env is wrapped or foreign, the run cannot fit in memory,
        or the checkpoint folder is in use or holds another run.
    """
    game = game_of(game_or_env)
    targets = targets_of(game.spec, target_gap)
    given, spec = (
        (None, periodic(game.spec, targets)) if oracles is None else seated(oracles, game.spec)
    )
    folder = None if checkpoint is None else as_path(checkpoint, "checkpoint")
    in_memory = keep_iterates and folder is None
    limits = Limits.checked(spec, targets, max_iterations, memory_limit, in_memory)
    learners, history = one_each(learner, spec.num_players), History()
    if spec.endless:
        require_period_fits(spec, limits)
    threads = threads_for(query_size(game), threads)
    agents = seat_agents(game, spec, given, learners, seed, threads)
    batches = [agent.seats for agent in agents]
    exact = None if oracles is None else ExactCertificates(game, spec)
    certificates = [own.certificate for own in agents] if exact is None else exact.certificates
    settings: dict[str, Any] = {"learner": learner, "seed": seed, "oracles": oracles and "given"}

    faster = "solve_lp" if isinstance(game, HasTables) else "PredictiveRegretMatching()"
    outlook = Outlook(spec, limits, f"Use {faster}, or raise that limit or target_gap.")

    with (
        thread_pool(threads),
        run_store(
            spec, agents, folder, resume=resume, keep_iterates=bool(keep_iterates), **settings
        ) as store,
        progress_bar(progress, limits.targets, limits.iterations) as show,
    ):
        record = store.begin(history)
        reason = record and limits.reached(record, None)
        while not reason:
            policies = spread(AgentBatch.act, agents)
            spread(AgentBatch.learn, agents)
            t = agents[0].certificate.rounds
            if exact is not None:
                exact.follow(t, policies)
            gaps = gathered(batches, (own.gaps for own in certificates))
            record = history.add(t, gaps, gathered(batches, (own.values for own in certificates)))
            store.add(policies, record)
            show(record)
            outlook.follow(record)
            reason = limits.reached(record, callback)
        iterates = store.finish()

    assert record is not None
    found: Certified[Any] = Certified(
        iterates and MixturePolicy.solved(iterates, spec),
        record.values,
        record.gaps,
        gathered(batches, (own.state_values for own in certificates)),
        gathered(batches, (own.state_gaps for own in certificates)),
    )
    settings |= {"max_iterations": limits.iterations, "checkpoint": folder and str(folder)}
    solution = solution_of(game, "solve", found, targets, reason, history, **settings)
    warn_if_missed(solution, _advice(spec, targets, learners, solution.gaps))
    return solution


def _advice(spec: GameSpec, targets: Floats, learners: Sequence[Learner], gaps: Floats) -> str:
    worst = int(np.argmax(gaps - targets))
    if tails(spec)[worst] > targets[worst]:
        return "The tail after the period is more than that. Give the oracles a longer period."
    if isinstance(learner := learners[worst], GivesAdvice):
        return learner.advice
    return "Raise max_iterations or target_gap, or try solve_lp."
