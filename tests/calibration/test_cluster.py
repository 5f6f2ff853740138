"""Fitting and scoring a folder of Parquet files on real Dask workers."""

import numpy as np
import pandas as pd
import pytest
from cluster import running_cluster
from helpers import ROOT, run_command
from passages.testlets import answers_to, sheet_of, true_scale

import ogive
from ogive.calibration.remote import RemoteSample

pytest.importorskip("distributed")

READING = {"items": ROOT / "examples/booklets/items.csv", "id": "id", "group": "country"}
FITTING = {**READING, "weight": "weight", "reference": "West", "freed": ["B7"], "senate": True}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Files that differ in their groups, and in the order of their columns."""
    path = tmp_path_factory.mktemp("shards")
    table = pd.read_csv(ROOT / "examples/booklets/responses.csv").sort_values("country")
    for number, rows in enumerate(np.array_split(np.arange(len(table)), 4)):
        table.iloc[rows, :: 1 if number % 2 else -1].to_parquet(
            path / f"{number}.parquet", index=False
        )
    return path


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as running:
        yield running


def assert_same_fit(remote, local):
    assert (remote.loglik, remote.bic) == pytest.approx((local.loglik, local.bic), abs=1e-6)
    pd.testing.assert_frame_equal(remote.items, local.items, atol=1e-6)
    pd.testing.assert_frame_equal(remote.groups, local.groups, atol=1e-6)


def test_scores_from_the_cluster_equal_the_local_ones(folder, cluster):
    scale = ogive.fit(folder, **READING).scale
    remote = ogive.score(scale, folder, "wle", scheduler=cluster.address, **READING)
    pd.testing.assert_frame_equal(remote, ogive.score(scale, folder, "wle", **READING))


def test_the_commands_take_a_scheduler(folder, cluster, tmp_path, capsys):
    common = (
        folder,
        "--items",
        READING["items"],
        "--scheduler",
        cluster.address,
        "--out",
        tmp_path,
    )
    assert run_command(capsys, "compare", *common, "--models", "2PL,3PL")[0] == 0
    assert run_command(capsys, "score", tmp_path / "3PL/scale.json", *common)[0] == 0
    expected = ogive.score(ogive.fit(folder, "3PL", items=READING["items"], prior=None))["theta"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "persons.csv")["theta"], expected, atol=1e-6)


def test_the_command_works_out_standard_errors_on_the_workers(folder, cluster, tmp_path, capsys):
    arguments = (
        "fit",
        folder,
        "--items",
        READING["items"],
        "--weight",
        "weight",
        "--out",
        tmp_path,
    )
    arguments += ("--scheduler", cluster.address)
    assert run_command(capsys, *arguments)[0] == 0
    expected = ogive.standard_errors(
        ogive.fit(folder, items=READING["items"], weight="weight"), "sandwich"
    )
    found = pd.read_csv(tmp_path / "items.csv")
    np.testing.assert_allclose(found["slope_se"], expected["slope_se"], atol=1e-6)
    assert "on this machine" in run_command(capsys, *arguments, "--cluster", "school")[2]
    with pytest.raises(ogive.OgiveError, match="not one made on a cluster"):
        ogive.standard_errors(ogive.fit(folder, scheduler=cluster.address, **READING))


def test_what_a_cluster_cannot_read_rightly_is_refused(folder, cluster, tmp_path):
    for part in ("a", "b"):
        answers = {"id": [1, 1, 2, 2], "item": [f"{part}1", f"{part}2"] * 2, "resp": [0, 1, 1, 0]}
        pd.DataFrame(answers).to_parquet(tmp_path / f"{part}.parquet")
    for source, keywords, message in (
        (tmp_path, {}, "Person 1 has answers in b.parquet.*split the data by person"),
        (np.eye(3), {}, "must be files"),
        (folder, {"full_credit": True}, "Recode the files first"),
        (folder, {"weight": "absent"}, r"\.parquet: .*absent"),
    ):
        with pytest.raises(ogive.OgiveError, match=message):
            ogive.fit(source, scheduler=cluster.address, **keywords)


def test_a_fit_equals_the_local_one_also_when_a_worker_is_killed_midway(
    folder, cluster, monkeypatch
):
    local = ogive.fit(folder, "3PL", **FITTING)
    assert_same_fit(ogive.fit(folder, "3PL", scheduler=cluster.address, **FITTING), local)
    calls, total = [], RemoteSample.total

    def total_with_a_death(sample, *arguments):
        calls.append(set().union(*sample.client.who_has(sample.samples).values()))
        if len(calls) == 4:
            cluster.workers[0].kill()
        return total(sample, *arguments)

    monkeypatch.setattr(RemoteSample, "total", total_with_a_death)
    remote = ogive.fit(folder, "3PL", scheduler=cluster.address, **FITTING)
    assert (len(calls[3]), len(calls[-1])) == (2, 1)
    assert_same_fit(remote, local)
    with pytest.raises(ogive.OgiveError, match="stayed on the cluster"):
        ogive.item_fit(remote)


def test_passages_are_fitted_on_the_cluster(cluster, tmp_path, capsys):
    truth = true_scale([0.3, 0.9, 0.6], 5, alone=2, mixed=True)
    (folder := tmp_path / "parts").mkdir()
    for part in range(2):
        answers_to(truth, 400, part)[0].to_parquet(folder / f"{part}.parquet")
    sheet_of(truth).to_csv(sheet := tmp_path / "items.csv", index=False)
    local = ogive.fit(folder, items=sheet)
    assert_same_fit(ogive.fit(folder, items=sheet, scheduler=cluster.address), local)
    options = "--items", sheet, "--scheduler", cluster.address, "--out", tmp_path / "fit"
    assert run_command(capsys, "fit", folder, *options)[0] == 0
    remote = pd.read_csv(tmp_path / "fit/passages.csv")
    pd.testing.assert_frame_equal(remote, local.passages, atol=1e-4)
