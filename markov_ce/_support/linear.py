"""Sparse linear systems."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, bicgstab, spsolve

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.kernels import tiered_kernel

# A random graph's factors are dense, so larger systems are solved by iteration.
_MOST_DIRECT, _PLAIN_ITERATIONS = 1000, 80


def fixed_point(moves: Any, right: Floats) -> Floats:
    """`x = right + moves @ x`, perhaps only roughly."""
    system = sparse.eye_array(len(right)) - moves
    if len(right) <= _MOST_DIRECT:
        return spsolve(system.tocsc(), right)
    scale = abs(right).max() or 1.0
    found, trouble = bicgstab(system, right / scale, rtol=1e-12, maxiter=_PLAIN_ITERATIONS)
    if trouble:
        # Long paths slow it down. In the order of the strong components they are triangular.
        order = connected_components(system, connection="strong")[1].argsort(kind="stable")
        rows = sparse.csr_array(moves)
        parts = *(part.astype(np.int64) for part in (order, rows.indptr, rows.indices)), rows.data
        sweep = LinearOperator(system.shape, partial(_sweep, *parts), dtype=float)
        guess = np.cos(np.arange(len(right)))  # The method breaks down if its residual is sparse.
        found, trouble = bicgstab(system, right / scale, guess, rtol=1e-12, maxiter=1000, M=sweep)
    return spsolve(system.tocsc(), right) if trouble else found * scale


@tiered_kernel
def _sweep(order: Ints, starts: Ints, columns: Ints, weights: Floats, right: Floats) -> Floats:
    """One sweep of Gauss and Seidel, from 0."""
    found = np.zeros(len(right))
    for row in order:
        total, loop = right[row], 0.0
        for k in range(starts[row], starts[row + 1]):
            total += weights[k] * found[columns[k]]
            loop += weights[k] * (columns[k] == row)
        found[row] = total / (1.0 - loop)
    return found
