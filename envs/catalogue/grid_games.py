"""Races on a 3×3 board, from its bottom corners.

No move leaves the board. Players who enter the same cell bounce back at a cost, unless it is a
goal; they may swap cells. A goal pays 100 and ends the game, and both may score at once.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from markov_ce.envs.catalogue.grids import DIRECTIONS, Cell, draw, moved
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.game import TabularGame

State = tuple[Cell, Cell] | str
Outcome = tuple[float, State | None, list[float]]

CORNERS = ((2, 0), (2, 2))
OPENING = "opening"  # The corners, on the first step of a game that pays for the opening move.


@describe_shared_options
def grid_game_1(*, horizon: float = 10, discount: float = 0.99) -> TabularGame:
    """A race to opposite top corners, on paths that cross (Hu and Wellman 2003).

    A and B start in the bottom corners of a 3×3 board, and move N, S, E or W, never off it. Players
    who enter the same cell, unless it is a goal, bounce back and lose 1 each. They may swap cells.
    Reaching one's goal pays 100 and ends the game, and both may score at once.

    Known values: the best equilibrium pays 97.03 each.
    """
    return _Race(goals=((0, 2), (0, 0))).game(horizon, discount)


@describe_shared_options
def grid_game_2(*, horizon: float = 10, discount: float = 0.99) -> TabularGame:
    """A race to one goal, past barriers that favour the centre (Hu and Wellman 2003).

    A and B start in the bottom corners of a 3×3 board, and move N, S, E or W, never off it. The
    goal of both is the top centre, and going up from a start corner fails half the time. Players
    who enter the same cell, unless it is a goal, bounce back and lose 1 each. They may swap cells.
    Reaching one's goal pays 100 and ends the game, and both may score at once.

    Known values: in the pure equilibria one takes the centre and gets 98.01, and the other gets
    half as much.
    """
    return _Race(goals=((0, 1), (0, 1)), barrier=0.5).game(horizon, discount)


@describe_shared_options
def grid_chicken(*, horizon: float = 10, discount: float = 0.99) -> TabularGame:
    """A race to one goal that opens with a game of chicken (Greenwald and Hall 2005).

    A and B start in the bottom corners of a 3×3 board, and move N, S, E or W, never off it. The
    goal of both is the top centre. Players who enter the same cell, unless it is a goal, bounce
    back and lose 50 each. They may swap cells. Reaching one's goal pays 100 and ends the game, and
    both may score at once. On the first step only, going up the sides together pays 20 each, and
    choosing the centre pays 25.

    Known values: the equilibrium that `solve_lp` selects for its welfare pays 115.93 each.
    """
    return _Race(goals=((0, 1), (0, 1)), collision=50, start=OPENING).game(horizon, discount)


@dataclass(frozen=True)
class _Race:
    goals: tuple[Cell, Cell]
    barrier: float = 0.0
    collision: float = 1.0
    start: State = CORNERS

    def game(self, horizon: float, discount: float) -> TabularGame:
        return TabularGame.from_rule(
            self.start,
            self.actions,
            self.step,
            horizon=horizon,
            discount=discount,
            player_names=["A", "B"],
            board=self.board,
        )

    def actions(self, state: State) -> list[list[str]]:
        return [[m for m in DIRECTIONS if {*moved(at, m)} <= {0, 1, 2}] for at in _cells(state)]

    def step(self, state: State, moves: tuple[str, str]) -> Iterator[Outcome]:
        cells, bonuses = _cells(state), [0, 0]
        if state == OPENING:
            bonuses = [20, 20] if moves == ("N", "N") else [25 * (move != "N") for move in moves]
        for (p, a), (q, b) in itertools.product(*map(self.landings, cells, moves)):
            scored = [a == self.goals[0], b == self.goals[1]]
            if any(scored):
                yield p * q, None, [100.0 * goal for goal in scored]
            elif a == b:
                yield p * q, cells, [bonus - self.collision for bonus in bonuses]
            else:
                yield p * q, (a, b), [*bonuses]

    def landings(self, cell: Cell, move: str) -> list[tuple[float, Cell]]:
        failure = self.barrier if move == "N" and cell in CORNERS else 0.0
        return [(1 - failure, moved(cell, move)), (failure, cell)]

    def board(self, state: State) -> list[list[str]]:
        signs = ["$", ""] if self.goals[0] == self.goals[1] else ["a", "b"]
        return draw(3, 3, zip([*self.goals, *_cells(state)], [*signs, "A", "B"], strict=True))


def _cells(state: State) -> tuple[Cell, Cell]:
    return CORNERS if isinstance(state, str) else state
