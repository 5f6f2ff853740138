"""Whole processes, from a file to files.

python -m benchmarks.commands [start] [first] [peers] [large]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet

import ogive
from benchmarks.fitting import PEERS, Case, able_peers, write_job
from benchmarks.harness import print_table, run_peer, whole_process
from benchmarks.reading import long_table, wide_table
from benchmarks.small_jobs import small_jobs
from benchmarks.workloads import WORKLOADS

OGIVE = (sys.executable, "-m", "ogive")
FLOOR = """import numba, numpy, pandas
@numba.njit(cache=True)
def total(x): return x.sum()
total(numpy.ones(3))
"""


def median_seconds(*command, runs=7):
    whole_process(*command)
    return float(np.median([whole_process(*command)[0] for _ in range(runs)]))


def start(folder):
    """A class of 200 with 20 items, beside the least that a numba program can take."""
    file, scale = folder / "class.csv", folder / "fit" / "scale.json"
    pyarrow.csv.write_csv(wide_table(WORKLOADS["classroom"]().data), file)
    (folder / "floor.py").write_text(FLOOR)
    floor = median_seconds(sys.executable, folder / "floor.py")
    yield {"process": "import NumPy, pandas and numba; call one cached kernel", "seconds": floor}
    for name, arguments in {
        "--help": ("--help",),
        "fit": ("fit", file, "--out", folder / "fit"),
        "fit --report": ("fit", file, "--out", folder / "fit", "--report"),
        "compare": ("compare", file, "--options", 4, "--out", folder / "compare"),
        "score": ("score", scale, file, "--out", folder / "score"),
        "items": ("items", file, "--out", folder / "items"),
    }.items():
        seconds = median_seconds(*OGIVE, *arguments)
        yield {"process": f"`ogive {name}`", "seconds": seconds, "more": f"{seconds - floor:+.2f}"}


def first(folder):
    """Every command on a small input: with nothing compiled yet, and the next three times."""
    jobs = dict(small_jobs(folder))
    jobs["fit --report"] = (*jobs["fit"], "--report")
    for number, (name, arguments) in enumerate(jobs.items()):
        cache = {**os.environ, "NUMBA_CACHE_DIR": str(folder / f"cache{number}")}
        runs = [whole_process(*OGIVE, *arguments, env=cache)[0] for _ in range(4)]
        later = float(np.median(runs[1:]))
        yield {
            "command": name,
            "first run, s": runs[0],
            "later, s": later,
            "ratio": runs[0] / later,
        }


def peers(folder):
    """ogive reads CSV and writes standard errors; the peers read raw bytes and give none."""
    work, file, sheet = WORKLOADS["paper"](), folder / "paper.csv", folder / "sheet.csv"
    pyarrow.csv.write_csv(wide_table(work.data), file)
    work.keywords["items"].to_csv(sheet, index=False)
    for model in ("3PL", "4PL", "4PGL"):
        arguments = ("fit", file, "--items", sheet, "--model", model, "--out", folder / model)
        row = {"model": model, "ogive": median_seconds(*OGIVE, *arguments, runs=3)}
        items = ogive.fit(work.data, model).items
        write_job(folder, work, items, warm=False)
        for name in able_peers(Case("paper", model, None, ()), set(items["model"]), False):
            began = time.perf_counter()
            answer = run_peer(PEERS[name].script, folder, PEERS[name].package, timeout=30)
            row[name] = answer.get("failed", time.perf_counter() - began)
        yield row


def large(folder):
    for name, layout, suffix in (
        ("national", wide_table, "csv"),
        ("many-groups", None, "parquet"),
        ("wide", wide_table, "csv"),
        ("wider", wide_table, "csv"),
        ("sparse", long_table, "parquet"),
    ):
        work, file, out = WORKLOADS[name](), folder / f"{name}.{suffix}", folder / name
        if layout is None:
            work.frame.to_parquet(file)
        else:
            write = pyarrow.csv.write_csv if suffix == "csv" else pyarrow.parquet.write_table
            write(layout(work.data), file)
        shape = f"{name}, {work.data.n_persons:,} × {work.data.n_items:,}"
        reading, truth = ("--group", "group") if layout is None else (), work.truth.items
        del work
        for command, arguments in {
            "fit --report": ("fit", file, *reading, "--out", out, "--report"),
            "score": ("score", out / "scale.json", file, *reading, "--out", out / "score"),
        }.items():
            seconds, megabytes = whole_process(*OGIVE, *arguments)
            row = {"data": shape, "command": command, "seconds": seconds, "peak MB": megabytes}
            if command != "score":
                both = pd.read_csv(out / "items.csv").merge(truth, on="item")
                row["median slope / truth"] = f"{(both['slope_x'] / both['slope_y']).median():.3f}"
            yield row
        file.unlink()


if __name__ == "__main__":
    for part in (start, first, peers, large):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                print_table(f"Whole processes: {part.__name__}", list(part(Path(scratch))))
