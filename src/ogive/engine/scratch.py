"""Working memory that outlives one E-step: fresh pages cost more than the sums done in them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ogive.common.arrays import Floats
from ogive.engine.lanes import WIDTH

_KEPT_FOR_GOOD = 2**20

# Appending and popping are atomic, so threads need no lock.
_spare: list[Floats] = []


def aligned(rows: int, columns: int) -> Floats:
    """An empty table whose vectors do not straddle cache lines."""
    memory = np.empty(rows * columns + WIDTH)
    skip = -(memory.ctypes.data // 8) % WIDTH
    return memory[skip : skip + rows * columns].reshape(rows, columns)


@contextmanager
def borrowed(rows: int, columns: int) -> Iterator[Floats]:
    try:
        memory = _spare.pop()
    except IndexError:
        memory = np.empty(0)
    if len(memory) < rows * columns:
        memory = aligned(rows, columns).ravel()
    yield memory[: rows * columns].reshape(rows, columns)
    _spare.append(memory)


def release() -> None:
    """Give large working memory back."""
    if any(len(memory) > _KEPT_FOR_GOOD for memory in list(_spare)):
        _spare.clear()
