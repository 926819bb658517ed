"""The choice between interpreting a kernel and compiling it, and the cache that informs it."""

import atexit
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from markov_ce._support.compiling import compiling

_Function = TypeVar("_Function", bound=Callable[..., object])

# A call is interpreted only if its arrays hold fewer numbers than this.
_MOST_NUMBERS = 2**14
# A kernel is compiled once it has been interpreted for this many seconds, over all runs, for each
# byte of its own and its callees' bytecode. That is about what compiling it takes.
_SECONDS_A_BYTE = 8e-4
_PLAIN_FORMS: dict[Callable[..., Any], Callable[..., Any]] = {}


def interpreted_as(plain: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Give a piece that is written for the compiler a form that the interpreter runs faster."""

    def register(function: _Function) -> _Function:
        _PLAIN_FORMS[function] = plain
        return function

    return register


def attach_tiers(dispatcher: Any, *, is_tiered: bool) -> None:
    """numba has no public way to set the cache, or to hear of a call that it has no code for."""
    function, stored = dispatcher.py_func, None
    with suppress(RuntimeError):  # No folder can be written, as in a read-only install.
        dispatcher._cache = stored = _Cache(function)  # noqa: SLF001
    compile_for = dispatcher._compile_for_args  # noqa: SLF001
    dispatcher._compile_for_args = _Tiers(function, compile_for, stored, is_tiered)  # noqa: SLF001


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
    called = (name for name in function.__code__.co_names if is_jitted(names.get(name)))
    callees = {name: _interpreted(names[name].py_func) for name in called}
    names |= {name: plain for name, (plain, _) in callees.items()}
    size = len(function.__code__.co_code) + sum(size for _, size in callees.values())
    return _PLAIN_FORMS.get(function) or FunctionType(function.__code__, names), size


def _count(value: Any) -> int:
    return sum(map(_count, value)) if isinstance(value, tuple) else getattr(value, "size", 1)
