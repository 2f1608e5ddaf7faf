"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums let loops vectorise; infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def kernel(signature: Any = None) -> Callable[[Function], Function]:
    """Compile a function with Numba, free of the GIL.

    A kernel that Python calls states its signature. It is then compiled, or loaded from the cache, when its
    module is imported and refuses other types, so nothing compiles during a job. A kernel without a
    signature is for other kernels only, and is cached as part of them.
    """
    if signature is None:
        decorator = numba.njit(no_cpython_wrapper=True, _nrt=True, **_OPTIONS)
    else:
        decorator = numba.njit([signature], cache=True, **_OPTIONS)
    return cast(Callable[[Function], Function], decorator)


def inner(function: Function, **options: bool) -> Function:
    """A kernel for other kernels that allocates nothing, and so need not count references to arrays.

    Counting them, for each array of each tuple in each call, would take most of a small problem's time.
    """
    return cast(Function, numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS, **options)(function))


def inlined(function: Function) -> Function:
    """An `inner` kernel that both solvers call.

    Otherwise the one that is imported first would lend the other its copy, which may round differently.
    """
    return inner(function, forceinline=True)
