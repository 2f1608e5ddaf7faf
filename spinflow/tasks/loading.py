"""Loading a task's solvers into this process."""

import gc
import logging
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any

# Python looks for garbage after this many new objects. Numba and SciPy bring some 300,000 that all stay, and
# at the usual 700 a tenth of the start would go on looking.
LOADING_THRESHOLD = 1_000_000

_loading = Lock()


@cache
def load_task(task: str) -> None:
    with _loading:
        usual = gc.get_threshold()
        gc.set_threshold(LOADING_THRESHOLD)
        try:
            announce_compiling()
            import_module(f"spinflow.tasks.{task}")
        finally:
            gc.set_threshold(*usual)


@cache
def announce_compiling() -> None:
    """Explain the silence, if Numba starts on a kernel of ours that is not in its cache."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, started: Any) -> None:
            if not self.announced and started.data["dispatcher"].__module__.startswith("spinflow."):
                self.announced = True
                logging.getLogger("spinflow").warning(
                    "Compiling spinflow's solvers for this machine. This takes up to a minute, only once."
                )

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Listener())
