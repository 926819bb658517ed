"""Writing files so that a failure, or a kill, leaves what was there before."""

import itertools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    """Yield a path to write, which takes the place of `file` only once it is whole and on disk.

    It keeps the old file's permissions, and its owners if the system allows that.
    """
    target = file.resolve()
    partial, old = _partial(target), target.stat() if target.exists() else None
    try:
        partial.touch(0o600 if old else 0o666)
        yield partial
        flush(partial)
        if old:
            with suppress(OSError, AttributeError):
                os.chown(partial, old.st_uid, old.st_gid)
            with suppress(OSError):  # Some file systems have no permissions.
                shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def beside(file: Path, word: str) -> Path:
    """A free name next to `file`, such as `result.interrupted.h5`."""
    names = (f"{file.stem}.{word}{f'-{k}' * (k > 1)}{file.suffix}" for k in itertools.count(1))
    return next(path for path in map(file.with_name, names) if not path.exists())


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
