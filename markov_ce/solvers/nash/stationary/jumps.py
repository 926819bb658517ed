"""Choosing, for a state that has lost its support, the stage equilibrium that disturbs least.

Such a state's value *jumps*, which changes the stage games of all the states that lead to it. Some
of those then lose their supports in turn. In a large sparse game that chain reaction keeps value
iteration going, and it dies out sooner if each jump is as short as can be found.
"""

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce.solvers.nash.guesses import random_guesses
from markov_ce.solvers.nash.stage_games import Profile, StageGames

# The further equilibria that are sought in one stage. All stages together get no more than there
# are states, so that a pass solves at most twice its usual number.
_MOST_TRIES = 12


def shorten_jumps(
    stages: StageGames,
    found: Profile,
    states: Ints,
    values: Floats,
    *,
    weights: Floats,
    rng: np.random.Generator,
    tolerance: float,
) -> None:
    """In these `states[J]`, replace what was `found` by any equilibrium with nearer values.

    `values[R, n]` are both the continuation values and those to stay near. The equilibria are
    sought from random supports, and failing that by the `weights[R, n, A]`.
    """
    tries = min(_MOST_TRIES, len(values) // len(states))
    repeated = np.tile(states, tries)
    others = stages.equilibria(
        values,
        near=found.x[repeated],
        guesses=random_guesses(stages.game.legal[repeated], 1, rng),
        weights=weights[repeated],
        tolerance=tolerance,
        states=repeated,
    )
    # Each state's choices lie `J` rows apart, with the one that it has first.
    choices = np.concatenate([found.x[states], others.x])
    their_values = np.concatenate([found.values[states], others.values])
    jumps = abs(their_values.reshape(1 + tries, len(states), -1) - values[states]).sum(axis=2)
    shortest = jumps.argmin(axis=0) * len(states) + np.arange(len(states))
    found.x[states] = choices[shortest]
    found.values[states] = their_values[shortest]
