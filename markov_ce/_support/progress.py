"""A progress bar on standard error."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# The seconds after which a user at a terminal is told what the wait is for.
PATIENCE = 2.0
_RAREST = 60.0

_is_within_task = ContextVar("is_within_task", default=False)


class Bar:
    """Call it with the share of the work that is done, and a few words on where it stands."""

    def __init__(self, is_shown: bool, text: str) -> None:
        self.is_shown, self._share, self._text = is_shown, 0.0, text
        self._began = time.monotonic()

    def __call__(self, share: float, text: str) -> None:
        self._share, self._text = share, text

    def __str__(self) -> str:
        return f"{self._text}  {time.monotonic() - self._began:,.0f} s"

    def __rich__(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(1.0, self._share, 24, pulse=not self._share)
        row.add_row(bar, Text(str(self), no_wrap=True))
        return row


@contextmanager
def task_bar(shown: bool | None, text: str) -> Iterator[Bar]:
    """With None it appears once the work has been long, on a terminal, unless part of more."""
    is_shown = sys.stderr.isatty() and not _is_within_task.get() if shown is None else bool(shown)
    bar, token, is_over = Bar(is_shown, text), _is_within_task.set(True), threading.Event()
    painter = threading.Thread(target=_paint, args=(bar, 0 if shown else PATIENCE, is_over))
    try:
        if is_shown:
            painter.start()
        yield bar
    finally:
        is_over.set()
        _is_within_task.reset(token)
        if painter.is_alive():
            painter.join()


def _paint(bar: Bar, delay: float, is_over: threading.Event) -> None:
    if not (delay and is_over.wait(delay)):
        from rich.console import Console
        from rich.live import Live

        console, wait = Console(stderr=True), PATIENCE
        if console.is_interactive or console.is_jupyter:
            with Live(bar, console=console, transient=True, redirect_stdout=False):
                is_over.wait()
        while not is_over.wait(wait):  # A log cannot be redrawn, so it gets ever rarer lines.
            print(bar, file=sys.stderr, flush=True)
            wait = min(2 * wait, _RAREST)
