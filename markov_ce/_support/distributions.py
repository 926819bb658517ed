"""Tables of action probabilities, and the check of those that learners and users hand in."""

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, freeze
from markov_ce._support.checks import ROUNDING, SUM_TOLERANCE, first_index, real_array
from markov_ce._support.kernels import tiered_kernel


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
    elif legal.flags.writeable:  # The kernel would be compiled once more for such a mask.
        legal = freeze(legal.copy())
    faults, rough = _count_faults(array, legal)
    if faults:
        raise ValueError(f"{name} {_first_fault(array, legal, actions)}")
    # Rows that are right to rounding stay as they are, so that checking twice changes nothing.
    return freeze(array / array.sum(axis=-1, keepdims=True)) if rough else array


@tiered_kernel
def _count_faults(table: Floats, legal: Bools) -> tuple[int, int]:
    """How many entries and rows are wrong, and how many rows are off by more than rounding."""
    steps, states, actions = table.shape
    faults = rough = 0
    for h in range(steps):
        entries, allowed = table[h].ravel(), legal.ravel()
        for k in range(states * actions):
            faults += _barred(entries[k], allowed[k])
        for s in range(states):
            total = -1.0
            for a in range(actions):
                total += table[h, s, a]
            rough += abs(total) > ROUNDING
            faults += abs(total) > SUM_TOLERANCE
    return faults, rough


@tiered_kernel
def _barred(chance: float, allowed: bool) -> bool:
    return (not chance >= 0.0) | ((chance > 0.0) & (not allowed))


def _first_fault(table: Floats, legal: Bools, actions: tuple[int, ...]) -> str:
    for faulty, advice in (
        (~(np.isfinite(table) & (table >= 0)), "Probabilities must be finite and not negative."),
        ((table > 0) & ~legal, "That action is illegal there, so give it 0."),
    ):
        if faulty.any():
            h, s, a = first_index(faulty)
            action = tuple(map(int, np.unravel_index(a, actions))) if actions else a
            return f"gives {table[h, s, a]:.6g} to action {action} at step {h}, state {s}. {advice}"
    totals = table.sum(axis=-1)
    h, s = first_index(abs(totals - 1) > SUM_TOLERANCE - ROUNDING)
    return f"sums to {totals[h, s]:.9g} at step {h}, state {s}. Each row must sum to 1."


def uniform_policy(legal: Bools, steps: int) -> Floats:
    """Equal chances `[steps, S, A]` of the `legal[S, A]` actions."""
    return (legal / legal.sum(axis=1, keepdims=True))[None].repeat(steps, axis=0)


def draw_each(chances: Floats, rng: np.random.Generator) -> Ints:
    """One index from each row of `chances[B, K]`."""
    cumulative = chances.cumsum(axis=1)
    return (cumulative <= rng.random((len(chances), 1)) * cumulative[:, -1:]).sum(axis=1)
