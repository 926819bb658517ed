"""How reading grows with a file's rows, and what OpenSpiel's games take to import."""

import csv
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import openpyxl
import pyspiel

import markov_ce as mc

SPIEL_GAMES = {
    "markov_soccer": {},
    "laser_tag": {"grid": "S.S\n...\nS.S"},
    "pathfinding": {"grid": "A.b\n...\nB.a"},
    "oshi_zumo": {"coins": 10, "size": 2},
    "goofspiel": {"num_cards": 4},
}
KEYS = {"pathfinding": lambda state: (str(state), tuple(r > 50 for r in state.returns()))}


def table(profiles):
    states = profiles // 4
    yield ["state", "a_p", "a_q", "u_p", "u_q", "to_state"]
    yield ["delta", "", "", 0.9, 0.9, ""]
    for k in range(profiles):
        yield [
            f"s{k // 4}",
            k % 2,
            k // 2 % 2,
            k / 7,
            -k / 3,
            f"s0: 0.5, s{1 + k % (states - 1)}: 0.5",
        ]


def write(path, profiles):
    if path.suffix == ".nfg":
        payoffs = "\n".join(f"{k / 7} {-k}" for k in range(profiles))
        path.write_text(f'NFG 1 R "" {{ "p" "q" }} {{ 100 {profiles // 100} }}\n{payoffs}')
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(table(profiles))
    else:
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in table(profiles):
            sheet.append(row)
        book.save(path)


def write_as_table(path, profiles):
    """The game of the `.nfg` file."""
    rows = [["s", k % 100, k // 100, k / 7, -k, "s"] for k in range(profiles)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([*itertools.islice(table(8), 2), *rows])


def seconds(load, *args, **options):
    began = time.perf_counter()
    load(*args, horizon=10, **options)
    return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as folder:
        for suffix in (".nfg", ".csv", ".xlsx"):
            path, times = Path(folder, "game").with_suffix(suffix), []
            for profiles in (100, 10_000, 100_000):  # The first is for the imports.
                write(path, profiles)
                times.append(seconds(mc.load_game, path))
            print(
                f"{suffix}: {times[2]:.1f} s for 100,000 profiles, {times[2] / times[1]:.1f} times"
            )
        write_as_table(path := Path(folder, "same.csv"), 100_000)
        pairs = [
            [seconds(mc.load_game, file) for file in (path, path.with_name("game.nfg"))]
            for _ in range(3)
        ]
        print(f"The .nfg game as .csv: {np.divide(*np.min(pairs, axis=0)):.2f} times as long")
    for name, parameters in SPIEL_GAMES.items():
        game = pyspiel.load_game(name, parameters)
        print(f"{name}: {seconds(mc.from_openspiel, game, key=KEYS.get(name, str)):.1f} s")


if __name__ == "__main__":
    main()
