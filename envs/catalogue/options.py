"""The options and names that the built-in games share."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Maker = TypeVar("_Maker", bound=Callable[..., Any])

_HEADING = "\n\nParameters\n----------"
_SHARED = {
    "horizon": "The number of steps, or `math.inf` with a discount below 1.",
    "discount": "One number from 0 to 1, or one a player.",
    "memory": "Whether the state is the last joint action, so that a Markov policy can react "
    "to it.",
}


def describe_shared_options(make: _Maker) -> _Maker:
    """Add the shared options that `make` takes to the end of its docstring."""
    text, taken = inspect.getdoc(make) or "", inspect.signature(make).parameters
    if _HEADING not in text:
        text += _HEADING
    entries = [f"{name}\n    {meaning}" for name, meaning in _SHARED.items() if name in taken]
    make.__doc__ = "\n".join([text, *entries])
    return make


def firm_names(firms: int) -> list[str]:
    return [f"firm {i + 1}" for i in range(firms)]
