"""Chunks of iterates that stay on disk. Only the chunk in use is mapped into memory."""

import math
import mmap
import os
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, freeze
from markov_ce._support.files import file_errors
from markov_ce.policies.iterates import Iterates
from markov_ce.storage.checksums import checksum

CHUNK_BYTES = 2**24
# A smaller chunk is copied. Each map holds its file open, and there is one for every player.
_LEAST_MAPPED = 2**18


class OpenFile:
    """Keeps a file open while it is in use, so that saving over its name does no harm."""

    def __init__(self, path: Path) -> None:
        self.stream = path.open("rb")
        weakref.finalize(self, self.stream.close)

    def stamp(self) -> tuple[int, ...]:
        """The file's size, and what else changes when it is written."""
        status = os.fstat(self.stream.fileno())
        return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


class Region(NamedTuple):
    """An array of little-endian float64 in C order, within a file."""

    file: Path | OpenFile
    offset: int
    shape: tuple[int, ...]

    def rows(self, start: int, stop: int) -> "Region":
        rest = self.shape[1:]
        count = min(stop, self.shape[0]) - start
        return Region(self.file, self.offset + 8 * start * math.prod(rest), (count, *rest))

    def end(self) -> int:
        return self.offset + 8 * math.prod(self.shape)

    def opened(self) -> OpenFile:
        if isinstance(self.file, OpenFile):
            return self.file
        with file_errors(self.file, "This policy's iterates were kept there."):
            return OpenFile(self.file)

    def mapped(self, file: OpenFile | None = None) -> Floats:
        file = file or self.opened()
        skipped, count = self.offset % mmap.ALLOCATIONGRANULARITY, math.prod(self.shape)
        place = {"length": skipped + 8 * count, "offset": self.offset - skipped}
        pages = mmap.mmap(file.stream.fileno(), access=mmap.ACCESS_READ, **place)
        return np.frombuffer(pages, "<f8", count, skipped).reshape(self.shape)


class MappedChunks(Sequence[Floats]):
    """One player's chunks. Pickled, they are read into memory, and need the disk no more.

    A chunk is checked against its checksum when it is first used, and again whenever its file has
    changed. With no `checksums` given, they are those of the first use.
    """

    def __init__(self, regions: Sequence[Region], checksums: Sequence[int] = ()) -> None:
        self._regions, self._checksums = regions, dict(enumerate(checksums))
        self._checked: dict[int, object] = {}
        self._latest: tuple[int, OpenFile | None, Floats] | None = None

    def __len__(self) -> int:
        return len(self._regions)

    def __getitem__(self, c: Any) -> Any:
        latest, region = self._latest, self._regions[c]
        if latest and latest[0] == c and (not latest[1] or latest[1].stamp() == self._checked[c]):
            return latest[2]
        file = region.opened()
        stamp = file.stamp()
        chunk = region.mapped(file) if stamp[0] >= region.end() else None
        if chunk is None or self._checked.get(c) != stamp:
            code = -1 if chunk is None else checksum([chunk])
            if chunk is None or self._checksums.setdefault(c, code) != code:
                raise ValueError(
                    f"{file.stream.name} no longer holds the iterates that were certified. It is "
                    "damaged, or another run has written there. Copy it again, or solve again."
                )
        self._checked[c] = stamp
        is_small = chunk.nbytes < _LEAST_MAPPED
        self._latest = (c, None, freeze(chunk.copy())) if is_small else (c, file, chunk)
        return self._latest[2]

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(freeze(chunk.copy()) for chunk in self),)


def iterates_in(regions: Sequence[Region]) -> Iterates:
    """The iterates in one region `[T, H, S, A_i]` a player."""
    [rounds] = {region.shape[0] for region in regions}
    round_bytes = 8 * sum(math.prod(region.shape[1:]) for region in regions)
    # A small policy is read whole, so that it does not depend on its file.
    if rounds * round_bytes <= 4 * CHUNK_BYTES:
        return Iterates([[freeze(region.mapped().copy())] for region in regions], [rounds])
    size = max(CHUNK_BYTES // round_bytes, 1)
    starts = range(0, rounds, size)
    chunks = [MappedChunks([region.rows(k, k + size) for k in starts]) for region in regions]
    return Iterates(chunks, np.diff([*starts, rounds]).tolist())
