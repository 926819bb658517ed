"""Showing a state as text or as a picture.

On a board, a capital letter is a player, and the same letter in lower case is that player's goal
or coin. `*` is the ball, `#` is off the board, and any other sign is a goal for all.
"""

import numpy as np
from numpy.typing import NDArray

from markov_ce._support.text import printable
from markov_ce.envs.spec import GameSpec

_CELL = 48
_PLAYERS = np.array([(0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167)])
_FLOOR, _WALL, _SHARED, _BALL = (245, 245, 240), (90, 90, 90), (240, 228, 66), (255, 255, 255)


def render_modes(spec: GameSpec) -> list[str]:
    return ["human", "ansi"] + ["rgb_array"] * (spec.boards is not None)


def state_text(spec: GameSpec, h: int, state: int) -> str:
    label = spec.labels.states[state]
    clock = f"step {h} of {spec.steps}" if spec.clock else f"step {h}"
    title = f"{clock}: {'the end' if label is None else printable(str(label))}"
    return f"{title}\n{spec.boards[state]}" if spec.boards and spec.boards[state] else title


def state_image(spec: GameSpec, state: int) -> NDArray[np.uint8]:
    """The board as `[height, width, 3]`. The end of the game is a board of walls."""
    assert spec.boards is not None
    cells = [line.split() for line in (spec.boards[state] or spec.boards[0]).splitlines()]
    tiles = [[_tile(cell if spec.boards[state] else "#") for cell in row] for row in cells]
    return np.vstack([np.hstack(row) for row in tiles])


def _tile(signs: str) -> NDArray[np.uint8]:
    tile = np.full((_CELL, _CELL, 3), _FLOOR, np.uint8)
    down, across = np.mgrid[-1 : 1 : _CELL * 1j, -1 : 1 : _CELL * 1j]
    players = [sign for sign in signs if sign.isupper()]
    for sign in signs:
        if sign.islower():
            tile[:] = (_colour(sign) + 2 * np.array(_FLOOR)) // 3
        elif not sign.isupper() and sign not in ".*":
            tile[:] = _WALL if sign == "#" else _SHARED
    for k, sign in enumerate(players):  # Players who share a cell share its disc.
        strip = (across + 0.75) * len(players) >= 1.5 * k
        tile[(np.hypot(down, across) < 0.75) & strip] = _colour(sign)
    if "*" in signs:
        tile[np.hypot(down, across) < 0.35] = _WALL
        tile[np.hypot(down, across) < 0.28] = _BALL
    tile[[0, -1]] = tile[:, [0, -1]] = 200
    return tile


def _colour(letter: str) -> NDArray[np.int64]:
    return _PLAYERS[(ord(letter.lower()[0]) - ord("a")) % len(_PLAYERS)]
