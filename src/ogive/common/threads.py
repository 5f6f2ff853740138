"""Threads for kernels that release the GIL.

numba's own thread pools each fail somewhere: one under concurrent callers, another after a fork.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar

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


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, thread_name_prefix="ogive")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_usable_cores.cache_clear)


def thread_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`[function(task) for task in tasks]`, shared between the caller and the pool."""
    threads = min(thread_count(), len(tasks)) if len(tasks) > 1 else 1
    if threads == 1:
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

    helpers = [_pool().submit(work) for _ in range(threads - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[position] for position in range(len(tasks))]


def map_slices(function: Callable[[slice], Result], length: int, work: int) -> list[Result]:
    """`function` over slices of a range: as many as `work` simple steps repay.

    The slices do not depend on the threads, so neither does a sum of the results.
    """
    count = max(min(work // _WORTH_A_THREAD, length, _MOST_SLICES), 1)
    ends = [length * k // count for k in range(count + 1)]
    return thread_map(function, [slice(*pair) for pair in pairwise(ends)])
