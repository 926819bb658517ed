"""The decorators that make kernels, and the numba options that each stands for.

Python may call a `kernel`, a `tiered_kernel` or an `in_place_kernel`, and so may other kernels.
A `subroutine`, an `inlined` or a `spliced` function is a piece that only kernels call.
"""

import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import is_jitted

from markov_ce._support.tiers import Kernel, is_compilable

_Function = TypeVar("_Function", bound=Callable[..., object])


def if_numba_has(option: str, value: bool) -> dict[str, bool]:
    """An option that numba does not promise to keep, or no option if this numba lacks it.

    Such an option only saves time, so the results are the same without it.
    """
    try:
        attrgetter(f"core.cpu.CPUTargetOptions.{option}")(numba)
    except AttributeError:
        return {}
    return {option: value}


# Each count of a reference to an array is an atomic operation, and with them the exact solvers take
# 1.5 to 2.5 times as long. Without them, nothing can allocate.
_NO_REFERENCE_COUNTS = if_numba_has("_nrt", False)
# The code that unpacks Python's arguments takes longer to compile than a small function does.
_NO_PYTHON_ENTRY = if_numba_has("no_cpython_wrapper", True)
_NO_C_ENTRY = if_numba_has("no_cfunc_wrapper", True)


def kernel(function: _Function) -> _Function:
    """Compile a serial kernel that releases the GIL and is cached on disk.

    Write its powers as products. numba compiles `**` once in a process, with the fast-math of the
    first kernel that has one, so the last digits would depend on the order of compiling.
    """
    # Of the fast-math flags only fused multiply-add is on, because the kernels rely on infinities.
    return _cached_kernel(function, is_tiered=False, fastmath={"contract"})


def tiered_kernel(function: _Function) -> _Function:
    """A `kernel` that is interpreted while it is not cached and its work is small.

    It must give the same bits either way. So it keeps to arithmetic, comparisons and `abs`, and
    does without fused multiply-adds.
    """
    return _cached_kernel(function, is_tiered=True, fastmath=False)


def in_place_kernel(function: _Function) -> _Function:
    """A `tiered_kernel` that allocates nothing, and so need not count references to its arrays.

    That matters in a kernel that runs for a microsecond.
    """
    return _cached_kernel(function, is_tiered=True, fastmath=False, **_NO_REFERENCE_COUNTS)


def subroutine(function: _Function) -> _Function:
    """A piece of a kernel, which allocates nothing and has its caller's fast-math.

    Python cannot call it.
    """
    return _piece(function, **_NO_PYTHON_ENTRY, **_NO_REFERENCE_COUNTS)


def inlined(function: _Function) -> _Function:
    """A `subroutine` that is too short to pay for a call."""
    return _piece(function, forceinline=True, **_NO_PYTHON_ENTRY, **_NO_REFERENCE_COUNTS)


def spliced(function: _Function) -> _Function:
    """A piece of a kernel that calls a large one, and is copied into its caller before compiling.

    numba optimises the large kernel anew for each level of its callers, which takes seconds.
    """
    return _piece(function, inline="always")


def _cached_kernel(function: Any, *, is_tiered: bool, **options: Any) -> Any:
    _stamp_name(function)
    try:
        dispatcher = _jit(function, cache=True, **options)
    except RuntimeError:  # No folder can be written, as in a read-only install.
        dispatcher = _jit(function, **options)
    if not is_jitted(dispatcher):  # NUMBA_DISABLE_JIT leaves it a function.
        return function
    return Kernel(dispatcher, is_tiered=is_tiered)


def _piece(function: Any, **options: Any) -> Any:
    _stamp_name(function)
    return _jit(function, **options)


def _jit(function: Any, **options: Any) -> Any:
    return numba.njit(nogil=True, error_model="numpy", **_NO_C_ENTRY, **options)(function)


def _stamp_name(function: Any) -> None:
    """End a function's name with a checksum of what its code depends on outside its own file.

    numba files a kernel under its name, and does not notice a change in another file. So the
    checksum covers the files of the kernels that the module imports, and by their names those that
    they import. With the module and the versions, the name alone then tells whether it is cached.
    """
    origin = f"{function.__module__} {numba.__version__} {sys.version_info[:2]}"
    stamp = zlib.crc32(origin.encode())
    for other in filter(is_compilable, function.__globals__.values()):
        if other.__module__ != function.__module__:
            stamp += _checksum(other.py_func)
    function.__qualname__ += f"_{stamp:x}"


@cache
def _checksum(function: Any) -> int:
    """A checksum of a function's file and of its stamped name."""
    source = Path(inspect.getfile(function)).read_bytes()
    return zlib.crc32(source + function.__qualname__.encode())
