import threading
import time

import pytest

from spinflow import threads


def test_items_run_side_by_side_and_return_in_order():
    meeting, shares = threading.Barrier(2, timeout=10), []

    def work(item):
        meeting.wait()
        return item

    with threads.limit(2):
        assert threads.map(work, range(4), shares.append) == [0, 1, 2, 3]
    assert shares == [0.25, 0.5, 0.75, 1]


def test_a_thread_that_has_run_out_helps_with_nested_items():
    meeting = threading.Barrier(2, timeout=10)
    with threads.limit(2):
        met = threads.map(lambda count: threads.map(lambda _: meeting.wait(), range(count)), [2, 0])
    assert sorted(met[0]) == [0, 1]


@pytest.mark.parametrize("count", [2, 3])
def test_nested_work_stays_within_the_budget(count):
    used = set()

    def total(depth):
        used.add(threading.get_ident())
        with threads.limit():
            return sum(threads.map(total, [depth - 1] * 4)) if depth else 1

    with threads.limit(count):
        assert threads.map(total, [4] * 3) == [4**4] * 3
    assert len(used) <= count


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
