"""Finishing a short piece of work before a signal takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Hold back Ctrl-C and requests to terminate, and deliver them afterwards."""
    held: list[int] = []
    numbers = [number for number in signal.Signals if number.name in _NAMES]
    try:
        with ExitStack() as stack:
            # Only the main thread is ever interrupted. Ctrl-C is held first and freed last.
            in_main = threading.current_thread() is threading.main_thread()
            for number in sorted(numbers, key=lambda n: n != signal.SIGINT) if in_main else []:
                if (previous := signal.getsignal(number)) is not None:
                    stack.callback(signal.signal, number, previous)
                    signal.signal(number, lambda caught, _: held.append(caught))
            yield
    finally:
        for caught in dict.fromkeys(held):
            signal.raise_signal(caught)
