"""Seating a game's players in batches, and gathering what the batches give."""

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.agents.batch import AgentBatch, require_independent, require_room
from markov_ce.agents.learners.protocol import Learner, starts_many
from markov_ce.envs.protocol import MarkovGame, answers_many
from markov_ce.envs.spec import GameSpec
from markov_ce.oracles.batch import batch_oracles
from markov_ce.oracles.player import player_oracles
from markov_ce.oracles.protocol import BatchOracle, Oracle, Seat, Seats
from markov_ce.oracles.rounds import seats_of

# A batch has up to this many steps and states. That repays its Python calls, and its arrays still
# fit in the processor's cache.
_CELLS = 2**14


def query_size(game: MarkovGame) -> int:
    """About how many rewards one call of an oracle reads."""
    players = min(game.spec.num_players // 2, _CELLS) if answers_many(game) else 1
    return game.spec.query_size * players


def seat_agents(
    game: MarkovGame,
    spec: GameSpec,
    given: Sequence[Oracle] | None,
    learners: Sequence[Learner],
    seed: int | None,
    threads: int,
) -> list[AgentBatch]:
    """Like players share a batch if the game and their learner allow it. Others play alone."""
    require_room(spec.policy_shapes)
    oracles: Sequence[BatchOracle]
    if given is None and answers_many(game):
        batches = _batches(seats_of(spec), learners, threads)
        oracles = batch_oracles(game, batches)
    else:
        alone: Sequence[Oracle] = given or list(player_oracles(spec, game.marginals).values())
        oracles, batches = alone, [Seats([oracle.seat]) for oracle in alone]
    agents = [
        AgentBatch(oracles[k], seats, learners[seats[0].player], seed)
        for k, seats in enumerate(batches)
    ]
    require_independent(agents)
    return agents


def _batches(seats: Sequence[Seat], learners: Sequence[Learner], threads: int) -> list[Seats]:
    """Each kind of player is cut into batches that the threads can share evenly."""
    alike: dict[Hashable, list[Seat]] = {}
    for seat, learner in zip(seats, learners, strict=True):
        kind = learner if starts_many(learner) and isinstance(learner, Hashable) else seat.player
        alike.setdefault(kind, []).append(seat)
    batches: list[Seats] = []
    for like in alike.values():
        count = threads * math.ceil(len(like) * math.prod(like[0].shape[:2]) / (_CELLS * threads))
        size = math.ceil(len(like) / count)
        batches += [Seats(like[start : start + size]) for start in range(0, len(like), size)]
    return batches


def gathered(batches: Sequence[Seats], parts: Iterable[Floats]) -> Floats:
    """One array `[m, ...]` a batch, as `[n, ...]` in the order of the players."""
    stacked = np.concatenate(list(parts))
    if len(batches) == 1:
        return stacked
    ordered = np.empty_like(stacked)
    ordered[np.concatenate([seats.players for seats in batches])] = stacked
    return ordered
