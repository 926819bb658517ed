"""A row of a sweep's table."""

from collections import namedtuple
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple


class Row(NamedTuple):
    """One player's result at one point of a run. A run that failed has one row, with its `error`.

    Attributes
    ----------
    game, learner, seed, player, method
        Their names, and the seed. A name that would be used twice gets a number.
    value, gap
        The player's value and certified gap.
    converged, iterations, seconds
        As in the run's `Solution`, but at that point.
    error
        Why the run failed, or None.
    env_steps
        The steps played so far, or None for a method that does not learn from play.
    estimated
        Whether the game's tables were estimated by sampling. The gap is then for those tables.
    revealed
        Whether the game was imported with `reveal_state=True`.
    objective_value, objective_bound
        As in the `Solution` of `solve_best`, or None.
    shocks
        The private shocks that the value and the gap are for, as "logit shocks of scale 1", or
        None. The arguments of any `grid` follow this, and then the columns of any `measure`.
    """

    game: str
    learner: str
    seed: int | None
    player: str | None = None
    value: float | None = None
    gap: float | None = None
    converged: bool = False
    iterations: int | None = None
    seconds: float | None = None
    error: str | None = None
    method: str = ""
    env_steps: int | None = None
    estimated: bool = False
    revealed: bool = False
    objective_value: float | None = None
    objective_bound: float | None = None
    shocks: str | None = None


def row_of(columns: Sequence[str], cells: Mapping[str, Any]) -> Row:
    """A row with these `columns`, which begin with `Row`'s own. A cell that is missing is None."""
    return _row_type(tuple(columns))._make(cells.get(column) for column in columns)


@cache
def _row_type(columns: tuple[str, ...]) -> Any:
    if columns == Row._fields:
        return Row
    # A name such as "mean price" can be no attribute. It still heads its column in `_asdict`, and
    # in a DataFrame, since both go by `_fields`.
    attributes: Any = namedtuple("Row", columns, rename=True)  # type: ignore[misc]
    members = {"__slots__": (), "_fields": columns, "__repr__": _as_text, "__reduce__": _pickled}
    return type("Row", (attributes, Row), members)


def _as_text(row: Row) -> str:
    cells = ", ".join(f"{column}={cell!r}" for column, cell in row._asdict().items())
    return f"Row({cells})"


def _pickled(row: Row) -> tuple[Any, ...]:
    """A class that is made at run time cannot be imported, so a row is made anew from its cells."""
    return row_of, (row._fields, row._asdict())
