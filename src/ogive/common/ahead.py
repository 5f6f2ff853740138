"""Compiling on the idle cores, while a first run compiles on its own.

numba compiles one function at a time in a process. So other processes take the kernels that the job
will need last, and leave them in numba's cache, until they meet the job on its way. `kernels.txt`
lists what each job is known to need. A line that is wrong or missing costs time and nothing else.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from ogive.common.threads import thread_count

KERNEL_LIST = Path(__file__).with_name("kernels.txt")
_MOST_PROCESSES = 3

_jobs: set[str] = set()
_compilations: dict[str, Future[None]] = {}

if hasattr(os, "register_at_fork"):
    # The threads that would finish them are not in the child.
    os.register_at_fork(after_in_child=_compilations.clear)


def announce(job: str) -> None:
    """Note that a command, or the function of the same name, is about to run."""
    _jobs.add(job)


def take_over(kernel: str) -> None:
    """Keep the other processes from a kernel, or wait for the one that is compiling it."""
    compilation = _compilations.setdefault(kernel, Future())
    if not compilation.cancel():
        compilation.result()


def listed_kernels() -> Iterator[tuple[str, str, set[str]]]:
    """Each kernel with its argument types and its jobs: the light ones, then by first use."""
    for line in KERNEL_LIST.read_text(encoding="utf-8").splitlines()[1:]:
        kernel, jobs, types = line.split(" | ")
        yield kernel, types, set(jobs.split())


def start_compiling() -> None:
    """Start on the kernels of the jobs announced since the last call."""
    if not _jobs or (processes := min(thread_count() - 1, _MOST_PROCESSES)) < 1:
        return
    announced = _jobs.copy()
    _jobs.clear()
    waiting = [
        (kernel, types)
        for kernel, types, jobs in listed_kernels()
        if jobs & announced and kernel not in _compilations
    ]
    _compilations.update({kernel: Future() for kernel, _ in waiting})
    # A process takes about as long to start as three kernels take to compile.
    for _ in range(min(processes, len(waiting) // 4)):
        threading.Thread(target=_hand_out, args=(waiting,), daemon=True).start()


def _hand_out(waiting: list[tuple[str, str]]) -> None:
    """Feed one process. It ends by itself, so it is never cut off while it writes."""
    with (
        suppress(OSError, IndexError),
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            bufsize=0,
        ) as process,
    ):
        assert process.stdin and process.stdout
        is_ready = process.stdout.readline()
        while is_ready and waiting:
            kernel, types = waiting.pop()
            if (compilation := _compilations[kernel]).set_running_or_notify_cancel():
                try:
                    process.stdin.write(f"{kernel} {types}\n".encode())
                    is_ready = process.stdout.readline()
                finally:
                    compilation.set_result(None)
        # The end of its input would not come while a forked child holds the pipe open.
        process.stdin.write(b"\n")


def _compile_requests() -> None:
    from numba.core.sigutils import normalize_signature

    print(flush=True)
    while line := sys.stdin.readline().strip():
        kernel, types = line.split(" ", 1)
        # Whatever fails here is left to the job, which reports it.
        with suppress(Exception):
            resolve_name(kernel).compile(normalize_signature(types)[0])
        print(flush=True)


if __name__ == "__main__":
    gc.set_threshold(200_000)
    _compile_requests()
    gc.freeze()
