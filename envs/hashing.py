"""Making an env's observation hashable, so that a table can look it up.

An observation is a number, a string or an array, or dicts, lists and tuples of those. `hashable`
turns the containers into tuples, with a dict's entries in the order of their names. What becomes
of an array depends on what the result is for, and a `Form` says that.
"""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy's codes for booleans, signed and unsigned integers, and floats.
_NUMERIC_KINDS = "biuf"
# Values of these types stand for themselves.
_PLAIN_TYPES = frozenset([int, bool, str, type(None)])
# NaN is not equal to itself, so it could never be looked up. This stands in its place.
_NAN = "nan"


@dataclass(frozen=True, kw_only=True, slots=True)
class Form:
    """How `hashable` writes the parts of an observation.

    Attributes
    ----------
    write_array
        Gives what stands for an array of numbers.
    keeps_names
        Whether a dict becomes pairs of a name and an entry, or only its entries.
    objects_by_repr
        Whether an object of an unknown class is replaced by its `repr`, or left as it is.
    """

    write_array: Callable[[NDArray[Any]], Hashable]
    keeps_names: bool = True
    objects_by_repr: bool = False


def hashable(value: Any, form: Form) -> Hashable:
    """`value` as nested tuples, in the given form. It shares no array with the env.

    Every move of an audit comes through here, so the commonest types are tested first.
    """
    kind = type(value)
    if kind in _PLAIN_TYPES:
        return value
    if kind is np.ndarray or isinstance(value, np.ndarray):
        if not value.ndim:
            return hashable(value.item(), form)
        if value.dtype.kind in _NUMERIC_KINDS:
            return form.write_array(value)
        return hashable(value.ravel().tolist(), form)
    if kind is dict or isinstance(value, Mapping):
        names = sorted(value, key=str)
        if form.keeps_names:
            return tuple([(name, hashable(value[name], form)) for name in names])
        return tuple([hashable(value[name], form) for name in names])
    if isinstance(value, list | tuple):
        entries = [entry if type(entry) is int else hashable(entry, form) for entry in value]
        is_named_tuple = hasattr(value, "_make")
        return kind._make(entries) if is_named_tuple else tuple(entries)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | float | str):
        return value if value == value else _NAN
    return repr(value) if form.objects_by_repr else value


def _entries(array: NDArray[Any]) -> Hashable:
    entries = array.ravel().tolist()
    if array.dtype.kind == "f" and np.isnan(array).any():
        entries = [entry if entry == entry else _NAN for entry in entries]
    return tuple(entries)


def _nested_entries(array: NDArray[Any]) -> Hashable:
    return hashable(array.tolist(), LABEL)


def _hash_of_floats(array: NDArray[Any]) -> Hashable:
    # Adding 0 turns −0.0 into 0.0.
    entries = np.add(array, 0.0, dtype=float).tobytes()
    return hashlib.sha1(entries, usedforsecurity=False).digest()


# For the label of a state: arrays are written out. Users' files hold these, so it must not change.
LABEL = Form(write_array=_entries)
# The labels in files before format version 3.
LABEL_WITHOUT_NAMES = Form(write_array=_entries, keeps_names=False)
# For the label of an observation in a partially observable game. An array's rows stay apart.
OBSERVATION = Form(write_array=_nested_entries, objects_by_repr=True)
# The fastest, and the same in every process. Equal arrays of different dtypes differ.
BYTES = Form(write_array=np.ndarray.tobytes)
# Small however large the arrays are, blind to their dtypes, and the same in every process.
DIGEST = Form(write_array=_hash_of_floats, objects_by_repr=True)
