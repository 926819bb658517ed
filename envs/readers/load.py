"""Choosing a file's reader, and naming the file in its errors."""

import os
from collections.abc import Callable
from pathlib import Path

from markov_ce._support.checks import whole_number
from markov_ce.envs.readers.nfg import read_nfg
from markov_ce.envs.readers.npz import read_npz
from markov_ce.envs.readers.sheets import csv_sheet, xlsx_sheet
from markov_ce.envs.readers.table import read_table
from markov_ce.envs.tabular.game import TabularGame

READERS: dict[str, Callable[[Path, int | None], TabularGame]] = {
    ".nfg": read_nfg,
    ".csv": lambda path, horizon: read_table(csv_sheet(path), horizon),
    ".tsv": lambda path, horizon: read_table(csv_sheet(path), horizon),
    ".xlsx": lambda path, horizon: read_table(xlsx_sheet(path), horizon),
    ".npz": read_npz,
}


def load_game(path: str | os.PathLike[str], *, horizon: int | None = None) -> TabularGame:
    """Read a Gambit `.nfg`, a sGameSolver `.csv` or `.xlsx`, or a NumPy `.npz` file.

    A `.nfg` game is played once unless `horizon` repeats it. A table needs a `horizon`. For a
    `.npz` file it takes the place of the file's own.
    """
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"load_game takes a path, not {path!r}.")
    if horizon is not None:
        whole_number(horizon, "horizon", least=1)
    file = Path(path)
    try:
        if file.suffix.lower() not in READERS:
            raise ValueError(f"A game's file must end in one of {', '.join(READERS)}.")
        return READERS[file.suffix.lower()](file, horizon)
    except OSError as error:
        raise ValueError(f"{file}: {error.strerror or error}. Check the path.") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
