"""A stage's program solved by HiGHS, for the rare stage on which the compiled method fails."""

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.threads import HaltedError, halt_flag

# Each later setting rescues some stages that the earlier ones fail on.
SETTINGS: list[dict[str, str | float]] = [
    {"solver": "simplex", "presolve": "off", "primal_feasibility_tolerance": 1e-10},
    {"solver": "simplex", "presolve": "on", "primal_feasibility_tolerance": 1e-9},
    {"solver": "ipm", "presolve": "on", "primal_feasibility_tolerance": 1e-10},
    {"solver": "simplex", "presolve": "on", "primal_feasibility_tolerance": 1e-7},
]
_ALWAYS = {"output_flag": False, "large_matrix_value": 1e300}
# An answer that leaves a player this share of its typical gain, or of a row's size, is no answer.
_LARGEST_GAIN = 1e-8


class UnsolvedError(Exception):
    """HiGHS gave no equilibrium."""


def solve_by_highs(q: Floats, terms: Floats, coarse: bool) -> Floats:
    """The equilibrium `[J]` of `q[n, A_1, ..., A_n]` with the greatest least of `terms[M, J]`."""
    import highspy
    from scipy import sparse

    gains = sparse.vstack([_rows_of(i, paid, coarse) for i, paid in enumerate(q)], "csr")
    unscaled = gains.copy()
    # HiGHS's tolerances are absolute, so each row is scaled by itself, and so is the objective.
    for start, stop in zip(gains.indptr, gains.indptr[1:], strict=False):
        gains.data[start:stop] /= _typical(gains.data[start:stop])
    terms = terms - terms.max(axis=1).min()
    terms /= _typical(terms)
    # With several terms there is one more unknown, which none of them may be below.
    floors, size = terms[: len(terms) * (len(terms) > 1)], terms.shape[1]
    blocks = [[gains, None], [-floors, np.ones((len(floors), 1))], [np.ones((1, size)), None]]
    rows = sparse.block_array(blocks, format="csr")
    is_total = np.arange(rows.shape[0]) == rows.shape[0] - 1
    costs = np.append(0 * terms[0], 1.0) if len(floors) else np.append(terms[0], 0.0)

    halt = halt_flag()
    for settings in SETTINGS:
        highs = highspy.Highs()
        for option, value in {**_ALWAYS, **settings}.items():
            highs.setOptionValue(option, value)
        highs.addVars(size + 1, np.append(np.zeros(size), -np.inf), np.full(size + 1, np.inf))
        highs.changeColsCost(size + 1, np.arange(size + 1, dtype=np.int32), -costs)
        sides = np.where(is_total, 1.0, -np.inf), 1.0 * is_total
        highs.addRows(len(is_total), *sides, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
        for event in (highs.cbSimplexInterrupt, highs.cbIpmInterrupt):
            event.subscribe(lambda asked: setattr(asked.data_in, "user_interrupt", bool(halt[0])))
        highs.run()
        if halt[0]:
            raise HaltedError
        trouble = f"its status is '{highs.modelStatusToString(highs.getModelStatus())}'"
        if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal:
            joint = np.array(highs.getSolution().col_value[:size]).clip(0)
            if (unscaled @ joint <= _LARGEST_GAIN * (1 + abs(unscaled) @ joint)).all():
                return joint / joint.sum()
            trouble = "its answer is no equilibrium"
    raise UnsolvedError(trouble)


def _rows_of(player: int, payoffs: Floats, coarse: bool) -> object:
    """The player's rows, as `program` numbers them, in units of its typical gain."""
    from scipy import sparse

    count, joint = payoffs.shape[player], np.arange(payoffs.size)
    told = np.unravel_index(joint, payoffs.shape)[player]
    gains = np.array([(payoffs.take([b], player) - payoffs).ravel() for b in range(count)])
    gains /= _typical(gains)
    played, columns = gains.nonzero()
    rows = played + (0 if coarse else count * told[columns])
    return sparse.csr_array((gains[played, columns], (rows, columns)), (count**2, payoffs.size))


def _typical(numbers: Floats) -> float:
    """A size near the low end of the numbers' sizes, which huge penalties do not move."""
    sizes = abs(numbers[numbers != 0])
    return float(np.quantile(sizes, 0.1, method="lower")) if len(sizes) else 1.0
