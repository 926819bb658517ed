"""Checks of users' arguments. Each failure is a ValueError that names the place and the fix."""

import difflib
import importlib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

# How far from 1 a distribution may sum. It admits float32 input.
SUM_TOLERANCE = 1e-6
# A probability this close to 0, or a sum this close to 1, is right but for rounding.
ROUNDING = 1e-14
# Sums and squares of rewards up to this size stay finite.
LARGEST_REWARD = 1e150


def whole_number(value: object, name: str, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def real_number(value: object, name: str, *, least: float) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not least <= number < math.inf:
        raise ValueError(f"{name} must be a finite number of at least {least}, not {value!r}.")
    return number


def seconds_of(time_limit: float | None) -> float:
    if time_limit is None or time_limit == math.inf:
        return math.inf
    return real_number(time_limit, "time_limit", least=0)


def real_array(value: object, name: str) -> NDArray[Any]:
    """View `value` as an array of real numbers, without copying one that already is."""
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must be an array of numbers, with rows of equal length."
        ) from None
    if array.dtype.kind not in "biuf":
        found = "text" if array.dtype.kind in "SU" else array.dtype.name
        raise ValueError(f"{name} must hold real numbers, not {found}.")
    return array


def first_index(mask: NDArray[np.bool_]) -> tuple[int, ...]:
    """The position of the first true entry."""
    return tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> ValueError:
    """The error for a name that is none of `choices`, with the nearest of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(choices[:30]) + ", ..." * (len(choices) > 30)
    return ValueError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ValueError(
            f"{purpose} needs {module}. Install markov-ce with its {extra} extra: in a clone, "
            f"pip install '.[{extra}]' or uv sync --extra {extra}."
        ) from None
