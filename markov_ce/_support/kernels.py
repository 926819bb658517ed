"""Compiled kernels, and the options that they share.

Compiling takes seconds, and a tiny game does not. So a *tiered* kernel that is not in the cache
is interpreted for as long as that is the quicker. It must give the same bits either way, so it
keeps to arithmetic, comparisons and `abs`, and does without fused multiply-adds.
"""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import is_jitted

from markov_ce._support.tiers import attach_tiers

_Function = TypeVar("_Function", bound=Callable[..., object])


def kernel(function: _Function) -> _Function:
    """Compile a serial kernel that releases the GIL and is cached on disk."""
    # Of the fast-math flags only fused multiply-add is on, because the kernels rely on infinities.
    return _dispatcher(function, is_tiered=False, fastmath={"contract"})


def tiered_kernel(function: _Function) -> _Function:
    return _dispatcher(function, is_tiered=True, fastmath=False)


def in_place_kernel(function: _Function) -> _Function:
    """A tiered kernel that allocates nothing, and so need not count references to its arrays.

    Each count is an atomic operation, which matters in a kernel that runs for a microsecond.
    """
    return _dispatcher(function, is_tiered=True, fastmath=False, _nrt=False)


def subroutine(function: _Function) -> _Function:
    """A piece of a kernel, which allocates nothing and has its caller's fast-math.

    Python cannot call it: the code that would unpack its arrays takes longer to compile than it.
    """
    return _jitted(function, no_cpython_wrapper=True, _nrt=False)


def inlined(function: _Function) -> _Function:
    """A `subroutine` that is too short to pay for a call."""
    return _jitted(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def spliced(function: _Function) -> _Function:
    """A piece of a kernel that calls a large one, and is copied into its caller before compiling.

    numba optimises the large kernel anew for each level of its callers, which takes seconds.
    """
    return _jitted(function, inline="always")


def _dispatcher(function: Any, *, is_tiered: bool, **options: Any) -> Any:
    dispatcher = _jitted(function, **options)
    if is_jitted(dispatcher):  # NUMBA_DISABLE_JIT leaves it a function.
        attach_tiers(dispatcher, is_tiered=is_tiered)
    return dispatcher


def _jitted(function: Any, **options: Any) -> Any:
    # numba's cache does not notice a change in another file. It files a kernel under its name, so
    # the name gets a checksum of the files of the kernels that its module imports.
    jitted = filter(is_jitted, function.__globals__.values())
    if imported := [other for other in jitted if other.__module__ != function.__module__]:
        function.__qualname__ += f"_{sum(map(_checksum, imported)):x}"
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)


@cache
def _checksum(imported: Any) -> int:
    source = Path(inspect.getfile(imported.py_func)).read_bytes()
    return zlib.crc32(source + imported.py_func.__qualname__.encode())
