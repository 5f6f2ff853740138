"""Cores, processes and workers, on machines that have less than usual."""

import io
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from cluster import running_cluster
from helpers import binary_responses
from loky.backend import context
from threadpoolctl import threadpool_info, threadpool_limits

import ogive
from ogive.calibration.remote import RemoteSample
from ogive.common.threads import _usable_cores, serial_blas, thread_count, thread_map
from ogive.simulation.workers import outcomes


@pytest.mark.skipif(sys.platform != "linux", reason="quotas are Linux's")
def test_the_threads_stay_within_a_containers_quota(monkeypatch):
    for name in "OGIVE_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT":
        monkeypatch.delenv(name, raising=False)
    with monkeypatch.context() as machine:
        machine.setattr("ogive.common.threads._usable_cores", _usable_cores.__wrapped__)
        machine.setattr(os, "cpu_count", lambda: 64)
        machine.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
        machine.setattr(os.path, "exists", lambda path: path.endswith("cpu.max"))
        machine.setattr(context, "open", lambda _: io.StringIO("300000 100000"), raising=False)
        assert thread_count() == 3


def test_worker_processes_end_where_there_is_no_pgrep(tmp_path):
    program = "from ogive.simulation.workers import *; print(*outcomes(abs, [-1, -1], 2, None))"
    done = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, "PATH": str(tmp_path)},
        capture_output=True,
        timeout=120,
    )
    assert (done.stdout.strip(), done.stderr) == (b"1 1", b"")


@pytest.fixture
def lone_worker(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("ogive.common.cluster.SECONDS_FOR_A_WORKER", 0.5)
    with running_cluster(workers=1) as cluster:
        yield cluster


def test_a_fit_that_has_lost_every_worker_ends(lone_worker, tmp_path, monkeypatch):
    binary_responses(100, np.ones(4), np.zeros(4)).to_parquet(tmp_path / "x.parquet")
    total = RemoteSample.total

    def total_after_a_death(*arguments):
        lone_worker.workers[0].kill()
        return total(*arguments)

    monkeypatch.setattr(RemoteSample, "total", total_after_a_death)
    with pytest.raises(ogive.OgiveError, match="lost all its workers"):
        ogive.fit(tmp_path, scheduler=lone_worker.address)


def test_a_study_that_has_lost_every_worker_ends(lone_worker):
    finished = outcomes(time.sleep, [0.1] * 50, None, lone_worker.address)
    next(finished)
    lone_worker.workers[0].kill()
    with pytest.raises(ogive.OgiveError, match="lost all its workers"):
        list(finished)


def test_blas_keeps_to_one_thread_among_ours_and_gets_its_own_back():
    def counts(_=None):
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    serial_blas.cache_clear()
    with threadpool_limits(2, "blas"):
        nested = thread_map(lambda _: [*thread_map(counts, range(2)), counts()], range(3))
        assert nested == [[{1}] * 3] * 3
        with pytest.raises(ZeroDivisionError):
            thread_map(lambda number: 1 / number, [1, 0])
        assert counts() == {2}
