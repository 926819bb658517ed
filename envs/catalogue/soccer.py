"""Markov soccer."""

from collections.abc import Iterator

from markov_ce.envs.catalogue.grids import DIRECTIONS, Cell, draw, moved
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.game import TabularGame

State = tuple[Cell, Cell, str]  # Where A is, where B is, and who has the ball.

ROWS, COLUMNS = 4, 5
GOAL_ROWS = (1, 2)
GOAL_COLUMNS = {"A": -1, "B": COLUMNS}
MOVES = [*DIRECTIONS, "stand"]
KICK_OFFS: list[State] = [((1, 3), (2, 1), holder) for holder in "AB"]


@describe_shared_options
def soccer(*, horizon: float = 10, discount: float = 1.0) -> TabularGame:
    """Soccer on a 4×5 pitch (Littman 1994).

    Each player moves N, S, E or W, or stands, and the two moves are carried out in random order. A
    move onto the other player fails and hands them the ball. Carrying the ball off the middle rows,
    A to the left or B to the right, pays the scorer 1 and the other −1. Play then restarts, with
    the ball drawn evenly. A state is `(A's cell, B's cell, who has the ball)`.

    Known values: the game is zero-sum and its start is fair, so it is worth 0. With the ball at
    kick-off, its holder is worth 0.43638 over 10 steps.
    """
    return TabularGame.from_rule(
        dict.fromkeys(KICK_OFFS, 0.5),
        lambda state: [MOVES, MOVES],
        _step,
        horizon=horizon,
        discount=discount,
        player_names=["A", "B"],
        board=_board,
    )


def _step(state: State, moves: tuple[str, str]) -> Iterator[tuple[float, State, tuple[int, int]]]:
    for order in (("A", "B"), ("B", "A")):
        after, scorer = _play(state, dict(zip("AB", moves, strict=True)), order)
        if scorer is None:
            yield 0.5, after, (0, 0)
        else:
            for kick_off in KICK_OFFS:
                yield 0.25, kick_off, (1, -1) if scorer == "A" else (-1, 1)


def _play(state: State, moves: dict[str, str], order: tuple[str, str]) -> tuple[State, str | None]:
    """The state after both moves, and who scored."""
    cells, holder = {"A": state[0], "B": state[1]}, state[2]
    for mover, other in (order, order[::-1]):
        row, column = moved(cells[mover], moves[mover])
        if holder == mover and row in GOAL_ROWS and column == GOAL_COLUMNS[mover]:
            return state, mover
        if (row, column) == cells[other]:
            holder = other
        elif 0 <= row < ROWS and 0 <= column < COLUMNS:
            cells[mover] = row, column
    return (cells["A"], cells["B"], holder), None


def _board(state: State) -> list[list[str]]:
    a, b, holder = state
    pitch = draw(ROWS, COLUMNS, [(a, "A"), (b, "B"), (a if holder == "A" else b, "*")])
    return [["a", *row, "b"] if r in GOAL_ROWS else ["#", *row, "#"] for r, row in enumerate(pitch)]
