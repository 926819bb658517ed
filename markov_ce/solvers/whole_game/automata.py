"""From the points' plays to a small automaton.

A node is a promise: a point for each signal that may come. Points that behave alike are merged, and
those that no play reaches are dropped. A *label* gives a point in every state, such as the worst
for one player. A promise that agrees with a label takes its node, so that "cooperate" and "punish"
are one node each whatever the state. A player who deviates, or the first of several, is sent to its
threat's label.
"""

from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, owners_of, spans, starts_of
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import joint_actions
from markov_ce.policies.automaton.tables import Automaton, Cells, Ragged
from markov_ce.solvers.whole_game.lumping import mixed
from markov_ce.solvers.whole_game.plays import Plays
from markov_ce.solvers.whole_game.strategies import Strategies

# Points whose probabilities agree to this many significant bits are merged.
_BITS = 42


class Start(NamedTuple):
    """A lottery over the first promise."""

    chances: Floats  # [m]
    points: Ints  # [m, S]


class _Step(NamedTuple):
    """The points that are kept, each of which is a row of the automaton."""

    rows: Ints  # By point: the row that behaves as it does, or −1.
    plays: Plays  # By row.


def automaton_of(
    spec: GameSpec, classes: Ints, steps: list[Strategies], start: Start, shared: int
) -> Automaton:
    """`classes` has the solved state of each of the game's. The first `shared` directions are labels."""
    players, count, terminal = (
        spec.num_players,
        len(start.chances),
        np.bincount(classes, spec.terminal) > 0,
    )
    labels = [
        _labels(step, start.points if h == 0 else None, count, shared)
        for h, step in enumerate(steps)
    ]
    reached = _reached(
        spec,
        steps,
        [table[: count + players * (h > 0 or spec.endless)] for h, table in enumerate(labels)],
    )
    kept = _merged(spec, steps, reached)
    members, firsts = classes.argsort(kind="stable"), starts_of(np.bincount(classes))
    rows = np.cumsum([0, *(len(step.plays.starts) - 1 for step in kept)])
    cells, starts, next_nodes, threats = [], [], [], []
    for h, step in enumerate(kept):
        before = kept[h - 1].plays if h or spec.endless else step.plays.only(rows[:0])
        table = np.where(terminal, -1, np.append(step.rows, -1)[labels[h]])
        nodes, whole, (signals, owners, targets) = _nodes(
            before, step.rows, table, count + players * (h > 0 or spec.endless)
        )
        places, items = spans(firsts, signals)
        cells.append(
            (h * spec.num_states + members[items], owners[places], rows[h] + targets[places])
        )
        starts.append(np.bincount(whole[:count], start.chances))
        next_nodes.append(nodes)
        threats.append(whole[count:])
    size = max(
        max(len(first), nodes.max(initial=0) + 1, own.max(initial=0) + 1)
        for first, nodes, own in zip(starts, next_nodes, threats, strict=True)
    )
    if not spec.endless:  # Nothing follows the last step.
        next_nodes, threats = (
            [*next_nodes[1:], 0 * kept[-1].plays.joints],
            [*threats[1:], np.zeros(players, np.int64)],
        )
    lengths = np.concatenate([np.diff(step.plays.starts) for step in kept])
    told, chances = (
        np.concatenate(part) for part in zip(*(step.plays[1:3] for step in kept), strict=True)
    )
    return Automaton(
        range(size),
        spec.endless,
        np.array([np.pad(first, (0, size - len(first))) for first in starts]),
        Cells.of(*map(np.concatenate, zip(*cells, strict=True)), spec.steps * spec.num_states),
        Ragged(starts_of(lengths), told, chances).frozen(),
        np.concatenate(next_nodes),
        *_reactions(spec, [step.plays.joints for step in kept], threats),
        Ragged(np.arange(size + 1), np.arange(size), np.ones(size)).frozen(),
    )


def _labels(step: Strategies, first: Ints | None, count: int, shared: int) -> Ints:
    """`[label, S]`: the first nodes, the threats, and the directions that all states have.

    Play that starts after the first step heads for the first direction after the axes, if there is one.
    """
    ages = np.roll(
        np.arange(shared), -2 * step.threats.shape[1] if shared > 2 * step.threats.shape[1] else 0
    )
    directions = step.starts[:-1] + ages[:, None]
    return np.vstack(
        [directions[[0] * count] if first is None else first, step.threats.T, directions]
    )


def _reached(spec: GameSpec, steps: list[Strategies], roots: list[Ints]) -> list[Bools]:
    marks = [np.zeros(len(step.states), bool) for step in steps]
    for mark, points in zip(marks, roots, strict=True):
        mark[points[points >= 0]] = True
    for h in filter(spec.goes_on_after, range(len(steps))):
        plays, later, new = steps[h].plays, marks[(h + 1) % len(steps)], np.flatnonzero(marks[h])
        promises = plays.promises[plays.starts]
        while len(new):
            promised = plays.promised[spans(promises, new)[1]]
            new = np.unique(promised[~later[promised] & spec.endless])
            later[promised] = True
    return marks


