"""How far any policy is from a correlated equilibrium."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import whole_number
from markov_ce._support.memory import require_memory
from markov_ce._support.threads import spread, thread_pool, threads_for
from markov_ce.envs.parallel import game_of
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.evaluation.backward import C, D, Prospects, V, W, prospects
from markov_ce.evaluation.endless import endless_prospects
from markov_ce.evaluation.forward import drawn_parts
from markov_ce.evaluation.result import Deviation, Evaluation
from markov_ce.policies.protocol import Policy, unroll
from markov_ce.policies.unrolled import Unrolled


def evaluate(game: Any, policy: Policy, *, deviations: int = 5) -> Evaluation:
    """Each player's value under `policy`, and bounds on what it could gain by deviating.

    It reads only the game and the policy. For a Markov policy the bounds are exact.

    Parameters
    ----------
    game
        A game, or its env with no wrappers.
    policy
        A `ProductPolicy`, a `JointPolicy`, or any solution's policy.
    deviations
        How many of the most gainful deviations to list.
    """
    game = game_of(game)
    play = unroll(policy, game)
    spec = play.spec
    listed = whole_number(deviations, "deviations", least=0)
    threads = threads_for(spec.query_size)
    parts = len(play.parts(0).states)
    at_once = spec.num_players * (2 * max(spec.action_counts) + 12)
    require_memory(8 * parts * (spec.steps + at_once), "This evaluation", "Use fewer iterates.")
    with thread_pool(threads):
        found = _all_prospects(game, play, threads)

    by_state = np.stack([own.values for own in found])
    gains = by_state - by_state[..., V, None]
    at_start = np.maximum(np.einsum("isk,s->ik", gains[:, 0], spec.initial), 0.0)
    rounds = np.bincount(play.parts(0).states).max()
    allowances = np.zeros(spec.num_players) if play.markov else spec.rounding_allowances(rounds)
    gaps = at_start[:, W] + allowances
    offsets, steps = spec.offset_values(), 0 if spec.stationary else slice(None)
    return Evaluation(
        players=spec.labels.players,
        exact=play.markov,
        values=by_state[:, 0, :, V] @ spec.initial + offsets[:, 0],
        gaps=gaps,
        gaps_lower=gaps if play.markov else np.maximum(at_start[:, D] - allowances, 0.0),
        cce_gaps=np.minimum(at_start[:, C] + allowances, gaps),
        state_values=(by_state[..., V] + offsets[..., None])[:, steps],
        state_gaps=(np.maximum(gains[..., W], 0.0) + allowances[:, None, None])[:, steps],
        deviations=_most_gainful(spec, found, listed),
        one_step_gains=np.stack([own.regrets[steps] for own in found]) if play.markov else None,
        best_responses=tuple(own.rule[steps] for own in found) if play.markov else None,
        nash_conv=float(gaps.sum()) if play.markov and play.independent else None,
    )


def _all_prospects(game: MarkovGame, play: Unrolled, threads: int) -> list[Prospects]:
    """Each thread takes a group of players. In an endless game, a group has one discount."""
    spec = play.spec
    kinds = spec.discounts * spec.endless
    alike = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    groups = [g.tolist() for own in alike for g in np.array_split(own, min(threads, len(own)))]
    if spec.endless:
        found = spread(lambda group: endless_prospects(game, play, group), groups)
    else:
        drawn, end = list(drawn_parts(play, spec.initial)), np.zeros((spec.num_states, 4))
        found = spread(lambda group: prospects(play, drawn, group, [end] * len(group)), groups)
    by_player = dict(zip(chain(*groups), chain(*found), strict=True))
    return [by_player[i] for i in range(spec.num_players)]


def _most_gainful(spec: GameSpec, found: Sequence[Prospects], count: int) -> tuple[Deviation, ...]:
    labels, noise = spec.labels, spec.rounding_allowances(0)

    def of_player(player: int, gains: Floats) -> Iterator[Deviation]:
        gainful = np.flatnonzero(gains > noise[player])
        for entry in gainful[np.argsort(-gains.ravel()[gainful], kind="stable")[:count]]:
            h, s, a = map(int, np.unravel_index(entry, gains.shape))
            told, better = (
                labels.action(s, player, b) for b in (a, int(found[player].rule[h, s, a]))
            )
            gain, step = float(gains[h, s, a]), None if spec.stationary else h
            yield Deviation(labels.players[player], step, labels.states[s], told, better, gain)

    entries = [entry for i, own in enumerate(found) for entry in of_player(i, own.gains)]
    return tuple(sorted(entries, key=lambda entry: -entry.gain)[:count])
