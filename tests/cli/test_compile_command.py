"""`markov-ce compile`. Its tests use the cache as they find it, since filling one takes minutes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "markov_ce", "compile"]
LIST_UNUSED_KERNELS = """
from all_kernels import all_kernels, callees
from markov_ce._support.tiers import forced_tier
from markov_ce.cli.warm_ups import WARM_UPS

with forced_tier("compiled"):
    for warm_up in WARM_UPS:
        warm_up()
kernels = all_kernels()
called = {kernel for kernel in kernels if kernel.dispatcher.signatures}
unused = kernels.difference(called, *(callees(kernel, through_kernels=True) for kernel in called))
print([f"{kernel.__module__}.{kernel.__name__}" for kernel in unused])
"""


def test_the_warm_ups_reach_every_kernel_and_the_command_runs_them():
    helpers = Path(__file__).parents[1] / "helpers"
    script = [sys.executable, "-W", "ignore", "-c", LIST_UNUSED_KERNELS]
    assert subprocess.check_output(script, cwd=helpers, text=True) == "[]\n"
    done = subprocess.run(COMMAND, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("The kernels are compiled")


@pytest.mark.parametrize(
    ("name", "value"), [("NUMBA_DISABLE_JIT", "1"), ("NUMBA_CACHE_DIR", f"{__file__}/cache")]
)
def test_it_refuses_where_it_could_fill_no_cache(name, value):
    done = subprocess.run(COMMAND, env={**os.environ, name: value}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert name in done.stderr
