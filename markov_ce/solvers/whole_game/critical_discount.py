"""How patient the players must be for an equilibrium to reach an objective."""

from typing import Any

import numpy as np

from markov_ce._support.checks import real_number
from markov_ce.solvers.induction.objectives import ValueObjective, objective_weights
from markov_ce.solvers.missed import misses_unsaid, warn_missed
from markov_ce.solvers.run import Run
from markov_ce.solvers.whole_game.feasible import best_of_any_play
from markov_ce.solvers.whole_game.model import Model, Recommendations
from markov_ce.solvers.whole_game.solve_best import NoEquilibriumError, solve_best

# These are tried in turn, since patient games cost more. Bisection then narrows the bracket.
_RUNGS, _WIDTH = (0.0, 0.5, 0.75, 0.9, 0.97, 0.99, 0.999), 1e-4


def critical_discount(
    game: Any,
    *,
    objective: ValueObjective | None = "welfare",
    value: float | None = None,
    recommendations: Recommendations = "private",
    tolerance: float | None = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> tuple[float, float]:
    """Bracket the least discount at which an equilibrium's objective reaches a value.

    All players get the same discount, and threats must be credible. The search assumes that more
    patience never hurts. That is true of a repeated game. With states it may fail, and the bracket
    is then around one of the discounts at which the answer changes.

    Parameters
    ----------
    game
        A game, or its env with no wrappers. Its horizon is kept, and its discount is ignored.
    objective, recommendations, threads, time_limit, progress
        As in `solve_best`.
    value
        As an average a step. The default is the best that any play gives at each discount.
    tolerance
        How near counts as reaching it, as an average a step. The default is 0.1% of a player's
        reward scale times its weight, for the player with the least of that.

    Returns
    -------
    tuple
        `(low, high)`, at most 1e-4 apart unless it warns. At `high` an equilibrium comes within the
        tolerance of the value, and at `low` none reaches it. It is `(0, 0)` if no patience is
        needed, and `(0.999, 1)` if no discount up to 0.999 is enough.

    Raises
    ------
    ValueError
        If the game is too large for tables or for the memory, or an option is out of range.
    """
    run = Run("critical_discount", game, time_limit, progress)
    weights = objective_weights(objective, (tabular := run.tabular).num_players)
    scales = tabular.spec.reward_scales * abs(weights).max(axis=(0, 1))
    default = scales.min(where=scales > 0, initial=scales.max()) / 1000
    slack = real_number(default if tolerance is None else tolerance, "tolerance", least=0)
    if value is not None:
        real_number(value, "value", least=-1e300)
    options: Any = {"objective": objective, "recommendations": recommendations, "threads": threads}

    def is_enough(discount: float) -> bool | None:
        patient = tabular.replace(discount=discount)
        length = patient.spec.discounted_steps()[0, 0]
        try:
            if value is None:
                model = Model(patient, "credible", "private")
                aim = best_of_any_play(model, weights, run.seconds_left())
            else:
                aim = value * length
            left = run.seconds_left()
            best = solve_best(patient, tolerance=slack * length / 2, time_limit=left, **options)
        except NoEquilibriumError as error:
            return False if error.is_proved else None
        except TimeoutError:
            return None
        found: Any = best.objective_value, best.objective_bound
        if found[0] >= aim - slack * length and (best.gaps <= best.targets).all():
            return True
        return False if found[1] < aim else None

    low, high, rungs = 0.0, 1.0, list(_RUNGS)
    with run.working(1), misses_unsaid():
        while high - low > _WIDTH and (rungs or high < 1):
            discount = rungs.pop(0) if high == 1 else (low + high) / 2
            run.show(np.log(high - low) / np.log(_WIDTH), f"between {low:.4f} and {high:.4f}")
            if (answer := None if run.cut_short() else is_enough(discount)) is None:
                break
            low, high = (low, discount) if answer else (discount, high)
    if answer is None:
        warn_missed(
            f"critical_discount could not decide a discount of {discount:.6g}, so its bracket is "
            "wide. Raise tolerance, or any time_limit.",
            stacklevel=2,
        )
    return low, high
