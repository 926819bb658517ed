"""The options that every compiled kernel shares."""

import inspect
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

_Function = TypeVar("_Function", bound=Callable[..., object])

# Of the fast-math flags only fused multiply-add is on, because the kernels rely on infinities.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: _Function) -> _Function:
    """Compile a serial kernel that releases the GIL and is cached on disk."""
    return _compiled(function)


def in_place_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    Each count is an atomic operation, which matters in a kernel that runs for a microsecond.
    """
    return _compiled(function, _nrt=False)


def inlined(function: _Function) -> _Function:
    """A piece of an in-place kernel that is too short to pay for a call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(_nrt=False, **options, **_OPTIONS)(function)


def spliced(function: _Function) -> _Function:
    """A piece of a kernel that calls a large one, and is copied into its caller before compiling.

    numba optimises the large kernel anew for each level of its callers, which takes seconds.
    """
    return numba.njit(inline="always", **_OPTIONS)(function)


def _compiled(function: Any, **options: bool) -> Any:
    # numba's cache does not notice a change in another file. It files a kernel under its name, so
    # the name gets a checksum of the files of the kernels that its module imports.
    names = function.__globals__.values()
    imported = [own for own in names if is_jitted(own) and own.__module__ != function.__module__]
    if imported:
        function.__qualname__ += f"_{sum(map(_checksum, imported)):x}"
    dispatcher = numba.njit(**options, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder can be written, as in a read-only install.
        dispatcher._cache = _Cache(function)  # noqa: SLF001  (numba has no public way to set it.)
    return dispatcher


class _Cache(FunctionCache):  # type: ignore[misc]
    """A crash can leave numba's files empty or cut short. The kernel is then compiled again."""

    def load_overload(self, *signature: Any) -> Any:
        try:
            return super().load_overload(*signature)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None


@cache
def _checksum(imported: Any) -> int:
    source = Path(inspect.getfile(imported.py_func)).read_bytes()
    return zlib.crc32(source + imported.py_func.__qualname__.encode())
