import threading
import time

import pytest

from spinflow import threads


def test_items_run_side_by_side_and_return_in_order():
    meeting, shares = threading.Barrier(2, timeout=10), []

    def work(item):
        meeting.wait()
        return item, threads.budget()

    with threads.limit(2):
        assert threads.map(work, range(4), shares.append) == [(item, 1) for item in range(4)]
    assert shares == [0.25, 0.5, 0.75, 1]


def test_a_failure_ends_the_work_before_it_is_raised():
    started, ended = [], []

    def work(item):
        if not item:
            raise ValueError("the first item")
        started.append(item)
        time.sleep(0.02)
        ended.append(item)

    with threads.limit(2):
        with pytest.raises(ValueError, match="the first item"):
            threads.map(work, range(200))
        assert sorted(started) == sorted(ended)
        assert len(started) < 199


def test_no_thread_outlives_its_limit():
    with threads.limit(2):
        used = threads.map(lambda _: threading.current_thread(), range(4))
    assert not any(thread.is_alive() for thread in used)
