"""Compiled kernels, and the options that they share.

Compiling takes seconds, and a tiny game does not. So a *tiered* kernel that is not in the cache
is interpreted for as long as that is the quicker. It must give the same bits either way, so it
keeps to arithmetic, comparisons and `abs`, and does without fused multiply-adds.
"""

import atexit
import inspect
import pickle
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from markov_ce._support.compiling import compiling

_Function = TypeVar("_Function", bound=Callable[..., object])

_OPTIONS = {"nogil": True, "error_model": "numpy"}
# A call is interpreted only if its arrays hold fewer numbers than this.
_MOST_NUMBERS = 2**14
# A kernel is compiled once it has been interpreted for this many seconds, over all runs, for each
# byte of its own and its callees' bytecode. That is about what compiling it takes.
_SECONDS_A_BYTE = 8e-4
_PLAIN_FORMS: dict[Callable[..., Any], Callable[..., Any]] = {}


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


def inlined(function: _Function) -> _Function:
    """A piece of a kernel that is too short to pay for a call. It has its caller's fast-math."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(_nrt=False, **options, **_OPTIONS)(function)


def spliced(function: _Function) -> _Function:
    """A piece of a kernel that calls a large one, and is copied into its caller before compiling.

    numba optimises the large kernel anew for each level of its callers, which takes seconds.
    """
    return numba.njit(inline="always", **_OPTIONS)(function)


def interpreted_as(plain: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Give a piece that is written for the compiler a form that the interpreter runs faster."""

    def register(function: _Function) -> _Function:
        _PLAIN_FORMS[function] = plain
        return function

    return register


def _dispatcher(function: Any, *, is_tiered: bool, **options: Any) -> Any:
    # numba's cache does not notice a change in another file. It files a kernel under its name, so
    # the name gets a checksum of the files of the kernels that its module imports.
    jitted = filter(is_jitted, function.__globals__.values())
    if imported := [other for other in jitted if other.__module__ != function.__module__]:
        function.__qualname__ += f"_{sum(map(_checksum, imported)):x}"
    dispatcher, stored = numba.njit(**options, **_OPTIONS)(function), None
    if is_jitted(dispatcher):  # NUMBA_DISABLE_JIT leaves it a function.
        # numba has no public way to set the cache, or to hear of a call that it has no code for.
        with suppress(RuntimeError):  # No folder can be written, as in a read-only install.
            dispatcher._cache = stored = _Cache(function)  # noqa: SLF001
        compile_for = dispatcher._compile_for_args  # noqa: SLF001
        dispatcher._compile_for_args = _Tiers(function, compile_for, stored, is_tiered)  # noqa: SLF001
    return dispatcher


class _Cache(FunctionCache):  # type: ignore[misc]
    """A crash can leave numba's files empty or cut short. The kernel is then compiled again."""

    def load_overload(self, *signature: Any) -> Any:
        with suppress(EOFError, pickle.UnpicklingError):
            return super().load_overload(*signature)
        return self.flush()

    def is_filled(self) -> bool:
        with suppress(EOFError, pickle.UnpicklingError):
            return bool(self._cache_file._load_index())  # noqa: SLF001
        return False

    def seconds_interpreted(self, more: float = 0.0) -> float:
        """The total of earlier runs, to which this adds `more`. Each byte is a tenth of one."""
        tally = Path(self.cache_path, f"{self._impl.filename_base}.interpreted")
        with suppress(OSError), tally.open("ab") as file:
            file.write(b"." * int(10 * more))
            return file.tell() / 10
        return 0.0


class _Tiers:
    """Given the arguments of a call that has no code yet, it gives the function to call."""

    def __init__(self, function: Any, compile_for: Any, stored: _Cache | None, is_tiered: bool):
        self._function, self._compile_for, self._stored = function, compile_for, stored
        self._is_tiered, self._seconds = is_tiered, 0.0

    def __call__(self, *args: Any) -> Any:
        is_cached = self._stored is not None and self._stored.is_filled()
        if self._is_tiered and not is_cached and _count(args) < _MOST_NUMBERS:
            plain, size = _interpreted(self._function)
            if self._before + self._seconds < _SECONDS_A_BYTE * size:
                return partial(self._timed, plain)
        with compiling(is_slow=not is_cached):
            return self._compile_for(*args)

    @cached_property
    def _before(self) -> float:
        if (stored := self._stored) is None:
            return 0.0
        atexit.register(lambda: stored.seconds_interpreted(self._seconds))
        return stored.seconds_interpreted()

    def _timed(self, plain: Callable[..., Any], *args: Any) -> Any:
        began = time.perf_counter()
        with np.errstate(all="ignore"):
            result = plain(*args)
        self._seconds += time.perf_counter() - began
        return result


@cache
def _interpreted(function: Any) -> tuple[Callable[..., Any], int]:
    """The kernel as a function that calls nothing compiled, and the size of all its bytecode."""
    names = dict(function.__globals__)
    callees = {name: _interpreted(names[name].py_func) for name in _callees(function)}
    names |= {name: plain for name, (plain, _) in callees.items()}
    size = len(function.__code__.co_code) + sum(size for _, size in callees.values())
    return _PLAIN_FORMS.get(function) or FunctionType(function.__code__, names), size


def _callees(function: Any) -> Iterator[str]:
    return (
        name for name in function.__code__.co_names if is_jitted(function.__globals__.get(name))
    )


def _count(value: Any) -> int:
    return sum(map(_count, value)) if isinstance(value, tuple) else getattr(value, "size", 1)


@cache
def _checksum(imported: Any) -> int:
    source = Path(inspect.getfile(imported.py_func)).read_bytes()
    return zlib.crc32(source + imported.py_func.__qualname__.encode())
