"""Where an endless game spends its time.

The nodes at which successive periods begin are a Markov chain. The average of its distributions
over the first `t` periods has a limit, even if the chain is periodic or has several closed classes.
"""

import math
from functools import reduce
from operator import matmul
from typing import Any

import numpy as np
from scipy import sparse

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import kernel
from markov_ce._support.memory import require_memory
from markov_ce.envs.parallel import game_of
from markov_ce.evaluation.forward import drawn_nodes, first_arrivals, joint_chances
from markov_ce.policies.graphs.protocol import HasMoves, PolicyGraph
from markov_ce.policies.protocol import Policy, graph_of

# A row of chances that falls short of 1 by less than this is taken to be rounded, not to end.
_ROUNDING = 1e-12
_MOST_NODES = 20_000


def long_run(game: Any, policy: Policy) -> Floats:
    """The long-run share of the steps that each state and joint action gets, from the start.

    Parameters
    ----------
    game
        An endless game, or its env with no wrappers.
    policy
        Any policy that `evaluate` takes.

    Returns
    -------
    numpy.ndarray
        `[S, A_1, ..., A_n]`, not discounted. Nothing is played in a terminal state, so the shares
        sum to the chance that the game never ends.

    Raises
    ------
    ValueError
        If the game is finite, or if play reaches over 20,000 states or nodes of an automaton.
    """
    game = game_of(game)
    if not game.spec.endless:
        raise ValueError("long_run needs an endless game. For a finite one, use occupancy.")
    graph = graph_of(policy, game)
    spec, arrivals = graph.spec, first_arrivals(graph)
    size = spec.num_states * math.prod(spec.action_counts)
    require_memory(24 * size, "This table of joint actions", "Estimate it by rollouts.")
    nodes, chain = _reached(graph, arrivals)
    # The last node of the chain is the end of the game.
    leaks = 1 - chain.sum(axis=1)
    chain[:-1, -1] = np.where(leaks > _ROUNDING, leaks, 0.0)[:-1]
    arrivals[nodes] = _limit(chain, np.append(arrivals[nodes], 0.0))[:-1]
    by_step = enumerate(drawn_nodes(graph, arrivals))
    total: Any = sum(joint_chances(graph, h, drawn) for h, drawn in by_step)
    return total.reshape(spec.num_states, *spec.action_counts) / spec.steps


def _reached(graph: PolicyGraph, first: Floats) -> tuple[Ints, Floats]:
    """The nodes at which a period can begin, and the chain among them, with room for one more."""
    steps, actions = graph.spec.steps, np.arange(graph.spec.action_counts[0])
    if isinstance(graph, HasMoves):
        rules = (np.tile(actions, (len(graph.nodes(h).states), 1)) for h in range(steps))
        moves = [graph.moves(h, 0, rule) for h, rule in enumerate(rules)]

        def onward(nodes: Ints) -> Any:
            return reduce(matmul, moves[1:], moves[0][nodes])
    else:

        def onward(nodes: Ints) -> Any:
            units = (1.0 * (np.arange(len(first)) == node) for node in nodes)
            lasts = (list(drawn_nodes(graph, unit))[-1] for unit in units)
            return sparse.vstack(
                [sparse.csr_array(graph.advance(steps - 1, own)[None]) for own in lasts]
            )

    fresh, nodes, rows = np.flatnonzero(first), np.empty(0, int), []
    while len(fresh):
        if len(nodes := np.append(nodes, fresh)) > _MOST_NODES:
            raise ValueError(f"long_run takes up to {_MOST_NODES:,} nodes. Use a rollout instead.")
        rows.append(onward(fresh))
        fresh = np.setdiff1d(rows[-1].nonzero()[1], nodes)
    require_memory(16 * len(nodes) ** 2, "This chain", "Estimate it by rollouts.")
    return nodes, np.pad(sparse.vstack(rows, "csr")[:, nodes].toarray(), (0, 1))


@kernel
def _limit(chain: Floats, start: Floats) -> Floats:
    """The limit from `start`, by the elimination of Grassmann, Taksar and Heyman (1985).

    Each node in turn is cut out of the chain, unless it leads to no other that is left. Such a node
    is the last of its closed class. Nothing is subtracted, so rare moves keep their digits.
    """
    size = len(start)
    left, leaving = np.ones(size), np.zeros(size)
    for k in range(size - 1, -1, -1):
        left[k] = 0.0
        row = chain[k] * left
        leaving[k] = row.sum()
        if leaving[k] == 0.0:
            left[k] = 1.0
            continue
        row /= leaving[k]
        start += start[k] * row
        for i in range(k):
            weight = chain[i, k]
            for j in range(size if weight > 0.0 else 0):
                chain[i, j] += weight * row[j]

    # Put the nodes back, each with its visits between two returns to its class's last node.
    visits, classes, totals = left.copy(), np.arange(size), left.copy()
    for k in range(size):
        for i in range(k if leaving[k] > 0.0 else 0):
            if visits[i] * chain[i, k] > 0.0:
                visits[k], classes[k] = visits[k] + visits[i] * chain[i, k] / leaving[k], classes[i]
        totals[classes[k]] += visits[k] * (1.0 - left[k])
    shares = np.zeros(size)
    for k in range(size):
        if visits[k] > 0.0:
            shares[k] = start[classes[k]] * visits[k] / totals[classes[k]]
    return shares
