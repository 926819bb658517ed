"""A progress bar on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# Takes the share of the work that is done, and a few words on where it stands.
Show = Callable[[float, str], None]

# The seconds after which a user at a terminal is told what the wait is for.
PATIENCE = 2.0


def show_nothing(share: float, text: str) -> None:
    """The `Show` of a run with no progress bar."""


@contextmanager
def task_bar(shown: bool | None) -> Iterator[Show]:
    """With None, the bar appears only on a terminal, and only once the work has been long."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield show_nothing
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(24), TextColumn("{task.description}"), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task, due = bar.add_task("starting", total=1.0), time.monotonic() + PATIENCE * (not shown)

    def show(share: float, text: str) -> None:
        bar.update(task, completed=share, description=text)
        if not bar.live.is_started and time.monotonic() >= due:
            stack.enter_context(bar)

    with ExitStack() as stack:
        show(0.0, "starting")
        yield show
