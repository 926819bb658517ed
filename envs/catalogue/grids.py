"""What the games on grids share. A cell is (row, column), from the top left."""

from collections.abc import Iterable

Cell = tuple[int, int]

DIRECTIONS = {"N": (-1, 0), "S": (1, 0), "E": (0, 1), "W": (0, -1)}


def moved(cell: Cell, move: str) -> Cell:
    """The next cell in a direction, on the board or not. Any other move stands still."""
    down, right = DIRECTIONS.get(move, (0, 0))
    return cell[0] + down, cell[1] + right


def draw(rows: int, columns: int, signs: Iterable[tuple[Cell, str]]) -> list[list[str]]:
    board = [[""] * columns for _ in range(rows)]
    for (row, column), sign in signs:
        board[row][column] += sign
    return board
