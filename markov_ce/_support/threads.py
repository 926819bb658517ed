"""Running serial kernels side by side, on a pool that lives for one solver call.

A global pool would stall in a forked worker, and numba's own threading layers are unsafe under
forks or under users' threads. Outside `thread_pool`, everything here runs in the calling thread.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numba

from markov_ce._support.checks import whole_number

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# The multiply-adds that repay handing a piece of a kernel to another thread.
_LEAST_PIECE = 200_000

# With a smaller `GameSpec.query_size`, threads lose more to the GIL than they gain.
_QUERY_WORTH_THREADS = 8_000

# The pool, and how many threads the current task may keep busy, its own included.
_allowance: ContextVar[tuple[ThreadPoolExecutor | None, int]] = ContextVar(
    "allowance", default=(None, 1)
)


@contextmanager
def _allowing(pool: ThreadPoolExecutor | None, threads: int) -> Iterator[None]:
    token = _allowance.set((pool, threads))
    try:
        yield
    finally:
        _allowance.reset(token)


@contextmanager
def thread_pool(threads: int) -> Iterator[None]:
    """Let `spread` and `split` use this many threads, the caller's included."""
    with ThreadPoolExecutor(max(threads - 1, 1), "markov-ce") as pool, _allowing(pool, threads):
        yield


def threads_for(query_size: int, asked: int | None = None) -> int:
    """The threads that were asked for, or else all cores if a game is large enough to gain."""
    if asked is not None:
        return whole_number(asked, "threads", least=1)
    return numba.config.NUMBA_NUM_THREADS if query_size >= _QUERY_WORTH_THREADS else 1


def spread(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Map `function` over `items`. Threads beyond one an item are passed on to the calls."""
    pool, threads = _allowance.get()
    ways = min(threads, len(items))
    if pool is None or ways <= 1:
        return [function(item) for item in items]

    def run(way: int) -> list[_Result]:
        share = items[len(items) * way // ways : len(items) * (way + 1) // ways]
        with _allowing(pool, threads // ways):
            return [function(item) for item in share]

    others = [pool.submit(run, way) for way in range(1, ways)]
    try:
        first = run(0)
    finally:
        wait(others)
    return first + [result for other in others for result in other.result()]


def split(kernel: Callable[..., _Result], count: int, work: int, *args: Any) -> list[_Result]:
    """Call `kernel(start, stop, *args)` on pieces of `range(count)`.

    `work` is roughly the multiply-adds of the whole range. The kernel must treat each index
    alone, so that its result does not depend on where the cuts fall.
    """
    ways = 1 if work < 2 * _LEAST_PIECE else min(_allowance.get()[1], count, work // _LEAST_PIECE)
    if ways <= 1:
        return [kernel(0, count, *args)]
    cuts = [count * way // ways for way in range(ways + 1)]
    return spread(lambda way: kernel(cuts[way], cuts[way + 1], *args), range(ways))
