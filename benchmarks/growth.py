"""Time and memory at ten times the size, and on two threads: python -m benchmarks.growth."""

import tracemalloc
from functools import partial

import numpy as np

import ogive
from benchmarks.harness import print_table, warm_time
from benchmarks.workloads import WORKLOADS, countries, simulated, two_pl_items
from ogive.common.threads import thread_limit
from ogive.engine import scratch

# Persons, items and groups, before and after. Each has ten times the answers.
GROWTHS = {
    "persons": ((50_000, 40, 1), (500_000, 40, 1)),
    "items, short tests": ((50_000, 15, 1), (50_000, 150, 1)),
    "items, short to long": ((20_000, 60, 1), (20_000, 600, 1)),
    "items, long tests": ((2_000, 1_000, 1), (2_000, 10_000, 1)),
    "groups": ((40_000, 40, 8), (400_000, 40, 80)),
}


def costs(persons, items, groups):
    """For each verb: its seconds, and the peak of the memory that it takes."""
    populations = countries(groups) if groups > 1 else None
    work = simulated(ogive.Scale.from_table(two_pl_items(items), groups=populations), persons)
    frame, fit = work.frame, ogive.fit(work.data)
    for verb, call in {
        "read": lambda: ogive.read(frame, **work.keywords),
        "fit": lambda: ogive.fit(work.data),
        "score": lambda: ogive.score(fit.scale, work.data),
        "item_fit": lambda: ogive.item_fit(fit),
    }.items():
        seconds = warm_time(call, seconds=0.5)[0]
        # Small working memory is kept between calls, and would count for the larger size alone.
        scratch._spare.clear()
        tracemalloc.start()
        call()
        yield verb, seconds, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()


def growth():
    for name, (small, large) in GROWTHS.items():
        row = {"ten times the": name, "persons, items, groups": f"{small} to {large}"}
        for before, after in zip(list(costs(*small)), list(costs(*large)), strict=True):
            row[before[0]] = f"{after[1] / before[1]:.1f}, {after[2] / before[2]:.1f}"
        yield row


def same_people(persons=30_000):
    """One sample with partial credit and some DIF, cut into ever more groups."""
    items, rng = two_pl_items(40), np.random.default_rng(0)
    items["step1"], items["step2"] = items["difficulty"] - 0.4, items["difficulty"] + 0.4
    frame = simulated(ogive.Scale.from_table(items, groups=countries(3)), persons).frame
    country = frame.pop("group").factorize()[0]
    for k, name in enumerate(items["item"][:6]):
        frame[name] -= (frame[name] > 0) & (country == k % 3) & (rng.random(persons) < 0.4)
    frame = frame.assign(sex=rng.choice(["f", "m"], persons), ses=rng.normal(size=persons))
    for count in (3, 60, 300):
        groups = [f"g{k:03}" for k in country + 3 * rng.integers(count // 3, size=persons)]
        fit = ogive.fit(frame.assign(group=groups), "GPCM", group="group", pick="i*")
        calls = {
            "dif": partial(ogive.dif, fit),
            "plausible values": partial(ogive.plausible_values, fit, covariates="none"),
            "with covariates": partial(ogive.plausible_values, fit, covariates=["sex", "ses"]),
        }
        yield {"groups": count} | {name: warm_time(call)[0] for name, call in calls.items()}


def threads():
    frame, seconds = WORKLOADS["national"]().frame, {}
    for count in (1, 2):
        with thread_limit(count):
            seconds[count] = warm_time(lambda: ogive.fit(frame), seconds=4)[0]
    return [{"one, s": seconds[1], "two, s": seconds[2], "ratio": seconds[1] / seconds[2]}]


if __name__ == "__main__":
    print_table("Growth of time, and of peak memory", list(growth()))
    print_table("Seconds for the same 30,000 people", list(same_people()))
    print_table("Threads on 1,000,000 × 60", threads())
