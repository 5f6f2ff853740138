"""Language models' answers beside simulated ones: python -m benchmarks.real_data [NAME ...]."""

import sys
import time
import warnings

import pandas as pd

import ogive
from benchmarks.harness import REAL_DATA, print_table
from benchmarks.workloads import complete
from ogive.errors import MismatchWarning

FOLDER = REAL_DATA / "language-models"
SUBSET = 65


def timed(frame):
    """The least processor time of three default 2PL fits with their Scale, and the fit."""
    times = []
    for _ in range(3):
        began = time.process_time()
        (fit := ogive.fit(frame)).scale  # noqa: B018
        times.append(time.process_time() - began)
    return min(times), fit


def row(name, frame):
    seconds, fit = timed(frame)
    return {
        "data": f"{name}, {len(frame)} × {frame.shape[1]:,}",
        "seconds": seconds,
        "times simulated": seconds / timed(complete(*frame.shape)().frame)[0],
        "E-steps": fit.stop.e_steps,
        "nodes": fit.stop.nodes,
        "steepest": float(fit.items["slope"].abs().max()),
        "SD of θ": float(ogive.score(fit)["theta"].std(ddof=0)),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", MismatchWarning)
    names = sys.argv[1:] or sorted(path.stem for path in FOLDER.glob("*.csv"))
    frames = {name: pd.read_csv(FOLDER / f"{name}.csv").drop(columns="model") for name in names}
    rows = [row(name, part) for name, frame in frames.items() for part in (frame, frame[:SUBSET])]
    print_table("The default 2PL", rows)
