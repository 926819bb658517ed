"""The work of `markov-ce compile`."""

import time
from collections.abc import Callable
from contextlib import closing

import numba

from markov_ce._support.missed import misses_unsaid
from markov_ce._support.processes import results
from markov_ce._support.progress import task_bar
from markov_ce._support.tiers import Kernel, forced_tier
from markov_ce.cli.warm_ups import WARM_UPS
from markov_ce.policies.draws import draw


def fill_cache() -> str:
    """Run the warm-ups on all cores, and say where their kernels now are."""
    folder = _cache_in_words(draw)
    began = time.perf_counter()
    calls = [(warm_up,) for warm_up in WARM_UPS]
    with task_bar(None, "Compiling") as show, closing(results(_compiled, calls, None)) as ended:
        for count, _ in enumerate(ended, start=1):
            show(count / len(calls), f"Compiled {count} of {len(calls)} parts")
    return f"The kernels are compiled, in {folder}. It took {time.perf_counter() - began:.0f} s."


def _cache_in_words(kernel: object) -> str:
    """Where the cache is, to judge by any one kernel. It raises `ValueError` if there is none."""
    if not isinstance(kernel, Kernel):
        raise ValueError("NUMBA_DISABLE_JIT is set, so nothing is compiled. Unset it.")
    if kernel.cache_stem is None:
        raise ValueError("No cache can be written. Set NUMBA_CACHE_DIR to a folder that can be.")
    folder = kernel.cache_stem.parent
    asked = numba.config.CACHE_DIR
    if asked and not folder.is_relative_to(asked):  # numba would fall back on another, silently.
        raise ValueError(f"NUMBA_CACHE_DIR is {asked}, which cannot be written. Name another.")
    return (
        "the package's __pycache__ folders" if folder.name == "__pycache__" else str(folder.parent)
    )


def _compiled(warm_up: Callable[[], None]) -> None:
    """Its games are so small that the usual rule would interpret most kernels."""
    with forced_tier("compiled"), misses_unsaid(), task_bar(False, ""):
        warm_up()
