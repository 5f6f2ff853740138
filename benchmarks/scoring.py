"""EAP and WLE for 100,000 simulated people, beside the peers: python -m benchmarks.scoring.

Each program starts from the same matrix of integers and known parameters, and gives scores and
standard errors. R mirt finds each WLE in a loop over persons, so it is timed on some of them.
"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import ogive
from benchmarks.harness import print_table, run_peer, warm_time
from benchmarks.workloads import two_pl_items

PERSONS = 100_000
# Each peer's script and further arguments, and the persons that it is timed on for each method.
PEERS = {
    "R mirt": (("score.R",), {"eap": PERSONS, "wle": 500}),
    "Python mirt": (("score.py", "mirt"), {"eap": PERSONS, "wle": PERSONS}),
    "theta-irt": (("score.py", "theta"), {"eap": PERSONS}),
}


def workloads():
    yield "2PL, 40 items", ogive.Scale.from_table(two_pl_items(40)), None
    yield "3PL, 40 items", ogive.Scale.from_table(two_pl_items(40).assign(guess=0.2)), None
    bank = ogive.Scale.from_table(two_pl_items(140))
    booklets = [np.roll(bank.item_names, -14 * k)[:28] for k in range(10)]
    yield "2PL, 28 of 140 items", bank, booklets


def speed(name, scale, booklets, folder):
    frame = ogive.simulate(scale, PERSONS, booklets=booklets, seed=1).to_frame()
    matrix = np.ascontiguousarray(frame.fillna(-1).to_numpy(int))
    reading = {"not_administered": -1} if booklets else {}
    matrix.astype(np.int8).tofile(Path(folder, "scores.bin"))
    for convention in ("mirt", "catsim"):
        scale.to_table(convention).to_csv(Path(folder, f"{convention}.csv"), index=False)
    for method in ("eap", "wle"):
        ours, scores = warm_time(partial(ogive.score, scale, matrix, method, **reading), 0.5)
        for peer, ((script, *more), persons) in PEERS.items():
            if method in persons:
                row = {"workload": name, "method": method.upper(), "ogive, s": ours, "peer": peer}
                found = run_peer(script, folder, method, persons[method], *more)
                yield row | compared(found, PERSONS / persons[method], ours, scores["theta"])


def compared(found, factor, ours, theta):
    if "failed" in found:
        return {"note": found["failed"]}
    gaps = np.abs(np.array(found["theta"], float) - theta[: len(found["theta"])])
    return {
        "peer, s": factor * found["seconds"],
        "ratio": factor * found["seconds"] / ours,
        "median difference": float(np.median(gaps)),
        "note": f"timed on 1/{factor:.0f} of the persons" if factor > 1 else "",
    }


def memory():
    scale = ogive.Scale.from_table(two_pl_items(40))
    for persons in (PERSONS, 10 * PERSONS):
        data = ogive.simulate(scale, persons, seed=1)
        for method in ("eap", "wle"):
            tracemalloc.start()
            ogive.score(scale, data, method)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            row = {"persons": f"{persons:,}", "method": method.upper(), "peak, MB": peak / 1e6}
            yield row | {"bytes a person": peak / persons}


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for workload in workloads() for row in speed(*workload, folder)]
    print_table(f"Scoring {PERSONS:,} persons", rows)
    print_table("Memory beyond the answers (61 nodes would be 488 bytes a person)", [*memory()])


if __name__ == "__main__":
    main()
