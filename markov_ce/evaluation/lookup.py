"""A Markov policy as rows that people can read."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.memory import require_memory
from markov_ce.envs.parallel import game_of
from markov_ce.policies.protocol import Policy, graph_of

_BYTES_OF_A_ROW = 150


class Row(NamedTuple):
    step: int | None
    state: Hashable
    actions: tuple[Hashable, ...]
    probability: float


def lookup_table(game: Any, policy: Policy) -> list[Row]:
    """A row `(step, state, actions, probability)`, by name, for each joint action that is played.

    Terminal states have no rows. For a stationary policy in an endless game, the step is None.
    `pandas.DataFrame` takes the list as it is.
    """
    game = game_of(game)
    graph = graph_of(policy, game)
    spec = graph.spec
    if not graph.markov:
        raise ValueError(
            f"A {type(policy).__name__} is not Markov, so no table by step and state describes it. "
            "solve_backward and solve_lp give Markov ones, and occupancy any policy's chances."
        )
    live, rows = np.flatnonzero(~spec.terminal), list[Row]()
    advice = "Read the policy's arrays instead."
    require_memory(_BYTES_OF_A_ROW * math.prod(spec.action_counts), "This table", advice)
    for h in range(spec.steps if len(live) else 0):
        joint = graph.joint(h, live)
        steps_left = spec.steps - h
        require_memory(
            _BYTES_OF_A_ROW * int(np.count_nonzero(joint)) * steps_left, "This table", advice
        )
        for k, a in np.argwhere(joint).tolist():
            rows.append(
                Row(
                    None if spec.stationary else h,
                    spec.labels.states[live[k]],
                    spec.labels.joint_action(live[k], a),
                    float(joint[k, a]),
                )
            )
    return rows
