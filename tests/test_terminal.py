"""How the command behaves in a terminal."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command

import ogive
from ogive.common.display import as_text
from ogive.common.files import write_table


def test_help_says_what_each_command_does(capsys):
    code, out, _ = run_command(capsys, "--help")
    assert code == 0 and "Calibrate items from responses." in out


def test_any_name_prints_under_an_ascii_locale(tmp_path):
    table = binary_responses(100, np.ones(4), np.zeros(4)).rename(columns={"i1": "Größe1"})
    table.to_csv(tmp_path / "x.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-m", "ogive", "fit", tmp_path / "x.csv"],
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
    )
    errors = [line for line in done.stderr.splitlines() if b"is compiling" not in line]
    assert (done.returncode, errors) == (0, [])
    assert "Größe1" in done.stdout.decode()


def test_ctrl_c_ends_cleanly(capsys, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("ogive.calibration.calibrator.read_to_calibrate", interrupted)
    assert run_command(capsys, "fit", "x.csv") == (130, "", "Stopped.\n")


def test_bounds_and_small_probabilities_read_naturally():
    table = pd.DataFrame({"bound": [10.0, 0.95], "s_x2_p": [1e-9, 0.25]})
    assert as_text([("Title", table)]).split()[3:] == ["10", "<0.001", "0.95", "0.250"]


def test_a_result_prints_to_a_windows_1252_stream(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    table = pd.DataFrame({"ΔGHP": [0.5], "item": ["Größe题"]})
    print(as_text(["unit·θ − 1", ("Title", table)]), flush=True)
    lines = stream.buffer.getvalue().decode("cp1252").splitlines()
    assert lines[0] == "unit·theta - 1" and lines[3] == "DeltaGHP  item"
    assert lines[4] == r"   0.500  Größe\u9898"


def test_a_file_without_any_answer_is_refused_by_every_command(tmp_path, capsys):
    (tmp_path / "x.csv").write_text("id,a,b,c\n1,,,\n2,,,\n")
    for command in "stats", "fit", "compare", "items", "persons", "dependence":
        assert run_command(capsys, command, tmp_path / "x.csv")[0] == 2


def test_a_fit_prints_its_warnings_first_and_ends_on_its_items():
    printed = repr(ogive.fit(binary_responses(400, [-1.5, 1, 1, 1.5, 2], np.zeros(5))))
    assert 0 < printed.find("Negative slope: i1") < printed.find("Cells:")
    assert printed.splitlines()[-1].startswith("i5 ")


def test_each_error_stands_beside_its_estimate_and_background_notes_stay_out():
    fit = ogive.fit(binary_responses(400, 1.2, np.linspace(-1, 1, 5))).with_errors()
    last = fit.items.iloc[-1]
    pairs = (f"{last[name]:.3f} ({last[f'{name}_se']:.3f})" for name in ("slope", "difficulty"))
    assert repr(fit).split()[-4:] == " ".join(pairs).split()
    assert "lean on a prior" in " ".join(fit.notes) and "prior" not in repr(fit)


def test_the_table_of_sum_scores_is_printed_whole_and_last(capsys, tmp_path):
    (table := binary_responses(200, 1.0, np.linspace(-1, 1, 50))).to_csv(
        tmp_path / "x.csv", index=False
    )
    ogive.fit(table).scale.save(tmp_path / "scale.json")
    files = tmp_path / "scale.json", tmp_path / "x.csv"
    printed = run_command(capsys, "score", *files, "--sum-scores")[1]
    assert "more rows" not in printed and "the first 10" not in printed
    assert "50" in printed.splitlines()[-1].split()


def test_fit_names_the_flat_and_misfitting_items_as_its_report_does(tmp_path, capsys):
    theta = np.random.default_rng(1).normal(size=3000)
    table = binary_responses(3000, np.r_[0.1, np.full(19, 1.5)], np.zeros(20), theta=theta)
    table["i2"] = ((theta > 0.3) | (theta < -1.3)).astype(int)
    table.to_csv(tmp_path / "x.csv", index=False)
    out = run_command(capsys, "fit", tmp_path / "x.csv", "--out", tmp_path / "fit")[1]
    assert "Hardly tells strong from weak: i1." in out and "Poor fit: i2." in out
    assert pd.read_csv(tmp_path / "fit" / "items.csv")["flags"].isna().all()


@pytest.mark.parametrize("name", ["plain", 'a "b", c\nd'])
def test_a_table_is_read_back_as_it_was(tmp_path, name):
    table = pd.DataFrame(
        {
            "id, given": [name, "é", None],
            "n": [2**60, 0, -1],
            "whole": [1.0, np.nan, 0.0],
            "guess": 0.0,
            "theta": [1 / 3, -np.inf, 1e-300],
            "passed": [True, False, True],
            "none": np.nan,
        }
    )
    write_table(tmp_path / "x.csv", table.astype({"id, given": "category", "n": "Int64"}))
    found = pd.read_csv(tmp_path / "x.csv")
    pd.testing.assert_frame_equal(found, table, rtol=1e-14, atol=0)


def test_json_of_many_persons_is_strict(tmp_path, capsys):
    table = binary_responses(10_001, np.ones(4), np.zeros(4))
    table.to_csv(tmp_path / "x.csv", index=False)
    ogive.fit(table).scale.save(tmp_path / "scale.json")
    files = tmp_path / "scale.json", tmp_path / "x.csv"
    out = run_command(capsys, "score", *files, "--method", "ml", "--json")[1]
    persons = pd.DataFrame(json.loads(out)["persons"])
    assert "Infinity" not in out and persons["sum_score"].equals(table.sum(axis=1).astype(int))
    assert persons["theta"].isna().equals(persons["sum_score"].isin([0, 4]))
