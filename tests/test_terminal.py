"""How the command behaves in a terminal."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
from helpers import binary_responses, run_command

from ogive.common.display import as_text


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
    assert (done.returncode, done.stderr) == (0, b"")
    assert "Größe1" in done.stdout.decode()


def test_ctrl_c_ends_cleanly(capsys, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("ogive.calibration.fit.read", interrupted)
    assert run_command(capsys, "fit", "x.csv") == (130, "", "Stopped.\n")


def test_bounds_and_small_probabilities_read_naturally():
    table = pd.DataFrame({"bound": [10.0, 0.95], "s_x2_p": [1e-9, 0.25]})
    assert as_text([("Title", table)]).split()[3:] == ["10", "<0.001", "0.95", "0.250"]
