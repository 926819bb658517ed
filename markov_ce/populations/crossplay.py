"""Who beats whom: the value of every combination of the players' members."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import seconds_of, whole_number
from markov_ce._support.compiling import work_clock
from markov_ce._support.progress import task_bar
from markov_ce.envs.parallel import is_bare_env
from markov_ce.envs.provenance import Provenance, provenance_of
from markov_ce.play.length import paying_spec, player_names, prepared_discounts
from markov_ce.play.match import Match
from markov_ce.play.returns import env_seeds, means_of, require_room, standard_errors_of
from markov_ce.populations.exact.cells import exact_values
from markov_ce.populations.members import Populations
from markov_ce.populations.sampling import Cell, Setting, play_here, play_on
from markov_ce.populations.table import Crossplay


def crossplay(
    env: Any,
    populations: Mapping[Any, Any],
    *,
    episodes: int = 1_000,
    copies: int = 1,
    discount: ArrayLike | None = None,
    max_cycles: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Crossplay:
    """Play each of one player's agents with each of the others', all on the same env seeds.

    If `env` is a game or its bare env, and all the members are policies, the values are worked out
    from the tables. The few combinations that cannot be are played, and `exact` says which it was.

    Parameters
    ----------
    env
        Any env that `audit` takes, a `PartiallyObservableGame` too, or a function that makes one.
    populations
        A dict of each agent's name to its *members*: a dict of names to agents, or a list. In our
        own envs a member may be a policy, of which that player's part is played. Players who have
        the same policy in a cell share its mediator, and different policies draw independently.
        An agent with a memory that several players have is copied for each.
    episodes
        How many each cell plays.
    copies, discount, max_cycles
        As in `audit`.
    seed
        The same seed gives the same table, if the agents are seeded too.
    time_limit
        In seconds. At the limit, the table has the episodes that every cell has played.
    executor
        Any `concurrent.futures` executor, which gets a task for each cell. The env and the members
        are pickled for it. The default is to play here.
    progress
        Show a progress bar on standard error. By default long work does so on a terminal.

    Returns
    -------
    Crossplay
        The `values` and their `stderr`, each `[k_1, ..., k_n, n]`, and the one-shot `game`.

    Raises
    ------
    ValueError
        If a player has no members, a member does not fit or fails, or an option is out of range.
    TimeoutError
        If the time limit comes before an exact table is finished.
    """
    deadline = work_clock() + seconds_of(time_limit)
    episodes = whole_number(episodes, "episodes", least=1)
    seed = whole_number(seed, "seed", least=0)
    if not (executor is None or hasattr(executor, "submit")):
        raise ValueError(f"executor must be one of concurrent.futures, not {executor!r}.")
    setting = Setting(env, copies, discount, max_cycles)
    with setting.arena() as arena, task_bar(progress, "Cross-play") as show:
        match = arena.first
        discounts = prepared_discounts(arena, discount, max_cycles)
        players = player_names(match)
        read = Populations.read(populations, match.driver.given, match.names, players)
        shape = (*read.shape, len(players))
        require_room(math.prod(shape))

        values = None
        if read.are_all_policies and _tables_can_answer(match, discounts, max_cycles):
            game = match.driver.env.game
            values = exact_values(game, list(read.cells()), deadline, executor, show)
        if values is not None:
            return Crossplay(
                players=players,
                members=read.labels,
                values=np.reshape(values, shape),
                stderr=np.zeros(shape),
                returns=None,
                cut_errors=np.zeros(len(players)),
                stop_reason="finished",
                _source=_source_of(match),
            )

        require_room(math.prod(shape) * episodes)
        agents = read.as_agents(match.driver.given, seed)
        cells = [
            Cell(dict(zip(match.names, members, strict=True)), labels)
            for members, labels in zip(agents.cells(), product(*read.labels), strict=True)
        ]
        seeds = env_seeds(seed, episodes)
        if executor is None:
            played = play_here(arena, discounts, cells, seeds, deadline, show)
        else:
            played = play_on(executor, setting, cells, seeds, deadline, show)
    returns = played.values.reshape(*read.shape, -1, len(players))
    return Crossplay(
        players=players,
        members=read.labels,
        values=means_of(returns),
        stderr=standard_errors_of(returns),
        returns=returns,
        cut_errors=played.cut_errors,
        stop_reason="finished" if returns.shape[-2] == episodes else "time_limit",
        _source=_source_of(match),
    )


def _tables_can_answer(match: Match, discounts: Floats, max_cycles: int | None) -> bool:
    """Whether the values that were asked for are those of the env's game."""
    env = match.driver.env
    if not is_bare_env(env):
        return False
    spec = env.game_spec
    is_cut = max_cycles is not None and max_cycles < spec.horizon
    return bool((discounts == spec.discounts).all()) and not is_cut


def _source_of(match: Match) -> Provenance:
    """What is said of the game that pays the returns. A user's own env needs no caveat."""
    if match.game_env is None or paying_spec(match.driver.env) is None:
        return Provenance()
    provenance = provenance_of(match.game_env.game)
    return Provenance(estimate=provenance.estimate, revealed=provenance.revealed)
