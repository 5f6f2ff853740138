"""Overall fit and precision: python -m benchmarks.validation.overall_fit [PART ...]

The parts are m2, dimensions, pairs and precision. All data are simulated.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import ogive
from benchmarks.harness import print_table
from ogive.diagnostics.overall.clusters import several_dimensions


def answers(rng, theta, items=20, slope=1.2, guess=0.0, points=1, shifts=0.0, spread=0.25):
    """`theta` has a column for each dimension, which takes an equal run of the items."""
    theta = np.reshape(theta, (len(theta), -1))
    ability = theta[:, np.arange(items) * theta.shape[1] // items]
    logits = slope * rng.lognormal(0, spread, items) * ability + rng.normal(0, 1, items) + shifts
    draws, steps = rng.random(logits.shape), np.arange(points) - (points - 1) / 2
    scores = sum(draws < guess + (1 - guess) * expit(logits - step) for step in steps)
    return pd.DataFrame(scores, dtype=float).add_prefix("q")


def in_booklets(table, blocks=5):
    """Each person keeps two neighbouring blocks."""
    block = np.arange(table.shape[1]) * blocks // table.shape[1]
    return table.where((block - np.arange(len(table))[:, None]) % blocks < 2)


def fit(table, model="2PL", **keywords):
    return ogive.fit(table, model, blank="not-administered", **keywords)


def in_groups(rng):
    group = np.arange(1500) % 3
    table = answers(rng, rng.normal(group / 2, 1 + group / 5), 15)
    return fit(table.assign(country=group), group="country")


def in_schools(rng, weighted=False):
    """Schools differ in ability, and in how well they taught each item."""
    school = np.arange(1500) // 25
    theta = rng.normal(0, 0.5, 60)[school] + rng.normal(0, 0.87, 1500)
    table = answers(rng, theta, shifts=rng.normal(0, 0.5, (60, 20))[school]).assign(school=school)
    if weighted:
        return fit(table.assign(weight=rng.lognormal(0, 0.4, 60)[school]), weight="weight")
    return fit(table)


def usual(rng, persons=1000, items=20, **shape):
    return answers(rng, rng.normal(size=persons), items, **shape)


def in_passages(rng, booklets=False):
    theta = rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 5)) * [0, 0.4, 0.6, 0.8, 1.0]
    table = answers(rng, theta)
    sheet = pd.DataFrame({"item": table.columns, "text": np.arange(20) // 4})
    return fit(in_booklets(table) if booklets else table, items=sheet, passages="text")


DESIGNS = {
    "1,000 × 20, no prior": lambda rng: fit(usual(rng), prior=None),
    "1,000 × 20": lambda rng: fit(usual(rng)),
    "200 × 20": lambda rng: fit(usual(rng, 200)),
    "60 × 20": lambda rng: fit(usual(rng, 60)),
    "booklets, 2,000 × 30": lambda rng: fit(in_booklets(usual(rng, 2000, 30))),
    "20% scattered gaps": lambda rng: fit(usual(rng, 600, 15).mask(rng.random((600, 15)) < 0.2)),
    "3 groups": in_groups,
    "weights": lambda rng: fit(
        usual(rng).assign(weight=rng.lognormal(0, 0.5, 1000)), weight="weight"
    ),
    "60 schools": in_schools,
    "60 schools, weights": lambda rng: in_schools(rng, weighted=True),
    "equal slopes": lambda rng: fit(usual(rng, spread=0), equal="slope"),
    "3PL, 2,000 × 20": lambda rng: fit(usual(rng, 2000, guess=0.2), "3PL", options=4),
    "5 passages": in_passages,
    "5 passages in booklets": lambda rng: in_passages(rng, booklets=True),
    "GRM, 4 scores": lambda rng: fit(usual(rng, 500, 12, points=3), "GRM"),
}


def m2(datasets=400):
    rows = []
    for design, (name, make) in enumerate(DESIGNS.items()):
        found = [ogive.model_fit(make(np.random.default_rng([design, k]))) for k in range(datasets)]
        rejected, ratio = np.mean([(f.p < 0.05, f.statistic / f.df) for f in found], axis=0)
        rows.append({"design": name, "rejected, %": 100 * rejected, "M2 / df": ratio})
    print_table(f"M2 under the true model, {datasets} datasets", rows)


def pairs(datasets=40):
    rows = []
    for name, make in DESIGNS.items():
        tables = (ogive.local_dependence(make(np.random.default_rng(k))) for k in range(datasets))
        rows.append(
            {"design": name, "any flag, %": 100 * np.mean([t["flag"].any() for t in tables])}
        )
    print_table(f"Q3 under the true model, {datasets} datasets", rows)


def traits(rng, persons, count, correlation):
    general, own = rng.normal(size=(persons, 1)), rng.normal(size=(persons, count))
    return correlation**0.5 * general + (1 - correlation) ** 0.5 * own


def dimensions(datasets=20):
    rows = []
    for persons, count, correlation, shape in (
        *((n, 1, 1.0, "") for n in (100, 1000)),
        (5000, 1, 1.0, "guessing"),
        (3000, 1, 1.0, "booklets"),
        *((n, k, r, "") for k in (2, 4) for n, r in ((300, 0.5), (1000, 0.0), (1000, 0.7))),
        (5000, 2, 0.97, ""),
        (3000, 2, 0.5, "booklets"),
    ):
        found = []
        for seed in range(datasets):
            rng, truth = np.random.default_rng(seed), np.arange(40) * count // 40
            theta = traits(rng, persons, count, correlation)
            table = answers(rng, theta, 40, guess=0.2 * (shape == "guessing"))
            order = rng.permutation(40)
            table, truth = table.iloc[:, order], truth[order]
            result = ogive.dimensions(
                own := fit(in_booklets(table) if shape == "booklets" else table)
            )
            labels = result.clusters["cluster"].to_numpy()
            agreement = ((labels[:, None] == labels) == (truth[:, None] == truth)).mean()
            found.append((result.n == count, agreement, bool(several_dimensions(own))))
        figures = zip(("n right", "pairs right", "fit warns"), np.mean(found, axis=0), strict=True)
        design = {"persons": persons, "dimensions": count, "r": correlation, "design": shape}
        rows.append(design | dict(figures))
    print_table(f"Dimensions of 40 items under the 2PL, {datasets} datasets", rows)


KINDS = {
    "no prior": lambda table: fit(table, prior=None),
    "1PL": lambda table: fit(table, "1PL"),
    "3PL": lambda table: fit(table, "3PL", options=4),
    "GRM": lambda table: fit(table, "GRM"),
    "booklets": lambda table: fit(in_booklets(table, 3)),
}


def precision(datasets=30):
    """The truth is the squared correlation of the scores with the true abilities."""
    rows = []
    sizes = ((40, 10), (40, 40), (60, 40), (150, 40), (500, 20))
    designs = [(*size, "2PL", slope, 0.25) for size in sizes for slope in (0, 0.3, 0.6, 1.2)]
    designs += [(*size, "2PL", 0.6, 0.7) for size in sizes[:3]]
    designs += [(60, 40, kind, slope, 0.25) for kind in KINDS for slope in (0, 0.3)]
    for persons, items, kind, slope, spread in designs:
        found = []
        for seed in range(datasets):
            rng = np.random.default_rng([seed, persons, items])
            theta = rng.normal(size=persons)
            table = answers(rng, theta, items, slope, points=1 + 2 * (kind == "GRM"), spread=spread)
            result = KINDS.get(kind, fit)(table)
            scores, stated = ogive.score(result), ogive.reliability(result)["reliability"][0]
            covered = (scores["theta"] - theta).abs() < 1.96 * scores["se"]
            found.append((np.corrcoef(scores["theta"], theta)[0, 1] ** 2, stated, covered.mean()))
        figures = zip(("true", "stated", "covered"), np.mean(found, axis=0), strict=True)
        design = {"size": f"{persons} × {items}", "fit": kind, "slope": slope, "log SD": spread}
        rows.append(design | dict(figures))
    print_table(f"Reliability, and the coverage of 95% intervals, {datasets} datasets", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (m2, dimensions, pairs, precision)}
    for name in sys.argv[1:] or parts:
        parts[name]()
