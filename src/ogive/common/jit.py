"""The one way that kernels are compiled."""

import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.dispatcher import Dispatcher
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
# Sums may be reordered so that loops vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Python gets through arguments with this many numbers in a fraction of the time of compiling.
_WORTH_COMPILING = 200_000
_NUMBERS_A_CALL = 2_000
_NO_CACHE = "every run will, until NUMBA_CACHE_DIR names a folder that it can write to."


class _FirstRun(event.Listener):
    """Explains the pause, once. Kernels from the disk raise no event."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        dispatcher = compiling.data["dispatcher"]
        if dispatcher.__module__.startswith("ogive.") and not self.given:
            self.given = True
            outlook = "later runs skip this." if dispatcher.stats.cache_path else _NO_CACHE
            print(f"ogive is compiling for this machine; {outlook}", file=sys.stderr)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _FirstRun())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the result on disk where there is a place to write it."""
    return _dispatcher(function, fastmath=_FAST_MATH)


def light_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose work follows the items and not the answers, so a small job needs no compiler.

    Python runs it until it has had enough work, or is found on the disk. Its arithmetic is compiled
    as written, so the numbers are the very same either way.
    """
    compiled, work = _dispatcher(function, fastmath=False), 0

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal work
        if work < _WORTH_COMPILING:
            work += _NUMBERS_A_CALL + sum(map(np.size, arguments))
            if _is_saved(compiled):
                work = _WORTH_COMPILING
        if work >= _WORTH_COMPILING:
            return compiled(*arguments)
        with np.errstate(all="ignore"):
            return function(*arguments)

    vars(run).update(py_func=function)
    return run


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel. Keep it in its caller's file: the cache watches that file alone."""
    return numba.njit(inline="always", fastmath=_FAST_MATH, **_OPTIONS)(function)


def light_piece(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a light kernel: compiled with it, and a plain function while Python runs it."""
    register_jitable(fastmath=False, error_model="numpy")(function)
    return function


def _dispatcher(function: Callable[..., Any], fastmath: set[str] | bool) -> Dispatcher:
    try:
        return numba.njit(cache=True, fastmath=fastmath, **_OPTIONS)(function)
    except RuntimeError:  # No folder can be written to.
        return numba.njit(fastmath=fastmath, **_OPTIONS)(function)


def _is_saved(dispatcher: Dispatcher) -> bool:
    folder, function = dispatcher.stats.cache_path, dispatcher.py_func
    files = f"{function.__module__.rpartition('.')[2]}.{function.__name__}-*.nbc"
    return folder is not None and any(Path(folder).glob(files))
