"""An output folder loses no file, and keeps no stale one."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, binary_responses, run_command

import ogive
from ogive import OgiveError
from ogive.common.folders import OutputFolder
from ogive.common.results import Result
from ogive.simulation.running import open_journal

RELEASED = json.loads((ROOT / "tests" / "references" / "folders_of_0.1.0.json").read_text())
"""The start of each file that each command of that version wrote, by kind and command."""


@dataclass(frozen=True, repr=False, eq=False)
class NewResult(Result):
    contents: dict

    def files(self):
        return self.contents


def new(*names, value=1):
    return NewResult({name: pd.DataFrame({"x": [value]}) for name in names})


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "answers.csv"
    binary_responses(200, np.ones(6), np.linspace(-1, 1, 6)).to_csv(path, index=False)
    return path


def test_a_second_run_removes_only_its_own_stale_files(tmp_path):
    new("a.csv", "edited.csv", "input.csv", "gone/b.csv", "shared/c.csv").save(tmp_path)
    for name in "edited.csv", "shared/mine.txt", "mine.txt":
        (tmp_path / name).write_text("mine")
    new("a.csv", value=2).save(tmp_path, inputs=[tmp_path / "input.csv"])
    mine = dict.fromkeys(("edited.csv", "shared/mine.txt", "mine.txt"), b"mine")
    assert contents(tmp_path) == {"a.csv": b"x\n2\n", "input.csv": b"x\n1\n", **mine}
    assert not (tmp_path / "gone").exists()


def test_an_edited_result_is_not_replaced(tmp_path):
    new("a.csv", "b.csv").save(tmp_path)
    (tmp_path / "b.csv").write_text("x,remark\n1,check this\n")
    before = contents(tmp_path)
    with pytest.raises(OgiveError, match=r"would replace b\.csv"):
        new("a.csv", "b.csv", value=2).save(tmp_path)
    assert contents(tmp_path) == before


def test_a_run_that_fails_midway_leaves_the_earlier_result(tmp_path):
    class Interrupted:
        def save(self, path):
            raise KeyboardInterrupt

    new("a.csv", "b.csv").save(tmp_path)
    before = sorted(tmp_path.iterdir()), contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        NewResult({"a.csv": {"x": 2}, "c.csv": Interrupted()}).save(tmp_path)
    assert (sorted(tmp_path.iterdir()), contents(tmp_path)) == before


def test_a_list_cannot_reach_outside_its_folder(tmp_path):
    new("a.csv").save(tmp_path)
    listed = (tmp_path / ".ogive-new_result.json").read_text()
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / ".ogive-new_result.json").write_text(listed.replace("a.csv", "../a.csv"))
    new("b.csv").save(tmp_path / "inner")
    assert (tmp_path / "a.csv").exists()


@pytest.mark.parametrize("command", RELEASED)
def test_a_folder_of_the_first_release_belongs_to_its_kind_alone(command, tmp_path):
    users = {"mine/summary.json": RELEASED["fit fit"]["summary.json"], "notes.csv": "item\n"}
    for name, start in (RELEASED[command] | users).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(start)
    for kind in {each.split()[0] for each in RELEASED}:
        expected = RELEASED[command].keys() if kind == command.split()[0] else set()
        assert OutputFolder(tmp_path, kind).own.keys() == expected


def test_commands_share_a_folder_and_run_again(answers, tmp_path, capsys):
    def run(*arguments):
        code, _, error = run_command(capsys, *arguments, "--out", tmp_path)
        assert code == 0, error
        return contents(tmp_path).keys()

    scale = tmp_path / "scale.json"
    run("fit", answers, "--report")
    run("score", scale, answers, "--plausible-values", 2)
    run("persons", answers)
    everything = run("dependence", answers)
    assert everything - run("fit", answers) == {"report.html"}
    stale = {"report.html", "plausible_values.csv", "group_means.csv"}
    assert stale <= everything - run("score", scale, answers)
    assert {"person_fit.csv", "local_dependence.csv", "persons.csv"} <= run("fit", answers)
    ogive.fit(answers).save(tmp_path)
    before = contents(tmp_path)
    code, _, error = run_command(capsys, "convert", tmp_path / "items.csv", "--out", tmp_path)
    assert code == 2 and "would replace scale.json" in error and contents(tmp_path) == before


def test_a_users_item_sheet_is_kept(answers, tmp_path, capsys):
    (tmp_path / "items.csv").write_text("item,key\ni1,A\n")
    code, _, error = run_command(capsys, "fit", answers, "--out", tmp_path)
    assert code == 2 and "would replace items.csv" in error
    assert [path.name for path in tmp_path.iterdir()] == ["items.csv"]


def test_the_folder_of_a_model_that_is_no_longer_compared_goes(answers, tmp_path):
    ogive.compare(answers, ["Rasch", "1PL", "2PL"]).save(tmp_path)
    ogive.compare(answers, ["Rasch", "2PL"]).save(tmp_path)
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"Rasch", "2PL"}


def test_a_report_goes_stale_with_its_result(answers, tmp_path):
    first, second = ogive.fit(answers, "Rasch"), ogive.fit(answers)
    first.save(tmp_path)
    report = ogive.report(second, tmp_path)
    second.save(tmp_path)
    assert "2PL calibration" in report.read_text("utf-8")
    first.save(tmp_path)
    assert not report.exists()


def test_a_single_file_replaces_only_its_like(answers, tmp_path):
    fit = ogive.fit(answers)
    for name, save in ("x.json", fit.scale.save), ("x.html", lambda path: ogive.report(fit, path)):
        save(tmp_path / name)
        save(tmp_path / name)
        (tmp_path / name).write_text("mine")
        with pytest.raises(OgiveError, match="would be lost"):
            save(tmp_path / name)


def test_a_study_is_refused_before_it_runs(answers, tmp_path):
    design = {"sizes": [100], "models": ["2PL"], "replications": 1, "out": tmp_path}
    (tmp_path / "errors.csv").write_text("mine")
    with pytest.raises(OgiveError, match=r"would replace errors\.csv"):
        ogive.study(ogive.fit(answers), **design)
    (tmp_path / "errors.csv").unlink()
    assert not list(tmp_path.iterdir())
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as database:
        database.execute("CREATE TABLE diary (day)")
    with pytest.raises(OgiveError, match="another program's database"):
        ogive.study(ogive.fit(answers), **design)


def test_a_study_starts_afresh_on_the_journal_of_the_first_release(tmp_path):
    design = {"scale": "old checksum", "sizes": [100], "version": "0.1.0"}
    with open_journal(tmp_path, design) as journal:
        journal.add(100, 1, b"")
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 0")
    with pytest.raises(OgiveError, match="sizes"), open_journal(tmp_path, design | {"sizes": [9]}):
        pass
    with open_journal(tmp_path, design | {"scale": "new checksum"}) as journal:
        assert not journal.done()
    with pytest.raises(OgiveError, match="differs in scale"), open_journal(tmp_path, design):
        pass
