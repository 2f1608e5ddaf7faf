"""One budget of threads, shared by the kernels and BLAS."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from spinflow.progress import Progress, silent

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class _Team(NamedTuple):
    threads: int | None
    pool: ThreadPoolExecutor | None = None
    at_work: bool = False  # whether this thread is one of the pool's


_UNLIMITED = _Team(None)
_team = ContextVar("team", default=_UNLIMITED)
_Pending = deque[tuple[Future[Any], Callable[[], Any]]]


@cache
def available() -> int:
    """The CPUs that this process may use, within its affinity and its container's quota."""
    return int(joblib.cpu_count())


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def budget() -> int:
    """How many threads the caller may use."""
    return _team.get().threads or available()


@contextmanager
def limit(threads: int | None = None) -> Iterator[None]:
    """Give `map` this many threads (by default, the present budget) and keep BLAS to its caller's thread.

    Work is split by `map` alone, in pieces that do not depend on the budget, so neither do the numbers.
    """
    if threads is None and _team.get().pool:
        yield
        return
    # The pool starts its threads when they are needed, and leaves none behind to trouble a fork.
    with _blas().limit(limits=1), ThreadPoolExecutor(threads or available()) as pool:
        token = _team.set(_Team(threads, pool))
        try:
            yield
        finally:
            _team.reset(token)


def map(work: Callable[[Item], Outcome], items: Sequence[Item], progress: Progress = silent) -> list[Outcome]:
    """Apply `work` to each item, in order, on the budget's threads.

    `work` may call this too. It then does its own items, with the help of any thread that has run out.
    """

    def collect(outcomes: Iterator[Outcome]) -> list[Outcome]:
        done = []
        for outcome in outcomes:
            done.append(outcome)
            progress(len(done) / len(items))
        return done

    if min(budget(), len(items)) <= 1:
        return collect(work(item) for item in items)
    with limit(), closing(_shared([partial(work, item) for item in items])) as outcomes:
        return collect(outcomes)


def _shared(calls: list[Callable[[], Outcome]]) -> Generator[Outcome]:
    """The calls' outcomes. Closing this drops the calls that have not started, and waits for the others."""
    team, futures = _team.get(), [Future[Outcome]() for _ in calls]
    pending = deque(zip(futures, calls, strict=True))
    assert team.pool
    for _ in range(min(budget(), len(calls)) - team.at_work):
        team.pool.submit(_help, team, pending)
    try:
        for future in futures:
            while team.at_work and not future.done() and _do_next(pending):
                pass
            yield future.result()
    finally:
        wait([future for future in futures if not future.cancel()])


def _help(team: _Team, pending: _Pending) -> None:
    _team.set(team._replace(at_work=True))
    while _do_next(pending):
        pass


def _do_next(pending: _Pending) -> bool:
    """Make the next call, if any is left."""
    try:
        future, call = pending.popleft()
    except IndexError:
        return False
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
    return True
