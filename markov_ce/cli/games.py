"""Making a game from the words of a command line."""

import ast
from collections.abc import Sequence
from typing import Any

from markov_ce._support.checks import unknown_name
from markov_ce.envs.catalogue import game_options, make_game
from markov_ce.envs.protocol import MarkovGame


def game_from_words(words: Sequence[str], horizon: int | None, taken: Sequence[str]) -> MarkovGame:
    """Read `GAME --option value ...`. An option whose flag is `taken` is `--game-<option>`."""
    name, rest = words[0], iter(words[1:])
    if name.startswith("-"):
        raise ValueError(f"Name the game before {name}, as in: solve garnet --states 50.")
    flags = {}
    for option in game_options(name):
        flag = f"--{option.replace('_', '-')}"
        if option != "horizon":
            flags[f"--game-{flag[2:]}" if flag in taken else flag] = option

    options: dict[str, Any] = {} if horizon is None else {"horizon": horizon}
    for word in rest:
        flag, joined, value = word.partition("=")
        if flag not in flags:
            raise unknown_name("option", flag, [*flags, *(f for f in taken if f.startswith("--"))])
        value = value if joined else next(rest, "")
        if not value or value.startswith("--"):
            raise ValueError(f"{flag} needs a value.")
        options[flags[flag]] = literal(value)
    return make_game(name, **options)


def literal(word: str) -> Any:
    """A number, or numbers split by commas. Any other word stays text."""
    try:
        return ast.literal_eval(word)
    except (ValueError, SyntaxError, TypeError):
        return word
