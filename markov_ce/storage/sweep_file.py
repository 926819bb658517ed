"""A sweep's table as a CSV file, which gets each run's rows as soon as they are known."""

import csv
import itertools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from markov_ce._support.files import beside, file_errors, flush, replacing
from markov_ce._support.signals import signals_deferred
from markov_ce.envs.readers.numbers import Numbers
from markov_ce.envs.readers.sheets import text_sheet

_FORMULA_STARTS = tuple("=+-@\t\r\n")
_NO_HEADER = "No row is a header, with a column method and one of gap, value and welfare."


# A row, by column. A column that it lacks is blank.
_Row = Mapping[str, Any]


class SweepFile:
    """An unfinished sweep never replaces a file. If there is one, its rows go beside it.

    The table begins with these `columns`. Any others that its rows have follow them.
    """

    def __init__(self, file: Path, columns: Sequence[str]) -> None:
        self._file = file
        self._growing = beside(file, "unfinished") if file.exists() else file
        self._first_columns = columns
        self._header: list[str] = []
        self._rows: list[_Row] = []

    def add(self, rows: Sequence[_Row]) -> None:
        header = columns_of(rows, self._header or self._first_columns)
        with signals_deferred(), file_errors(self._growing):
            self._rows += rows
            if header == self._header:
                _write(self._growing, "a", _cells(rows, header))
                flush(self._growing)
            else:  # The rows so far need a blank in each new column.
                _write_table(self._growing, header, self._rows)
                self._header = header

    def finish(self, rows: Sequence[_Row]) -> None:
        """Write the whole table, in the order of the runs."""
        with signals_deferred(), file_errors(self._file):
            _write_table(self._file, columns_of(rows, self._first_columns), rows)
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


def columns_of(rows: Iterable[_Row], first: Sequence[str]) -> list[str]:
    """The `first` columns, and then the rows' others in the order that they are met."""
    return list(dict.fromkeys(itertools.chain(first, *rows)))


def column_key(name: str) -> str:
    """What `read_rows` calls a column, since a heading may have been retyped as "Env steps"."""
    return name.strip().casefold().replace(" ", "_")


def read_rows(file: Path, numeric: Sequence[str]) -> list[dict[str, Any]]:
    """The table's rows, with the `numeric` columns as numbers. Blank cells are left out."""
    try:
        sheet = text_sheet(file.read_text("utf-8-sig"), _is_header, _NO_HEADER)
        names = [column_key(_unguarded(str(name))) for name in sheet.header.cells]
        named = (zip(names, row.cells, strict=False) for row in sheet.rows)
        rows: list[dict[str, Any]] = [{k: _unguarded(str(v)) for k, v in row if v} for row in named]
        cells = (row.get(name, "") for row in rows for name in numeric)
        european = sheet.delimiter == ";"
        numbers = Numbers(cells, "," if european else ".", is_sure=not european)
        for row, (place, written) in zip(rows, sheet.rows, strict=True):
            try:
                if any(written[len(names) :]):
                    raise ValueError("This row has more cells than the header.")
                row |= {name: numbers.read(row[name]) for name in numeric if name in row}
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None
    except (OSError, ValueError) as error:
        raise ValueError(f"{file}: {error}") from None
    return rows


def _is_header(cells: Iterable[str]) -> bool:
    names = {cell.casefold() for cell in cells}
    return bool(names & {"method", "learner"} and names & {"gap", "value", "welfare"})


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _guarded(cell[1:]) == cell else cell


def _cells(rows: Iterable[_Row], header: Sequence[str]) -> list[list[Any]]:
    return [[row.get(column) for column in header] for row in rows]


def _write_table(file: Path, header: Sequence[str], rows: Iterable[_Row]) -> None:
    with replacing(file) as partial:
        _write(partial, "w", [header, *_cells(rows, header)])


def _write(file: Path, mode: str, rows: Iterable[Sequence[Any]]) -> None:
    with file.open(mode, newline="", encoding="utf-8-sig", errors="backslashreplace") as stream:
        csv.writer(stream).writerows(map(_guarded, row) for row in rows)


def _guarded(cell: Any) -> Any:
    """A spreadsheet would run text that starts as a formula does."""
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky else cell
