"""Labels as JSON. A label is hashable, so it is never a list, and a list can stand for a tuple."""

import json
from collections.abc import Hashable, Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from markov_ce.envs.labels import Labels


def labels_text(labels: Labels) -> str:
    by_state = labels.state_actions
    return json.dumps(
        {
            "players": labels.players,
            "states": _names(labels.states),
            "actions": list(map(_names, labels.actions)),
            "state_actions": by_state and [list(map(_names, own)) for own in by_state],
        }
    )


def labels_from(text: str) -> Labels:
    found = json.loads(text)
    by_state = found["state_actions"]
    return Labels(
        tuple(found["players"]),
        _labels(found["states"]),
        tuple(map(_labels, found["actions"])),
        by_state and [list(map(_labels, own)) for own in by_state],
    )


def names_text(labels: Sequence[Hashable]) -> str:
    return json.dumps(_names(labels))


def names_from(text: str) -> Sequence[Hashable]:
    return _labels(json.loads(text))


def _names(labels: Sequence[Hashable]) -> Any:
    if isinstance(labels, range):
        return len(labels)
    names = list(map(_encoded, labels))
    if len(set(map(_decoded, names))) < len(names):  # Different objects can print alike.
        return [f"{label!r} #{k}" for k, label in enumerate(labels)]
    return names


def _labels(names: Any) -> Sequence[Hashable]:
    return range(names) if isinstance(names, int) else tuple(map(_decoded, names))


def _encoded(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or isinstance(label, str | Integral | float):
        return label
    if isinstance(label, tuple):
        return list(map(_encoded, label))
    if isinstance(label, frozenset):
        return {"set": sorted(map(_encoded, label), key=repr)}
    if isinstance(label, Fraction):
        return {"fraction": label.as_integer_ratio()}
    return {"complex": [label.real, label.imag]} if isinstance(label, complex) else repr(label)


def _decoded(name: Any) -> Hashable:
    if isinstance(name, dict):
        [(kind, parts)] = name.items()
        if kind == "set":
            return frozenset(map(_decoded, parts))
        return Fraction(*parts) if kind == "fraction" else complex(*parts)
    return tuple(map(_decoded, name)) if isinstance(name, list) else name
