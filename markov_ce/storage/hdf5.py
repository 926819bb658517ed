"""Trees of arrays in HDF5. A dict or a list is a group, and a number or a word an attribute.

An entry named "iterates" may be too large for memory, so it is written and read in pieces.
"""

import io
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from markov_ce._support.files import file_errors, replacing
from markov_ce._support.memory import NoRoomError, format_bytes, require_memory
from markov_ce._support.trees import Names, Tree, listed
from markov_ce.policies.iterates import Iterates
from markov_ce.storage.mapped import OpenFile, Region, iterates_in
from markov_ce.storage.names import names_from, names_text

FORMAT, VERSION = "markov-ce solution", 2


class Text(NamedTuple):
    """A string that may be too long for an attribute."""

    text: str


def write_tree(path: Path, tree: Tree) -> None:
    with file_errors(path, "Nothing was changed. Check the path and the free space."):
        needed, free = _size(tree), shutil.disk_usage(path.resolve().parent).free
        if needed > free:
            raise ValueError(
                f"{path}: The file needs about {format_bytes(needed)}, and the disk has "
                f"{format_bytes(free)} free. Nothing was changed."
            )
        aligned = {"alignment_threshold": 1, "alignment_interval": 8}  # For mapping the iterates.
        with (
            replacing(path) as partial,
            _QuietFile(partial, "w+") as stream,
            h5py.File(stream, "w", **aligned) as file,
        ):
            _write(file, {"format": FORMAT, "version": VERSION, **tree})


class _QuietFile(io.FileIO):
    """HDF5 crashes on a write that fails. So this file raises its first failure as it closes."""

    failure: BaseException | None = None

    def write(self, data: Any) -> int:
        try:
            left = memoryview(data).cast("B")
            while left and self.failure is None:
                left = left[super().write(left) :]
        except (OSError, KeyboardInterrupt) as error:
            self.failure = error
        return len(data)

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.failure is not None:
            raise self.failure

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


@contextmanager
def read_tree(path: Path) -> Iterator[Tree]:
    """Yield the tree. What goes wrong while it is in use is blamed on the file."""
    with file_errors(path, "Check the path."):
        source = OpenFile(path)
    if source.stream.read(8) != b"\x89HDF\r\n\x1a\n":
        raise ValueError(f"{path} is no saved solution: it is not an HDF5 file.")
    with _damage(path), h5py.File(source.stream, "r") as file:
        kind, version = str(file.attrs.get("format")), file.attrs.get("version", 0)
        tree = _read(file, source) if kind == FORMAT and version <= VERSION else None
    if kind != FORMAT:
        raise ValueError(f"{path} is another program's HDF5 file, and no saved solution.")
    if tree is None:
        raise ValueError(
            f"{path} has format version {version}, and this markov-ce reads up to {VERSION}. "
            "Upgrade markov-ce."
        )
    with _damage(path):
        yield tree


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except NoRoomError:
        raise
    except (
        OSError,
        RuntimeError,
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{path} is cut short or damaged ({error}). Copy it again.") from None


def _entries(tree: Tree | list[Any]) -> Iterable[tuple[str, Any]]:
    return tree.items() if isinstance(tree, dict) else ((str(k), v) for k, v in enumerate(tree))


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return 2000 + sum(_size(item) for _, item in _entries(value))
    if isinstance(value, Names):
        return len(names_text(value.labels))
    if isinstance(value, Iterates):
        return len(value) * sum(own.nbytes for own in value[0])
    return 3000 + (len(value.text) if isinstance(value, Text) else np.asarray(value).nbytes)


def _write(group: Any, tree: Tree | list[Any]) -> None:
    for name, value in _entries(tree):
        if isinstance(value, dict | list):
            _write(group.create_group(name), value)
        elif isinstance(value, Iterates):
            for i, chunks in enumerate(value.chunks):
                shape, start = (len(value), *chunks[0].shape[1:]), 0
                dataset = group.create_dataset(f"{name}/{i}", shape, "<f8")
                for chunk in chunks:
                    dataset[start : (start := start + len(chunk))] = chunk
        elif isinstance(value, np.ndarray):
            group.create_dataset(name, data=value, fletcher32=value.size > 0)
        elif isinstance(value, Names):
            group[name] = names_text(value.labels)
            group[name].attrs["labels"] = True
        elif isinstance(value, Text):
            group[name] = value.text
        else:
            group.attrs[name] = value


def _read(group: Any, source: OpenFile) -> Tree:
    tree = {name: np.asarray(value).item() for name, value in group.attrs.items()}
    for name, node in group.items():
        if name == "iterates":
            tree[name] = iterates_in([_region(own, source) for own in listed(node)])
        elif isinstance(node, h5py.Group):
            tree[name] = _read(node, source)
        elif node.shape == ():
            text = node.asstr()[()]
            tree[name] = names_from(text) if "labels" in node.attrs else text
        else:
            require_memory(node.nbytes, "Reading this solution", "Use a larger machine.")
            tree[name] = node[()]
    return tree


def _region(dataset: Any, source: OpenFile) -> Region:
    if dataset.dtype != "<f8" or dataset.id.get_offset() is None:
        raise ValueError("its iterates are not plain float64")
    return Region(source, dataset.id.get_offset(), dataset.shape)
