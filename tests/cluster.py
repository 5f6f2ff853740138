"""A real Dask scheduler and workers, each a process of its own, on the loopback interface.

`from cluster import cluster  # noqa: F401` gives a test module the fixture.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

# Even without a dashboard, Dask opens a port for its health checks: keep that on loopback too.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]
    """No nanny watches them, so one that is killed stays dead."""


@contextmanager
def _process(program, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.{program}", *map(str, arguments), *LOOPBACK]
    environment = {**os.environ, "OGIVE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def _address(scheduler, path):
    while scheduler.poll() is None:
        try:
            return json.loads(path.read_text())["address"]
        except (FileNotFoundError, ValueError):
            time.sleep(0.05)
    raise RuntimeError("The Dask scheduler did not start.")


@contextmanager
def running_cluster(workers=2):
    from distributed import Client

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options = ("--port", 0, "--scheduler-file", folder / "scheduler.json")
        scheduler = stack.enter_context(_process("dask_scheduler", *options))
        address = _address(scheduler, folder / "scheduler.json")
        options = (address, "--nthreads", 1, "--no-nanny", "--local-directory", folder)
        started = [stack.enter_context(_process("dask_worker", *options)) for _ in range(workers)]
        if workers:
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(workers, timeout=120)
        yield Cluster(address, scheduler, started)


@pytest.fixture
def cluster():
    pytest.importorskip("distributed")
    with running_cluster() as running:
        yield running
