"""Sparse linear systems."""

from typing import Any

from scipy import sparse
from scipy.sparse.linalg import bicgstab, spsolve

from markov_ce._support.arrays import Floats

# A random graph's factors are dense, so larger systems are solved by iteration.
_MOST_DIRECT = 1000


def fixed_point(moves: Any, right: Floats) -> Floats:
    """`x = right + moves @ x`, perhaps only roughly."""
    system = sparse.eye_array(len(right)) - moves
    if len(right) <= _MOST_DIRECT:
        return spsolve(system.tocsc(), right)
    scale = abs(right).max() or 1.0
    found, trouble = bicgstab(system, right / scale, rtol=1e-12, maxiter=1000)
    return spsolve(system.tocsc(), right) if trouble else found * scale
