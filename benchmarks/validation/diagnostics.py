"""Error rates and power of the diagnostics: python -m benchmarks.validation.diagnostics [PART ...]

The parts are bootstrap, dif, others and long. All data are simulated, and all fits are by plain
maximum likelihood.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import ogive
from benchmarks.harness import print_table
from benchmarks.workloads import paired_blocks, two_pl_items
from ogive.simulation.papers.truths import guessing_scale

plain_fit = partial(ogive.fit, prior=None)


def percent(flags):
    return f"{100 * np.mean(flags):.1f}"


def bootstrap(datasets=40):
    truth, rows = guessing_scale(), []
    guessed = (truth.items["guessers"] >= 0.15).to_numpy()
    for model in ("4PGL", "2PL"):
        fits = (plain_fit(ogive.simulate(truth, 5000, seed=k), model) for k in range(datasets))
        tables = pd.concat(ogive.item_fit(f, bootstrap=199, seed=k) for k, f in enumerate(fits))
        own = tables[np.tile(guessed, datasets)]
        for name, table in (("all 30", tables), ("the 10 with g ≥ 0.15", own)):
            rows.append(
                {
                    "model": model,
                    "items": name,
                    "bootstrap": percent(table["flag"]),
                    "RMSD > 0.05": percent(table["rmsd"] > 0.05),
                    "S-X²": percent(table["s_x2_p"] < 0.05),
                }
            )
    print_table(f"% of items flagged: the paper's design, N = 5,000, {datasets} datasets", rows)


def with_dif(items, changes, count, sizes, seed, booklets=None):
    """The last group has `changes` in `count` items; it is 0.8 weaker and 1.2 times as spread."""
    names = [f"g{k}" for k in range(len(sizes))]
    groups = pd.DataFrame({"group": names, "mean": np.linspace(0, -0.8, len(sizes))})
    groups["sd"] = np.linspace(1, 1.2, len(sizes))
    own = items.sample(count, random_state=seed).assign(group=names[-1])
    for parameter, change in changes.items():
        steps = [c for c in own if c.startswith("step")] if parameter == "difficulty" else []
        own[[parameter, *steps]] += change
    scale = ogive.Scale.from_table(pd.concat([items, own]), groups=groups)
    data = ogive.simulate(scale, dict(zip(names, sizes, strict=True)), booklets=booklets, seed=seed)
    return data, {(item, names[-1]) for item in own["item"]}


def dif(datasets=100):
    two = two_pl_items(20)
    three = two.assign(guess=0.15, slope=two["slope"] * 1.3)
    stepped = two.assign(step1=two["difficulty"] - 0.4, step2=two["difficulty"] + 0.4)
    sixty, pair, shift = two_pl_items(60), (1000, 1000), {"difficulty": 0.5}
    cases = {
        "no DIF": ("2PL", two, {}, 0, pair),
        "no DIF, 100 a group": ("2PL", two, {}, 0, (100, 100)),
        "no DIF, 3PL": ("3PL", three, {}, 0, pair),
        "no DIF, weights": ("2PL", two, {}, 0, pair),
        "2 items harder by 0.5": ("2PL", two, shift, 2, pair),
        "6 items harder by 0.5": ("2PL", two, shift, 6, pair),
        "6 items harder by 0.5, 20,000 a group": ("2PL", two, shift, 6, (20_000, 20_000)),
        "8 items harder by 0.5": ("2PL", two, shift, 8, pair),
        "8 items harder by 1": ("2PL", two, {"difficulty": 1.0}, 8, pair),
        "4 slopes higher by 0.8": ("2PL", two, {"slope": 0.8}, 4, pair),
        "4 items harder by 0.5, 3PL": ("3PL", three, shift, 4, pair),
        "4 guesses higher by 0.2, 5,000 a group": ("3PL", three, {"guess": 0.2}, 4, (5000, 5000)),
        "4 items harder by 0.5, GPCM": ("GPCM", stepped, shift, 4, pair),
        "12 of 60 harder by 0.5, booklets, 5 groups": ("2PL", sixty, shift, 12, (2000,) * 5),
    }
    rows = []
    for name, (model, *design) in cases.items():
        tables = []
        for seed in range(datasets):
            booklets = paired_blocks(sixty, 6, (1,)) if "booklets" in name else None
            data, biased = with_dif(*design, seed, booklets)
            if "weights" in name:
                data = replace(data, weights=np.random.default_rng(seed).lognormal(0, 0.8, 2000))
            table = ogive.dif(plain_fit(data, model)).table
            pairs = zip(table["item"], table["group"], strict=True)
            tables.append(table.assign(seed=seed, biased=[pair in biased for pair in pairs]))
        table = pd.concat(tables)
        false = (~table["biased"] & table["flag"]).groupby(table["seed"]).sum()
        found, kinds = table[table["biased"]], [c for c in table if c.endswith("_p")]
        row = {
            "case": name,
            "fair items with p < 0.05": percent(table.loc[~table["biased"], "p"] < 0.05),
            "false discovery rate": percent(false / table.groupby("seed")["flag"].sum().clip(1)),
        }
        if len(found):
            row["DIF found"] = percent(found["flag"])
            row["p < 0.05 by parameter"] = " / ".join(percent(found[c] < 0.05) for c in kinds)
        rows.append(row)
    print_table(f"DIF in %, {datasets} datasets a row", rows)


def others(datasets=100):
    items, rows = two_pl_items(30), []
    scale = ogive.Scale.from_table(items)
    for name, booklets in (("complete", None), ("booklets", paired_blocks(items, 3, (1,)))):
        data = [ogive.simulate(scale, 2000, booklets=booklets, seed=k) for k in range(datasets)]
        fits = [plain_fit(one) for one in data]
        persons = pd.concat(map(ogive.person_fit, fits))
        rows.append(
            {
                "design": name,
                "S-X² p < 0.05": percent([ogive.item_fit(f)["s_x2_p"] < 0.05 for f in fits]),
                "lz* p < 0.05": percent(persons["flag"]),
                "lz < −1.645": percent(persons["lz"] < -1.645),
            }
        )
    print_table(f"False alarms in %: 2PL, 2,000 × 30, {datasets} datasets", rows)


def long():
    rows = []
    for persons, count in ((500, 30), (500, 500), (500, 20_000), (2000, 500), (5000, 5000)):
        data = ogive.simulate(ogive.Scale.from_table(two_pl_items(count)), persons, seed=1)
        rmsd = ogive.item_fit(plain_fit(data))["rmsd"]
        rows.append({"persons": persons, "items": count, "median RMSD": rmsd.median()})
    print_table("RMSD under the true 2PL", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bootstrap, dif, others, long)}
    for name in sys.argv[1:] or parts:
        parts[name]()
