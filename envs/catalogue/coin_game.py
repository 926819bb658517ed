"""A social dilemma on a grid."""

import itertools

from markov_ce.envs.catalogue.grids import DIRECTIONS, Cell, draw, moved
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.game import TabularGame

State = tuple[Cell, Cell, Cell, str]  # Where A, B and the coin are, and whose the coin is.

CELLS = list(itertools.product(range(3), range(3)))


@describe_shared_options
def coin_game(*, horizon: float = 10, discount: float = 1.0) -> TabularGame:
    """The coin game on a 3×3 torus (Lerer and Peysakhovich 2017).

    Two players start on any two cells and move N, S, E or W, wrapping round the edges. One coin
    lies on the board, and belongs to one of them. Taking it pays 1, and costs its owner 2 if the
    taker is the other player. Both may take it at once. The next coin lands on a free cell, with
    either owner. A state is `(A's cell, B's cell, the coin's cell, its owner)`.

    Known values: players who take every coin earn 0 on average.
    """
    starts = [state for a, b in itertools.permutations(CELLS, 2) for state in _with_coin(a, b)]
    return TabularGame.from_rule(
        dict.fromkeys(starts, 1 / len(starts)),
        lambda state: [DIRECTIONS, DIRECTIONS],
        _step,
        horizon=horizon,
        discount=discount,
        player_names=["A", "B"],
        board=lambda state: draw(3, 3, zip(state[:3], ["A", "B", state[3].lower()], strict=True)),
    )


def _step(state: State, moves: tuple[str, str]) -> list[tuple[float, State, list[int]]]:
    coin, owner = state[2], "AB".index(state[3])
    a, b = ((row % 3, column % 3) for row, column in map(moved, state[:2], moves))
    rewards = [int(a == coin), int(b == coin)]
    successors = _with_coin(a, b) if any(rewards) else [(a, b, coin, state[3])]
    rewards[owner] -= 2 * rewards[1 - owner]
    return [(1 / len(successors), after, rewards) for after in successors]


def _with_coin(a: Cell, b: Cell) -> list[State]:
    return [(a, b, coin, owner) for coin in CELLS if coin not in (a, b) for owner in "AB"]
