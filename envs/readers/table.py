"""sGameSolver's tables: one row for each state and action profile, and one of discounts."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, product

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import LARGEST_REWARD, SUM_TOLERANCE
from markov_ce.envs.readers.columns import Columns, Names, label
from markov_ce.envs.readers.doubts import (
    refuse_rounded,
    refuse_split_numbers,
    refuse_stray_cells,
    refuse_unreached,
)
from markov_ce.envs.readers.numbers import Numbers, is_number
from markov_ce.envs.readers.sheets import Sheet, SheetRow, Value
from markov_ce.envs.readers.transitions import read_moves, starts_with_move, state_named
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.listing import Listing, read_listing

Profile = tuple[str, ...]
# The chance and the index of each next state. The end of the game has the index −1.
Moves = list[tuple[float, int]]


def read_table(sheet: Sheet, horizon: int) -> TabularGame:
    table = _Table(sheet)
    profiles = [row for rows in table.rows.values() for row in rows.values()]
    discounts, listing = table.discounts(), table.listing()
    refuse_stray_cells(sheet.rows, profiles, table.columns)
    refuse_unreached(table.rows, table.named, has_columns=bool(table.columns.chances))
    start, players = {listing.states[0]: 1.0}, table.columns.actions
    return TabularGame(
        *read_listing(listing, start, horizon=horizon, discount=discounts, player_names=players)
    )


def _first_place(rows: dict[Profile, SheetRow]) -> str:
    return next(iter(rows.values())).place


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


class _Table:
    def __init__(self, sheet: Sheet) -> None:
        with _at(sheet.header.place):
            self.columns = Columns.of(sheet.header.cells)
        self.rows: dict[str, dict[Profile, SheetRow]] = {}
        self._discount_rows: list[SheetRow] = []
        self._moves: dict[Hashable, Moves] = {}
        self._is_text = sheet.delimiter is not None
        self.named: set[str] = set()  # The states that a transition names.
        if sheet.delimiter == ",":
            refuse_split_numbers(sheet.rows, self.columns)
        try:
            for row in sheet.rows:
                self._file(row)
        except ValueError as error:
            raise ValueError(f"{row.place}: {error}") from None
        if not self.rows:
            raise ValueError(f"{sheet.header.place}: No profiles follow. Is the file cut short?")
        numeric = self.columns.numeric
        cells = (row.cells[column] for row in sheet.rows for column in numeric)
        european = sheet.delimiter == ";"
        self._numbers = Numbers(cells, "," if european else ".", is_sure=not european)
        self._states, self._indices = Names(self.rows), {s: k for k, s in enumerate(self.rows)}
        with _at(sheet.header.place):
            self._chances = self._chance_columns()

    def _file(self, row: SheetRow) -> None:
        columns, cells = self.columns, row.cells
        if self._is_text and any(cells[len(columns.names) :]):
            raise ValueError(
                f"This row has {len(cells)} cells, and the header {len(columns.names)}. "
                "Put quotation marks round a cell that holds a comma."
            )
        cells += [""] * (len(columns.names) - len(cells))
        if not self._is_text and all(cells[k] == "" for k in columns.used if k is not None):
            return  # The row has only a note beside the table.
        state = label(cells[columns.state])
        profile = tuple([label(cells[column]) for column in columns.actions.values()])
        if state == "delta" or (state.casefold() == "delta" and not any(profile)):
            self._discount_rows.append(row)
        elif not state:
            raise ValueError("The state is blank. Name it in every row.")
        elif (first := self.rows.setdefault(state, {}).setdefault(profile, row)) is not row:
            raise ValueError(
                f"State {state!r} with actions {profile} repeats {first.place}. Keep one of them."
            )

    def _chance_columns(self) -> dict[str, int]:
        columns = {state_named(name, self._states): at for name, at in self.columns.chances.items()}
        if len(columns) < len(self.columns.chances):
            raise ValueError("Two phi_ columns name the same state. Remove or rename one.")
        for state in self.rows if columns else ():
            if state not in columns:
                place = _first_place(self.rows[state])
                raise ValueError(f"State {state!r} ({place}) has no column phi_{state}. Add it.")
        return columns

    def _number(self, row: SheetRow, column: int) -> float:
        try:
            number = self._numbers.read(row.cells[column])
            if abs(number) > LARGEST_REWARD:
                raise ValueError(f"{number:g} is too large. The limit is {LARGEST_REWARD:g}.")
        except ValueError as error:
            raise ValueError(f"In column {self.columns.names[column]}, {error}") from None
        return number

    def discounts(self) -> list[float]:
        if len(self._discount_rows) != 1:
            places = "".join(f", at {row.place}" for row in self._discount_rows[:3])
            raise ValueError(
                f"{len(self._discount_rows)} rows have the state delta{places}. Give one, with "
                "each player's discount under u_<player>. Write 1 for no discounting."
            )
        (row,) = self._discount_rows
        with _at(row.place):
            discounts = [self._number(row, column) for column in self.columns.payoffs]
            if not all(0 <= discount <= 1 for discount in discounts):
                raise ValueError(f"The discounts are {discounts}. Each must be from 0 to 1.")
            for column in filter(None, [*self._chances.values(), self.columns.to_state]):
                if row.cells[column] not in ("", "0", "0.0", 0) and is_number(row.cells[column]):
                    raise ValueError(
                        f"The row of discounts has {row.cells[column]!r} in column "
                        f"{self.columns.names[column]}. Leave that blank, and write a discount "
                        "with a decimal point."
                    )
        return discounts

    def _actions(self, state: str) -> list[list[str]]:
        rows = self.rows[state]
        actions = [list(dict.fromkeys(column)) for column in zip(*rows, strict=True)]
        for player, labels in enumerate(actions):
            if "" in labels and len(labels) > 1:
                place = next(row.place for profile, row in rows.items() if not profile[player])
                raise ValueError(f"{place}: An action is blank, but is not the only one. Name it.")
        if len(rows) < math.prod(map(len, actions)):
            missing = next(p for p in product(*actions) if p not in rows)
            raise ValueError(
                f"{_first_place(rows)}: State {state!r} has no row for the actions "
                f"{missing}. Add it, or correct a misspelt action. Is the file cut short?"
            )
        return actions

    def listing(self) -> Listing:
        """The work goes column by column, which is several times as fast as row by row."""
        options = list(map(self._actions, self.rows))
        rows = [row for profiles in self.rows.values() for row in profiles.values()]
        places = [[s for s, profiles in enumerate(self.rows.values()) for _ in profiles]]
        for player in range(len(self.columns.actions)):
            places.append([])
            for labels, profiles in zip(options, self.rows.values(), strict=True):
                place = {action: a for a, action in enumerate(labels[player])}
                places[-1] += [place[profile[player]] for profile in profiles]
        payoffs = np.transpose([self._payoffs(rows, column) for column in self.columns.payoffs])
        moves = list(map(self._moves_of, rows))
        sizes = np.array(list(map(len, moves)))
        outcomes = np.fromiter(chain.from_iterable(chain(*moves)), float)
        chances, successors = outcomes.reshape(-1, 2).T
        return Listing(
            states=list(self.rows),
            options=options,
            rows=np.transpose(places),
            sizes=sizes,
            successors=successors.astype(int),
            chances=chances,
            rewards=payoffs.repeat(sizes, axis=0),
        )

    def _payoffs(self, rows: Sequence[SheetRow], column: int) -> Floats:
        numbers = self._numbers.plain(row.cells[column] for row in rows)
        for k in np.flatnonzero(~(abs(numbers) <= LARGEST_REWARD)).tolist():
            with _at(rows[k].place):
                numbers[k] = self._number(rows[k], column)
        return numbers

    def _moves_of(self, row: SheetRow) -> Moves:
        """Probability that is left over ends the game."""
        try:
            if self.columns.to_state is None:
                cells = tuple(map(row.cells.__getitem__, self._chances.values()))
                if cells not in self._moves:
                    self._moves[cells] = self._checked(self._listed(row), cells)
                return self._moves[cells]
            cell, *later = row.cells[self.columns.to_state : self.columns.to_state + 2]
            if cell not in self._moves:
                self._moves[cell] = self._checked(read_moves(label(cell), self._states), [cell])
            # The rest of an unquoted list would pass for a note, and its chance for the end.
            if later and starts_with_move(label(later[0]), self._states):
                raise ValueError(
                    f"{later[0]!r} seems to belong to to_state. Put quotation marks round the list."
                )
        except ValueError as error:
            raise ValueError(f"{row.place}: {error}") from None
        return self._moves[cell]

    def _listed(self, row: SheetRow) -> list[tuple[float, str]]:
        return [
            (self._number(row, column), state)
            for state, column in self._chances.items()
            if row.cells[column] not in ("", "0", 0)
        ]

    def _checked(self, named: Sequence[tuple[float, str]], cells: Sequence[Value]) -> Moves:
        self.named.update(state for _, state in named)
        moves = [(chance, self._indices[state]) for chance, state in named if chance]
        chances = [chance for chance, _ in moves]
        if (total := sum(chances)) > 1 + SUM_TOLERANCE or min(chances, default=0) < 0:
            raise ValueError(
                f"The probabilities are {chances[:10]}, with a sum of {total:.9g}. "
                "None may be negative, and the sum may not exceed 1."
            )
        if sum(str(cell).count("/") for cell in cells) < len(chances):
            refuse_rounded(chances)
        return [*moves, (1 - total, -1)] if total < 1 - SUM_TOLERANCE else moves
