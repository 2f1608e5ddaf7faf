"""The client's calls, run in this process with no service."""

import math
import time
from collections.abc import Callable, Coroutine
from functools import wraps
from inspect import signature
from types import MethodType
from typing import Any, Concatenate, ParamSpec
from uuid import uuid4

import numpy as np

from spinflow import tasks
from spinflow.client.calls import Calls, Outcome, finish
from spinflow.client.drafts import Draft
from spinflow.client.errors import JobTimeoutError
from spinflow.client.progress import shown
from spinflow.client.results import Prediction, Simulation, present
from spinflow.errors import InputError
from spinflow.progress import Progress, silent

Arguments = ParamSpec("Arguments")


class Local(Calls):
    async def run(
        self,
        kind: str,
        /,
        *,
        progress: bool | Progress = True,
        timeout: float | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> Any:
        """Run a job of any kind on `threads` threads, by default one a CPU. Past `timeout` it is stopped."""
        if threads is not None and threads < 1:
            raise InputError("`threads` must be at least 1.")
        draft, context = Draft(kind, options), tasks.LocalContext()
        for holder, table in draft.tables:
            holder["dataset"] = context.save(table)
        for holder, earlier in draft.results:
            holder["job"] = earlier.job_id or uuid4().hex
            context.results[holder["job"]] = earlier.to_json()
        request = draft.request()
        with shown(bool(progress), "compiling") as report:  # where there is no bar, the log has lines
            tasks.load([request.task], None if progress and report is silent else report)
        with shown(progress, kind) as report:
            context.on_progress = _until(timeout, report)
            result = present(tasks.run(request, context, threads))
            report(1.0)
        if isinstance(result, Simulation):
            result._table = context.table(result.dataset)
        elif isinstance(result, Prediction):
            result.predictions = {
                name: np.asarray(each).tolist() for name, each in result.predictions.items()
            }
        return result


def _until(timeout: float | None, report: Progress) -> Progress:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)

    def check(share: float) -> None:
        if time.monotonic() > deadline:
            raise JobTimeoutError(f"The job was stopped after {timeout:g} s, at {share:.0%}.")
        report(share)

    return check


def _in_process(
    method: Callable[Concatenate[Local, Arguments], Coroutine[Any, Any, Outcome]],
) -> Callable[Arguments, Outcome]:
    @wraps(method, assigned=("__name__", "__doc__"))
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
        return finish(method(Local(), *arguments, **options))

    call.__qualname__ = call.__name__  # so that it pickles, for process pools
    vars(call)["__signature__"] = signature(MethodType(method, Local()))
    return call


run = _in_process(Local.run)
fit = _in_process(Local.fit)
predict = _in_process(Local.predict)
compare = _in_process(Local.compare)
simulate = _in_process(Local.simulate)
diagnose = _in_process(Local.diagnose)
experiments = _in_process(Local.experiments)
