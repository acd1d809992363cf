"""The GIL, signals, callbacks and close() beside other threads.

A long call takes many seconds unless it is stopped, which each test shows by the work left undone.
"""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import hopvec

MANY = np.random.default_rng(3).normal(size=(400_000, 16)).astype(np.float32)
LONG_CALLS = {
    "add": lambda index: index.add(np.arange(len(MANY)), MANY),
    "add with threads": lambda index: index.add(np.arange(len(MANY)), MANY, threads=2),
    "batch": lambda index: index.search_batch(MANY, 1, ef=5000),
    "exact batch": lambda index: index.search_batch(MANY, 1, exact=True, threads=2),
    "filtered batch": lambda index: index.search_batch(MANY, 1, filter=(7).__eq__),
}


@pytest.fixture
def slow_index():
    with hopvec.Index(16) as index:
        index.add(range(1000), MANY[-1000:])
        yield index


@contextmanager
def after(seconds, action):
    """The timer's thread can act during a call only if that call released the GIL."""
    timer = threading.Timer(seconds, action)
    timer.start()
    yield
    timer.join()


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture(autouse=True)
def default_ctrl_c():
    """A shell starts background jobs with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_ctrl_c_stops_a_long_call(slow_index, call):
    with after(0.15, press_ctrl_c), pytest.raises(KeyboardInterrupt) as caught:
        call(slow_index)
    assert slow_index.stats().searches < len(MANY)
    assert len(slow_index) == max(1000, getattr(caught.value, "added", 0)) < len(MANY)
    slow_index.check()


@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_close_stops_another_threads_long_call(slow_index, call):
    with after(0.15, slow_index.close), pytest.raises(hopvec.ClosedError):
        call(slow_index)


def test_close_races_with_short_calls(vectors):
    def work(index, number):
        with pytest.raises(hopvec.ClosedError):
            while True:
                index.add(number, vectors[number])
                assert index.search(vectors[number], 1)[0].tolist() == [number]
                index.scan(vectors[number]).take(3)

    with ThreadPoolExecutor(6) as pool:
        for _ in range(30):
            index = hopvec.Index(16)
            tasks = [pool.submit(work, index, number) for number in range(4)]
            time.sleep(0.003)
            for task in [pool.submit(index.close), pool.submit(index.close), *tasks]:
                task.result()


def test_a_callback_cannot_use_its_own_index(index, vectors):
    for action in (index.close, index.commit, index.__len__, lambda: index.search(vectors[0])):
        with pytest.raises(RuntimeError, match="cannot use the index"):
            index.search(vectors[0], filter=lambda id, action=action: action())
    started = False
    cursor = index.scan(vectors[0], filter=lambda id: cursor.close() if started else True)
    started = True
    with pytest.raises(RuntimeError, match="in use"):
        cursor.take(500)
    other = hopvec.Index(1)
    other.add(7, [0])
    assert index.search(vectors[0], filter=other.__contains__)[0].tolist() == [7]


def test_an_exception_in_a_progress_callback_stops_the_call(slow_index):
    def report(done, total):
        if done > 0:
            raise TimeoutError

    with pytest.raises(TimeoutError) as caught:
        slow_index.add(np.arange(len(MANY)) + 1000, MANY, progress=report)
    assert 0 < caught.value.added == len(slow_index) - 1000 < len(MANY)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_search_after_fork(index, vectors):
    index.search_batch(vectors, threads=2)
    child = os.fork()
    if child == 0:
        right = False
        try:
            right = index.search_batch(vectors[:9], 1, threads=2)[0].sum() == 36
        finally:
            os._exit(0 if right else 1)
    assert os.waitpid(child, 0)[1] == 0
