"""Checking a learner's step size."""

from collections.abc import Sequence
from numbers import Real

# Larger steps would overflow a learner's scores.
_LARGEST = 1e100


def check_step_size(step_size: object, *, rules: Sequence[str]) -> None:
    if isinstance(step_size, Real) and not isinstance(step_size, bool):
        valid = 0 < float(step_size) <= _LARGEST
    else:
        valid = isinstance(step_size, str) and step_size in rules
    if not valid:
        raise ValueError(
            f"step_size must be {', '.join(map(repr, rules))} or a positive number up to "
            f"{_LARGEST:g}, not {step_size!r}."
        )
