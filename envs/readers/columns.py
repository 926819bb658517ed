"""The columns of a sGameSolver table, which are matched by name."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from markov_ce.envs.readers.sheets import Value


class Names:
    """Finds a name as it is written or, if that leaves no doubt, in another spelling."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._folded: dict[str, str | None] = {}
        for name in self._exact:
            self._folded[folded(name)] = None if folded(name) in self._folded else name

    def __iter__(self) -> Iterator[str]:
        return iter(self._exact)

    def find(self, name: str) -> str | None:
        return name if name in self._exact else self._folded.get(folded(name))


def folded(name: str) -> str:
    """What all spellings of a name share. pandas saves the number 1 as 1.0 if a cell is blank."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name.casefold())


def label(cell: Value) -> str:
    """A cell as a name. A spreadsheet holds the name 1 as a number."""
    return cell if isinstance(cell, str) else f"{cell:.15g}"


@dataclass(frozen=True)
class Columns:
    """Positions. Players come in the order of their `a_` columns, and other columns are notes."""

    names: list[str]
    state: int
    actions: dict[str, int]
    payoffs: list[int]
    chances: dict[str, int]
    to_state: int | None

    @property
    def numeric(self) -> list[int]:
        return [*self.payoffs, *self.chances.values()]

    @property
    def used(self) -> set[int | None]:
        return {self.state, self.to_state, *self.actions.values(), *self.numeric}

    @classmethod
    def of(cls, header: list[Value]) -> Self:
        names = list(map(label, header))
        found: dict[str, dict[str, int]] = {k: {} for k in ("state", "to_state", "a", "u", "phi")}
        for position, name in enumerate(names):
            kind, owner = name.casefold(), ""
            if kind.startswith(("a_", "u_", "phi_")):
                kind, owner = kind.partition("_")[0], name.partition("_")[2].strip()
            if kind in found and found[kind].setdefault(owner, position) != position:
                raise ValueError(f"The column {name} appears twice. Remove or rename one.")

        if not found["state"] or not found["a"]:
            raise ValueError("Add a column named state, and one named a_<player> for each player.")
        players, payoffs = Names(found["a"]), dict[str, int]()
        for owner, position in found["u"].items():
            player = players.find(owner)
            if player is None or payoffs.setdefault(player, position) != position:
                raise ValueError(f"The column {names[position]} needs its own column a_{owner}.")
        for player, position in found["a"].items():
            if player not in payoffs:
                raise ValueError(f"The column {names[position]} needs a column u_{player}.")
        if bool(found["phi"]) == bool(found["to_state"]):
            raise ValueError("Give either one column phi_<state> a state, or one column to_state.")
        return cls(
            names,
            found["state"][""],
            found["a"],
            [payoffs[player] for player in found["a"]],
            found["phi"],
            found["to_state"].get(""),
        )
