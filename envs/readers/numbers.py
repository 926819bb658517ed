"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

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


class Numbers:
    """Reads one file's numbers. `1,234` means what the file's other numbers show it to mean."""

    def __init__(self, cells: Iterable[Value], suggested: str | None) -> None:
        self._suggested = suggested
        self._witnesses: dict[str, str] = {}
        for cell in dict.fromkeys(cells):
            if isinstance(cell, str) and len(readings := _readings(cell)) == 1:
                self._witnesses.setdefault(next(iter(readings)), cell)

    def read(self, cell: Value) -> float:
        if not isinstance(cell, str):
            return float(cell)
        readings = _readings(cell)
        if not readings:
            raise ValueError(
                f"{repr(cell) if cell else 'a blank'} is no number. Write one such as -0.5 or 1/3."
            )
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if len(self._witnesses) == 1:
            return readings[next(iter(self._witnesses))]
        if not self._witnesses and self._suggested and self._suggested in cell:
            return readings[self._suggested]
        raise ValueError(
            f"{cell!r} could be {readings['.']:g} or {readings[',']:g}. Write it without a "
            "thousands separator, or with a fourth decimal place."
        )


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
