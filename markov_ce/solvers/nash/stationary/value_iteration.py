"""Damped value iteration on stage equilibria, in which each state keeps its support while it can.

A *pass* solves every stage game at the continuation values `V`, and then moves them only a share
`α` of the way to the equilibria's values: `V ← V + α (V′ − V)`. That calms most of the cycles that
plain iteration falls into. Only the supports need settle, since Newton's method does the rest.
"""

from collections.abc import Callable, Iterator

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.solvers.nash.stationary.coupling import Coupling
from markov_ce.solvers.nash.stationary.jumps import shorten_jumps

# It takes `_LEAST_PASSES` and so many more for each state, up to a limit that is higher in
# a thorough run. A large game can cycle for thousands of passes, and then settle all at once.
_LEAST_PASSES = 30
_PASSES_A_STATE = 4
_MOST_PASSES = 400
_MOST_THOROUGH_PASSES = 3000
# The first passes take the strategies' exact values, as policy iteration does. The values that it
# begins with are far off, and patient players' would take long to forget them.
_EXACT_PASSES = 2
# Supports have settled if they stay the same for this many passes. Each suggestion doubles it.
_FIRST_WAIT = 3
# The last suggestion is the sum of this many last passes' strategies.
_AVERAGED_PASSES = 16


def iteration_guesses(
    coupling: Coupling,
    x: Floats,
    next_weights: Callable[[], Floats],
    share: float,
    tolerance: float,
    rng: np.random.Generator | None = None,
) -> Iterator[Floats]:
    """Guesses `[R, n, A]` at an equilibrium, from the passes that begin at the strategies `x`.

    There is one whenever the supports have settled. The last is the sum over the final passes,
    since a state that cycles between actions often mixes them in the equilibrium. `next_weights`
    gives each pass the weights that select a new equilibrium where one is needed. `share` is `α`.

    With an `rng` the run is *thorough*: it may take more passes, and it shortens the jumps.
    """
    most_passes = _MOST_PASSES if rng is None else _MOST_THOROUGH_PASSES
    passes = min(_LEAST_PASSES + _PASSES_A_STATE * len(x), most_passes)
    stages = coupling.stages
    values = coupling.values(x)
    # Strategies that play everything say nothing of the support, so their stages are solved afresh.
    plays_everything = (x[coupling.game.legal] > 0).all()
    guesses = np.zeros((0, *x.shape)) if plays_everything else x[None]
    total = np.zeros(x.shape)
    unchanged = 0
    wait = _FIRST_WAIT
    for done in range(passes):
        weights = next_weights()
        found = stages.equilibria(
            values, near=x, guesses=guesses, weights=weights, tolerance=tolerance
        )
        changed = np.flatnonzero(((found.x > 0) != (x > 0)).any(axis=(1, 2)))
        unchanged = 0 if len(changed) else unchanged + 1
        if rng is not None and len(changed) and done >= _EXACT_PASSES:
            shorten_jumps(
                stages, found, changed, values, weights=weights, rng=rng, tolerance=tolerance
            )
        x = found.x
        guesses = x[None]
        if done < _EXACT_PASSES:
            values = coupling.values(x)
        else:
            values = values + share * (found.values - values)
        if done >= passes - _AVERAGED_PASSES:
            total += x
        if unchanged == wait:
            wait *= 2
            yield x
    yield total
