"""Running a function on the release of commit 8125c29, whose `solve_lp` called HiGHS at each stage.

It needs a clone with its history.
"""

import functools
import io
import multiprocessing
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

COMMIT = "8125c29"


@functools.cache
def source():
    """A lasting folder, so that the release's kernels are compiled only once."""
    folder = Path(tempfile.gettempdir()) / f"markov-ce-{COMMIT}"
    if not folder.exists():
        command = ["git", "-C", Path(__file__).parents[1], "archive", COMMIT]
        with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
            archive.extractall(folder, filter="data")
    return str(folder)


def worker(released):
    """A pool of one fresh process, which imports the release or else today's code."""
    paths = [source()] if released else []
    return multiprocessing.get_context("spawn").Pool(1, put_first, [paths])


def put_first(paths):
    sys.path[:0] = paths
