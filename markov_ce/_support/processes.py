"""Many calls on an executor, of which any may fail, be cancelled or kill its process."""

import queue
import signal
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import closing, contextmanager
from typing import Any

from markov_ce._support.parcels import Parcel

Outcomes = Generator[tuple[int, Any], None, None]


def outcomes(
    function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], executor: Executor | None
) -> Outcomes:
    """Each call's index, and its result or its exception, as they come.

    Closing this cancels the rest. With no executor, it also ends the processes that it started.
    """
    if executor is not None:
        yield from _completed(function, calls, executor, cancels_rest=True)
        return
    lost = []
    parcels = [Parcel(arguments) for arguments in calls]
    with _processes(len(calls)) as pool:
        # Ending the pool drops the rest. A cancelled call would crash the thread that ends it.
        for k, outcome in _completed(function, parcels, pool, cancels_rest=False):
            if isinstance(outcome, BrokenExecutor) and len(calls) > 1:
                lost.append(k)
            else:
                yield k, outcome
    # One dead process breaks the whole pool. Halving what was lost finds out whose it was.
    for half in filter(None, (lost[: len(lost) // 2], lost[len(lost) // 2 :])):
        with closing(outcomes(function, [calls[k] for k in half], None)) as again:
            yield from ((half[k], outcome) for k, outcome in again)


def results(
    function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], executor: Executor | None
) -> Outcomes:
    """As `outcomes`, for calls that are all needed: the first exception is raised."""
    with closing(outcomes(function, calls, executor)) as ended:
        for k, outcome in ended:
            if isinstance(outcome, BaseException):
                raise outcome
            yield k, outcome


@contextmanager
def _processes(most: int) -> Iterator[Executor]:
    import loky

    # A terminal sends Ctrl-C to the workers too, which would only go on to their next call.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    pool = loky.ProcessPoolExecutor(max(min(loky.cpu_count(), most), 1), **deaf)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _completed(
    function: Callable[..., Any], calls: Sequence[Any], executor: Executor, *, cancels_rest: bool
) -> Outcomes:
    done: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    indices: dict[Future[Any], int] = {}
    try:
        for k, arguments in enumerate(calls):
            try:
                future = executor.submit(_call, function, arguments, uuid.uuid4().hex)
            except Exception as error:  # Dask refuses at once what cannot be pickled.
                (future := Future()).set_exception(error)
            indices[future] = k
            future.add_done_callback(done.put)  # as_completed never gives a call that was dropped.
        for _ in calls:
            future = done.get()
            cancelled = future.cancelled() and CancelledError("The executor dropped this run.")
            yield indices[future], cancelled or future.exception() or future.result()
    finally:
        if cancels_rest:
            for future in indices:
                future.cancel()


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], token: str) -> Any:
    """Dask makes equal calls only once, so each has a token of its own."""
    return function(*arguments)
