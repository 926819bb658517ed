"""Finding an OpenSpiel game exactly, by copying its states.

The tables come from each key's shortest history. Its other histories must then agree.
"""

import itertools
import math
import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.progress import Bar
from markov_ce._support.seeds import stream
from markov_ce.envs.importers.findings import Findings, Outcome, Request, history_text, too_large
from markov_ce.envs.importers.keys import checked_key
from markov_ce.envs.importers.log import Joint
from markov_ce.envs.importers.probes import Probe, Prober, further_probes, required_probes
from markov_ce.envs.tabular.exploration import MAX_STATES

# Beyond those that it must play, the check's episodes take this many steps.
_FURTHER_STEPS = 4000


class Node(NamedTuple):
    """One history, with the key of its state."""

    key: Hashable
    joints: tuple[Joint, ...]
    state: Any


Branch = tuple[float, Node | None, Sequence[float]]


class Search:
    """A game that fits in `max_states` is explored whole, and any other to the horizon."""

    def __init__(self, game: Any, key: Callable[[Any], Hashable], request: Request) -> None:
        self._game, self._key, self._request = game, key, request
        self._depth, self._profiles, self._rng = math.inf, 0, stream(0, "import")
        self._found, self._pending = Findings(), deque[Node]()
        self.firsts: dict[Hashable, Node] = {}
        self._latest: dict[Hashable, Node] = {}  # Each key's last history within the horizon.
        states = list(self._past_chance(game.new_initial_state()))
        if any(state.is_terminal() for _, state in states):
            raise ValueError(
                "This game can end before anyone moves. Load it with a longer horizon."
            )
        self._starts = [(chance, self._node(state, ())) for chance, state in states]

    def find(self, show: Bar) -> Findings:
        found, request = self._found, self._request
        for chance, node in self._starts:
            found.starts[node.key] = found.starts.get(self._meet(node), 0.0) + chance
        while self._pending and len((node := self._pending.popleft()).joints) < self._depth:
            found.actions[node.key] = self._actions(node)
            for joint in itertools.product(*found.actions[node.key]):
                branches = self._branches(node, joint)
                found.outcomes[node.key, joint] = [(p, self._meet(n), r) for p, n, r in branches]
            show(len(found.actions) / len(self.firsts), f"{len(self.firsts):,} states")
        for key in [key for key in found.actions if len(self.firsts[key].joints) >= self._depth]:
            del found.actions[key]

        show(1.0, "checking the key")
        for node in self._latest.values():
            for joint in itertools.product(*found.actions[node.key]):
                self._compare(node, joint)
        met = (set().union(*lists) for lists in zip(*found.actions.values(), strict=True))
        every = [sorted(actions - {None}) or [0] for actions in met]
        for probe in required_probes(every, request, self._rng):
            self._probe(probe)
        probes, steps = further_probes(request.usual_length), 0
        while steps < _FURTHER_STEPS:
            steps += self._probe(next(probes))
        return found

    def _meet(self, node: Node | None) -> Hashable:
        """The node's key, or None if the game is over there."""
        if node is None:
            return None
        if node.key in self.firsts:
            if len(node.joints) < self._request.length:
                self._latest[node.key] = node
        elif len(node.joints) < self._depth:
            self.firsts[node.key] = node
            self._pending.append(node)
            # A state's profiles count when it is first met, long before they are all played.
            self._profiles += math.prod(map(len, self._actions(node)))
            if refusal := too_large(len(self.firsts), self._profiles, self._request.max_states):
                if len(node.joints) < self._request.horizon:
                    raise ValueError(
                        f"{refusal} Load a smaller game, as in goofspiel(num_cards=4), shorten the "
                        "horizon, give a key= that merges more states, or raise max_states."
                    )
                self._depth = self._request.horizon
        return node.key

    def _probe(self, probe: Probe) -> int:
        """Play one fresh episode, and count its steps."""
        prober, choices, steps = Prober(probe, self._rng), [node for _, node in self._starts], 0
        while choices and steps < probe.length:
            node, steps = choices[self._rng.integers(len(choices))], steps + 1
            joint = prober.choose(self._found.actions[node.key], partial(self._going_on, node.key))
            choices = [after for _, after, _ in self._compare(node, joint) if after]
        return steps

    def _going_on(self, key: Hashable) -> list[Joint]:
        joints, outcomes = list(itertools.product(*self._found.actions[key])), self._found.outcomes
        return [j for j in joints if any(o[1] is not None for o in outcomes[key, j])] or joints

    def _compare(self, node: Node, joint: Joint) -> list[Branch]:
        if self._actions(node) != self._found.actions[node.key]:
            raise self._not_markov(node, "they allow different actions")
        branches, ours = self._branches(node, joint), self._found.outcomes[node.key, joint]
        theirs = [(chance, after and after.key, paid) for chance, after, paid in branches]
        is_last = len(node.joints) + 1 == self._request.horizon
        if theirs != ours and not _alike(_summary(ours, is_last), _summary(theirs, is_last)):
            raise self._not_markov(node, f"the actions {joint} have different results")
        return branches

    def _not_markov(self, node: Node, difference: str) -> ValueError:
        return ValueError(
            f"The state key is not Markov: {history_text(self.firsts[node.key].joints)} and "
            f"{history_text(node.joints)} both have the key {node.key!r:.200}, but {difference}. "
            "Give from_openspiel a key= that adds what is missing, such as "
            "lambda state: (str(state), tuple(state.returns())), or at worst the whole "
            "history: lambda state: state.history_str(). If that is the game's own clock, load "
            "it with a horizon parameter well above ours."
        )

    def _actions(self, node: Node) -> list[list[Any]]:
        state, players = node.state, range(self._game.num_players())
        if state.is_simultaneous_node():
            # OpenSpiel ignores what is given for a player who has no move.
            return [state.legal_actions(i) or [0] for i in players]
        return [state.legal_actions() if i == state.current_player() else [None] for i in players]

    def _branches(self, node: Node, joint: Joint) -> list[Branch]:
        # Differences of returns also count what chance nodes pay.
        before, moved, joints = node.state.returns(), node.state.clone(), (*node.joints, joint)
        if moved.is_simultaneous_node():
            moved.apply_actions(joint)
        else:
            moved.apply_action(joint[moved.current_player()])
        branches: list[Branch] = []
        for chance, state in self._past_chance(moved):
            after = None if state.is_terminal() else self._node(state, joints)
            branches.append((chance, after, list(map(operator.sub, state.returns(), before))))
        return branches

    def _node(self, state: Any, joints: tuple[Joint, ...]) -> Node:
        # A player may move twice running, and a state's text need not say whose turn it is.
        key = checked_key(self._key(state))
        label = key if state.is_simultaneous_node() else (state.current_player(), key)
        return Node(label, joints, state)

    def _past_chance(self, state: Any) -> Iterator[tuple[float, Any]]:
        pending, met = [(1.0, state)], 0
        while pending:
            chance, state = pending.pop()
            if not state.is_chance_node():
                yield chance, state
                continue
            branches = [(chance * p, state.child(a)) for a, p in state.chance_outcomes() if p]
            pending += reversed(branches)
            if (met := met + len(branches)) > max(self._request.max_states, MAX_STATES):
                raise ValueError(
                    f"Chance branches over {met - 1:,} ways at once. Raise max_states."
                )


def _summary(outcomes: Sequence[Outcome], is_last: bool) -> dict[Any, Any]:
    """Each next key's chance and share of the rewards. After the last step, keys do not matter."""
    totals: dict[Any, Any] = {}
    for chance, key, paid in outcomes:
        key = None if is_last else key
        totals[key] = totals.get(key, 0.0) + chance * np.array([1.0, *paid])
    return totals


def _alike(one: dict[Any, Any], other: dict[Any, Any]) -> bool:
    return one.keys() == other.keys() and all(
        np.allclose(one[key], other[key], rtol=1e-9, atol=1e-12) for key in one
    )
