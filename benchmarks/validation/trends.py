"""How often a trend's 95% interval holds the truth: python -m benchmarks.validation.trends [RUNS].

Two simulated cycles of 1,000 people take 40 items of a 2PL. The second is 0.2 abler, and its
anchors have drifted at random, one by one and with their passages.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import ogive
from benchmarks.harness import print_table
from ogive.errors import MismatchWarning

PEOPLE, ITEMS, GAIN = 1000, 40, 0.2
# Anchors, anchors in a passage, and the SDs of the drift in difficulty by item and by passage.
CONDITIONS = [
    (10, 1, 0, 0),
    (10, 1, 0.2, 0),
    (30, 1, 0.2, 0),
    (15, 1, 0.35, 0),
    (10, 5, 0.1, 0.15),
    (12, 3, 0.1, 0.15),
    (30, 5, 0.1, 0.15),
]


def cycles(rng, anchors, size, by_item, by_passage):
    count = 2 * ITEMS - anchors
    slope, difficulty = rng.lognormal(0.1, 0.25, count), rng.normal(0, 1, count)
    names, passage = np.array([f"i{k}" for k in range(count)]), np.arange(count) // size
    drift = rng.normal(0, by_item, count) + rng.normal(0, by_passage, count)[passage]
    sheet = pd.DataFrame({"item": names} | ({"passage": passage} if size > 1 else {}))
    for later, given in enumerate([np.r_[:ITEMS], np.r_[:anchors, ITEMS:count]]):
        logits = slope * (rng.normal(later * GAIN, 1, (PEOPLE, 1)) - difficulty - later * drift)
        answers = pd.DataFrame((rng.logistic(size=logits.shape) < logits) * 1, columns=names)
        yield answers.iloc[:, given].assign(cycle=later), sheet.iloc[given]


def trends(old, new, old_sheet, new_sheet):
    """Each as a user would get it, without naming a linking error."""

    def values(model, data):
        return ogive.plausible_values(model, data, seed=1, covariates="none").values

    first = ogive.fit(old, items=old_sheet, passages=None)
    before = values(first, None).assign(cycle=0)
    for way, scale in {
        "link": ogive.link(first, ogive.fit(new, items=new_sheet, passages=None)).scale,
        "anchored fit": ogive.fit(new, items=new_sheet, anchors=first, passages=None).scale,
    }.items():
        stacked = pd.concat([before, values(scale, new).assign(cycle=1)])
        yield way, ogive.estimate(stacked, by="cycle")
    sheet = pd.concat([old_sheet, new_sheet]).drop_duplicates()
    joint = ogive.fit(pd.concat([old, new]), items=sheet, group="cycle", passages=None)
    drawn = ogive.plausible_values(joint, seed=1, covariates="none")
    yield "joint fit", ogive.estimate(drawn, by="cycle")


def rows(runs):
    for condition in CONDITIONS:
        rng, found = np.random.default_rng(1), []
        for _ in range(runs):
            (old, old_sheet), (new, new_sheet) = cycles(rng, *condition)
            for way, estimates in trends(old, new, old_sheet, new_sheet):
                trend = estimates.differences.iloc[0]
                found.append((way, trend["lower"] < GAIN < trend["upper"]))
        covered = pd.DataFrame(found).groupby(0, sort=False)[1].mean()
        names = ("anchors", "in a passage", "item drift", "passage drift")
        yield dict(zip(names, condition, strict=True)) | covered.map("{:.1%}".format).to_dict()


if __name__ == "__main__":
    warnings.simplefilter("ignore", MismatchWarning)
    print_table("Coverage", [*rows(int(sys.argv[1]) if sys.argv[1:] else 400)])
