"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.envs.readers.sheets import Value

_SPACES = " '\u00a0\u202f"


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+|\d++)"
    digits = rf"(?:{whole}(?:[{point}]\d*+)?|[{point}]\d++)"
    return re.compile(rf"([-+−]?{digits}(?:[eE][-+]?\d++)?) ?(?:(%)|/ ?(\d++))?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _SPACES),
    ",": str.maketrans("−,", "-.", "." + _SPACES),
}


# Most cells are like this: a point that cannot be one between thousands, or none.
_PLAIN = re.compile(
    r"-?(?:\d{1,15}|(?:0|\d{4,15})\.\d++|\d{1,3}\.(?:\d{1,2}+|\d{4,}+))(?!\d)", re.ASCII
)


class Numbers:
    """Reads one file's numbers. `1,234` means what the file's other numbers show it to mean.

    `usual` is the decimal mark of this form of file. If `is_sure`, it needs no other number to
    bear it out. But no other number can overrule it in a cell that has it.
    """

    def __init__(self, cells: Iterable[Value], usual: str, is_sure: bool) -> None:
        self._usual, self._is_sure = usual, is_sure
        self._witnesses: dict[str, str] = {}
        self._known: dict[Value, float] = {}
        for cell in dict.fromkeys(cells):
            if not isinstance(cell, str) or _PLAIN.fullmatch(cell):
                self._known[cell] = float(cell)
                if isinstance(cell, str) and "." in cell:
                    self._witnesses.setdefault(".", cell)
            elif len(readings := _readings(cell)) == 1:
                self._witnesses.setdefault(next(iter(readings)), cell)

    def plain(self, cells: Iterable[Value]) -> Floats:
        """The numbers of the cells that leave no doubt, and NaN for those that need `read`."""
        return np.array([self._known.get(cell, math.nan) for cell in cells])

    def read(self, cell: Value) -> float:
        if cell not in self._known:
            self._known[cell] = self._settled(str(cell))
        return self._known[cell]

    def _settled(self, cell: str) -> float:
        readings = _readings(cell)
        if not readings:
            raise ValueError(
                f"{repr(cell) if cell else 'a blank'} is no number. Write one such as -0.5 or 1/3."
            )
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        marks = {*self._witnesses}
        if self._usual in cell and (self._is_sure or marks):
            marks.add(self._usual)
        if len(marks) == 1:
            return readings[marks.pop()]
        others = " and ".join(map(repr, self._witnesses.values()))
        raise ValueError(
            f"{cell!r} could be {readings['.']:g} or {readings[',']:g}"
            f"{f', since the file also has {others}' * bool(others)}. Write it without a "
            "thousands separator, or with a fourth decimal place."
        )


def is_number(cell: Value) -> bool:
    return not isinstance(cell, str) or bool(_readings(cell))


def probability(text: str) -> float:
    """A probability is never in the thousands, so a comma in it is a decimal one."""
    if _PLAIN.fullmatch(text):
        return float(text)
    return Numbers((), ".", True).read(text.replace(",", "."))


def _readings(text: str) -> dict[str, float]:
    """What the text means under each decimal mark that it fits."""
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            divisor = 100.0 if match[2] else float(match[3] or 1)
            number = float(match[1].translate(_TO_PYTHON[mark])) / divisor if divisor else math.inf
            if math.isfinite(number):
                readings[mark] = number
    return readings
