"""Precision with passages, against simulated truths: python -m benchmarks.validation.passages.

It also compares the guessing models on the real PIRLS 2011 booklet, with and without passages.
"""

import warnings

import numpy as np
import pandas as pd

import ogive
from benchmarks.harness import REAL_DATA, print_table

# Passages × items in each, and persons with the number of samples.
TESTS = ((2, 12), (4, 10), (10, 6), (30, 4))
SAMPLES = {200: 60, 2_000: 12, 20_000: 3}
CUT = 0.3


def sample(rng, persons, passages, size, variances):
    """Simulated 2PL answers, their item sheet and the abilities, made without ogive."""
    owners, theta = np.arange(passages).repeat(size), rng.normal(size=persons)
    effects = rng.normal(size=(persons, passages)) * np.sqrt(rng.uniform(*variances, passages))
    distances = theta[:, None] + effects[:, owners] - rng.normal(0, 0.9, len(owners))
    right = rng.logistic(size=distances.shape) < rng.uniform(0.8, 1.8, len(owners)) * distances
    sheet = pd.DataFrame({"item": [f"i{k}" for k in range(len(owners))], "passage": owners + 1})
    return pd.DataFrame(right.astype(int), columns=sheet["item"].tolist()), sheet, theta


def measures(frame, sheet, theta, passages):
    fit = ogive.fit(frame, items=sheet, passages=passages)
    scores, graded = ogive.score(fit), ogive.grade(fit, cuts={"pass": CUT}, on="theta")
    errors, passed = scores["theta"] - theta, graded.persons["level"] == "pass"
    true_reliability = np.corrcoef(scores["theta"], theta)[0, 1] ** 2
    return {
        "coverage, %": 100 * (errors.abs() < 1.96 * scores["se"]).mean(),
        "reliability − true": ogive.reliability(fit)["reliability"][0] - true_reliability,
        "accuracy − true": graded.decisions["accuracy"][0] - (passed == (theta >= CUT)).mean(),
        "RMSE": (errors**2).mean() ** 0.5,
    }


def study(variances, tests):
    rng = np.random.default_rng(29)
    for passages, size in tests:
        for persons, count in SAMPLES.items():
            samples = [sample(rng, persons, passages, size, variances) for _ in range(count)]
            default, without = (
                pd.DataFrame([measures(*each, asked) for each in samples]).mean()
                for asked in ("auto", None)
            )
            cells = {name: f"{default[name]:.3f} ({without[name]:.3f})" for name in default.index}
            yield {"passages": f"{passages} × {size}", "persons": persons, **cells}


def pirls():
    folder = REAL_DATA / "pirls2011"
    data = ogive.read(
        folder / "responses.csv", items=folder / "items.csv", omitted=9, group="country"
    )
    tables = {
        name: ogive.compare(data, options=4, passages=asked).table.set_index("model")
        for name, asked in (("without", None), ("with", "auto"))
    }
    for model in tables["with"].index:
        yield {"model": model} | {
            f"{criterion.upper()} {name}": table.loc[model, criterion]
            for criterion in ("aic", "bic")
            for name, table in tables.items()
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table("Variances from 0.2 to 1: default (passages=None)", [*study((0.2, 1.0), TESTS)])
    print_table("No effects: default (passages=None)", [*study((0.0, 0.0), TESTS[:2])])
    if REAL_DATA.is_dir():
        print_table("PIRLS 2011, booklet 13", [*pirls()])
