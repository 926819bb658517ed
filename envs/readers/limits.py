"""The largest files that are read."""

from pathlib import Path

from markov_ce._support.memory import format_bytes

MOST_BYTES = 200 * 10**6
MOST_PROFILES = 2_000_000


def require_size(size: int, what: str = "The file has") -> None:
    if size > MOST_BYTES:
        raise ValueError(
            f"{what} {format_bytes(size)}, and the limit is {format_bytes(MOST_BYTES)}. "
            "Give a game this large as arrays or as a .npz file."
        )


def require_profiles(count: int) -> None:
    if count > MOST_PROFILES:
        raise ValueError(
            f"The game has more than the limit of {MOST_PROFILES:,} action profiles. "
            "Give a game this large as arrays or as a .npz file."
        )


def read_text(path: Path) -> str:
    require_size(path.stat().st_size)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: This is not UTF-8 text. Save the file as UTF-8.") from None
