"""Workers, clusters and killed runs change no result."""

import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from cluster import cluster, running_cluster  # noqa: F401

import ogive
from ogive.common import cluster as connection
from ogive.common.threads import thread_count
from ogive.simulation.papers.truths import guessing_scale
from ogive.simulation.replication import Experiment
from ogive.simulation.running import JOURNAL, Journal
from ogive.simulation.workers import outcomes

TRUTH = guessing_scale().select([f"M{k:02}" for k in range(1, 9)])
DESIGN = {"sizes": [200, 400], "models": ["2PL"], "replications": 60}
SMALL = DESIGN | {"replications": 2, "workers": 1}
# The command, held up after five replications: it would otherwise race the kill.
STALLING = """
import runpy, time
from ogive.simulation.running import Journal
add = Journal.add
Journal.add = lambda self, *record: (add if len(self.done()) < 5 else stall)(self, *record)
stall = lambda *_: time.sleep(600)
runpy.run_module("ogive", run_name="__main__")
"""


@pytest.fixture(scope="module")
def alone():
    return ogive.study(TRUTH, **DESIGN, workers=1)


def kept(folder):
    with suppress(sqlite3.OperationalError):
        address = f"{(folder / JOURNAL).as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, uri=True)) as database:
            return set(database.execute("SELECT n, replication FROM records"))
    return set()


def test_a_killed_run_resumes_with_nothing_lost_or_repeated(alone, tmp_path, monkeypatch):
    TRUTH.save(tmp_path / "scale.json")
    keys = {"scale": "scale.json", **DESIGN}
    (tmp_path / "design.toml").write_text("".join(f"{k} = {v!r}\n" for k, v in keys.items()))
    command = [sys.executable, "-c", STALLING, "study", "design.toml", "--workers=2", "--out=."]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as run:
        while len(kept(tmp_path)) < 5 and run.poll() is None:
            time.sleep(0.002)
        children = psutil.Process(run.pid).children()
        run.kill()
    before, redone, replicate = kept(tmp_path), [], Experiment.replicate
    assert len(before) == 5

    monkeypatch.setattr(
        Experiment, "replicate", lambda *own: redone.append(own[1]) or replicate(*own)
    )
    resumed = ogive.study(tmp_path / "design.toml", out=tmp_path, workers=1)
    assert len(redone) == len(set(redone) - before) == 120 - len(before)
    assert resumed.fits.tobytes() == alone.fits.tobytes()
    left = psutil.wait_procs(children, timeout=30)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in left)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"replications": 3},
        {"sizes": [200]},
        {"models": ["3PL"]},
        {"prior": "weak"},
        {"booklets": [TRUTH.item_names]},
        {"scale": TRUTH.rescaled(1.0, 1e-9)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_design_is_not_resumed(change, tmp_path):
    ogive.study(TRUTH, **SMALL, out=tmp_path)
    before = (tmp_path / "records.csv").read_bytes()
    with pytest.raises(ogive.OgiveError, match=f"differs in {next(iter(change))}\\."):
        ogive.study(**{"scale": TRUTH} | SMALL | change, out=tmp_path)
    assert (tmp_path / "records.csv").read_bytes() == before


def test_a_damaged_journal_is_named(tmp_path):
    (tmp_path / JOURNAL).write_text("not a database, though long enough to have a header")
    with pytest.raises(ogive.OgiveError, match="Cannot keep the study's journal"):
        ogive.study(TRUTH, **SMALL, out=tmp_path)


def test_a_users_own_curve_goes_to_other_processes():
    curve = ogive.Curve(
        "logit",
        lambda theta, a, b: 1 / (1 + np.exp(-a * theta - b)),
        {"a": (-10, 10, 1), "b": (-10, 10, 0)},
    )
    records = ogive.study(
        TRUTH, **SMALL | {"models": ["2PL", curve], "workers": 2}, prior=None
    ).records
    rise = records.pivot(index="seed", columns="model", values="rise")
    np.testing.assert_allclose(rise["logit"], rise["2PL"], atol=1e-4)


def test_each_task_has_one_thread(monkeypatch):
    monkeypatch.setenv("OGIVE_THREADS", "4")
    assert list(outcomes(lambda _: thread_count(), range(3), 2, None)) == [1, 1, 1]


def test_a_worker_process_that_dies_is_reported():
    with pytest.raises(ogive.OgiveError, match="worker process died"):
        list(outcomes(signal.raise_signal, [signal.SIGKILL], 2, None))


def after_ten_records(monkeypatch, action):
    added, add = [], Journal.add

    def counting(journal, *record):
        add(journal, *record)
        added.append(record[:2])
        if len(added) == 10:
            action()

    monkeypatch.setattr(Journal, "add", counting)
    return added


def test_dask_gives_the_same_results_though_a_worker_is_killed(alone, cluster, monkeypatch):  # noqa: F811
    added = after_ten_records(monkeypatch, cluster.workers[0].kill)
    shared = ogive.study(TRUTH, **DESIGN, scheduler=cluster.address)
    assert cluster.workers[0].wait() == -signal.SIGKILL
    assert len(added) == len(set(added)) == 120
    pd.testing.assert_frame_equal(shared.estimates, alone.estimates, check_exact=True)


def test_a_lost_scheduler_is_reported_and_the_work_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_ANSWER", 2)
    with running_cluster(workers=1) as running:
        after_ten_records(monkeypatch, running.scheduler.kill)
        with pytest.raises(ogive.OgiveError, match="stopped answering"):
            ogive.study(
                TRUTH, **DESIGN | {"replications": 999}, scheduler=running.address, out=tmp_path
            )
    assert len(kept(tmp_path)) >= 10


def test_workers_with_another_version_or_none_at_all_are_refused(monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_FOR_A_WORKER", 0.1)
    monkeypatch.setattr(connection, "__version__", "99")
    for workers, message in ((0, "has no workers"), (1, "do not have ogive 99")):
        with running_cluster(workers) as running, pytest.raises(ogive.OgiveError, match=message):
            ogive.study(TRUTH, **SMALL, scheduler=running.address)


def test_an_address_where_nothing_answers_is_named(monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_ANSWER", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ogive.OgiveError, match=f"No Dask scheduler answers at {address}"):
            ogive.study(TRUTH, **SMALL, scheduler=address)


def test_an_empty_address_starts_no_cluster():
    with pytest.raises(ogive.OgiveError, match="given as ''"):
        ogive.study(TRUTH, **SMALL, scheduler="")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ogive.OgiveError, match=r"ogive\[dask\]"):
        ogive.study(TRUTH, **SMALL, scheduler="")
