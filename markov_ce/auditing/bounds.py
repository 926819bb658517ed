"""Lower confidence bounds on the mean of paired differences."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, stdtrit

from markov_ce._support.arrays import Floats

# The approximate bound is not trusted with fewer episodes that differ.
LEAST_DIFFERING = 30
# The shares of its capital that the bettor may stake.
_STAKES = 1 / (1 + 2.0 ** np.arange(-3, 12))


def sure_bound(differences: Floats, width: float, risk: float) -> float:
    """For any distribution within ±`width`, by betting (Waudby-Smith and Ramdas 2024).

    If the mean is `m`, a fair bet on each draw leaves an expected capital of 1. So by Markov's
    inequality, an `m` at which it has grown to `1/risk` is too low, but for that risk.
    """
    draws = 1 + differences / (width or 1.0)

    def excess(mean: float) -> float:
        capitals = np.log1p(np.outer(_STAKES, draws / mean - 1)).sum(axis=1)
        return float(logsumexp(capitals) - np.log(len(_STAKES) / risk))

    return width * (brentq(excess, 1, 2) - 1) if excess(1) > 0 else 0.0


def approximate_bound(differences: Floats, risk: float) -> float:
    """Student's bound, widened as Johnson (1978) does where rare losses skew the mean."""
    count, unit = len(differences), abs(differences).max()
    if np.count_nonzero(differences) < LEAST_DIFFERING:
        return 0.0
    centred = (differences - differences.mean()) / unit
    spread, quantile = centred.std(ddof=1), stdtrit(count - 1, 1 - risk)
    skew = (centred**3).mean() / spread**3 if spread > 1e-12 else 0.0
    quantile += max(-skew, 0.0) * (2 * quantile**2 + 1) / (6 * np.sqrt(count))
    return float(differences.mean() - unit * quantile * spread / np.sqrt(count))
