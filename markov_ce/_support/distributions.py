"""Checking the tables of action probabilities that learners and users hand in."""

import numpy as np

from markov_ce._support.arrays import Bools, Floats, freeze
from markov_ce._support.checks import ROUNDING, SUM_TOLERANCE, first_index, real_array
from markov_ce._support.kernels import kernel


def policy_table(
    table: object,
    name: str,
    shape: tuple[int, ...],
    legal: Bools | None,
    *,
    actions: tuple[int, ...] = (),
) -> Floats:
    """Return `table` as a read-only array `[H, S, A]` of distributions on the legal actions.

    It is copied unless it is already such an array and shares its memory with no other. If
    the last axis is a joint action, `actions` has the players' counts, for the messages.
    """
    array = real_array(table, name)
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}. It must be (steps, states, actions) = {shape}."
        )
    flags = array.flags
    if flags.writeable or not (flags.owndata and flags.c_contiguous and array.dtype == np.float64):
        array = freeze(array.astype(np.float64, order="C"))
    if legal is None:
        legal = freeze(np.ones(shape[1:], bool))
    error = _largest_error(array, legal)
    if error > SUM_TOLERANCE:
        raise ValueError(f"{name} {_first_fault(array, legal, actions)}")
    # Rows that are right to rounding stay as they are, so that checking twice changes nothing.
    return array if error <= ROUNDING else freeze(array / array.sum(axis=-1, keepdims=True))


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


def _first_fault(table: Floats, legal: Bools, actions: tuple[int, ...]) -> str:
    for faulty, mend in (
        (~(np.isfinite(table) & (table >= 0)), "Probabilities must be finite and not negative."),
        ((table > 0) & ~legal, "That action is illegal there, so give it 0."),
    ):
        if faulty.any():
            h, s, a = first_index(faulty)
            action = tuple(map(int, np.unravel_index(a, actions))) if actions else a
            return f"gives {table[h, s, a]:.6g} to action {action} at step {h}, state {s}. {mend}"
    totals = table.sum(axis=-1)
    h, s = first_index(abs(totals - 1) > SUM_TOLERANCE - ROUNDING)
    return f"sums to {totals[h, s]:.9g} at step {h}, state {s}. Each row must sum to 1."
