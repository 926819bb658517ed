import threading

import pytest

from markov_ce._support.threads import split, spread, thread_pool


def test_threads_beyond_one_an_item_split_the_kernels():
    all_six, pieces = threading.Barrier(6, timeout=30), []

    def kernel(start, stop, item):
        all_six.wait()
        pieces.append((item, start, stop))

    with thread_pool(6):
        assert spread(lambda item: split(kernel, 10, 10**9, item) and item, "ab") == ["a", "b"]
    assert sorted(pieces) == [(i, *cut) for i in "ab" for cut in [(0, 3), (3, 6), (6, 10)]]


def test_small_work_is_not_split():
    pieces = []
    with thread_pool(4):
        split(lambda *cut: pieces.append(cut), 10, 1000)
    assert pieces == [(0, 10)]


def test_an_error_in_another_thread_reaches_the_caller():
    with thread_pool(2), pytest.raises(ZeroDivisionError):
        spread(lambda item: 1 / item, [1, 0])
