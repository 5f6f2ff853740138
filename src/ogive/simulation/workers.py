"""Sharing independent tasks between this machine's cores, or the workers of a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

from ogive.common.cluster import connect
from ogive.common.threads import serial_blas, thread_count, thread_limit
from ogive.errors import OgiveError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# About what it costs to start worker processes. Work that is done by then needs none.
_SECONDS_ALONE = 2.0
_WAITING_PER_WORKER = 8


def outcomes(
    work: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    workers: int | None,
    scheduler: str | None,
) -> Generator[Outcome]:
    """The outcome of each task, as soon as there is one. Each task runs on one thread."""
    waiting, alone_until = deque(tasks), time.monotonic() + _SECONDS_ALONE
    cores = workers or thread_count()
    if scheduler is None and (workers is None or cores == 1):
        while waiting and (cores == 1 or time.monotonic() < alone_until):
            yield _on_one_thread(work, waiting.popleft())
    if not waiting:
        return
    pool = _processes(min(cores, len(waiting))) if scheduler is None else _cluster(scheduler)
    with pool as (executor, size):
        finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
        pending = 0
        while waiting or pending:
            while waiting and pending < _WAITING_PER_WORKER * size:
                future = executor.submit(_on_one_thread, work, waiting.popleft())
                future.add_done_callback(finished.put)
                pending += 1
            yield finished.get().result()
            pending -= 1


def _on_one_thread(work: Callable[[Task], Outcome], task: Task) -> Outcome:
    with thread_limit(1), serial_blas():
        return work(task)


@contextmanager
def _processes(count: int) -> Iterator[tuple[Executor, int]]:
    # Unlike the standard pool, loky's needs no main guard in a script and can send a lambda.
    from loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    executor = ProcessPoolExecutor(
        count, initializer=_follow_parent, initargs=(os.getpid(),), env=one_thread
    )
    try:
        yield executor, count
    except BrokenExecutor as error:
        raise OgiveError(
            "A worker process died, perhaps for lack of memory. "
            "Run again, with fewer workers= (--workers)."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    with connect(address) as client:
        # Enough tasks wait on the scheduler for workers that join later.
        yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 32)
