"""The one way that kernels are compiled."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Sums may be reordered so that loops vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


class _FirstRunNotice(event.Listener):
    """Explains the pause, once. Kernels that come from the disk raise no event."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        ours = compiling.data["dispatcher"].__module__.startswith("ogive.")
        if ours and not self.given:
            self.given = True
            print("ogive is compiling for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the result on disk where there is a place to write it."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel. Keep it in its caller's file: the cache watches that file alone."""
    return numba.njit(inline="always", **_OPTIONS)(function)
