"""Numbers and tables as plain text."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, Context

from rich.cells import cell_len


def upper_bound(number: float) -> str:
    """Three digits, rounded up so that a bound stays a bound."""
    return f"{float(Context(3, ROUND_CEILING).create_decimal(repr(float(number)))):.3g}"


def number_format(numbers: Iterable[float], errors: Iterable[float]) -> Callable[[float], str]:
    """One format for a column of numbers, with two digits of the largest of their errors."""
    size = max(map(abs, numbers))
    error = max(max(errors), 1e-14 * size) if any(errors) else 1e-4 * size
    decimals = 1 - math.floor(math.log10(error)) if error else 0
    if decimals > 12 or size >= 1e15:
        return lambda number: f"{number:.6g}"
    return lambda number: f"{number:z.{max(decimals, 0)}f}"


def text_table(columns: Mapping[str, Sequence[str]]) -> str:
    """Columns under their headings: the first flush left, the others flush right."""
    padded: list[list[str]] = []
    for heading, cells in columns.items():
        texts = [heading, *cells]
        width = max(map(cell_len, texts))
        gaps = [" " * (width - cell_len(text)) for text in texts]
        padded.append([g + t if padded else t + g for g, t in zip(gaps, texts, strict=True)])
    return "\n".join("  ".join(row) for row in zip(*padded, strict=True))
