"""A run in progress: a folder of finished chunks that never change, and one checkpoint.

The checkpoint lists the chunks that it follows from. They are on disk before it takes the place
of the last checkpoint, so whenever a run is killed, the folder holds a whole one.
"""

import json
import math
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from markov_ce._support.arrays import Floats
from markov_ce._support.files import file_errors, flush, replacing
from markov_ce.policies.iterates import Iterates
from markov_ce.storage.checksums import checksum
from markov_ce.storage.mapped import CHUNK_BYTES, MappedChunks, Region

FORMAT, VERSION = "markov-ce run", 2

_CHECKPOINT, _LOCK, _SAVED = "checkpoint.npz", "lock", "saved"
_OURS = re.compile(r"rounds-\d+-\d+\.f64|\.?checkpoint\.npz(\.\w+\.partial)?|lock|saved")
_ADVICE = "Any earlier checkpoint is whole. Check the free space, and resume."
_MOST_ROUNDS = 1024
# What a damaged checkpoint can raise while it is read.
_FAULTS = OSError, EOFError, LookupError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other runs out of it."""
    with file_errors(path):
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file. A run's checkpoint needs a folder.")
        path.mkdir(exist_ok=True)
        names = {file.name for file in path.iterdir()}
        if _CHECKPOINT not in names and not all(map(_OURS.fullmatch, names)):
            raise ValueError(f"{path} holds other files. Give a new or an empty folder.")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path / _LOCK).acquire(timeout=0))
        except Timeout:
            raise ValueError(f"Another run is using {path}. Wait, or use another folder.") from None
        except OSError:
            warnings.warn(
                f"The file system of {path} has no locks, so nothing keeps a second run out of it.",
                stacklevel=6,
            )
        yield


def mark_saved(path: Path) -> None:
    """Let a new run take this folder over, since its result is safe elsewhere."""
    with file_errors(path):
        (path / _SAVED).touch()


class RunFolder:
    """A round has an array of each of `shapes`. A chunk holds all the first, then the second."""

    def __init__(
        self, path: Path, shapes: Sequence[tuple[int, ...]], settings: Mapping[str, Any]
    ) -> None:
        self._path, self._shapes, self._settings = path, shapes, dict(settings)
        self._round_bytes = 8 * sum(map(math.prod, shapes))
        size = min(max(CHUNK_BYTES // self._round_bytes, 1), _MOST_ROUNDS)
        self._buffers = [np.empty((size, *shape), "<f8") for shape in shapes]
        self._ends, self._buffered, self._flushed = [0], 0, 0
        self._checksums: list[list[int]] = []  # By chunk and array.

    def open(self, *, resume: bool) -> dict[str, Any] | None:
        """The arrays of the checkpoint, if there is one. Whatever came after it is removed."""
        arrays = None
        if not resume and (self._path / _SAVED).exists():
            with file_errors(self._path):
                (self._path / _CHECKPOINT).unlink(missing_ok=True)
        if (self._path / _CHECKPOINT).exists():
            if not resume:
                raise ValueError(
                    f"{self._path} already holds a run. Resume it, delete it, or use another path."
                )
            arrays = self._read_checkpoint()
        keep = {_CHECKPOINT, _LOCK, *(self._chunk(c).name for c in range(self._flushed))}
        with file_errors(self._path):
            for file in self._path.iterdir():
                if _OURS.fullmatch(file.name) and file.name not in keep:
                    file.unlink()
        return arrays

    def add(self, arrays: Sequence[Floats]) -> None:
        for buffer, array in zip(self._buffers, arrays, strict=True):
            buffer[self._buffered] = array
        self._buffered += 1
        if self._buffered == len(self._buffers[0]):
            self.write_chunk()

    def write_chunk(self) -> None:
        if self._buffered:
            self._ends.append(self._ends[-1] + self._buffered)
            file = self._chunk(len(self._ends) - 2)
            with file_errors(self._path, _ADVICE), file.open("wb") as stream:
                stream.writelines(buffer[: self._buffered].data for buffer in self._buffers)
            self._checksums.append([checksum([rows[: self._buffered]]) for rows in self._buffers])
            self._buffered = 0

    def write_checkpoint(self, arrays: Mapping[str, Any]) -> None:
        self.write_chunk()
        about = json.dumps({"format": FORMAT, "version": VERSION, "settings": self._settings})
        with file_errors(self._path, _ADVICE):
            for c in range(self._flushed, len(self._ends) - 1):
                flush(self._chunk(c))
            with replacing(self._path / _CHECKPOINT) as partial, partial.open("wb") as stream:
                np.savez(stream, about=about, ends=self._ends, checksums=self._checksums, **arrays)
        self._flushed = len(self._ends) - 1

    def rounds(self, which: slice) -> Iterates:
        """Some of the arrays of all the rounds that are on disk."""
        lengths = np.diff(self._ends).tolist()
        regions = zip(*map(self._regions, range(len(lengths))), strict=True)
        chunks = list(map(MappedChunks, regions, zip(*self._checksums, strict=True)))
        return Iterates(chunks[which], lengths)

    def _regions(self, c: int) -> list[Region]:
        file, rounds = self._chunk(c).resolve(), self._ends[c + 1] - self._ends[c]
        regions, offset = [], 0
        for shape in self._shapes:
            regions.append(region := Region(file, offset, (rounds, *shape)))
            offset = region.end()
        return regions

    def _chunk(self, c: int) -> Path:
        return self._path / f"rounds-{self._ends[c] + 1:09}-{self._ends[c + 1]:09}.f64"

    def _read_checkpoint(self) -> dict[str, Any]:
        file = self._path / _CHECKPOINT
        try:
            with file.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
                arrays = dict(archive)
            about, self._ends = json.loads(str(arrays.pop("about"))), arrays.pop("ends").tolist()
            newer, settings = about["version"] > VERSION, about["settings"]
            stored = arrays.pop("checksums").tolist() if about["version"] == 2 else None
        except _FAULTS:
            raise ValueError(
                f"{file} is damaged, or is another program's. Start anew elsewhere."
            ) from None
        if newer:
            raise ValueError(f"{file} has format version {about['version']}. Upgrade markov-ce.")
        for name, value in self._settings.items():
            if settings.get(name) != value:
                raise ValueError(
                    f"The run in {self._path} has another {name}: {settings.get(name)!s:.100}, not "
                    f"{value!s:.100}. Resume it with its own settings, or start anew elsewhere."
                )
        self._flushed = len(self._ends) - 1
        for c, rounds in enumerate(np.diff(self._ends)):
            chunk = self._chunk(c)
            if not chunk.is_file() or chunk.stat().st_size != rounds * self._round_bytes:
                raise ValueError(f"{chunk} is missing or cut short. Copy the folder again.")
            self._checksums.append([checksum([region.mapped()]) for region in self._regions(c)])
            if stored is not None and stored[c] != self._checksums[c]:
                raise ValueError(
                    f"{chunk} is damaged: it fails its checksum. Copy the folder again."
                )
        return arrays
