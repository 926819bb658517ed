"""A player's mean action in each state, for games whose actions are numbers."""

import math
from itertools import islice
from numbers import Real

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.memory import require_memory
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.evaluation.forward import drawn_nodes, first_arrivals, joint_runs
from markov_ce.policies.graphs.protocol import PolicyGraph, draw_nodes
from markov_ce.policies.protocol import Policy, graph_of


def mean_actions(game: MarkovGame, policy: Policy, player: int, step: int) -> Floats:
    """The mean `[S]` of what the player is told, under each state's `joint_play` at this step.

    It is NaN where the game is over, or where the policy has no play.
    """
    spec = game.spec
    numbers = _action_numbers(spec, player)
    joint_actions = math.prod(spec.action_counts)
    require_memory(32 * joint_actions, "A table of the joint actions", "Look at rollouts instead.")
    own_actions = np.unravel_index(np.arange(joint_actions), spec.action_counts)[player]

    graph = graph_of(policy, game)
    states = graph.nodes(step).states
    weights = _node_weights(graph, step)
    sums = np.zeros(spec.num_states)
    for nodes, joint in joint_runs(graph, step, np.flatnonzero(weights)):
        means = (joint * numbers[states[nodes]][:, own_actions]).sum(axis=1)
        np.add.at(sums, states[nodes], weights[nodes] * means)
    totals = np.bincount(states, weights, spec.num_states)
    return sums / np.where(totals > 0, totals, np.nan)


def _action_numbers(spec: GameSpec, player: int) -> Floats:
    """The number `[S, A]` that each of the player's actions is, or 0 where it is not played."""
    is_played = spec.legal[player] & ~spec.terminal[:, None]
    numbers = np.zeros(is_played.shape)
    for s, a in np.argwhere(is_played).tolist():
        label = spec.labels.action(s, player, a)
        if not isinstance(label, Real):
            raise ValueError(
                f"{spec.labels.players[player]} has the action {label!r}, which is no number, so "
                "its actions have no mean. Draw the joint play in one state instead."
            )
        numbers[s, a] = label
    return numbers


def _node_weights(graph: PolicyGraph, step: int) -> Floats:
    """Within each state, these are in proportion to the chances that the step's nodes are played.

    Where play never goes, they are those of an episode which starts there.
    """
    nodes = graph.nodes(step)
    from_start = next(islice(drawn_nodes(graph, first_arrivals(graph)), step, None))
    is_reached = np.bincount(nodes.states, from_start)[nodes.states] > 0
    from_here = draw_nodes(nodes, nodes.starts) * ~graph.spec.terminal[nodes.states]
    return np.where(is_reached, from_start, from_here)
