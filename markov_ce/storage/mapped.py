"""Chunks of iterates that stay on disk. Only the chunk in use is mapped into memory."""

import math
import mmap
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, freeze
from markov_ce._support.files import file_errors
from markov_ce.policies.iterates import Iterates

CHUNK_BYTES = 2**24


class OpenFile:
    """Keeps a file open while it is in use, so that saving over its name does no harm."""

    def __init__(self, path: Path) -> None:
        self.stream = path.open("rb")
        weakref.finalize(self, self.stream.close)


class Region(NamedTuple):
    """An array of little-endian float64 in C order, within a file."""

    file: Path | OpenFile
    offset: int
    shape: tuple[int, ...]

    def rows(self, start: int, stop: int) -> "Region":
        rest = self.shape[1:]
        count = min(stop, self.shape[0]) - start
        return Region(self.file, self.offset + 8 * start * math.prod(rest), (count, *rest))

    def mapped(self) -> Floats:
        file = self.file
        if isinstance(file, Path):
            with file_errors(file, "This policy's iterates were kept there."):
                file = OpenFile(file)
        skipped, count = self.offset % mmap.ALLOCATIONGRANULARITY, math.prod(self.shape)
        place = {"length": skipped + 8 * count, "offset": self.offset - skipped}
        pages = mmap.mmap(file.stream.fileno(), access=mmap.ACCESS_READ, **place)
        return np.frombuffer(pages, "<f8", count, skipped).reshape(self.shape)

    def read(self) -> Floats:
        return freeze(self.mapped().copy())


class MappedChunks(Sequence[Floats]):
    """One player's chunks. Pickled, they are read into memory, and need the disk no more."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self._regions = regions
        self._latest: tuple[int, Floats] | None = None

    def __len__(self) -> int:
        return len(self._regions)

    def __getitem__(self, c: Any) -> Any:
        latest = self._latest
        if latest is None or latest[0] != c:
            latest = self._latest = c, self._regions[c].mapped()
        return latest[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(region.read() for region in self._regions),)


def iterates_in(regions: Sequence[Region]) -> Iterates:
    """The iterates in one region `[T, H, S, A_i]` a player."""
    [rounds] = {region.shape[0] for region in regions}
    round_bytes = 8 * sum(math.prod(region.shape[1:]) for region in regions)
    # A small policy is read whole, so that it does not depend on its file.
    if rounds * round_bytes <= 4 * CHUNK_BYTES:
        return Iterates([[region.read()] for region in regions], [rounds])
    size = max(CHUNK_BYTES // round_bytes, 1)
    starts = range(0, rounds, size)
    chunks = [MappedChunks([region.rows(k, k + size) for k in starts]) for region in regions]
    return Iterates(chunks, np.diff([*starts, rounds]).tolist())
