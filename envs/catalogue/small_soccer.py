"""Soccer on a pitch small enough to read."""

from collections.abc import Iterator

from markov_ce.envs.catalogue.grids import DIRECTIONS, Cell, draw, moved
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.game import TabularGame

State = tuple[Cell, Cell, str]  # Where A is, where B is, and who has the ball.

MOVES = [*DIRECTIONS, "stand"]
GOALS = {0: (100, -100), 3: (-100, 100)}  # What the ball pays in each end column.


@describe_shared_options
def small_soccer(*, horizon: float = 10, discount: float = 0.9) -> TabularGame:
    """Soccer on a 2×4 pitch (Greenwald and Hall 2003).

    Each player moves N, S, E or W, or stands, and the two moves are carried out in random order. A
    blocked move loses the ball if the mover holds it. The game ends when the ball enters an end
    column: the left pays A 100 and the right pays B 100, own goals included, and the other loses as
    much. B starts with the ball and with A in the way, so both must randomise.

    Known values: the game is zero-sum. With no horizon, it is worth 26.91 to B.
    """
    return TabularGame.from_rule(
        ((0, 2), (0, 1), "B"),
        lambda state: [MOVES, MOVES],
        _step,
        horizon=horizon,
        discount=discount,
        player_names=["A", "B"],
        board=_board,
    )


def _step(
    state: State, moves: tuple[str, str]
) -> Iterator[tuple[float, State | None, tuple[int, int]]]:
    for first in (0, 1):
        cells, holder = [state[0], state[1]], "AB".index(state[2])
        for mover in (first, 1 - first):
            row, column = moved(cells[mover], moves[mover])
            if (row, column) == cells[1 - mover]:
                holder = 1 - mover
            elif 0 <= row < 2 and 0 <= column < 4:
                cells[mover] = row, column
            if cells[holder][1] in GOALS:
                yield 0.5, None, GOALS[cells[holder][1]]
                break
        else:
            yield 0.5, (cells[0], cells[1], "AB"[holder]), (0, 0)


def _board(state: State) -> list[list[str]]:
    a, b, holder = state
    goals = [((row, column), sign) for row in (0, 1) for column, sign in ((0, "a"), (3, "b"))]
    return draw(2, 4, [*goals, (a, "A"), (b, "B"), (a if holder == "A" else b, "*")])
