"""The columns that a user's `measure` adds to a sweep's table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from markov_ce.storage.sweep_file import column_key


def measured_cells(measured: object, taken: Iterable[str]) -> dict[str, Any]:
    """What `measure` gave, by column. No name may be one of those that are `taken`."""
    if not isinstance(measured, Mapping):
        raise ValueError(
            "measure must give a dict of column names to values, as {'welfare': 3.5}, not "
            f"{measured!r:.100}."
        )
    # Names that differ only in case or in spaces would be one column when the file is read.
    columns = {column_key(name): name for name in taken}
    for name in measured:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"measure gave the key {name!r}. A column's name must be some text.")
        if column_key(name) in columns:
            raise ValueError(
                f"measure gave the column {name!r}, but the table has "
                f"{columns[column_key(name)]!r} already. Give yours another name."
            )
        columns[column_key(name)] = name
    return {name: _plain(cell) for name, cell in measured.items()}


def _plain(cell: object) -> object:
    """As text, a NumPy array would lose digits, and the middle of a long one."""
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell
