"""Numbers and tables as plain text."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np
from rich.cells import cell_len

from markov_ce._support.arrays import Floats

_MOST_ROWS = 16


def bound(number: float, *, upper: bool = True) -> str:
    """Three digits, rounded outward so that a bound stays a bound."""
    if math.isinf(number):
        return str(number)
    context = Context(3, ROUND_CEILING if upper else ROUND_FLOOR)
    return f"{float(context.create_decimal(repr(float(number)))):#.3g}".rstrip(".")


def to_precision(number: float, error: float) -> str:
    """`number`, down to the second digit of `error`."""
    error = max(error, 1e-14 * abs(number)) if error > 0 else 1e-4 * abs(number)
    decimals = 1 - math.floor(math.log10(error)) if error else 0
    if decimals > 12 or abs(number) >= 1e15:
        return f"{number:.6g}"
    return f"{number:z.{max(decimals, 0)}f}"


def printable(text: str) -> str:
    """Spell out line breaks and control codes, so that a name from a file stays on its line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], text)


def described(setting: Any) -> Any:
    """A setting as JSON holds it. An object is named, without its place in memory."""
    setting = setting.tolist() if hasattr(setting, "tolist") else setting
    if isinstance(setting, list | tuple):
        return list(map(described, setting))
    if setting is None or isinstance(setting, str | int | float):
        return setting
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(setting))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{('es' if noun.endswith('s') else 's') * (count != 1)}"


def abridged(items: Sequence[object], joint: str = ", ") -> str:
    shown = items if len(items) <= _MOST_ROWS else [*items[:3], "...", items[-1]]
    return joint.join(map(str, shown))


def player_table(
    columns: Mapping[str, Sequence[str]], values: Floats, gaps: Floats | None = None
) -> str:
    """A row for each player. Of many, only a few with the largest `gaps`, and a summary."""
    if len(values) <= _MOST_ROWS:
        return text_table(columns)
    order = np.arange(len(values)) if gaps is None else np.argsort(-gaps, kind="stable")
    rows = order[: _MOST_ROWS // 2]
    table = text_table({heading: [cells[i] for i in rows] for heading, cells in columns.items()})
    rest = f"and {len(values) - len(rows):,} more players"
    low, high, mean = values.min(), values.max(), values.mean()
    summary = f"Values run from {low:.4g} to {high:.4g}, with a mean of {mean:.4g}."
    if gaps is not None:
        rest += ", whose gaps are no larger"
        summary += f" The median gap is {np.median(gaps):.3g}."
    return f"{table}\n{rest}\n{summary}"


def text_table(columns: Mapping[str, Sequence[str]] | Sequence[tuple[str, Sequence[str]]]) -> str:
    """Columns under their headings: the first flush left, the others flush right.

    Headings that are users' names may repeat, so those come as pairs.
    """
    padded: list[list[str]] = []
    for heading, cells in columns.items() if isinstance(columns, Mapping) else columns:
        texts = list(map(printable, [heading, *cells]))
        width = max(map(cell_len, texts))
        gaps = [" " * (width - cell_len(text)) for text in texts]
        padded.append([g + t if padded else t + g for g, t in zip(gaps, texts, strict=True)])
    return "\n".join("  ".join(row) for row in zip(*padded, strict=True))
