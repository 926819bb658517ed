"""Warnings about a table that can be read, but perhaps not as its author meant it."""

from collections.abc import Iterator, Sequence

from markov_ce._support.checks import SUM_TOLERANCE
from markov_ce.envs.readers.columns import Columns
from markov_ce.envs.readers.numbers import is_number
from markov_ce.envs.readers.sheets import Row
from markov_ce.envs.readers.transitions import reads_as_transition


def dropped_cells(rows: Sequence[Row], profiles: Sequence[Row], columns: Columns) -> Iterator[str]:
    """Numbers and transitions outside the table's own columns. Other text there is a note.

    A column with a number for every profile, such as a row count, is a note too. But that is no
    excuse in a row that is longer than the header, where a comma may have shifted the cells.
    """
    width, used = len(columns.names), columns.used
    unused = [column for column in range(width) if column not in used]
    counters = {
        column
        for column in unused
        if len(profiles) > 1 and all(is_number(row.cells[column]) for row in profiles)
    }
    for row in rows:
        for column in (
            [*unused, *range(width, len(row.cells))] if unused or row.cells[width:] else ()
        ):
            cell = row.cells[column]
            is_counter = column in counters and not (len(row.cells) > width and row.cells[-1] == "")
            if (is_number(cell) and not is_counter) or reads_as_transition(str(cell)):
                name = (
                    f" ({columns.names[column]})" if any(columns.names[column : column + 1]) else ""
                )
                yield (
                    f"{row.place}: {cell!r} in column {column + 1}{name} is outside the table's "
                    "own columns, and is not read. Is it misplaced, or split off by a comma?"
                )


def seems_rounded(chances: Sequence[float]) -> bool:
    """Whether cutting the probabilities' decimals could explain how far they fall short of 1."""
    short = 1 - sum(chances)
    if short <= SUM_TOLERANCE or len(chances) < 2:
        return False
    places = next((k for k in range(1, 7) if all(abs(round(p, k) - p) < 1e-12 for p in chances)), 7)
    # Tenths are often meant just as they are, so only rounding to the nearest is suspected there.
    return short + 1e-12 < len(chances) * (0.05 if places == 1 else 10.0**-places)
