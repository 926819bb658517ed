"""sGameSolver's tables: one row for each state and action profile, and one of discounts."""

import itertools
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from markov_ce._support.checks import LARGEST_REWARD, SUM_TOLERANCE, unknown_name
from markov_ce.envs.readers.columns import Columns, Names, label
from markov_ce.envs.readers.numbers import Numbers
from markov_ce.envs.readers.sheets import Row, Sheet, Value
from markov_ce.envs.tabular.game import TabularGame

Profile = tuple[str, ...]

# One "state: probability" of a list. A state's name may hold commas, and a number a decimal comma.
_TERM = re.compile(
    r"(.+?):\s*+([-+]?[\d.]++(?:,\d++)?(?:[eE][-+]?\d++)?(?: ?%| ?/ ?\d++)?)\s*+([,;]|$)"
)


def read_table(sheet: Sheet, horizon: int) -> TabularGame:
    table = _Table(sheet)
    discounts = table.discounts()
    actions = {state: table.actions(state) for state in table.rows}
    outcomes = {
        (state, profile): table.outcomes(row)
        for state, rows in table.rows.items()
        for profile, row in rows.items()
    }
    reached = {state for triples in outcomes.values() for _, state, _ in triples}
    _check_unreached(table.rows, reached)
    return TabularGame.from_rule(
        {state: float(k == 0) for k, state in enumerate(table.rows)},
        actions.__getitem__,
        lambda state, profile: outcomes[state, profile],
        horizon=horizon,
        discount=discounts,
        max_states=len(actions),
        player_names=table.columns.actions,
    )


def _check_unreached(states: dict[str, dict[Profile, Row]], reached: set[str | None]) -> None:
    """A state that nothing leads to may be meant as another start, or be a slip."""
    spellings = Counter(state.casefold() for state in states)
    lone = []
    for state, rows in list(states.items())[1:]:
        if state in reached:
            continue
        fault = f"{_first_place(rows)}: State {state!r}"
        if not any(map(any, rows)):
            raise ValueError(
                f"{fault} has no actions, and nothing leads to it. "
                "If this row is a total or a note, remove it. If not, name an action."
            )
        if spellings[state.casefold()] > 1:
            raise ValueError(
                f"{fault} differs from another only in letter case, and nothing leads to it. "
                "Spell them alike, or rename one."
            )
        if len(rows) == 1:
            lone.append(f"{fault} has one row, and nothing leads to it. Is it misspelt?")
    if lone:
        warnings.warn(lone[0], stacklevel=5)


