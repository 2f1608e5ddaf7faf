"""Loading tasks into this process, which the first time compiles their kernels."""

import gc
from collections.abc import Sequence
from importlib import import_module
from threading import RLock

from spinflow.progress import Progress

# Python looks for garbage after this many new objects. Numba and SciPy bring some 300,000 that all stay, and
# at the usual 700 a tenth of the start would go on looking.
LOADING_THRESHOLD = 1_000_000

_loading = RLock()
_loaded: set[str] = set()


def load(tasks: Sequence[str], progress: Progress | None = None) -> None:
    """Import these tasks. If kernels compile, `progress` gets their share done; by default it is logged."""
    if _loaded.issuperset(tasks):
        return
    modules = [f"{__package__}.{task}" for task in tasks]
    with _loading:
        usual = gc.get_threshold()
        gc.set_threshold(LOADING_THRESHOLD)
        try:
            from spinflow.tasks.compiling import watched

            with watched(modules, progress):
                for module in modules:
                    import_module(module)
        finally:
            gc.set_threshold(*usual)
    _loaded.update(tasks)
