"""A kernel as Python calls it: interpreted, loaded from numba's cache, or compiled.

Compiling takes seconds, and a tiny game does not. So a call of a *tiered* kernel is interpreted if

- the kernel is neither in memory nor in the cache,
- the call's arrays are small, and
- this process has not yet spent the kernel's allowance of seconds on interpreting it.

Any other call runs machine code, and so do all that follow it. `Kernel` wraps numba's compiled
function, its *dispatcher*, and changes nothing inside that.
"""

import inspect
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any, Literal, TypeVar

import numba
import numpy as np
from numba.extending import is_jitted, typeof_impl

from markov_ce._support.compiling import taking_turn, waiting_for_compiler, watch_compilations

_Function = TypeVar("_Function", bound=Callable[..., object])
Tier = Literal["interpreted", "compiled"]

# A call is interpreted only if its arrays hold fewer numbers than this.
_MOST_NUMBERS = 2**14
# A kernel's allowance for each byte of its own and its callees' bytecode. Compiling takes as long.
_SECONDS_A_BYTE = 8e-4
# The largest allowance. A program that stays within it never fills the cache, and pays every run.
_MOST_SECONDS = 2.0
# What a file of the cache raises if a crash left it empty or cut short. Older numba reports a
# callee's as a typing error.
_DAMAGE = (EOFError, pickle.UnpicklingError, numba.TypingError)

_plain_forms: dict[Callable[..., Any], Callable[..., Any]] = {}
_forced_tier: Tier | None = None


def interpreted_as(plain: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Give a piece that is written for the compiler a form that the interpreter runs faster."""

    def register(function: _Function) -> _Function:
        _plain_forms[function] = plain
        return function

    return register


@contextmanager
def forced_tier(tier: Tier | None) -> Iterator[None]:
    """Run all tiered kernels in this tier, in every thread, whatever is cached.

    None brings back the usual rule.
    """
    global _forced_tier
    before = _forced_tier
    _forced_tier = tier
    try:
        yield
    finally:
        _forced_tier = before


class Kernel:
    """A function that both Python and other kernels can call.

    `dispatcher` is what `numba.njit` made of it. Unless it `is_tiered`, it is never interpreted.
    """

    def __init__(self, dispatcher: Any, *, is_tiered: bool) -> None:
        update_wrapper(self, dispatcher.py_func)
        watch_compilations(dispatcher)
        self.dispatcher = dispatcher
        self.py_func = dispatcher.py_func
        self._is_tiered = is_tiered
        self._is_loaded = False
        self._seconds_interpreted = 0.0

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        try:
            if self._is_loaded and _forced_tier != "interpreted":
                return self.dispatcher(*args, **keywords)
            return self._call_in_chosen_tier(args, keywords)
        except _DAMAGE:
            # These are raised before the kernel starts, so its arguments are still untouched.
            _drop_from_cache(self)
        return self.dispatcher(*args, **keywords)

    def cache_indexes(self) -> list[Path]:
        """The files in which numba lists this kernel's cached code: none, if it has none."""
        stem = self.cache_stem
        return [] if stem is None else list(stem.parent.glob(f"*.{stem.name}*.nbi"))

    @property
    def cache_stem(self) -> Path | None:
        """The kernel's name in its folder of the cache, or None if no cache can be written."""
        folder = self.dispatcher.stats.cache_path
        name = self.py_func.__qualname__.rpartition(".")[2]
        return None if folder is None else Path(folder, name)

    def _call_in_chosen_tier(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if self._should_interpret((*args, *keywords.values())):
            began = time.perf_counter()
            with np.errstate(all="ignore"):  # Machine code does not warn of overflows either.
                result = _interpreted(self.py_func)(*args, **keywords)
            if _forced_tier is None:
                self._seconds_interpreted += time.perf_counter() - began
            return result
        if not self._is_loaded:
            self._load(args, keywords)
        return self.dispatcher(*args, **keywords)

    def _should_interpret(self, args: tuple[Any, ...]) -> bool:
        if not self._is_tiered:
            return False
        if _forced_tier is not None:
            return _forced_tier == "interpreted"
        if self.dispatcher.signatures or self._was_cached:
            return False
        allowance = min(_SECONDS_A_BYTE * _bytecode_size(self.py_func), _MOST_SECONDS)
        return self._seconds_interpreted < allowance and _count_numbers(args) < _MOST_NUMBERS

    @cached_property
    def _was_cached(self) -> bool:
        """Whether the cache had code, no older than the source, when the kernel was first called.

        Asking numba would start its compiler, which takes longer than a tiny game does.
        """
        edited = Path(inspect.getfile(self.py_func)).stat().st_mtime
        return any(index.stat().st_mtime >= edited for index in self.cache_indexes())

    def _load(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        """Fetch or compile the code for a call. The call would too, but on the work clock."""
        signature = inspect.signature(self.py_func)
        given = signature.bind(*args, **keywords).arguments
        types = tuple(
            numba.typeof(given[name]) if name in given else numba.types.Omitted(parameter.default)
            for name, parameter in signature.parameters.items()
        )
        # numba looks in the cache once more, and finds there what another process has just made.
        turn = nullcontext() if self._was_cached else taking_turn(self._lock_files())
        with waiting_for_compiler(), turn:
            self.dispatcher.compile(types)
        self._is_loaded = True

    def _lock_files(self) -> list[Path]:
        """One for this kernel, and one for each that is compiled with it."""
        stems = [kernel.cache_stem for kernel in _kernels_in(self)]
        return [stem.with_suffix(".lock") for stem in stems if stem is not None]


@typeof_impl.register(Kernel)  # type: ignore[untyped-decorator]
def _type_of_kernel(kernel: Kernel, context: Any) -> Any:
    """Compiled code that calls a kernel calls its dispatcher directly."""
    return numba.typeof(kernel.dispatcher)


def is_compilable(value: object) -> bool:
    """Whether this is a kernel or a piece of one. Either has its Python function as `py_func`."""
    return isinstance(value, Kernel) or is_jitted(value)


def _callees(function: Any) -> dict[str, Any]:
    """The kernels and pieces that a function calls, by the names that it has for them."""
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {name: value for name, value in named.items() if is_compilable(value)}


def _kernels_in(compilable: Any) -> set[Kernel]:
    """The kernels among a kernel or a piece, and all that it calls."""
    own = {compilable} if isinstance(compilable, Kernel) else set()
    return own.union(*map(_kernels_in, _callees(compilable.py_func).values()))


def _drop_from_cache(kernel: Kernel) -> None:
    """Have numba compile a kernel anew, and all that it calls, since any may be the damaged one."""
    for part in _kernels_in(kernel):
        for index in part.cache_indexes():
            index.unlink(missing_ok=True)


@cache
def _interpreted(function: Any) -> Callable[..., Any]:
    """A copy of the function that calls nothing compiled."""
    if function in _plain_forms:
        return _plain_forms[function]
    callees = {name: _interpreted(callee.py_func) for name, callee in _callees(function).items()}
    names = function.__globals__ | callees
    return FunctionType(function.__code__, names, argdefs=function.__defaults__)


@cache
def _bytecode_size(function: Any) -> int:
    """The bytes of a function's bytecode, with those of all that it calls."""
    of_callees = sum(_bytecode_size(callee.py_func) for callee in _callees(function).values())
    return len(function.__code__.co_code) + of_callees


def _count_numbers(value: Any) -> int:
    """How many numbers an array, a scalar or a nested tuple of them holds."""
    if isinstance(value, tuple):
        return sum(map(_count_numbers, value))
    return getattr(value, "size", 1)
