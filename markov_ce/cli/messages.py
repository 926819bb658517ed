"""What the command says on standard error."""

import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from numba.core import event

from markov_ce._support.text import printable

INTERRUPTED = 128 + signal.SIGINT


def say(message: object) -> None:
    print(printable(str(message)), file=sys.stderr, flush=True)


@contextmanager
def user_messages() -> Iterator[None]:
    """Tell of compiling, and give warnings and bad input as one line each."""
    with warnings.catch_warnings(), event.install_listener("numba:compile", _CompileNotice()):
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            yield
        except ValueError as error:
            say(f"Error: {error}")
            raise typer.Exit(2) from None
        except MemoryError:
            say("Error: The memory ran out. Use a smaller game, or allow more memory.")
            raise typer.Exit(2) from None


@contextmanager
def interruptible() -> Iterator[Callable[[], bool]]:
    """Yield a function that tells whether Ctrl-C was pressed. A second press quits at once."""
    presses = []

    def note(*_: object) -> None:
        presses.append(True)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        say("Stopping at the next certificate. Ctrl-C again quits with no result.")

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield lambda: bool(presses)
    finally:
        signal.signal(signal.SIGINT, previous)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """numba sends this event only when its cache has no kernel to load."""

    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            self.said = True
            say("Compiling the kernels. This takes some seconds, on the first run only.")

    def on_end(self, _: object) -> None:
        pass
