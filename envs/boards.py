"""A state of a game on a grid, as text."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

BoardRule = Callable[[Any], Sequence[Sequence[str]]]


def board_text(board: BoardRule, state: Hashable) -> str:
    """Rows of cells split by spaces, with a dot for an empty cell. The end has no board."""
    if state is None:
        return ""
    rows = [["".join(str(cell).split()) or "." for cell in row] for row in board(state)]
    if len(set(map(len, rows))) != 1 or not rows[0]:
        raise ValueError(f"board({state!r}) must give rows of cells, all of the same length.")
    width = max(2, *(len(cell) for row in rows for cell in row))
    return "\n".join(" ".join(cell.ljust(width) for cell in row).rstrip() for row in rows)


class Piece(NamedTuple):
    cell: tuple[int, int]
    carried: str
    rest: list[list[str]]  # The board without it.


def piece_at(board: str, letter: str) -> Piece | None:
    """Lift a player off a board's text, with the ball if it is in the same cell."""
    rows = [[cell.strip(".") for cell in line.split()] for line in board.splitlines()]
    for r, row in enumerate(rows):
        for c, signs in enumerate(row):
            if letter in signs:
                row[c] = signs.replace(letter, "").replace("*", "")
                return Piece((r, c), "*" * ("*" in signs), rows)
    return None
