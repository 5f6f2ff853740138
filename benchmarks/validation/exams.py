"""Grading and a growing bank against the simulated truth: python -m benchmarks.validation.exams.

Arguments: the parts to run (decisions, bands, keys, sittings), and the number of runs of the last.
"""

import sys
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import ogive
from benchmarks.harness import print_table

LENGTH, ANCHORS, SITTINGS, LEAKS, LEAK = 100, 30, 10, 3, 0.8
CUTS = {"pass": -0.7, "merit": 0.3, "distinction": 1.2}


def draw_items(rng, count, guess, mean=0.0, first=0):
    slope, difficulty = 1.2 * rng.lognormal(0, 0.25, count), rng.normal(mean - 0.4, 1.0, count)
    names = pd.Index([f"Q{k}" for k in range(first, first + count)], name="item")
    return pd.DataFrame({"slope": slope, "difficulty": difficulty, "guess": guess}, names)


def chances(items, theta):
    slope, difficulty, guess = items[["slope", "difficulty", "guess"]].to_numpy().T
    return guess + (1 - guess) * expit(slope * (np.reshape(theta, (-1, 1)) - difficulty))


def answers(rng, items, theta):
    right = chances(items, theta)
    return pd.DataFrame((rng.random(right.shape) < right).astype(np.int8), columns=[*items.index])


def as_scale(items):
    return ogive.Scale.from_table(items.reset_index())


def decisions(people=100_000):
    """What `grade` says from one sitting, less what two sittings of the same people show."""
    rng, gaps = np.random.default_rng(1), []
    cohorts = {"normal": rng.normal(0.3, 1.1, people), "skewed": 2.4 - rng.gamma(6, 0.4, people)}
    for length, guess, cohort in product((30, 100), (0.0, 0.2), cohorts):
        items, theta = draw_items(rng, length, guess), cohorts[cohort]
        sittings = [ogive.read(answers(rng, items, theta)) for _ in "12"]
        for rule, cuts in product(("sum-score", "eap", "wle"), ({"pass": -0.7}, CUTS)):
            first, second = (ogive.grade(as_scale(items), s, cuts, rule=rule) for s in sittings)
            one, other = (graded.persons["level"].cat.codes for graded in (first, second))
            accuracy = (one == np.searchsorted([*cuts.values()], theta)).mean()
            gap = first.accuracy - accuracy, first.consistency - (one == other).mean()
            gaps.append((cohort, rule, *np.abs(gap)))
    table = pd.DataFrame(gaps, columns=["cohort", "rule", "accuracy", "consistency"])
    largest = table.groupby(["cohort", "rule"], sort=False).max().reset_index()
    print_table("Largest gap to two sittings", largest.to_dict("records"))


def bands(tests=10):
    """How often the band of a candidate's page holds the true score, from exact distributions."""
    rng, theta, rows = np.random.default_rng(2), np.linspace(-8, 8, 801), []
    for length in 5, 10, 25, 48, 100:
        held = []
        for guess in (0.0, 0.25) * tests:
            items = draw_items(rng, length, guess).sort_values("difficulty")
            every_sum = pd.DataFrame(np.tri(length + 1, length, -1, int), columns=[*items.index])
            graded = ogive.grade(as_scale(items), every_sum, "80%", allow_mismatch=True)
            low, high = graded.bands[["sum_score_low", "sum_score_high"]].to_numpy().T
            right = chances(items, theta)
            sums = np.array([reduce(np.convolve, np.c_[1 - row, row]) for row in right])
            true = right.sum(axis=1, keepdims=True)
            held.append((sums * ((low <= true) & (true <= high))).sum(axis=1))
        means = np.average(held, axis=1, weights=np.exp(-(theta**2) / 2))
        figures = {"least": np.min(held), "mean": means.mean(), "highest mean": means.max()}
        rows.append({"items": length} | {k: f"{v:.1%}" for k, v in figures.items()})
    print_table("Coverage of 90% bands", rows)


