import signal
import threading
import time

import pytest

from markov_ce._support.threads import halt_flag, haltable, split, spread, thread_pool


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


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_halts_a_kernel_that_would_never_end(threads):
    pressed, unheard = threading.Lock(), []

    def kernel():
        if pressed.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(20_000):
            if halt_flag()[0]:
                return
            time.sleep(0.001)
        unheard.append(True)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), thread_pool(threads):
        spread(lambda _: haltable(kernel), range(4))
    signal.signal(signal.SIGINT, previous)
    assert not unheard
