"""The guessing paper's whole study: its results beside the published ones, and its speed.

python -m benchmarks.study [--replications 1500] [--sirt-sizes 1000 2000] [--out results/guessing]
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import ogive
from benchmarks.harness import print_table, run_peer
from ogive.common.threads import thread_count
from ogive.simulation.papers.guessing import GUESSING, REPLICATIONS, SIZES
from ogive.simulation.running import run


def timed_study(replications):
    """From nothing to the files, with the journal on disk and the workers' start included."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        study = run(GUESSING.design(replications=replications), folder, None, None)
        replicated = GUESSING.beside(study)
        replicated.save(folder)
        return time.perf_counter() - began, replicated


def with_tolerances(results, replications):
    """Table 3 within 0.001; the rest within three combined standard errors plus the rounding."""
    is_rate, published = results["table"] == "selection", results["published"]
    binomial = (published * (100 - published)) ** 0.5 / REPLICATIONS**0.5
    theirs = binomial.where(is_rate, results["mc_se"] * (replications / REPLICATIONS) ** 0.5)
    allowed = 3 * np.hypot(results["mc_se"], theirs) + np.where(is_rate, 0.05, 0.0005)
    allowed = allowed.mask(results["table"] == "3", 0.001)
    part = ("Table " + results["table"]).mask(is_rate, "Selection rates")
    r4pl = results["row"].str.match("MC .* R4PL")
    part[results["table"] == "2"] += np.where(
        r4pl[results["table"] == "2"], ", MC rows of the R4PL", ", CR and 4PGL rows"
    )
    gap = (results["ours"] - published).abs()
    return results.assign(part=part, gap=gap, outside=gap > allowed)


def print_results(results):
    headers = results["column"].str.rpartition(" ")
    for (table, statistic), cells in results.groupby(["table", headers[0]], sort=False):
        shown, ours = (1, 1) if table == "selection" else (3, 4)
        rows = {}
        for cell in cells.itertuples():
            published = "–" if pd.isna(cell.published) else f"{cell.published:.{shown}f}"
            text = f"{published} / {cell.ours:.{ours}f} ({cell.mc_se:.{ours}f})"
            row = rows.setdefault(cell.row, {"Published / ours (SE)": cell.row})
            row[cell.column.split()[-1]] = f"**{text}**" if cell.outside else text
        title = f"Table {table}: {statistic}" if statistic else "How often the 4PGL is picked, in %"
        print_table(title, rows.values())
    summary = [
        {
            "Part": part,
            "Cells": len(cells),
            "Within tolerance": int((~cells["outside"]).sum()),
            "Largest difference": f"{cells['gap'].max():.2g}",
        }
        for part, cells in results.dropna().groupby("part", sort=False)
    ]
    print_table("Agreement (cells outside the tolerance are bold above)", summary)


def sirt_on_first_replication(study, n):
    ours = study.records.query("n == @n and replication == 1")
    with tempfile.TemporaryDirectory() as folder:
        ogive.simulate(study.design.scale, n, seed=int(ours["seed"].iloc[0])).save(folder)
        peer = run_peer("study_sirt.R", Path(folder, "responses.csv"), timeout=3600)
    if "failed" in peer:
        return {"N": n, "Failed": peer["failed"]}
    gains = ours["loglik"] - ours["model"].map(peer["logliks"])
    agreement = f"{gains.min():z.3f} to {gains.max():z.3f}"
    return {"N": n, "sirt, s": peer["seconds"], "Log-likelihoods, ours minus sirt's": agreement}


def print_speed(study, seconds, sizes):
    cores = thread_count()
    with ThreadPoolExecutor(cores) as pool:
        rows = list(pool.map(lambda n: sirt_on_first_replication(study, n), sorted(sizes)[::-1]))
    print_table("sirt's xxirt on the first replication: five models, one core", rows[::-1])
    ours = seconds * cores / (study.design.replications * len(SIZES))
    speed = {"Fits": f"{study.fits.size:,}", "Cores": cores, "Whole study, s": seconds}
    speed["ogive, core-s a replication"] = ours
    times = [row["sirt, s"] for row in rows if "sirt, s" in row]
    if len(times) == len(SIZES):
        speed |= {"sirt, core-s a replication": np.mean(times), "Ratio": np.mean(times) / ours}
    print_table("The guessing study", [speed])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=REPLICATIONS)
    parser.add_argument("--sirt-sizes", type=int, nargs="*", choices=SIZES, default=SIZES)
    parser.add_argument("--out", type=Path, default=Path("results", "guessing"))
    options = parser.parse_args()
    timed_study(1)  # Compiles the kernels.
    seconds, replicated = timed_study(options.replications)
    replicated.save(options.out)
    print(replicated.study.headline())
    print_results(with_tolerances(replicated.results, options.replications))
    print_speed(replicated.study, seconds, options.sirt_sizes)


if __name__ == "__main__":
    main()
