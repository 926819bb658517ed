"""The pieces of which the Q-learners' kernels make their episodes.

They sample a game's `OutcomeTables`, so a learner sees one outcome a step and never the chances.
A kernel cannot call a user's schedule of learning rates or of exploration. So it plays at most one
*block* of env steps, for which Python has worked the schedules out. It can stop at any step, and
the next call goes on from its `Position`.

All pieces are spliced into their callers. A true call would count references to every array of the
tuples that it is passed, which takes longer than a step.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.kernels import spliced
from markov_ce.envs.tabular.prepared import NO_STEP, OutcomeTables

# The env steps in a block.
BLOCK = 2**14
# In place of a state: the next episode has not begun.
BETWEEN_EPISODES = -1

# Where play stands. It is a NumPy record, since a kernel can change the fields of one in place.
Position: TypeAlias = Any
_POSITION_FIELDS = np.dtype(
    [
        ("episodes", np.int64),  # How many are over.
        ("step", np.int64),  # Within the episode.
        ("state", np.int64),  # Or `BETWEEN_EPISODES`.
        ("env_steps", np.int64),  # Over all episodes.
        ("unchanged_steps", np.int64),  # The env steps since the learner's policy last changed.
    ],
    align=True,
)


class Rules(NamedTuple):
    """How the learners play and when they stop."""

    max_cycles: int  # An episode is cut after this many steps.
    patience: int  # Play has settled after this many unchanged steps.
    effective_horizons: Floats  # [n]: the horizon, or 1/(1 − γ) if it is infinite.
    # The schedules are by player and env step. One that all players share is kept once.
    learning_rates: Floats  # [n or 1, BLOCK]. NaN stands for the default.
    explorations: Floats  # [n or 1, BLOCK]: the chance that the player acts at random.


def first_position() -> Position:
    """The position before any play."""
    position = np.zeros(1, _POSITION_FIELDS)[0]
    position["state"] = BETWEEN_EPISODES
    return position


@spliced
def steps_left_in_block(position: Position) -> int:
    return BLOCK - position["env_steps"] % BLOCK


@spliced
def has_step_to_play(
    tables: OutcomeTables, rules: Rules, position: Position, episodes: int, rng: np.random.Generator
) -> bool:
    """Begin an episode if need be. False means that so many are over, or that play has settled."""
    while position["state"] == BETWEEN_EPISODES and position["episodes"] < episodes:
        state = np.searchsorted(tables.cumulative_initial, rng.random(), "right")
        position["step"] = 0
        if tables.terminal[state]:
            position["episodes"] += 1
        else:
            position["state"] = state
    # With `and`, numba counts references to all the tables at each step, which triples the time.
    return (position["state"] != BETWEEN_EPISODES) & (position["unchanged_steps"] < rules.patience)


@spliced
def explored(
    tables: OutcomeTables,
    rules: Rules,
    position: Position,
    player: int,
    action: int,
    rng: np.random.Generator,
) -> int:
    """The player's `action`, or with the chance of exploring, a uniform draw of a legal one."""
    state = position["state"]
    schedule = min(player, len(rules.explorations) - 1)
    chance = rules.explorations[schedule, position["env_steps"] % BLOCK]
    if rng.random() < chance:
        action = int(rng.random() * tables.action_counts[player])
        while not tables.legal[state, player, action]:
            action = int(rng.random() * tables.action_counts[player])
    return action


@spliced
def learning_rate_of(rules: Rules, position: Position, player: int, visits: int) -> float:
    """The rate for a Q-value that has had so many visits, this one included.

    The default is `(H + 1)/(H + visits)`, as in equation (1) of Cai, Luo, Wei and Zheng (2024).
    """
    schedule = min(player, len(rules.learning_rates) - 1)
    rate = rules.learning_rates[schedule, position["env_steps"] % BLOCK]
    horizon = rules.effective_horizons[player]
    return (horizon + 1) / (horizon + visits) if np.isnan(rate) else rate


@spliced
def take_step(
    tables: OutcomeTables, rules: Rules, position: Position, row: int, uniform: float
) -> tuple[int, int]:
    """Play a `row` of the tables, with a `uniform` draw from [0, 1), and move the position on.

    Give the outcome, and the step whose Q-values follow it. That is `NO_STEP` if the game is over.
    An infinite-horizon game is not over when its episode is cut.
    """
    # Tables that are the same at every step are kept once.
    table = min(position["step"], len(tables.starts) - 1)
    outcome = tables.starts[table, row]
    last_outcome = tables.starts[table, row + 1] - 1
    left = uniform - tables.chances[outcome]
    while left >= 0.0 and outcome < last_outcome:
        outcome += 1
        left -= tables.chances[outcome]

    next_step = tables.next_steps[min(position["step"], len(tables.next_steps) - 1)]
    position["step"] += 1
    position["state"] = tables.successors[outcome]
    is_cut = position["step"] == rules.max_cycles
    is_terminal = tables.terminal[position["state"]]
    if is_cut or is_terminal:
        position["episodes"] += 1
        position["state"] = BETWEEN_EPISODES
    return outcome, NO_STEP if is_terminal else next_step
