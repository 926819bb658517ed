"""Writing files so that a failure, or a kill, leaves what was there before."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def as_path(path: object, name: str) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ValueError(f"{name} must be a path, not {path!r}.")
    return Path(path).expanduser()


def writable_path(path: object, name: str) -> Path:
    """Refuse, before any work is done, a path that could not be written afterwards."""
    file = as_path(path, name)
    with file_errors(file):
        if file.exists() and not file.is_file():
            raise ValueError(f"{file} is a folder or a device. Give the name of a file.")
        trial = _partial(file.resolve())
        trial.touch()
        trial.unlink()
    return file


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `file` only once it is whole and on disk."""
    target = file.resolve()
    partial = _partial(target)
    try:
        yield partial
        flush(partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def flush(file: Path) -> None:
    with file.open("rb+") as stream:
        os.fsync(stream.fileno())


@contextmanager
def file_errors(path: Path, advice: str = "Check the path and the free space.") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise ValueError(f"{path}: {cause}. {advice}") from None


def _partial(file: Path) -> Path:
    return file.with_name(f".{file.name}.{secrets.token_hex(4)}.partial")
