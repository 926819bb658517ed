"""Gambit's `.nfg` files.

    NFG 1 R|D "title" { "player"... } STRATEGIES ["comment"] BODY

STRATEGIES is `{ 3 2 }` or `{ {"a" "b"} {"c"} }`. BODY is one payoff a player for each profile, or
a list of outcomes and then each profile's outcome. The first player's action varies fastest.
"""

import math
import re
from array import array
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import LARGEST_REWARD
from markov_ce.envs.readers.limits import read_text, require_profiles
from markov_ce.envs.tabular.from_arrays import require_table_room
from markov_ce.envs.tabular.game import TabularGame

_Item = TypeVar("_Item")

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}"]|[^\s{}",]+', re.DOTALL)
_NUMBER = re.compile(r"([-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)(?:/(\d++))?", re.ASCII)


def read_nfg(path: Path, horizon: int) -> TabularGame:
    tokens = _Tokens(read_text(path))
    try:
        players, actions, payoffs = _parse(tokens)
    except ValueError as error:
        raise ValueError(f"line {tokens.line}: {error}") from None
    counts = [len(labels) for labels in actions]
    rewards = payoffs.reshape(*reversed(counts), -1).transpose(*reversed(range(len(counts))), -1)
    return TabularGame.from_arrays(
        rewards[None],
        np.ones((1, *counts, 1)),
        horizon=horizon,
        player_names=players,
        action_names=actions,
    )


class _Tokens:
    """`next` is the token not yet taken, and is empty at the end. Commas count as white space."""

    def __init__(self, text: str) -> None:
        self._text, self._matches = text, _TOKEN.finditer(text)
        self._position, self.next = 0, ""
        self.take()

    @property
    def line(self) -> int:
        return self._text.count("\n", 0, self._position) + 1

    def take(self) -> str:
        taken, match = self.next, next(self._matches, None)
        self._position, self.next = (match.start(), match[0]) if match else (self._position, "")
        return taken

    def unexpected(self, expected: str) -> ValueError:
        if self.next == '"':
            return ValueError("This quotation mark is never closed. Is the file cut short?")
        if not self.next:
            return ValueError(f"Expected {expected}, but the file ends. Is it cut short?")
        return ValueError(f"Expected {expected}, not {self.next[:40]!r}.")

    def word(self, *choices: str) -> None:
        if self.next.upper() not in choices:
            raise self.unexpected(" or ".join(map(repr, choices)))
        self.take()

    def string(self) -> str:
        if len(self.next) < 2 or self.next[0] != '"':
            raise self.unexpected("a name in quotation marks")
        return re.sub(r'\\(["\\])', r"\1", self.take()[1:-1])

    def integer(self, what: str, least: int, most: float) -> int:
        if not re.fullmatch(r"[0-9]{1,30}", self.next) or not least <= int(self.next) <= most:
            raise self.unexpected(what)
        return int(self.take())

    def payoff(self) -> float:
        match = _NUMBER.fullmatch(self.next)
        divisor = float(match[2] or 1) if match else 0.0
        if not match or not divisor or not abs(float(match[1]) / divisor) <= LARGEST_REWARD:
            raise self.unexpected("a finite payoff such as 2, -0.5, 1e3 or 1/3")
        self.take()
        return float(match[1]) / divisor

    def braced(self, item: Callable[[], _Item]) -> list[_Item]:
        self.word("{")
        items = []
        while self.next != "}":
            items.append(item())
        self.take()
        return items


def _parse(tokens: _Tokens) -> tuple[list[str], list[Sequence[Hashable]], Floats]:
    for choices in (["NFG"], ["1"], ["R", "D"]):
        tokens.word(*choices)
    tokens.string()
    players = tokens.braced(tokens.string)

    def strategies() -> int | list[str]:
        if tokens.next == "{":
            return tokens.braced(tokens.string)
        return tokens.integer("a number of strategies, or their names in braces", 1, math.inf)

    given = tokens.braced(strategies)
    counts = [entry if isinstance(entry, int) else len(entry) for entry in given]
    if not players or len(counts) != len(players) or 0 in counts:
        raise ValueError(
            f"The file names {len(players)} players, with {counts[:30]} strategies. "
            "Give one or more players, each with one or more strategies."
        )
    require_profiles(profiles := math.prod(counts[:100]))
    require_table_room(1, counts[:100])
    if tokens.next.startswith('"'):
        tokens.string()
    body = _outcome_body if tokens.next == "{" else _payoff_body
    actions: list[Sequence[Hashable]] = [
        range(entry) if isinstance(entry, int) else _unique(entry, "{}") for entry in given
    ]
    return _unique(players, "player_{}"), actions, body(tokens, profiles, len(players))


def _payoff_body(tokens: _Tokens, profiles: int, players: int) -> Floats:
    payoffs = array("d")
    while tokens.next:
        payoffs.append(tokens.payoff())
    if len(payoffs) != profiles * players:
        raise ValueError(
            f"The file has {len(payoffs)} payoffs, and needs {profiles * players}: "
            f"one for each of {players} players in each of {profiles} profiles."
        )
    return np.array(payoffs)


def _outcome_body(tokens: _Tokens, profiles: int, players: int) -> Floats:
    def outcome() -> list[float]:
        tokens.word("{")
        tokens.string()
        payoffs = []
        while tokens.next != "}":
            payoffs.append(tokens.payoff())
        if len(payoffs) != players:
            raise ValueError(f"This outcome has {len(payoffs)} payoffs, and needs {players}.")
        tokens.take()
        return payoffs

    outcomes = np.array([[0.0] * players, *tokens.braced(outcome)])
    expected, chosen = f"an outcome's number from 0 to {len(outcomes) - 1}", array("q")
    while tokens.next:
        chosen.append(tokens.integer(expected, 0, len(outcomes) - 1))
    if len(chosen) != profiles:
        raise ValueError(
            f"The file has {len(chosen)} outcome numbers, and needs {profiles}: one a profile."
        )
    return outcomes[np.array(chosen)]


def _unique(names: list[str], default: str) -> list[str]:
    """Gambit allows empty and repeated names. These get their index, to tell them apart."""
    taken, unique = set(names), dict[str, None]()
    for index, name in enumerate(names):
        if not name or name in unique:
            name = f"{name} ({index})" if name else default.format(index)
            while name in taken or name in unique:
                name += "'"
        unique[name] = None
    return list(unique)
