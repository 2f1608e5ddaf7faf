"""One budget of threads, shared by the kernels and BLAS."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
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


_UNLIMITED, _ALONE = _Team(None), _Team(1)
_team = ContextVar("team", default=_UNLIMITED)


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
    threads = threads or budget()
    # The pool starts its threads when they are needed, and leaves none behind to trouble a fork.
    with (
        _blas().limit(limits=1),
        ThreadPoolExecutor(threads, initializer=_team.set, initargs=(_ALONE,)) as pool,
    ):
        token = _team.set(_Team(threads, pool))
        try:
            yield
        finally:
            _team.reset(token)


def map(work: Callable[[Item], Outcome], items: Sequence[Item], progress: Progress = silent) -> list[Outcome]:
    """Apply `work` to each item, in order, on the budget's threads. Inside `work` the budget is one."""

    def collect(outcomes: Iterator[Outcome]) -> list[Outcome]:
        done = []
        for outcome in outcomes:
            done.append(outcome)
            progress(len(done) / len(items))
        return done

    if min(budget(), len(items)) <= 1:
        return collect(work(item) for item in items)
    if (pool := _team.get().pool) is None:
        with limit():
            return map(work, items, progress)
    futures = [pool.submit(work, item) for item in items]
    try:
        return collect(future.result() for future in futures)
    finally:
        wait([future for future in futures if not future.cancel()])
