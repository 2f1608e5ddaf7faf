"""Request in, result out. Every interface runs these functions, and they know neither HTTP nor Redis."""

import pkgutil
from importlib import import_module

from spinflow.schemas.base import Request, Result
from spinflow.tasks.context import Context, LocalContext
from spinflow.tasks.loading import load

__all__ = ["Context", "LocalContext", "load", "run", "warm"]


def run(request: Request, context: Context, n_threads: int | None = None) -> Result:
    """Answer a request, loading only the numerics that it needs."""
    from spinflow import threads

    task = import_module(f"{__name__}.{request.task}")
    with threads.limit(n_threads):
        result: Result = task.run(request, context)
    return result


def warm() -> None:
    """Load every task, and fit once, which fills the lazy caches."""
    load([module.name for module in pkgutil.iter_modules(__path__)])
    from spinflow.schemas.ising import IsingRequest

    run(
        IsingRequest.model_validate({"data": {"rows": [[0, 1], [1, 0], [1, 1]]}}), LocalContext(), n_threads=1
    )
