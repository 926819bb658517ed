"""Refusing hidden information, since every player of an imported game sees its state.

Information is hidden if a player must choose while all that it has seen and done leaves open two
states that are not *alike*: their legal actions, rewards or futures differ.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from markov_ce.envs.importers.findings import history_text
from markov_ce.envs.importers.likeness import Likeness
from markov_ce.envs.importers.log import Joint
from markov_ce.envs.importers.views import LAST_STEP, Views
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.joint import joint_actions


class _Path(NamedTuple):
    """How play may have come to a state."""

    state: int
    joint: Joint
    before: Any  # The path to the state before, or None at the start.


def refuse_hidden_information(game: TabularGame, views: Views) -> None:
    spec, likeness = game.spec, Likeness(game)
    for player, legal in enumerate(spec.legal):
        chooses = (legal.sum(axis=1) > 1) & ~spec.terminal
        codes = [c for s in np.flatnonzero(chooses).tolist() for c in views.ever_shown(player, s)]
        if len(set(codes)) == len(codes):  # Each observation tells the state.
            continue
        for step, paths in _beliefs(game, views, player):
            first, *others = paths
            for other in others if chooses[first.state] else ():
                if not likeness.holds(first.state, other.state, spec.horizon - step):
                    raise ValueError(
                        f"This game has hidden information: at step {step}, all that "
                        f"{spec.labels.players[player]} has seen and done is the same after "
                        f"{_told(game, first)}, as after {_told(game, other)}. Yet their rewards "
                        "or futures differ. A solver would play with open cards. To import the "
                        "game in which all see the state, give reveal_state=True. To judge "
                        "agents in the "
                        "game as it is, use audit."
                    )


def _beliefs(game: TabularGame, views: Views, player: int) -> Iterator[tuple[int, list[_Path]]]:
    """Each set of states that some history of the player's own leaves open, at its first step."""
    spec, moves = game.spec, game.joint_tables().transitions[0]
    starts, successors, is_live = moves.starts.tolist(), moves.states.tolist(), ~spec.terminal
    own_actions, width = joint_actions(spec.action_counts)[player], math.prod(spec.action_counts)
    masks, known = list(map(np.ndarray.tobytes, spec.legal[player])), set()
    pending = deque([(0, [_Path(s, (), None) for s in np.flatnonzero(spec.initial).tolist()])])
    while pending:
        step, paths = pending.popleft()
        by_view: dict[Any, dict[int, _Path]] = {}
        for path in paths:
            edge = path.before and (path.before.state, path.joint)
            for code in views.shown(player, path.state, step, edge) or [(path.state,)]:
                by_view.setdefault((code, masks[path.state]), {})[path.state] = path
        for belief in (list(by_state.values()) for by_state in by_view.values()):
            clock = min(step, LAST_STEP) if views.shows_step[player] else 0
            if (name := (clock, frozenset(path.state for path in belief))) in known:
                continue
            known.add(name)
            yield step, belief
            by_action: dict[int, list[_Path]] = {}
            for path in belief if step + 1 < spec.horizon else ():
                for joint, row in enumerate(range(path.state * width, (path.state + 1) * width)):
                    afters = successors[starts[row] : starts[row + 1]]
                    if afters := [s for s in afters if is_live[s]]:
                        labels = spec.labels.joint_action(path.state, joint)
                        onward = [_Path(after, labels, path) for after in afters]
                        by_action.setdefault(own_actions[joint], []).extend(onward)
            pending += [(step + 1, onward) for onward in by_action.values()]


def _told(game: TabularGame, last: _Path) -> str:
    labels, joints, path = game.spec.labels, [], last
    while path.before is not None:
        joints.append(path.joint)
        path = path.before
    return f"{history_text(joints[::-1])}, which leads to {labels.states[last.state]!r:.150}"
