"""Checking the tables of action probabilities that learners and users hand in."""

import numpy as np

from markov_ce._support.arrays import Bools, Floats, freeze
from markov_ce._support.checks import SUM_TOLERANCE, first_index, real_array
from markov_ce._support.kernels import kernel

# Rows this close to 1 are left as they are, so that checking twice changes nothing.
_ROUNDING = 1e-14


def policy_table(table: object, name: str, shape: tuple[int, ...], legal: Bools) -> Floats:
    """Return `table` as a read-only array `[H, S, A]` of distributions on the legal actions.

    It is copied unless it is already such an array and shares its memory with no other.
    """
    array = real_array(table, name)
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}. It must be (steps, states, actions) = {shape}."
        )
    flags = array.flags
    if flags.writeable or not (flags.owndata and flags.c_contiguous and array.dtype == np.float64):
        array = freeze(array.astype(np.float64, order="C"))
    error = _largest_error(array, legal)
    if error > SUM_TOLERANCE:
        raise ValueError(f"{name} {_first_fault(array, legal)}")
    return array if error <= _ROUNDING else freeze(array / array.sum(axis=-1, keepdims=True))


@kernel
def _largest_error(table: Floats, legal: Bools) -> float:
    """The furthest that a row's sum is from 1, or infinity if an entry is not allowed."""
    steps, states, actions = table.shape
    entries, allowed = table.reshape(steps, states * actions), legal.reshape(states * actions)
    faults, error = 0, 0.0
    for h in range(steps):
        for k in range(states * actions):
            faults += (not entries[h, k] >= 0.0) | ((entries[h, k] > 0.0) & (not allowed[k]))
        for s in range(states):
            total = 0.0
            for a in range(actions):
                total += table[h, s, a]
            error = max(error, abs(total - 1.0))
    return np.inf if faults else error


def _first_fault(table: Floats, legal: Bools) -> str:
    for faulty, mend in (
        (~(np.isfinite(table) & (table >= 0)), "Probabilities must be finite and not negative."),
        ((table > 0) & ~legal, "That action is illegal there, so give it 0."),
    ):
        if faulty.any():
            h, s, a = first_index(faulty)
            return f"gives {table[h, s, a]:.6g} to action {a} at step {h}, state {s}. {mend}"
    totals = table.sum(axis=-1)
    h, s = first_index(abs(totals - 1) > SUM_TOLERANCE - _ROUNDING)
    return f"sums to {totals[h, s]:.9g} at step {h}, state {s}. Each row must sum to 1."
