"""The diagnostics beside R's, and on large data: python -m benchmarks.diagnostics [peers] [shapes]

Every time is for the diagnostic alone, from a finished fit.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import ogive
from benchmarks.harness import print_table, run_peer, warm_time
from benchmarks.workloads import WORKLOADS, countries, simulated, two_pl_items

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


if __name__ == "__main__":
    for part in sys.argv[1:] or ("peers", "shapes"):
        {"peers": peers, "shapes": shapes}[part]()
