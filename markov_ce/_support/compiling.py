"""Waiting for the compiler: a terminal is told why, and time limits do not count it.

Processes that share a cache take turns at a kernel, so that the first compiles it for all.

numba announces each compilation as a `"numba:compile"` event, of which `numba.core.event` is the
documented interface. Only the events of this library's kernels are acted on.
"""

import gc
import sys
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import event

# Far longer than any kernel takes to compile. A process that holds a lock for so long has been
# suspended, and the others go on without it.
_LONGEST_TURN_SECONDS = 120


class _Waits:
    """The waits for the compiler, in all threads. They may nest and overlap."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._under_way = 0
        self._was_collecting = False
        # The seconds waited so far, and the reading at which the work clock stands, if it does.
        # They are one tuple so that a reader needs no lock.
        self._clock: tuple[float, float | None] = (0.0, None)

    def work_seconds(self) -> float:
        waited, stopped_at = self._clock
        return time.perf_counter() - waited if stopped_at is None else stopped_at

    def begin(self) -> None:
        with self._lock:
            self._under_way += 1
            if self._under_way == 1:
                self._clock = (self._clock[0], self.work_seconds())
                # The compiler makes millions of objects, and searching them for garbage slows it.
                self._was_collecting = gc.isenabled()
                gc.disable()

    def end(self) -> None:
        with self._lock:
            self._under_way -= 1
            if self._under_way == 0:
                self._clock = (time.perf_counter() - self.work_seconds(), None)
                if self._was_collecting:
                    gc.enable()


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Hears of each compilation. numba announces none for code that it finds in its cache."""

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] in _watched:
            _waits.begin()
            if sys.stderr.isatty():
                _say_why()

    def on_end(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] in _watched:
            _waits.end()


_waits = _Waits()
_watched = weakref.WeakSet[Any]()
event.register("numba:compile", _CompileListener())


def watch_compilations(dispatcher: Any) -> None:
    """Treat every compilation of this numba function as a wait, whichever call brings it on."""
    _watched.add(dispatcher)


@contextmanager
def waiting_for_compiler() -> Iterator[None]:
    """Within this, the work clock stands still and no garbage is collected."""
    _waits.begin()
    try:
        yield
    finally:
        _waits.end()


@contextmanager
def taking_turn(lock_files: Iterable[Path]) -> Iterator[None]:
    """Hold these locks against other processes. The system frees them if this one is killed.

    They only save time, so any that cannot be had is done without.
    """
    from filelock import FileLock

    with ExitStack() as held:
        # All processes lock in one order, so that no two can wait for each other.
        for file in sorted(lock_files):
            with suppress(OSError, NotImplementedError):  # A timeout is an `OSError` too.
                held.enter_context(FileLock(file, timeout=_LONGEST_TURN_SECONDS))
        yield


def work_clock() -> float:
    """Seconds, on a clock that stands still while a kernel is compiled or first loaded."""
    return _waits.work_seconds()


@cache
def _say_why() -> None:
    print("Compiling the kernels. This takes some seconds, the first time only.", file=sys.stderr)
