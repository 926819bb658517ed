"""Refusing work that cannot fit in memory."""

from decimal import Decimal

import psutil

_ALWAYS_FITS = 10**7


class NoRoomError(ValueError):
    """Work was refused, because it cannot fit in memory."""


def free_memory() -> int:
    return psutil.virtual_memory().available


def require_memory(needed: int, what: str, advice: str) -> None:
    """Raise unless `needed` more bytes fit. Call it before allocating them."""
    if needed > _ALWAYS_FITS and needed > (free := free_memory()):
        raise NoRoomError(
            f"{what} would need {format_bytes(needed)} of memory, "
            f"and {format_bytes(free)} is free. {advice}"
        )


def format_bytes(count: int) -> str:
    size = Decimal(count)  # A joint table's size can overflow a float.
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"
