"""Reading which states are terminal, and which actions are legal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Bools
from markov_ce._support.checks import first_index, real_array
from markov_ce.envs.labels import Labels


def boolean_mask(mask: Any, name: str, shape: tuple[int, ...], *, default: bool) -> Bools:
    if mask is None:
        return np.full(shape, default)
    array = real_array(mask, name)
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}. It must be booleans of shape {shape}.")
    if not np.isin(array, (0, 1)).all():
        raise ValueError(f"{name} must hold booleans, not indices or other numbers.")
    return array.astype(bool, order="C")


def legal_actions(legal: Any, terminal: Bools, labels: Labels) -> tuple[Bools, ...]:
    players = len(labels.players)
    if legal is None:
        legal = [None] * players
    if not isinstance(legal, Sequence | np.ndarray) or len(legal) != players:
        raise ValueError(f"legal must hold {players} boolean arrays [S, A_i], one a player.")
    masks = []
    for i, actions in enumerate(labels.actions):
        mask = boolean_mask(legal[i], f"legal[{i}]", (len(terminal), len(actions)), default=True)
        stuck = ~mask.any(axis=1)
        if (stuck & ~terminal).any():
            state = labels.states[first_index(stuck & ~terminal)[0]]
            raise ValueError(
                f"{labels.players[i]} has no legal action in state {state!r}. "
                "Allow one, or make the state terminal."
            )
        # A policy needs a distribution in every state, even where the game is over.
        mask[stuck] = True
        masks.append(mask)
    return tuple(masks)
