"""Playing an automaton."""

from collections.abc import Sequence

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import tiered_kernel
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import joint_actions
from markov_ce.policies.automaton.tables import Automaton, Cells, Ragged, find_cell
from markov_ce.policies.draws import SharedDraws, draw
from markov_ce.policies.protocol import ManyEpisodes
from markov_ce.policies.tables import step_in

# How many shared numbers to draw at once. A step takes two.
_DRAWS = 32


class AutomatonActor:
    """It repeats the mediator's draws, so it must act at every step, in order."""

    def __init__(self, automaton: Automaton, spec: GameSpec, player: int, seed: int) -> None:
        self._automaton, self._counts, self._over = automaton, spec.action_counts, spec.terminal
        self._player_actions = joint_actions(self._counts)[player]
        self._shared = SharedDraws(seed, _DRAWS)
        self._step, self._node, self._next_node, self._entry = -1, 0, 0, 0

    def reset(self) -> None:
        self._shared.reset()
        self._step, self._next_node = -1, draw(self._automaton.starts[0], self._shared.at(0))

    def act(self, h: int, state: int) -> int:
        automaton, step = self._automaton, step_in(h, state, self._automaton.shape)
        if h != self._step:
            self._step, self._node = h, self._next_node
        row = automaton.row(step, state, self._node)
        if self._over[state]:  # An episode may start in a terminal state, where nothing matters.
            self._entry = -1
            return 0
        if row < 0:
            raise ValueError(
                f"This automaton has no recommendation at step {h}, state {state}, node "
                f"{automaton.names[self._node]!r}, which no play from its start reaches."
            )
        entries, uniform = automaton.rows.span(row), self._shared.at(2 * h + 1)
        self._entry = entries.start + draw(automaton.rows.chances[entries], uniform)
        self._next_node = automaton.next_nodes[self._entry]
        return int(self._player_actions[automaton.rows.items[self._entry]])

    def observe(self, joint_action: Sequence[int]) -> None:
        automaton, lotteries = self._automaton, self._automaton.lotteries
        try:
            played = np.ravel_multi_index(tuple(joint_action), self._counts)
        except (TypeError, ValueError):
            raise ValueError(
                f"joint_action is {joint_action!r}. It must hold the index of each player's "
                f"action, and the players have {self._counts} actions."
            ) from None
        if self._step < 0:
            raise ValueError("Nothing has been played in this episode. Call act() first.")
        if self._entry >= 0 and played != automaton.rows.items[self._entry]:
            lottery = lotteries.span(automaton.answers[automaton.reactions[self._entry], played])
            drawn = draw(lotteries.chances[lottery], self._shared.at(2 * self._step + 2))
            self._next_node = lotteries.items[lottery][drawn]


def play_many(
    automaton: Automaton, counts: Sequence[int], episodes: int, rng: np.random.Generator
) -> ManyEpisodes:
    parts = joint_actions(counts).T.copy()
    nodes = rng.choice(len(automaton.names), episodes, p=automaton.starts[0])

    def act(h: int, states: Ints) -> Ints:
        places = h % automaton.shape[0] * automaton.shape[1] + states
        told = _obey(automaton.cells, *automaton.links()[:2], places, rng.random(episodes), nodes)
        return parts.take(told, axis=0)

    return act


@tiered_kernel
def _obey(
    cells: Cells, rows: Ragged, next_nodes: Ints, places: Ints, uniforms: Floats, nodes: Ints
) -> Ints:
    """Draw a joint action in each cell, and move its node on. A finished episode has no cell."""
    joint = np.zeros(len(places), np.int64)
    for k in range(len(places)):
        cell = find_cell(cells, places[k], nodes[k])
        if cell >= 0:
            first, end = rows.starts[cells.rows[cell]], rows.starts[cells.rows[cell] + 1]
            entry = first + draw(rows.chances[first:end], uniforms[k])
            joint[k], nodes[k] = rows.items[entry], next_nodes[entry]
    return joint
