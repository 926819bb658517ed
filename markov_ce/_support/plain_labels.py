"""One label as JSON holds it. A label is never a list, so a list can stand for a tuple."""

from collections.abc import Hashable
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np


def encoded(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or isinstance(label, str | Integral | float):
        return label
    if isinstance(label, tuple):
        return list(map(encoded, label))
    if isinstance(label, frozenset):
        return {"set": sorted(map(encoded, label), key=repr)}
    if isinstance(label, Fraction):
        return {"fraction": label.as_integer_ratio()}
    return {"complex": [label.real, label.imag]} if isinstance(label, complex) else repr(label)


def decoded(name: Any) -> Hashable:
    if isinstance(name, dict):
        [(kind, parts)] = name.items()
        if kind == "set":
            return frozenset(map(decoded, parts))
        return Fraction(*parts) if kind == "fraction" else complex(*parts)
    return tuple(map(decoded, name)) if isinstance(name, list) else name
