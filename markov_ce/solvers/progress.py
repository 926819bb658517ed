"""Showing a run on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markov_ce._support.arrays import Floats
from markov_ce._support.text import bound
from markov_ce.solvers.history import Record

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


@contextmanager
def progress_bar(
    shown: bool, targets: Floats, iterations: int
) -> Iterator[Callable[[Record], None]]:
    """Yield a function that takes each record, and shows the falling gap if `shown`."""

    def show_record(record: Record) -> None:
        worst = (record.gaps - targets).argmax()
        gap, target = record.gaps[worst], targets[worst]
        # A gap that falls as 1/T has come this share of the way.
        share = max(target / gap if gap > target else 0.0, record.iteration / iterations)
        show(share, f"iteration {record.iteration:,}  gap {bound(gap)}  target {target:.3g}")

    with task_bar(shown) as show:
        yield show_record if shown else lambda record: None
