"""The guessing paper's PIRLS analysis as one command: python -m benchmarks.validation.pirls

The paper's responses are not at hand. The command runs on 41 files of 1,000 students each,
simulated from IEA's published PIRLS 2016 parameters and written with IEA's labels and codes; then
on real PIRLS 2011 and TIMSS 2011 data.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

import ogive
from benchmarks.harness import REAL_DATA, print_table

PARAMETERS = REAL_DATA / "pirls2016" / "parameters.csv"
COUNTRIES, STUDENTS = 41, 1_000
NOT_REACHED, OMITTED = 6, 9
MISSING = {NOT_REACHED: "Not reached", OMITTED: "Omitted or invalid"}


def ring(table):
    """Booklets of two passages, each shared with the next booklet."""
    passages = [rows["item"].tolist() for _, rows in table.groupby("passage", sort=False)]
    return [passages[k - 1] + passages[k] for k in range(len(passages))]


def in_iea_codes(scores, item, rng):
    """An item's codes and value labels. A few of the wrong answers become missing ones."""
    if item.type == "MC":
        key = rng.integers(4)
        distractor = (key + rng.integers(1, 4, len(scores))) % 4
        codes = np.where(scores == 1, key, distractor) + 1
        labels = {k + 1: letter + "*" * int(k == key) for k, letter in enumerate("ABCD")}
    else:
        codes = scores
        labels = dict.fromkeys(range(item.points), "Partially correct response")
        labels |= {0: "Incorrect response", item.points: "Correct response"}
    missing = rng.choice([0, OMITTED, NOT_REACHED], len(scores), p=[0.88, 0.1, 0.02])
    codes = np.where((scores == 0) & (missing > 0), missing, codes)
    return np.where(np.isnan(scores), np.nan, codes), labels | MISSING


def write_simulated(folder):
    """Write a file for each country. Return their paths, and the scores as full credit or none."""
    table, rng = pd.read_csv(PARAMETERS), np.random.default_rng(2016)
    scale = ogive.Scale.from_table(table, convention="iea")
    scores = ogive.simulate(scale, COUNTRIES * STUDENTS, booklets=ring(table), seed=2016).to_frame()
    codes, labels = {"IDSTUD": np.arange(len(scores)) % STUDENTS + 1}, {}
    for item in table.itertuples():
        codes[item.item], labels[item.item] = in_iea_codes(scores[item.item].to_numpy(), item, rng)
    paths = [folder / f"simulated{country + 1:02}.sav" for country in range(COUNTRIES)]
    for path, (_, rows) in zip(
        paths, pd.DataFrame(codes).groupby(np.arange(len(scores)) // STUDENTS), strict=True
    ):
        ranges = {name: list(MISSING) for name in labels}
        pyreadstat.write_sav(rows, str(path), variable_value_labels=labels, missing_ranges=ranges)
    return paths, scores[table["item"]] // table["points"].to_numpy()


def compare(title, folder, *arguments):
    command = [sys.executable, "-m", "ogive", "compare", *arguments, "--full-credit"]
    subprocess.run([*command, "--out", folder], check=True, stdout=subprocess.DEVNULL)
    table = pd.read_csv(folder / "comparison.csv")
    rows = [
        {
            "model": row.model,
            "parameters": row.n_parameters,
            "AIC": row.aic,
            "BIC": row.bic,
            "GHP": f"{row.ghp:.4f}",
            "converged": row.converged,
        }
        for row in table.itertuples()
    ]
    print_table(title, rows)


def real(name):
    return REAL_DATA / name / "responses.csv", "--items", REAL_DATA / name / "items.csv"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        paths, full_credit = write_simulated(Path(scratch))
        read = ogive.read(paths, full_credit=True).to_frame()
        same = np.array_equal(read, full_credit, equal_nan=True)
        print(f"The files read back as the simulated scores: {'yes' if same else 'NO'}")
        out = Path(scratch, "results")
        compare("Simulated from the PIRLS 2016 parameters, 41,000 × 141", out, *paths)
        compare(
            "PIRLS 2011, booklet 13", out, *real("pirls2011"), "--omitted", "9", "--options", "4"
        )
        compare("TIMSS 2011, Austria", out, *real("timss2011"), "--options", "4")


if __name__ == "__main__":
    main()
