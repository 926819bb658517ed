"""Choosing how each cell's value is worked out, and having that done."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import Any

from markov_ce._support.arrays import Floats
from markov_ce._support.compiling import work_clock
from markov_ce._support.processes import Outcomes, results
from markov_ce._support.progress import Bar
from markov_ce.envs.any_game import AnyGame
from markov_ce.envs.parallel import game_of
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.protocol import MarkovGame
from markov_ce.evaluation.beliefs.values import controllers_values
from markov_ce.evaluation.evaluate import evaluate
from markov_ce.policies.playing import controllers_of
from markov_ce.policies.protocol import HasFactors, HasGraph, HasRules, checked_policy
from markov_ce.populations.exact.automata import joined_automaton
from markov_ce.populations.exact.indices import fits, values_with_indices
from markov_ce.populations.exact.markov import joined_policy

# What gives one cell's values `[n]`. It can be pickled.
_Work = Callable[[], Floats]


def exact_values(
    game: AnyGame,
    cells: Sequence[Sequence[Any]],
    deadline: float,
    executor: Executor | None,
    show: Bar,
) -> list[Floats] | None:
    """Each cell's values `[n]`, or None if some cell's cannot be worked out.

    It raises `TimeoutError` if the `deadline` passes with a cell still to be done.
    """
    works = _works(game, cells)
    if works is None:
        return None
    values = {}
    with closing(_results(works, executor)) as finished:
        for number, result in finished:
            values[number] = result
            show(len(values) / len(works), f"{len(values):,} of {len(works):,} cells")
            if len(values) < len(works) and work_clock() >= deadline:
                raise TimeoutError(
                    "crossplay had no whole table yet at its time limit. Raise time_limit."
                )
    return [values[number] for number in range(len(works))]


def _results(works: Sequence[_Work], executor: Executor | None) -> Outcomes:
    if executor is None:
        return ((number, work()) for number, work in enumerate(works))
    return results(operator.call, [(work,) for work in works], executor)


def _works(game: AnyGame, cells: Sequence[Sequence[Any]]) -> list[_Work] | None:
    policies = {id(policy): policy for cell in cells for policy in cell}
    if isinstance(game, PartiallyObservableGame):
        controllers = {key: controllers_of(policy, game) for key, policy in policies.items()}
        by_cell = [[controllers[id(p)][i] for i, p in enumerate(cell)] for cell in cells]
        return [partial(controllers_values, game, each) for each in by_cell]
    public = game_of(game)
    checked = {key: checked_policy(policy, public) for key, policy in policies.items()}
    works = []
    for cell in cells:
        work = _work(public, [(checked[key], seats) for key, seats in _seats_by_policy(cell)])
        if work is None:
            return None
        works.append(work)
    return works


def _seats_by_policy(cell: Sequence[Any]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each policy's id, with the players who have it."""
    for key in dict.fromkeys(map(id, cell)):
        yield key, tuple(player for player, policy in enumerate(cell) if id(policy) == key)


def _work(game: MarkovGame, parts: list[tuple[Any, tuple[int, ...]]]) -> _Work | None:
    """`parts` has each of a cell's policies, with its seats."""
    if len(parts) == 1:
        [(policy, _)] = parts
        return partial(_values, game, policy) if isinstance(policy, HasGraph) else None
    if not all(isinstance(policy, HasFactors | HasRules) for policy, _ in parts):
        return None
    automata = [(policy, seats) for policy, seats in parts if isinstance(policy, HasRules)]
    tabled = [(policy, seats) for policy, seats in parts if isinstance(policy, HasFactors)]
    factors = [factor for policy, seats in tabled for factor in policy.factors(seats)]
    if any(factor.rounds > 1 for factor in factors):
        is_possible = not automata and fits(game.spec, factors)
        return partial(values_with_indices, game, factors) if is_possible else None
    if not automata:
        return partial(_values_of_joined, joined_policy, game, factors)
    if game.spec.endless and math.lcm(*[factor.period for factor in factors]) > 1:
        return None  # An automaton of an infinite-horizon game has no clock.
    return partial(_values_of_joined, joined_automaton, game, factors, automata)


def _values(game: MarkovGame, policy: Any) -> Floats:
    return evaluate(game, policy, deviations=0, progress=False).values


def _values_of_joined(join: Callable[..., Any], game: MarkovGame, *parts: Any) -> Floats:
    return _values(game, join(game, *parts))
