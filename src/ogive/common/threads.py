"""Threads for kernels that release the GIL.

numba's own thread pools each fail somewhere: one under concurrent callers, another after a fork.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, TypeVar

from ogive.errors import OgiveError

Task = TypeVar("Task")
Result = TypeVar("Result")

_WORTH_A_THREAD = 500_000
_MOST_SLICES = 16

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """The limit in force, else OGIVE_THREADS or NUMBA_NUM_THREADS, else the usable cores."""
    asked = _limit.get() or os.environ.get("OGIVE_THREADS") or os.environ.get("NUMBA_NUM_THREADS")
    if not asked:
        return _usable_cores()
    if not str(asked).isdecimal() or int(asked) < 1:
        raise OgiveError(f"The number of threads is {asked!r}. Set OGIVE_THREADS to 1 or more.")
    return int(asked)


@cache
def _usable_cores() -> int:
    """By a container's CPU quota and the process's affinity. Asking reads files, so it is slow."""
    from loky import cpu_count

    return int(cpu_count())


@contextmanager
def thread_limit(count: int) -> Iterator[None]:
    """Use at most `count` threads in this block."""
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


class _SerialBlas:
    """While any caller is inside, BLAS starts no threads: they would spin against ours."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._before: list[int] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._before = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                for library, count in zip(self._libraries, self._before, strict=True):
                    library.set_num_threads(count)


serial_blas = cache(_SerialBlas)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, thread_name_prefix="ogive")


if hasattr(os, "register_at_fork"):
    for _known in (_pool, _usable_cores, serial_blas):
        os.register_at_fork(after_in_child=_known.cache_clear)


def thread_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`[function(task) for task in tasks]`, shared between the caller and the pool."""
    if len(tasks) < 2:
        return [function(task) for task in tasks]
    waiting = list(enumerate(tasks))[::-1]
    results: dict[int, Result] = {}

    def work() -> None:
        with thread_limit(1):
            try:
                while True:
                    try:
                        position, task = waiting.pop()
                    except IndexError:
                        return
                    results[position] = function(task)
            finally:
                # After an error or Ctrl-C the other threads take no further task.
                waiting.clear()

    with serial_blas():
        helpers = [_pool().submit(work) for _ in range(min(thread_count(), len(tasks)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[position] for position in range(len(tasks))]


def thread_total(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    add: Callable[[Result, Result], Result],
) -> Result:
    """The results, added in the order of their tasks as they come, so that few wait in memory."""
    waiting: dict[int, Result] = {}
    lock, added = threading.Lock(), 0

    def work(position: int) -> None:
        nonlocal added
        result = function(tasks[position])
        with lock:
            waiting[position] = result
            while added in waiting and added + 1 in waiting:
                waiting[added + 1] = add(waiting.pop(added), waiting[added + 1])
                added += 1

    thread_map(work, range(len(tasks)))
    return waiting[added]


def map_slices(function: Callable[[slice], Result], length: int, work: int) -> list[Result]:
    """`function` over slices of a range: as many as `work` simple steps repay.

    The slices do not depend on the threads, so neither does a sum of the results.
    """
    count = max(min(work // _WORTH_A_THREAD, length, _MOST_SLICES), 1)
    ends = [length * k // count for k in range(count + 1)]
    return thread_map(function, [slice(*pair) for pair in pairwise(ends)])
