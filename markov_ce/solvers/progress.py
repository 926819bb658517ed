"""Showing a run on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markov_ce._support.arrays import Floats
from markov_ce._support.text import bound
from markov_ce.solvers.history import Record


@contextmanager
def progress_bar(
    shown: bool, targets: Floats, iterations: int
) -> Iterator[Callable[[Record], None]]:
    """Yield a function that takes each record, and shows the falling gap if `shown`."""
    if not shown:
        yield lambda record: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(24), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=1.0)

        def show(record: Record) -> None:
            worst = (record.gaps - targets).argmax()
            gap, target = record.gaps[worst], targets[worst]
            # A gap that falls as 1/T has come this share of the way.
            share = max(target / gap if gap > target else 0.0, record.iteration / iterations)
            text = f"iteration {record.iteration:,}  gap {bound(gap)}  target {target:.3g}"
            bar.update(task, completed=share, description=text)

        yield show
