"""Waiting for the compiler: a terminal is told why, and time limits do not count it."""

import gc
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_one_at_a_time = threading.RLock()
# The seconds spent compiling so far, and the reading at which the work clock stands, if it does.
_clock: tuple[float, float | None] = 0.0, None


@contextmanager
def compiling(*, is_slow: bool) -> Iterator[None]:
    global _clock
    with _one_at_a_time:
        if is_slow and sys.stderr.isatty():
            _say_why()
        _clock = _clock[0], (stopped := work_clock())
        # The compiler makes millions of objects, and searching them for garbage would slow it.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_collecting:
                gc.enable()
            _clock = time.perf_counter() - stopped, None


def work_clock() -> float:
    """Seconds, on a clock that stands still while a kernel is compiled or loaded."""
    waited, stopped = _clock
    return time.perf_counter() - waited if stopped is None else stopped


@cache
def _say_why() -> None:
    print("Compiling the kernels. This takes some seconds, the first time only.", file=sys.stderr)
