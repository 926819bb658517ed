"""Turning the players' values into an `Evaluation`, in the game's own units and names."""

from collections.abc import Iterator, Sequence

import numpy as np

from markov_ce.evaluation.backward import C, D, StepValues, V, W
from markov_ce.evaluation.result import Deviation, Evaluation, NodeDeviation
from markov_ce.policies.graphs.protocol import HasMemories, PolicyGraph


def report(graph: PolicyGraph, found: Sequence[Sequence[StepValues]], listed: int) -> Evaluation:
    """`found` is by player and step, and `listed` is the number of deviations to list."""
    spec, markov = graph.spec, graph.markov
    by_state = np.array([[step.values for step in own] for own in found])
    gains = by_state - by_state[..., V, None]
    at_start = np.maximum(np.einsum("isk,s->ik", np.nan_to_num(gains[:, 0]), spec.initial), 0.0)
    rounds = np.bincount(graph.nodes(0).groups).max()
    allowances = np.zeros(spec.num_players) if graph.known else spec.rounding_allowances(rounds)
    gaps = at_start[:, W] + allowances
    offsets, steps = spec.offset_values(), 0 if spec.stationary else slice(None)
    noise = spec.rounding_allowances(0)
    deviations = [
        d for i, own in enumerate(found) for d in _most_gainful(graph, i, own, listed, noise[i])
    ]
    largest = np.max([[step.largest_gain for step in own] for own in found], axis=1)
    regrets = np.array([[step.regrets for step in own] for own in found])
    rules = (np.array([step.rule for step in own])[steps] for own in found)
    return Evaluation(
        players=spec.labels.players,
        exact=graph.known,
        values=np.nan_to_num(by_state[:, 0, :, V]) @ spec.initial + offsets[:, 0],
        gaps=gaps,
        gaps_lower=gaps if graph.known else np.maximum(at_start[:, D] - allowances, 0.0),
        cce_gaps=np.minimum(at_start[:, C] + allowances, gaps),
        subgame_gaps=np.maximum(largest + allowances, gaps),
        state_values=(by_state[..., V] + offsets[..., None])[:, steps],
        state_gaps=(np.maximum(gains[..., W], 0.0) + allowances[:, None, None])[:, steps],
        deviations=tuple(sorted(deviations, key=lambda entry: -entry.gain)[:listed]),
        one_step_gains=regrets[:, steps] if markov else None,
        best_responses=tuple(rules) if markov else None,
        nash_conv=float(gaps.sum()) if markov and graph.independent else None,
    )


def _most_gainful(
    graph: PolicyGraph, player: int, steps: Sequence[StepValues], count: int, noise: float
) -> Iterator[Deviation | NodeDeviation]:
    spec, labels = graph.spec, graph.spec.labels
    gains = np.concatenate([step.gains.ravel() for step in steps])
    firsts = np.cumsum([0, *(step.gains.size for step in steps)])
    gainful = np.flatnonzero(gains > noise)
    for entry in gainful[np.argsort(-gains[gainful], kind="stable")[:count]]:
        h = int(firsts.searchsorted(entry, "right")) - 1
        group, a = divmod(int(entry - firsts[h]), spec.action_counts[player])
        s = int(graph.nodes(h).states[group])
        told, better = (labels.action(s, player, b) for b in (a, int(steps[h].rule[group, a])))
        gain, step = float(gains[entry]), None if spec.stationary else h
        where = labels.players[player], step, labels.states[s]
        if isinstance(graph, HasMemories):
            yield NodeDeviation(*where, graph.memories(h)[group], told, better, gain)
        else:
            yield Deviation(*where, told, better, gain)