def _merged(spec: GameSpec, steps: list[Strategies], reached: list[Bools]) -> list[_Step]:
    """Points are alike if they tell the same, and promise alike points. Partition refinement finds them."""
    found, later = [], np.zeros(len(steps[0].states), np.int64)
    for h, step in reversed(list(enumerate(steps))):
        points = np.flatnonzero(reached[h] & (np.diff(step.plays.starts) > 0))
        plays, rows, count = step.plays.only(points), np.full(len(step.states), -1), -1
        if not spec.goes_on_after(h):
            plays = plays._replace(
                promises=0 * plays.promises, signals=plays.signals[:0], promised=plays.promised[:0]
            )
        while True:
            distinct, codes = _distinct(plays, later)
            _, firsts, rows[points] = np.unique(
                codes + mixed(step.states[points].astype(np.uint64)),
                return_index=True,
                return_inverse=True,
            )
            later = rows.copy()
            if len(firsts) == count or not spec.endless:
                break
            count = len(firsts)
        found.append(_Step(rows, distinct.only(firsts)))
    return found[::-1]


def _distinct(plays: Plays, later: Ints) -> tuple[Plays, Any]:
    """The plays in which entries that differ only by alike points are one, and each play's hash."""
    owners, outcomes = (
        owners_of(plays.starts),
        _hashes(plays, later[plays.promised])
        + mixed(plays.joints.astype(np.uint64) + np.uint64(1)),
    )
    _, firsts, places = np.unique(
        mixed(outcomes) + owners.astype(np.uint64), return_index=True, return_inverse=True
    )
    order = np.lexsort((firsts, plays.joints[firsts], owners[firsts]))
    firsts, chances = firsts[order], np.bincount(places, plays.chances).astype(np.float64)[order]
    entries = plays._replace(starts=np.arange(len(owners) + 1)).only(firsts)
    starts = starts_of(np.bincount(owners[firsts], minlength=len(plays.starts) - 1))
    rounded = (chances.view(np.uint64) + np.uint64(1 << 51 - _BITS)) >> np.uint64(52 - _BITS)
    return entries._replace(starts=starts, chances=chances), _sums(
        mixed(mixed(outcomes[firsts]) + rounded), starts
    )


def _hashes(plays: Plays, targets: Ints) -> Any:
    """By entry, of its signals with the rows that they lead to. A signal that ends the game has none."""
    codes = mixed(mixed(plays.signals.astype(np.uint64) + np.uint64(1)) + targets.astype(np.uint64))
    return _sums(codes * (targets >= 0), plays.promises)


def _sums(codes: Any, starts: Ints) -> Any:
    return np.diff(np.append(np.uint64(0), codes.cumsum())[starts])


def _nodes(
    before: Plays, rows: Ints, labels: Ints, whole: int
) -> tuple[Ints, Ints, tuple[Ints, ...]]:
    """The nodes of the promises of the step `before`, and of the first `whole` labels.

    The cells come too, each as a signal, a node and a row. Those labels have one in every state.
    """
    entries, targets = owners_of(before.promises), rows[before.promised]
    _, firsts, places = np.unique(_hashes(before, targets), return_index=True, return_inverse=True)
    names = len(labels) + firsts[places]
    for k in reversed(range(len(labels))):
        differs = (labels[k, before.signals] != targets) & (targets >= 0)
        names[np.bincount(entries, differs, len(names)) == 0] = k
    own = np.array([(labels[: k + 1] == labels[k]).all(axis=1).argmax() for k in range(whole)])
    numbers = np.unique(np.append(own, names), return_inverse=True)[1]
    nodes, own, states = numbers[whole:], numbers[:whole], labels.shape[1]
    signals = np.append(np.tile(np.arange(states), whole), before.signals)
    owners, targets = (
        np.append(own.repeat(states), nodes[entries]),
        np.append(labels[:whole], targets),
    )
    kept = np.flatnonzero(targets >= 0)
    kept = kept[np.unique(owners[kept] * states + signals[kept], return_index=True)[1]]
    return nodes, own, (signals[kept], owners[kept], targets[kept])


def _reactions(spec: GameSpec, told: list[Ints], threats: list[Ints]) -> tuple[Ints, Ints]:
    """Each entry's reaction and their answers, from each step's joint actions and threats' nodes."""
    actions, known, reactions = joint_actions(spec.action_counts), dict[Any, int](), []
    for joints, nodes in zip(told, threats, strict=True):
        distinct, places = np.unique(joints, return_inverse=True)
        keys = [(joint, *nodes.tolist()) for joint in distinct.tolist()]
        reactions.append(
            np.array([known.setdefault(key, len(known)) for key in keys], np.int64)[places]
        )
    answers = np.empty((len(known), actions.shape[1]), np.int32)
    for (joint, *nodes), row in known.items():
        answers[row] = np.take(nodes, (actions != actions[:, [joint]]).argmax(axis=0))
    return np.concatenate(reactions), answers
