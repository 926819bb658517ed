"""Machines with limits of their own."""

import numba
import psutil
import pytest

from markov_ce._support import kernels, memory


def test_a_kernel_runs_uncached_where_nothing_can_be_written(monkeypatch):
    def refuse(*_):
        raise RuntimeError("cannot cache function: no locator available")

    monkeypatch.setattr(numba.core.caching.FunctionCache, "__init__", refuse)
    assert kernels.kernel(lambda x: 2 * x)(21) == 42


def tripled(x):
    return 3 * x


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:40], lambda b: bytes(len(b))])
def test_a_damaged_cache_is_made_anew(pattern, damage, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernels.kernel(tripled)(1)
    [file] = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert kernels.kernel(tripled)(2) == 6
    again = kernels.kernel(tripled)
    assert (again(3), sum(again.stats.cache_hits.values())) == (9, 1)


@pytest.mark.parametrize(
    "files",
    [
        {
            "/proc/self/cgroup": "0::/job/step",
            "job/memory.max": 900,
            "job/memory.current": 700,
            "job/step/memory.max": "max",
            "job/memory.stat": "anon 1\ninactive_file 100",
        },
        {
            "/proc/self/cgroup": "5:cpu:/\n4:memory:/job",
            "memory/memory.limit_in_bytes": 500,
            "memory/memory.usage_in_bytes": 200,
        },
    ],
)
def test_a_containers_limit_counts(files, monkeypatch):
    monkeypatch.setattr(
        memory, "_text", lambda file: str(files.get(str(file).removeprefix("/sys/fs/cgroup/"), ""))
    )
    assert memory.free_memory() == 300


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="This system has no such limit.")
def test_a_ulimit_counts(monkeypatch):
    limit = psutil.Process().memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda self, kind: (limit, limit))
    with pytest.raises(ValueError, match="would need 200 MB"):
        memory.require_memory(2 * 10**8, "This game", "")
