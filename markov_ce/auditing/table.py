"""The default responder, which keeps a table over the player's own history.

It is model-based reinforcement learning in growing batches (Lange, Gabel and Riedmiller 2012). Each
round explores around the tables of the round before, and then plans new ones from all the moves so
far, one for each memory. Held-out play chooses among the last round's tables and the agent itself.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Ints
from markov_ce._support.compiling import work_clock
from markov_ce.auditing.exploring import Exploration, Style
from markov_ce.auditing.moves import FOLLOW, Grouping, Moves, groupings
from markov_ce.auditing.planning import best_choices
from markov_ce.auditing.practice import Practice
from markov_ce.auditing.response import RecentMoves, TableResponse
from markov_ce.play.agents import Player
from markov_ce.play.arena import SEED_LIMIT, Arena

# The shares of the budget by which each round of learning ends. The rest is held out.
_ROUND_ENDS = 0.12, 0.3, 0.55, 0.8
# The standard errors by which a change must lead. A bold table suits a weak agent, and a careful
# one a good agent.
_BOLD = 0.3
_CAREFUL = 2.5
# The chances of a random choice at each move, which episodes take in turn.
_EPSILONS = 1.0, 0.5, 0.25, 0.1

# The most that the probe plays, and its chance of a random choice.
_PROBE_MOVES = 1500
_PROBE_STEPS = 10_000
_PROBE_EPSILON = 0.5
# Fewer moves than this are too few to tell whether views repeat.
_FEW_MOVES = 100
# A table needs this share of the views to have been seen before.
_LEAST_REPEATS = 0.1


def views_repeat(arena: Arena, name: Any, rng: np.random.Generator, deadline: float) -> bool:
    """Whether a table could serve this player, by a short probe that ends by `deadline`."""
    actions = arena.first.actions_of(name)
    if actions is None:
        return False
    probe = Exploration(arena, name, actions, rng)
    last_step = arena.steps + _PROBE_STEPS

    def seeds() -> Iterator[int]:
        while probe.move_count < _PROBE_MOVES and arena.steps_begun < last_step:
            most_views_repeat = probe.move_count > 2 * len(probe.views) + _FEW_MOVES
            if most_views_repeat or work_clock() >= deadline:
                return
            yield int(rng.integers(SEED_LIMIT))

    by_episode = probe.play(seeds(), itertools.repeat(Style(None, _PROBE_EPSILON)))
    first_views = [view for views in by_episode for view in views[:1]]
    later_views = [view for views in by_episode for view in views[1:]]
    # Every episode may begin alike, and then only the later moves tell.
    has_later_moves = len(later_views) >= len(first_views) / 2
    views = later_views if has_later_moves else first_views + later_views
    return len(views) < _FEW_MOVES or len(set(views)) <= (1 - _LEAST_REPEATS) * len(views)


def table_response(practice: Practice) -> Player:
    """Spend a player's practice on tables, and give the best. It may make no change at all."""
    actions: Any = practice.arena.first.actions_of(practice.name)
    exploration = Exploration(practice.arena, practice.name, actions, practice.rng)
    responses: list[TableResponse] = []
    for round_end in _ROUND_ENDS:
        _explore(exploration, practice, responses, round_end)
        is_last_round = round_end == _ROUND_ENDS[-1]
        cautions = (_CAREFUL, _BOLD) if is_last_round else (_BOLD,)
        responses = _planned_responses(exploration, practice.discount, cautions)
    unchanged = TableResponse(practice.agent, exploration.views, RecentMoves(0), {})
    return practice.best_of([unchanged, *responses], _ROUND_ENDS[-1])


def _explore(
    exploration: Exploration, practice: Practice, responses: list[TableResponse], round_end: float
) -> None:
    """Play around the agent itself, and twice as often around each of the `responses`."""
    guides = [None, *responses, *responses]
    styles = [Style(guide, epsilon) for guide in guides for epsilon in _EPSILONS]
    exploration.play(practice.seeds_until(round_end), itertools.cycle(styles))


def _planned_responses(
    exploration: Exploration, discount: float, cautions: Sequence[float]
) -> list[TableResponse]:
    """A response for each memory and caution, the shorter memories first, with no repeats."""
    if exploration.move_count == 0:
        return []
    moves = exploration.moves(discount)
    responses = []
    for grouping in groupings(moves):
        previous_table: dict[Hashable, int] = {}
        for choices in best_choices(moves, grouping.keys, cautions):
            table = _table_of(choices, grouping, moves, exploration)
            if table and table != previous_table:
                response = TableResponse(
                    exploration.agent, exploration.views, grouping.memory, table
                )
                responses.append(response)
                previous_table = table
    return responses


def _table_of(
    choices: Ints, grouping: Grouping, moves: Moves, exploration: Exploration
) -> dict[Hashable, int]:
    """The env's action for each key whose choice is not to follow the agent."""
    is_changed = choices != FOLLOW
    examples = grouping.examples[is_changed]
    numbers = moves.numbers[examples]
    actions = exploration.views.actions.start + choices[is_changed] - 1
    rows = zip(examples.tolist(), numbers.tolist(), actions.tolist(), strict=True)
    return {
        grouping.memory.key(exploration.history_at(move, number)): action
        for move, number, action in rows
    }
