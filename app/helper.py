"""The entry to a helper process."""

import gc
import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from spinflow import logs
from spinflow.schemas.kinds import KINDS
from spinflow.settings import NICENESS, Settings
from spinflow.store.problems import ProblemError, problem_for

Value = TypeVar("Value")


@cache
def _set_up() -> None:
    logs.configure("helper")
    os.nice(NICENESS)


def call(work: Callable[..., Value], settings: Settings, arguments: tuple[Any, ...]) -> Value:
    """Errors become problems here, while their traceback is at hand."""
    _set_up()
    try:
        return work(settings, *arguments)
    except Exception as error:
        raise ProblemError(problem_for(error)) from None


def warm(_settings: Settings) -> None:
    """Do what the first upload would otherwise wait for: the imports, and building the schemas."""
    from spinflow import tables

    import_module(".intake", __package__)
    tables.summarize(tables.read(b"number,text\n0.5,a\n1.5,b\n"))
    for kind in KINDS.values():
        kind.requests.rebuild()
    gc.freeze()