def keys(tests=300, length=25):
    """One key of each test is wrong. Distractors differ in how many they attract."""
    rng, rows = np.random.default_rng(3), []
    for people, difficulty in product((25, 60, 150), (0.0, 1.0)):
        found, false_alarms, promised = [], [], []
        for _ in range(tests):
            items = draw_items(rng, length, 0.2, difficulty)
            right = answers(rng, items, rng.normal(size=people))
            lures = rng.dirichlet([2, 2, 2], length).cumsum(axis=1)[:, :2]
            wrong = 1 + (rng.random((people, length, 1)) > lures).sum(axis=2)
            chosen = pd.DataFrame(np.array([*"ABCD"])[wrong * (1 - right)], columns=right.columns)
            table = ogive.item_analysis(chosen, key="B" + "A" * (length - 1)).items
            found.append(table["suggested"][0] == "A")
            false_alarms.append(table["suggested"][1:].notna().mean())
            promised.append(table["checkable"].mean())
        figures = {"found": found, "said": promised, "right keys flagged": false_alarms}
        shares = {name: f"{np.mean(cells):.1%}" for name, cells in figures.items()}
        rows.append({"people": people, "test": "hard" if difficulty else "usual", **shares})
    print_table("Wrong keys", rows)


def ten_sittings(rng, people, guess):
    """Each sitting's items as they then worked, its answers and its abilities."""
    pool = draw_items(rng, LENGTH, guess)
    form = pool
    for number in range(SITTINGS):
        if number:
            reused = rng.choice(pool.index, ANCHORS, replace=False)
            pool.loc[reused[:LEAKS], "difficulty"] -= LEAK
            new = draw_items(rng, LENGTH - ANCHORS, guess, rng.normal(0, 0.25), len(pool))
            pool = pd.concat([pool, new])
            form = pool.loc[[*reused, *new.index]]
        theta = rng.normal(rng.normal(0, 0.3), rng.uniform(0.85, 1.15), people)
        yield form.copy(), answers(rng, form, theta), theta


def pass_rates(rng, people, model):
    """For each way to hold the first sitting's pass mark, its errors in the nine later ones."""
    forms, data, abilities = zip(*ten_sittings(rng, people, 0.2 * (model == "3PL")), strict=True)
    mark = round(chances(forms[0], CUTS["pass"]).sum())
    cut = brentq(lambda theta: chances(forms[0], theta).sum() - mark + 0.5, -6, 6)

    def with_mark(scale):
        return ogive.grade(scale, data[0], mark, on="sum-score").scale

    def rate(scale, own, cuts=None):
        return ogive.grade(scale, own, cuts, on="theta").shares["share"].iloc[1]

    def growing(bank, given_as):
        for own in data[1:]:
            bank = ogive.update(bank, given_as(own)).scale
            yield rate(bank, own)

    def statistics(own):
        return ogive.item_statistics(own).assign(type="MC" if model == "3PL" else "CR")

    def joint(sittings):
        stacked = pd.concat([own.assign(sitting=f"S{k}") for k, own in enumerate(sittings)])
        fit = ogive.fit(stacked, model, group="sitting", blank="not-administered")
        scale = ogive.grade(fit.scale, sittings[0], mark, on="sum-score").scale
        return [rate(scale, own) for own in sittings[1:]]

    # An item that has leaked gets a new name.
    told = [
        own.set_axis([f"{name}_{b + 9:.4f}" for name, b in form["difficulty"].items()], axis=1)
        for form, own in zip(forms, data, strict=True)
    ]
    rates = {
        "fixed raw mark": [(own.sum(axis=1) >= mark).mean() for own in data[1:]],
        "joint": joint(data),
        "joint, told the leaks": joint(told),
        "update": [*growing(with_mark(ogive.fit(data[0], model)), lambda own: own)],
        "update, p and r": [
            *growing(with_mark(ogive.calibrate_bank(statistics(data[0]))), statistics)
        ],
        "true items": [rate(as_scale(f), own, cut) for f, own in zip(forms, data, strict=True)][1:],
    }
    return 100 * pd.DataFrame(rates).sub([(theta >= cut).mean() for theta in abilities[1:]], axis=0)


def sittings(runs):
    rows = []
    for model, people in (("2PL", 150), ("2PL", 600), ("3PL", 300)):
        rng = np.random.default_rng(people)
        errors = pd.concat(pass_rates(rng, people, model) for _ in range(runs))
        cells = {k: f"{(e**2).mean() ** 0.5:.1f} ({e.mean():+.1f})" for k, e in errors.items()}
        rows.append({"model": model, "candidates": people, **cells})
    print_table("Error of the pass rate in points: root mean square (mean)", rows)


def main(arguments):
    runs = next((int(word) for word in arguments if word.isdecimal()), 20)
    parts = {
        "decisions": decisions,
        "bands": bands,
        "keys": keys,
        "sittings": lambda: sittings(runs),
    }
    for name in [word for word in arguments if word in parts] or parts:
        parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
