"""Keeping an action within its mask, in the forms that Gymnasium's `Space.sample` takes.

- `Discrete`: an array with a flag for each action.
- `MultiDiscrete`: a tuple of those, nested as the space's axes are. The flags may also stand end to
  end in one array.
- `MultiBinary`: an array in which 0 and 1 fix an entry, and 2 leaves it free.
- `Tuple` and `Dict`: a mask, or None, for each part.
"""

import math
from collections.abc import Mapping, Sequence
from functools import singledispatch
from typing import Any

import numpy as np
from gymnasium import spaces

from markov_ce.envs.drivers import allowed_by

# In the mask of a MultiBinary space, an entry that may be either 0 or 1.
_FREE = 2


def made_legal(space: spaces.Space[Any], action: Any, mask: Any, name: Any) -> Any:
    """The `action` of the agent `name`, with each forbidden choice replaced by the first legal one.

    That is what our own envs do. An action that the mask allows comes back as the same object.
    Raises `ValueError` if the mask does not fit the space, or the action lies outside the space,
    where the mask says nothing of it.
    """
    return action if mask is None else _masked(space, action, mask, name)


@singledispatch
def _masked(space: Any, action: Any, mask: Any, name: Any) -> Any:
    raise ValueError(
        f"{name} has an action_mask for {space}, where it cannot be applied. Masks are for "
        "Discrete, MultiDiscrete and MultiBinary spaces, and for Tuples and Dicts of them."
    )


@_masked.register(spaces.Discrete)
def _masked_discrete(space: Any, action: Any, mask: Any, name: Any) -> Any:
    choices = range(space.start, space.start + space.n)
    if isinstance(mask, Mapping):
        raise _misfit(space, mask, name, "an array with a flag for each action")
    legal = allowed_by(mask, choices, name)
    if action in legal:
        return action
    if action not in choices:
        raise _outside(space, action, name)
    return legal[0]


@_masked.register(spaces.MultiDiscrete)
def _masked_multi_discrete(space: Any, action: Any, mask: Any, name: Any) -> Any:
    entry_masks = _entry_masks(space.nvec, mask)
    if entry_masks is None:
        raise _misfit(space, mask, name, "a tuple with an array of flags for each entry")
    if np.size(action) != space.nvec.size:
        raise _outside(space, action, name)
    chosen = np.ravel(action).tolist()
    entries = zip(chosen, space.start.ravel().tolist(), entry_masks, strict=True)
    played = []
    for choice, start, flags in entries:
        choices = range(start, start + len(flags))
        if choice not in choices:
            raise _outside(space, action, name)
        legal = allowed_by(flags, choices, name)
        played.append(choice if choice in legal else legal[0])
    return action if played == chosen else np.array(played, space.dtype).reshape(space.shape)


@_masked.register(spaces.MultiBinary)
def _masked_multi_binary(space: Any, action: Any, mask: Any, name: Any) -> Any:
    if not (_has_shape(mask, space.shape) and np.isin(mask, (0, 1, _FREE)).all()):
        raise _misfit(space, mask, name, f"an array of that shape, of 0, 1 and {_FREE} for either")
    if not (_has_shape(action, space.shape) and np.isin(action, (0, 1)).all()):
        raise _outside(space, action, name)
    played = np.where(np.equal(mask, _FREE), action, mask).astype(space.dtype)
    return action if np.array_equal(played, action) else played


@_masked.register(spaces.Tuple)
def _masked_tuple(space: Any, action: Any, mask: Any, name: Any) -> Any:
    if not _has_length(mask, len(space)):
        raise _misfit(space, mask, name, "a tuple with a mask or None for each part")
    if not _has_length(action, len(space)):
        raise _outside(space, action, name)
    parts = list(action)
    played = [made_legal(space[k], part, mask[k], name) for k, part in enumerate(parts)]
    is_legal = all(new is old for new, old in zip(played, parts, strict=True))
    return action if is_legal else tuple(played)


@_masked.register(spaces.Dict)
def _masked_dict(space: Any, action: Any, mask: Any, name: Any) -> Any:
    keys = set(space.spaces)
    if not (isinstance(mask, Mapping) and set(mask) <= keys):
        raise _misfit(space, mask, name, "a dict of its keys to masks")
    if not (isinstance(action, Mapping) and set(action) == keys):
        raise _outside(space, action, name)
    played = {key: made_legal(space[key], action[key], mask.get(key), name) for key in action}
    is_legal = all(played[key] is action[key] for key in keys)
    return action if is_legal else played


def _entry_masks(counts: Any, mask: Any) -> list[Any] | None:
    """The flags of each entry of a `MultiDiscrete` space, or None if the mask does not fit.

    `counts` has each entry's number of choices. The entries come in row-major order.
    """
    nested = _nested_masks(counts, mask)
    if nested is not None:
        return nested
    sizes = counts.ravel().tolist()
    # An array that is as long as the list of all combinations might flag those instead.
    is_ambiguous = len(sizes) > 1 and sum(sizes) == math.prod(sizes)
    if is_ambiguous or not _has_shape(mask, (sum(sizes),)):
        return None
    return np.split(np.asarray(mask), np.cumsum(sizes)[:-1])


def _nested_masks(counts: Any, mask: Any) -> list[Any] | None:
    if np.ndim(counts) == 0:
        return [mask] if _has_shape(mask, (int(counts),)) else None
    if not _has_length(mask, len(counts)):
        return None
    found = []
    for inner_counts, inner_mask in zip(counts, mask, strict=True):
        inner = _nested_masks(inner_counts, inner_mask)
        if inner is None:
            return None
        found += inner
    return found


def _has_length(value: Any, length: int) -> bool:
    is_listed = isinstance(value, Sequence) or np.ndim(value) > 0
    return is_listed and len(value) == length


def _has_shape(value: Any, shape: tuple[int, ...]) -> bool:
    try:
        return np.shape(value) == shape
    except ValueError:  # Its rows differ in length.
        return False


def _misfit(space: Any, mask: Any, name: Any, form: str) -> ValueError:
    return ValueError(f"The action_mask of {name} is {mask!r:.200}. For {space} it must be {form}.")


def _outside(space: Any, action: Any, name: Any) -> ValueError:
    return ValueError(f"The action {action!r:.200} of {name} is not in its action space, {space}.")
