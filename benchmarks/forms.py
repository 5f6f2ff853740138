"""Assembly and adaptive tests on simulated banks, beside catsim and Python mirt.

python -m benchmarks.forms [assembly] [live] [simulation]

Every time is CPU time on one thread. OGIVE_PEER_PYTHON needs catsim, mirt and pandas.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import ogive
from benchmarks.harness import print_table, run_peer
from benchmarks.workloads import two_pl_items
from ogive.scale.entries import LongTest

LENGTH = 30
PERSONS = {"ogive": 20_000, "mirt": 20_000, "catsim": 400}


def timed(call, *arguments, **keywords):
    began = time.process_time()
    result = call(*arguments, **keywords)
    return time.process_time() - began, result


def bank(count):
    """3PL items with attributes. A fifth of them are in passages of four."""
    rng, places = np.random.default_rng(1), np.arange(count)
    table = two_pl_items(count).assign(
        guess=rng.uniform(0.1, 0.25, count),
        content=rng.choice([f"area {k}" for k in "ABCDEFGH"], count),
        skill=rng.choice(["know", "apply", "reason"], count),
        layout=rng.choice(["text", "figure", "table", "graph"], count),
        time=rng.integers(40, 140, count),
        words=rng.integers(20, 200, count),
        passage=np.where(places < count // 5, [f"P{k // 4}" for k in places], None),
    )
    return ogive.Scale.from_table(table, attributes=["time", "words"])


BLUEPRINT = {
    "content": {"*": (6, 9)},
    "skill": {"know": (20, 24), "apply": (20, 24), "reason": (12, 16)},
    "layout": {"*": (12, 18)},
    "time": (5000, 5300),
    "words": (None, 6300),
    "together": {"passage": (3, 4)},
    "enemies": [[f"i{k}" for k in range(first, first + 10)] for first in range(500, 580, 10)],
    "barred": ["i19??"],
    "anchors": {"form": [f"i{k}" for k in range(1000, 1060)], "count": (5, 8)},
}


def assembly():
    scale, last = bank(2000), BLUEPRINT["anchors"]["form"]
    for name, keywords in {
        "information at −1, 0, 1": {},
        "the same, overlap up to 10": {"blueprint": BLUEPRINT | {"overlap": 10}},
        "information at one cut": {"at": 0.5},
        "a target curve": {"target": {-1: 12, 0: 18, 1: 14}},
        "like a reference form": {"reference": last},
    }.items():
        keywords = {"forms": 4, "blueprint": BLUEPRINT, "seconds": 300, **keywords}
        seconds, result = timed(ogive.assemble, scale, 60, **keywords)
        count = result.constraints["constraint"].nunique()
        yield {"aim": name, "constraints": count, "seconds": seconds, "gap, %": 100 * result.gap}


def live():
    scale, rng = bank(10_000), np.random.default_rng(2)
    loadings = dict(zip(scale.item_names, rng.normal(0, 0.5, (10_000, 11)).tolist(), strict=True))
    provenance = scale.provenance._replace(long_test=LongTest((0.0, 1.0), loadings))
    for name, pool, keywords in [
        ("ability", scale, {}),
        ("with balance and exposure", scale, {"balance": "content", "exposure": 0.2}),
        ("share, 10 factors", replace(scale, provenance=provenance), {}),
    ]:
        starts, steps = [], []
        for _ in range(21):
            began = time.process_time()
            (test := ogive.AdaptiveTest(pool, 50, **keywords)).next_item()
            starts.append(time.process_time() - began)
            while not test.done:
                began = time.process_time()
                test.answer(int(rng.random() < 0.6)), test.next_item(), test.theta, test.se
                steps.append(time.process_time() - began)
        row = {"test": name, "first start, s": starts[0], "later, ms": 1000 * np.median(starts)}
        step, slowest = 1000 * np.percentile(steps[50:], [50, 99])
        yield row | {"step, ms": step, "99th percentile": slowest}


def simulation():
    theta = np.random.default_rng(3).normal(size=max(PERSONS.values()))
    for model, guess in {"2PL": 0.0, "3PL": 0.2}.items():
        items = two_pl_items(1000)
        scale = ogive.Scale.from_table(items.assign(guess=guess) if guess else items)
        ogive.adapt(scale, theta=theta[:2], length=LENGTH)
        seconds, result = timed(ogive.adapt, scale, theta=theta, length=LENGTH, seed=1)
        ours, found = seconds / len(theta), {"ogive": (seconds, result.persons["theta"])}
        with tempfile.TemporaryDirectory() as folder:
            scale.to_table("catsim").to_csv(Path(folder, "items.csv"), index=False)
            np.savetxt(Path(folder, "theta.txt"), theta)
            for peer in ("mirt", "catsim"):
                run = run_peer("adapt.py", folder, peer, PERSONS[peer], LENGTH)
                if "failed" in run:
                    yield {"model": model, "program": peer, "note": run["failed"]}
                else:
                    found[peer] = run["seconds"], run["theta"]
        for program, (seconds, estimates) in found.items():
            count = len(estimates)
            rmse = float(np.sqrt(np.mean(np.square(estimates - theta[:count]))))
            row = {"model": model, "program": program, "persons": count, "RMSE": rmse}
            yield row | {"µs a person": 1e6 * seconds / count, "ratio": seconds / count / ours}


PARTS = {
    "assembly": ("Four forms of 60 from 2,000 items", assembly),
    "live": ("A live test of 50 from 10,000 items", live),
    "simulation": (f"Simulated tests of {LENGTH} from 1,000 items", simulation),
}


def main():
    os.environ.update(RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with threadpool_limits(1):
        for name in sys.argv[1:] or PARTS:
            title, rows = PARTS[name]
            print_table(title, [*rows()])


if __name__ == "__main__":
    main()
