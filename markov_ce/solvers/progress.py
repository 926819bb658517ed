"""Showing a run on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markov_ce._support.arrays import Floats
from markov_ce._support.progress import task_bar
from markov_ce._support.text import bound
from markov_ce.solvers.history import Record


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
