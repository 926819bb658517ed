"""The Markov policy with another policy's occupancy."""

from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.memory import require_memory
from markov_ce._support.progress import task_bar
from markov_ce.envs.parallel import game_of
from markov_ce.envs.tabular.conversion import tables_of
from markov_ce.envs.tabular.joint import played_rows
from markov_ce.evaluation.endless import period_starts
from markov_ce.evaluation.forward import first_arrivals, joint_chances, step_chances
from markov_ce.policies.graphs.protocol import PolicyGraph, draw_nodes
from markov_ce.policies.joint import JointPolicy
from markov_ce.policies.protocol import Policy, graph_of


def to_markov(game: Any, policy: Policy) -> JointPolicy:
    """The Markov policy with the same occupancy as `policy`, and so with the same values.

    It forgets what `policy` remembers, punishments included, so **its gap may be far larger**.
    Evaluate it.

    Parameters
    ----------
    game
        A game with tables, or its env with no wrappers.
    policy
        Any policy that `evaluate` takes.

    Returns
    -------
    JointPolicy
        In an endless game it is stationary, with the same discounted occupancy. Where obedient
        play never goes, it plays as `policy` would in an episode that starts there.

    Raises
    ------
    ValueError
        If the game has no tables, or is endless with unequal discounts.
    """
    game = game_of(game)
    with task_bar(None, "Finding the Markov policy"):
        played = played_rows(tables_of(game, "to_markov")).reshape(game.spec.num_states, -1)
        graph, spec = graph_of(policy, game), game.spec
        if spec.endless and np.ptp(spec.discounts):
            raise ValueError(
                f"The players' discounts differ ({spec.discounts.tolist()}), so no stationary "
                "policy need have the same values for all. Give one discount, or a finite horizon."
            )
        require_memory(16 * spec.steps * played.size, "This policy", "Use a shorter horizon.")
        if spec.endless:
            discount = spec.discounts[0]
            by_step = enumerate(step_chances(graph, period_starts(graph, discount)))
            total: Any = sum(discount**h * chances for h, chances in by_step)
            joint = _conditional(graph, 0, total, played)
        else:
            by_step = enumerate(step_chances(graph, first_arrivals(graph)))
            joint = np.array([_conditional(graph, h, chances, played) for h, chances in by_step])
    joint = joint.reshape(*joint.shape[:-1], *spec.action_counts)
    return JointPolicy(joint, stationary=spec.endless)


def _conditional(graph: PolicyGraph, h: int, chances: Floats, played: Any) -> Floats:
    """Each state's joint play. Where the policy has none at all, it is uniform."""
    nodes = graph.nodes(h)
    unreached: Any = ~chances.any(axis=1)
    chances += joint_chances(graph, h, draw_nodes(nodes, nodes.starts * unreached[nodes.states]))
    blank: Any = ~chances.any(axis=1)
    chances[blank] = played[blank] | graph.spec.terminal[blank, None]
    return chances / chances.sum(axis=1, keepdims=True)
