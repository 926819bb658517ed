"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Takes the share of the work that is done, and a few words on where it stands.
Show = Callable[[float, str], None]


def show_nothing(share: float, text: str) -> None:
    """The `Show` of a run with no progress bar."""


@contextmanager
def task_bar(shown: bool) -> Iterator[Show]:
    if not shown:
        yield show_nothing
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(24), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=1.0)
        yield lambda share, text: bar.update(task, completed=share, description=text)
