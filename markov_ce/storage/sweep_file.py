"""A sweep's table as a CSV file, which gets each run's rows as soon as they are known."""

import csv
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from markov_ce._support.files import beside, file_errors, flush, replacing
from markov_ce._support.signals import signals_deferred


class SweepFile:
    """An unfinished sweep never replaces a file. If there is one, its rows go beside it."""

    def __init__(self, file: Path, columns: Sequence[str]) -> None:
        self._file, self._columns, self._count = file, columns, 0
        self._growing = beside(file, "unfinished") if file.exists() else file

    def add(self, rows: Sequence[Sequence[Any]]) -> None:
        with signals_deferred(), file_errors(self._growing):
            _write(self._growing, "a", rows if self._count else [self._columns, *rows])
            flush(self._growing)
            self._count += len(rows)

    def finish(self, rows: Sequence[Sequence[Any]]) -> None:
        """Write the whole table, in the order of the runs."""
        with signals_deferred(), file_errors(self._file):
            with replacing(self._file) as partial:
                _write(partial, "w", [self._columns, *rows])
            if self._growing != self._file:
                self._growing.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._growing != self._file and self._growing.exists():
            warnings.warn(
                f"The sweep did not finish, so {self._file} stays as it was. The finished runs are "
                f"in {self._growing}.",
                stacklevel=4,
            )


def _write(file: Path, mode: str, rows: Iterable[Sequence[Any]]) -> None:
    with file.open(mode, newline="", encoding="utf-8-sig", errors="backslashreplace") as stream:
        csv.writer(stream).writerows(map(_guarded, row) for row in rows)


def _guarded(cell: Any) -> Any:
    """A spreadsheet would run text that starts as a formula does."""
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{cell}" if risky else cell
