"""When a kernel is interpreted, loaded or compiled, and what a bad cache does to that."""

import dis
import gc
import importlib
import os
import subprocess
import sys
from contextlib import ExitStack

import filelock
import numba
import numpy as np
import pytest
from all_kernels import all_kernels, callees

from markov_ce._support import compiling, kernels, tiers

CALLEE = """
from markov_ce._support.kernels import tiered_kernel

@tiered_kernel
def scaled(x):
    return {factor} * x
"""
CALLER = """
from markov_ce._support.kernels import tiered_kernel
from sample_callee import scaled

@tiered_kernel
def first_scaled(numbers, shift=0):
    return scaled(numbers[0]) + shift
"""
SMALL = np.ones(1)
LARGE = np.ones(10**5)


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """A function that imports a kernel afresh, as a new process would, under the usual rule."""
    (tmp_path / "sample_callee.py").write_text(CALLEE.format(factor=3))
    (tmp_path / "sample_caller.py").write_text(CALLER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def forget():
        sys.modules.pop("sample_caller", None)
        sys.modules.pop("sample_callee", None)

    def load():
        forget()
        return importlib.import_module("sample_caller").first_scaled

    with tiers.forced_tier(None):
        yield load
    forget()


def cache_hits(kernel):
    return kernel.dispatcher.stats.cache_hits.total()


def test_small_work_is_interpreted_and_large_work_compiled(new_kernel):
    kernel = new_kernel()
    assert kernel(SMALL) == 3
    assert not kernel.dispatcher.signatures
    assert kernel(LARGE, shift=1.0) == 4
    assert kernel.dispatcher.signatures


def test_a_kernel_is_compiled_once_its_allowance_is_spent(new_kernel, monkeypatch):
    monkeypatch.setattr(tiers, "_MOST_SECONDS", 1e-12)
    kernel = new_kernel()
    kernel(SMALL)
    assert not kernel.dispatcher.signatures
    kernel(SMALL)
    assert kernel.dispatcher.signatures


def test_a_cached_kernel_is_used_for_small_work(new_kernel):
    new_kernel()(LARGE)
    kernel = new_kernel()
    assert kernel(SMALL) == 3
    assert cache_hits(kernel) == 1


def test_a_forced_tier_overrules_loaded_code(new_kernel):
    kernel = new_kernel()
    assert type(kernel(LARGE)) is float
    with tiers.forced_tier("interpreted"):
        assert type(kernel(LARGE)) is np.float64


def test_a_change_in_an_imported_kernel_renews_the_cache(new_kernel, tmp_path):
    assert new_kernel()(LARGE) == 3
    (tmp_path / "sample_callee.py").write_text(CALLEE.format(factor=10))
    assert new_kernel()(LARGE) == 10


def test_a_cache_older_than_the_source_counts_as_empty(new_kernel):
    kernel = new_kernel()
    kernel(LARGE)
    [index] = kernel.cache_indexes()
    os.utime(index, (0, 0))
    kernel = new_kernel()
    kernel(SMALL)
    assert not kernel.dispatcher.signatures


def test_a_kernel_runs_uncached_where_nothing_can_be_written(new_kernel, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    with monkeypatch.context() as read_only:
        read_only.setattr(os, "makedirs", refuse)
        kernel = new_kernel()
    assert kernel(SMALL) == kernel(LARGE) == 3
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:40], lambda b: bytes(len(b))])
@pytest.mark.parametrize("is_caller_cached", [True, False])
def test_a_damaged_cache_is_made_anew(new_kernel, tmp_path, pattern, damage, is_caller_cached):
    kernel = new_kernel()
    kernel(LARGE)
    files = list(tmp_path.rglob(pattern))
    assert len(files) == 2
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
    if not is_caller_cached:
        kernel.cache_indexes()[0].unlink()
    assert new_kernel()(LARGE) == 3
    again = new_kernel()
    assert again(LARGE) == 3
    assert cache_hits(again) == 1


WORKER = """
import sys
import numpy as np
from sample_caller import first_scaled, scaled

print("ready", flush=True)
sys.stdin.read()
assert first_scaled(np.ones(10**5)) == 3
print(sum(kernel.dispatcher.stats.cache_misses.total() for kernel in (first_scaled, scaled)))
"""


@pytest.mark.slow
def test_processes_that_start_together_compile_each_kernel_once(new_kernel, tmp_path):
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", WORKER]
    with ExitStack() as stack:
        workers = [
            stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=env, **pipes))
            for _ in range(3)
        ]
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 3
        for worker in workers:
            worker.stdin.close()
        assert sorted(int(worker.stdout.read()) for worker in workers) == [0, 0, 2]


def test_a_lock_that_is_never_freed_is_done_without(new_kernel, monkeypatch):
    monkeypatch.setattr(compiling, "_LONGEST_TURN_SECONDS", 0)
    kernel = new_kernel()
    with filelock.FileLock(kernel.cache_stem.with_suffix(".lock")):
        assert kernel(LARGE) == 3


def test_the_work_clock_stands_still_in_every_compilation(new_kernel):
    class Listener(numba.core.event.Listener):
        def on_start(self, event):
            readings.append(compiling.work_clock())

        on_end = on_start

    kernel = new_kernel()
    for numbers in (LARGE, LARGE.astype(np.float32)):
        readings = []
        with numba.core.event.install_listener("numba:run_pass", Listener()):
            kernel(numbers)
        assert len(set(readings)) == 1


@pytest.mark.parametrize("collects", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(collects):
    (gc.enable if collects else gc.disable)()
    with pytest.raises(KeyboardInterrupt), compiling.waiting_for_compiler():
        raise KeyboardInterrupt
    after = gc.isenabled()
    gc.enable()
    assert after == collects


@pytest.mark.parametrize("option", ["_nrt", "no_cpython_wrapper", "no_cfunc_wrapper"])
def test_numba_still_has_the_options_that_save_time(option):
    assert kernels.if_numba_has(option, True) == {option: True}


def test_an_option_that_numba_lacks_is_left_out():
    assert kernels.if_numba_has("no_such_option", True) == {}


def test_no_piece_serves_kernels_both_with_and_without_fused_multiply_adds():
    """It would take the fast-math of its first caller, so answers would depend on the cache."""
    pieces = {True: set(), False: set()}
    for kernel in all_kernels():
        is_fused = bool(kernel.dispatcher.targetoptions["fastmath"])
        called = callees(kernel, through_kernels=False)
        pieces[is_fused] |= {callee for callee in called if not isinstance(callee, tiers.Kernel)}
    assert all(pieces.values())
    assert not pieces[True] & pieces[False]


def test_no_kernel_with_fused_multiply_adds_takes_a_power():
    """numba's `**` is such a piece too."""
    for kernel in all_kernels():
        if kernel.dispatcher.targetoptions["fastmath"]:
            for part in {kernel} | callees(kernel, through_kernels=False):
                operators = {step.argrepr for step in dis.get_instructions(part.py_func)}
                assert not operators & {"**", "**="}, part.__name__
