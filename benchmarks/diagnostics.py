"""The diagnostics beside peers, and on large data: python -m benchmarks.diagnostics [PART ...]

The parts are peers, shapes and overall. Every time is for the diagnostic alone, after the fit.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import ogive
from benchmarks.harness import print_table, run_peer, warm_time
from benchmarks.workloads import WORKLOADS, complete, countries, simulated, two_pl_items

PERSONS, ITEMS = 4000, 20
VERBS = ("item_fit", "item_analysis", "person_fit", "local_dependence", "dif")


def peers():
    work = simulated(ogive.Scale.from_table(two_pl_items(ITEMS), groups=countries(2)), PERSONS)
    fit, grouped = ogive.fit(work.frame.drop(columns="group")), ogive.fit(work.data)
    with tempfile.TemporaryDirectory() as folder:
        work.frame.to_csv(Path(folder, "responses.csv"), index=False)
        theirs = run_peer("diagnostics.R", Path(folder, "responses.csv"))
    if "failed" in theirs:
        sys.exit(f"R failed: {theirs['failed']}")
    # One call of item_fit gives the first three, and its whole time is set against each.
    calls = {
        "rmsd": ("CDM IRT.RMSD", lambda: ogive.item_fit(fit)),
        "infit": ("TAM msq.itemfit", lambda: ogive.item_fit(fit)),
        "s_x2": ("mirt itemfit", lambda: ogive.item_fit(fit)),
        "q3": ("mirt residuals", lambda: ogive.local_dependence(fit)),
        "lz": ("mirt personfit, WLE", lambda: ogive.person_fit(fit)),
        "dif": ("mirt DIF, likelihood ratios", lambda: ogive.dif(grouped).table.eval("dif = chi2")),
    }
    rows = []
    for name, (peer, call) in calls.items():
        seconds, table = warm_time(call, seconds=0.5)
        rows.append(
            {
                "statistic": name,
                "peer": peer,
                "peer, s": theirs[name]["seconds"],
                "ogive, s": seconds,
                "ratio": theirs[name]["seconds"] / seconds,
                "largest difference": float(np.abs(table[name] - theirs[name]["values"]).max()),
            }
        )
    print_table(f"Diagnostics of a 2PL, {PERSONS:,} × {ITEMS}", rows)


def shapes():
    rows = []
    for name in ("booklets-groups", "many-groups", "national", "wide"):
        fit = ogive.fit(WORKLOADS[name]().data)
        verbs = VERBS if len(fit.groups) > 1 else VERBS[:-1]
        times = {verb: warm_time(partial(getattr(ogive, verb), fit), 0.5)[0] for verb in verbs}
        rows.append({"workload": name, **times})
    print_table("Seconds on larger data", rows)
    fit = ogive.fit(WORKLOADS["paper"](0.5).data, "4PGL")
    seconds, _ = warm_time(lambda: ogive.item_fit(fit, bootstrap=199), 0.5)
    print_table(
        "Bootstrap cutoffs", [{"data": "paper, N = 5,000, 4PGL", "refits": 199, "s": seconds}]
    )


# Both print CPU seconds. A fresh process pays for its imports and for loading its kernels.
LARGE_M2 = """
import resource, sys, time, ogive
fit, began = ogive.fit(sys.argv[1]), time.process_time()
ogive.model_fit(fit)
print(time.process_time() - began, resource.getrusage(0).ru_maxrss / 1024)
"""
COMMAND = """
import sys, time
from ogive.cli.main import main
from ogive.diagnostics.overall import clusters
if sys.argv[2] == "without":
    clusters.several_dimensions = clusters.posterior_moments = lambda *_: ()
try:
    main(["fit", sys.argv[1]])
finally:
    print(time.process_time())
"""


def last_line(program, *arguments):
    printed = subprocess.check_output(
        [sys.executable, "-c", program, *map(str, arguments)], text=True
    )
    return [*map(float, printed.splitlines()[-1].split())]


def overall():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "responses.csv")
        complete(5000, 100)().frame.to_csv(file, index=False)
        fit, theirs, times = ogive.fit(file, prior=None), run_peer("m2.py", file), []
        for _ in range(21):
            began, test = time.process_time(), ogive.model_fit(fit)
            times.append(time.process_time() - began)
        rows = [{"by": "ogive", "seconds": np.median(times), "statistic": test.statistic}]
        print_table("M2 of 5,000 × 100, CPU time", [*rows, {"by": "Python mirt", **theirs}])
        complete(5000, 1000)().frame.to_csv(file, index=False)
        seconds, peak = last_line(LARGE_M2, file)
        print_table("M2 of 5,000 × 1,000", [{"seconds": seconds, "MB with the fit": peak}])
        rows = []
        for shape in (300, 30), (10_000, 60), (2000, 500):
            complete(*shape)().frame.to_csv(file, index=False)
            runs = [
                [last_line(COMMAND, file, way)[0] for way in ("with", "without")] for _ in range(3)
            ]
            checked, plain = np.min(runs, axis=0)
            rows.append({"data": str(shape), "s": plain, "added, %": 100 * (checked / plain - 1)})
        print_table("The check for dimensions in ogive fit, CPU time", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, shapes, overall)}
    for name in sys.argv[1:] or parts:
        parts[name]()
