"""A game's labels as JSON text."""

import json
from collections.abc import Hashable, Sequence
from typing import Any

from markov_ce._support.plain_labels import decoded, encoded
from markov_ce.envs.labels import Labels


def labels_text(labels: Labels) -> str:
    by_state = labels.state_actions
    found = {"players": labels.players, "states": _names(labels.states)}
    found["actions"] = list(map(_names, labels.actions))
    found["state_actions"] = by_state and [list(map(_names, player)) for player in by_state]
    return json.dumps(found)


def labels_from(text: str) -> Labels:
    found = json.loads(text)
    by_state = found["state_actions"]
    return Labels(
        tuple(found["players"]),
        _labels(found["states"]),
        tuple(map(_labels, found["actions"])),
        by_state and [list(map(_labels, player)) for player in by_state],
    )


def names_text(labels: Sequence[Hashable]) -> str:
    return json.dumps(_names(labels))


def names_from(text: str) -> Sequence[Hashable]:
    return _labels(json.loads(text))


def _names(labels: Sequence[Hashable]) -> Any:
    if isinstance(labels, range):
        return len(labels)
    names = list(map(encoded, labels))
    if len(set(map(decoded, names))) < len(names):  # Different objects can print alike.
        return [f"{label!r} #{k}" for k, label in enumerate(labels)]
    return names


def _labels(names: Any) -> Sequence[Hashable]:
    return range(names) if isinstance(names, int) else tuple(map(decoded, names))