def _first_place(rows: dict[Profile, Row]) -> str:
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
        self.rows: dict[str, dict[Profile, Row]] = {}
        self._discount_rows: list[Row] = []
        for row in sheet.rows:
            with _at(row.place):
                self._file(row)
        if not self.rows:
            raise ValueError(f"{sheet.header.place}: No profiles follow. Is the file cut short?")
        numeric = [*self.columns.payoffs, *self.columns.chances.values()]
        cells = (row.cells[column] for row in sheet.rows for column in numeric)
        self._numbers, self._states = Numbers(cells, sheet.decimal_mark), Names(self.rows)
        with _at(sheet.header.place):
            self._chances = self._chance_columns()

    def _file(self, row: Row) -> None:
        columns, cells = self.columns, row.cells
        if any(cell != "" for cell in cells[len(columns.names) :]):
            raise ValueError(
                f"This row has {len(cells)} cells, and the header {len(columns.names)}. "
                "Put quotation marks round a cell that holds a comma."
            )
        cells += [""] * (len(columns.names) - len(cells))
        state = label(cells[columns.state])
        profile = tuple(label(cells[column]) for column in columns.actions.values())
        if state == "delta" or (state.casefold() == "delta" and not any(profile)):
            self._discount_rows.append(row)
        elif not state:
            raise ValueError("The state is blank. Name it in every row.")
        elif (first := self.rows.setdefault(state, {}).setdefault(profile, row)) is not row:
            raise ValueError(
                f"State {state!r} with actions {profile} repeats {first.place}. Keep one of them."
            )

    def _chance_columns(self) -> dict[str, int]:
        columns = {self._state(name): at for name, at in self.columns.chances.items()}
        if len(columns) < len(self.columns.chances):
            raise ValueError("Two phi_ columns name the same state. Remove or rename one.")
        for state in self.rows if columns else ():
            if state not in columns:
                place = _first_place(self.rows[state])
                raise ValueError(f"State {state!r} ({place}) has no column phi_{state}. Add it.")
        return columns

    def _state(self, name: str) -> str:
        state = self._states.find(name)
        if state is None:
            raise ValueError(f"{unknown_name('state', name, self.rows)} Or add its rows.")
        return state

    def _number(self, row: Row, column: int) -> float:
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
        return discounts

    def actions(self, state: str) -> list[list[str]]:
        rows = self.rows[state]
        actions = [list(dict.fromkeys(own)) for own in zip(*rows, strict=True)]
        for player, own in enumerate(actions):
            if "" in own and len(own) > 1:
                place = next(row.place for profile, row in rows.items() if not profile[player])
                raise ValueError(f"{place}: An action is blank, but is not the only one. Name it.")
        if len(rows) < math.prod(map(len, actions)):
            missing = next(p for p in itertools.product(*actions) if p not in rows)
            raise ValueError(
                f"{_first_place(rows)}: State {state!r} has no row for the actions "
                f"{missing}. Add it, or correct a misspelt action. Is the file cut short?"
            )
        return actions

    def outcomes(self, row: Row) -> list[tuple[float, str | None, list[float]]]:
        """The row as `from_rule` takes it. Probability that is left over ends the game."""
        with _at(row.place):
            payoffs = [self._number(row, column) for column in self.columns.payoffs]
            if self.columns.to_state is None:
                moves = [
                    (self._number(row, column), state)
                    for state, column in self._chances.items()
                    if row.cells[column] not in ("", "0", 0)
                ]
            else:
                moves = self._moves(row.cells[self.columns.to_state])
                self._require_whole_list(row.cells[self.columns.to_state + 1 :])
            total = sum(chance for chance, _ in moves)
            if total > 1 + SUM_TOLERANCE or any(chance < 0 for chance, _ in moves):
                raise ValueError(
                    f"The probabilities are {[chance for chance, _ in moves[:10]]}, with a sum of "
                    f"{total:.9g}. None may be negative, and the sum may not exceed 1."
                )
        ending = [(1 - total, None, payoffs)] if total < 1 - SUM_TOLERANCE else []
        return [*((chance, state, payoffs) for chance, state in moves), *ending]

    def _require_whole_list(self, later: list[Value]) -> None:
        """The rest of an unquoted list would pass for a note, and its probability for the end."""
        term = _TERM.match(label(later[0])) if later else None
        if term and self._states.find(term[1].strip()):
            raise ValueError(
                f"{later[0]!r} seems to belong to to_state. Put quotation marks round the list."
            )

    def _moves(self, cell: Value) -> list[tuple[float, str]]:
        text = label(cell)
        if text and (self._states.find(text) or not _TERM.match(text)):
            return [(1.0, self._state(text))]
        moves, position = dict[str, float](), 0
        while position < len(text):
            term = _TERM.match(text, position)
            if not term:
                raise ValueError(f"to_state is {text!r}. Write a state, or 'a: 0.4, b: 0.1'.")
            state, position = self._state(term[1].strip()), term.end()
            if state in moves:
                raise ValueError(f"to_state names {state!r} twice. Give it one probability.")
            # A probability is never in the thousands, so a comma in it is a decimal one.
            moves[state] = Numbers((), ".").read(term[2].replace(",", "."))
        return [(chance, state) for state, chance in moves.items()]
