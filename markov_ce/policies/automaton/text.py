"""A small automaton in words."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from markov_ce._support.text import counted, printable
from markov_ce.envs.spec import GameSpec
from markov_ce.policies.automaton.graph import AutomatonGraph
from markov_ce.policies.automaton.rules import Joint, TabulatedRules
from markov_ce.policies.automaton.tables import Automaton

# An automaton with more distinct rows, or more lines, than this is only summarised.
_MOST_ROWS, _MOST_LINES = 2000, 60


def automaton_text(graph: AutomatonGraph, automaton: Automaton, *, is_blind: bool) -> str:
    """One that `is_blind` to what was played is told by what follows each state."""
    spec, rules = graph.spec, TabulatedRules(graph.spec, automaton)
    cells = [graph.reached_cells(h)[:2] for h in range(spec.steps)]
    reached = np.concatenate([nodes for _, nodes in cells])
    title = f"AutomatonPolicy with {counted(len(np.unique(reached)), 'node')}."
    summary = f"{title} lookup_table lists what it recommends."
    if not 0 < len(reached) <= _MOST_ROWS:
        return summary
    # A node's cells that read the same are told together.
    places: dict[tuple[Hashable, tuple[str, ...]], list[tuple[int, int]]] = {}
    for h, (states, nodes) in enumerate(cells):
        for s, k in zip(states.tolist(), nodes.tolist(), strict=True):
            node = automaton.names[k]
            lines = (*_obeying(spec, rules, h, s, node),)
            lines += () if is_blind else (*_deviating(spec, rules, h, s, node),)
            places.setdefault((node, lines), []).append((h, s))
            if sum(len(lines) + 1 for _, lines in places) > _MOST_LINES:
                return summary
    text = [f"{title} It starts in {_nodes(automaton.first_nodes())}."]
    order = {name: k for k, name in enumerate(automaton.names)}
    heading = None
    for (node, lines), where in sorted(places.items(), key=lambda item: order[item[0][0]]):
        others = [c for (k, _), at in places.items() if k == node for c in at if c not in where]
        if not is_blind:
            text += [f"Node {node}{_where(spec, where, others)}:", *(f"  {line}" for line in lines)]
            continue
        for steps, after in _by_steps(spec, where).items():
            if heading != (heading := f"Node {node}{'' if spec.stationary else _when(steps)}:"):
                text.append(heading)
            is_every = len(after) == np.count_nonzero(~spec.terminal) > 1
            first = f"  after {'any state' if is_every else ' or '.join(after)}"
            text += [f"{first}, {lines[0]}"] if len(lines) == 1 else [f"{first}:"]
            text += [f"    {line}" for line in lines if len(lines) > 1]
    return "\n".join(map(printable, text))


def _by_steps(spec: GameSpec, cells: list[tuple[int, int]]) -> dict[tuple[int, ...], list[str]]:
    """The cells' states, with those that have the same steps together."""
    found: dict[tuple[int, ...], list[str]] = {}
    for state in sorted({s for _, s in cells}):
        steps = tuple(h for h, s in cells if s == state)
        found.setdefault(steps, []).append(str(spec.labels.states[state]))
    return found


def _obeying(
    spec: GameSpec, rules: TabulatedRules, h: int, s: int, node: Hashable
) -> Iterator[str]:
    state, is_last = spec.labels.states[s], not spec.goes_on_after(h)
    for told, chance in rules.recommend(h, state, node).items():
        often = "" if chance > 1 - 1e-12 else f" with probability {chance:.4g}"
        then = "" if is_last else f", then {_move(node, rules.update(h, state, node, told, told))}"
        yield f"recommend {_joint(told)}{often}{then}"


def _deviating(
    spec: GameSpec, rules: TabulatedRules, h: int, s: int, node: Hashable
) -> Iterator[str]:
    state, legal = spec.labels.states[s], [np.flatnonzero(mask[s]).tolist() for mask in spec.legal]
    actions = [[spec.labels.action(s, i, a) for a in indices] for i, indices in enumerate(legal)]
    reactions: dict[str, list[tuple[Joint, int, Hashable]]] = {}
    for told in rules.recommend(h, state, node) if spec.goes_on_after(h) else ():
        for i, options in enumerate(actions):
            for b in (b for b in options if b != told[i]):
                after = rules.update(h, state, node, told, (*told[:i], b, *told[i + 1 :]))
                reactions.setdefault(_move(node, after), []).append((told, i, b))
    for move, deviations in reactions.items():
        rest = {i for other in reactions.values() if other is not deviations for _, i, _ in other}
        if len(reactions) == 1:
            yield f"if anyone deviates, {move}"
        elif rest.isdisjoint(players := sorted({i for _, i, _ in deviations})):
            yield f"if {' or '.join(spec.labels.players[i] for i in players)} deviates, {move}"
        else:
            for told, i, b in deviations:
                yield f"if {spec.labels.players[i]} plays {b} instead of {_joint(told)}, {move}"


def _joint(told: Joint) -> str:
    return f"({', '.join(map(str, told))})"


def _move(node: Hashable, after: Mapping[Hashable, float]) -> str:
    return "stay" if list(after) == [node] else f"go to {_nodes(after)}"


def _nodes(chances: Mapping[Hashable, float]) -> str:
    if len(chances) == 1:
        return f"node {next(iter(chances))}"
    return " or ".join(f"node {node} ({chance:.4g})" for node, chance in chances.items())


def _when(steps: Sequence[int]) -> str:
    is_run = len(steps) == steps[-1] - steps[0] + 1 > 2
    span = f"{steps[0]} to {steps[-1]}" if is_run else ", ".join(map(str, steps))
    return f", at step{'s' * (len(steps) > 1)} {span}"


def _where(spec: GameSpec, cells: list[tuple[int, int]], others: list[tuple[int, int]]) -> str:
    """As much of the cells' steps and states as tells them from the node's other cells."""
    if not others:
        return ""
    steps, states = (sorted(set(column)) for column in zip(*cells, strict=True))
    when, labels = _when(steps), spec.labels.states
    named = f", in state {' or '.join(str(labels[s]) for s in states)}"
    if all(h not in steps for h, _ in others):
        return when
    if all(s not in states for _, s in others):
        return named
    if all(h not in steps or s not in states for h, s in others):
        return when + named
    return ", at " + " or ".join(f"step {h} in state {labels[s]}" for h, s in cells)
