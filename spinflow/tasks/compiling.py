"""Saying how far Numba has come with the kernels that are not in its cache."""

import ast
import logging
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from numba.core import event

import spinflow
from spinflow.progress import Progress

NOTICE = "Compiling spinflow's solvers for this machine. This takes up to a minute, only once."

log = logging.getLogger("spinflow")


def watched(modules: list[str], progress: Progress | None) -> AbstractContextManager[object]:
    """Report on what compiles while these modules are imported."""
    listening: AbstractContextManager[object] = event.install_listener(
        "numba:compile", _Watcher(modules, progress)
    )
    return listening


class _Watcher(event.Listener):  # type: ignore[misc]
    def __init__(self, modules: list[str], progress: Progress | None) -> None:
        self._modules, self._progress = modules, progress
        self._done: int | None = None

    @cached_property
    def _kernels(self) -> list[tuple[str, str]]:
        return kernels(self._modules)

    def on_start(self, started: event.Event) -> None:
        if not started.data["dispatcher"].__module__.startswith("spinflow."):
            return
        if self._done is None:
            log.warning(NOTICE)
        # A module binds a kernel's name once it is compiled or loaded.
        done = sum(hasattr(sys.modules.get(module), name) for module, name in self._kernels)
        if self._progress:
            self._progress(done / max(len(self._kernels), 1))
        elif done != self._done:
            log.warning(f"Compiling kernel {done + 1} of {len(self._kernels)}.")
        self._done = done

    def on_end(self, ended: event.Event) -> None:
        pass


def kernels(modules: Iterable[str]) -> list[tuple[str, str]]:
    """The module and the name of each kernel that importing these modules compiles, from their source."""
    found, seen, waiting = [], set[str](), set(modules)
    while waiting := waiting - seen:
        seen.add(module := waiting.pop())
        source = Path(spinflow.__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")
        if not module.startswith("spinflow.") or not source.exists():
            continue
        for node in ast.parse(source.read_bytes()).body:
            match node:
                case ast.ImportFrom(module=str(package)):
                    waiting |= {package, *(f"{package}.{alias.name}" for alias in node.names)}
                case ast.FunctionDef(decorator_list=[ast.Call(func=ast.Name(id="kernel"), args=[_])]):
                    found.append((module, node.name))
    return found
