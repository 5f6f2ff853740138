"""The figures of docs/scoring.md and docs/linking.md: python -m benchmarks.validation.scoring."""

import numpy as np
import pandas as pd

import ogive
from benchmarks.harness import REAL_DATA, print_table
from benchmarks.workloads import two_pl_items
from ogive.linking.link import METHODS
from ogive.scale import Group, Scale

GROUPS, GROUP_SIZE = 2000, 200
LINKS, LINKED_PERSONS, ANCHORS = 400, 2000, 20
UNIT, ORIGIN = 1.2, 0.4


def timss():
    folder = REAL_DATA / "timss2011"
    data = ogive.read(folder / "responses.csv", items=folder / "items.csv", weight="TOTWGT")
    published = data.persons.filter(like="ASMMAT").astype(float)
    between = published.corr().to_numpy()[np.triu_indices(5, 1)]
    yield {"scores": "IEA's other plausible values", "with each": _span(between)}
    for model in ("2PL", "3PL"):
        theta = ogive.score(ogive.fit(data, model))["theta"]
        yield {
            "scores": f"EAP, {model}",
            "with each": _span(published.corrwith(theta)),
            "with their mean": f"{published.mean(axis=1).corr(theta):.3f}",
        }


def _span(values):
    return f"{min(values):.3f} to {max(values):.3f}"


def group_means():
    """Groups that the Scale never saw, whose true means are known."""
    truth = np.linspace(-1.0, 1.0, GROUPS)
    groups = tuple(Group(str(k), mean, 0.9, 1) for k, mean in enumerate(truth))
    for length in (5, 20):
        scale = Scale.from_table(two_pl_items(length))
        data = ogive.simulate(Scale(scale.entries, groups), GROUPS * GROUP_SIZE, seed=length)
        means = ogive.plausible_values(scale, data, seed=1).means
        eap = ogive.score(scale, data).groupby("group")["theta"]
        covered = (means["lower"] < truth) & (truth < means["upper"])
        yield {
            "items": length,
            "95% intervals cover, %": 100 * covered.mean(),
            "slope on the true means": np.polyfit(truth, means["mean"], 1)[0],
            "SD (true 0.9)": means["sd"].mean(),
            "slope, from EAP": np.polyfit(truth, eap.mean(), 1)[0],
            "SD, from EAP": eap.std().mean(),
        }


def calibrations(seed, shift):
    """Two separate fits of the same anchors. In the second, one anchor is `shift` harder."""
    items = two_pl_items(ANCHORS)
    moved = items.assign(difficulty=items["difficulty"] + shift * (items.index == seed % ANCHORS))
    standard = np.random.default_rng(seed).normal(size=(2, LINKED_PERSONS))
    standard = (standard - standard.mean(1, keepdims=True)) / standard.std(1, keepdims=True)
    thetas = standard[0], ORIGIN + UNIT * standard[1]
    return [
        ogive.fit(ogive.simulate(table, theta=theta, seed=LINKS * (k + 1) + seed)).scale
        for k, (table, theta) in enumerate(zip((items, moved), thetas, strict=True))
    ]


def links(pairs):
    for method in METHODS:
        found = pd.concat(ogive.link(*pair, method=method).constants for pair in pairs)
        errors = found["origin"] - ORIGIN
        yield {
            "method": method,
            "mean unit": f"{found['unit'].mean():.3f}",
            "mean origin": f"{found['origin'].mean():.3f}",
            "RMSE of origin": f"{np.sqrt(np.mean(errors**2)):.3f}",
            "RMS link_error": f"{np.sqrt(np.mean(found['link_error'] ** 2)):.3f}",
        }


def drift(pairs, shift):
    flags = np.array([ogive.link(*pair).anchors["drifting"] for pair in pairs])
    moved = (np.arange(ANCHORS) == np.arange(LINKS)[:, None] % ANCHORS) & (shift > 0)
    row = {"shift of one anchor": shift, "sound anchors flagged, %": 100 * flags[~moved].mean()}
    return row | ({"that anchor flagged, %": 100 * flags[moved].mean()} if shift else {})


def main():
    if REAL_DATA.is_dir():
        print_table("timss2011: correlations with IEA's five plausible values", [*timss()])
    print_table(f"Plausible values: {GROUPS:,} groups of {GROUP_SIZE}", [*group_means()])
    pairs = {shift: [calibrations(seed, shift) for seed in range(LINKS)] for shift in (0, 0.3, 0.6)}
    print_table(f"{LINKS} links (unit {UNIT}, origin {ORIGIN})", [*links(pairs[0])])
    print_table("Drift", [drift(own, shift) for shift, own in pairs.items()])


if __name__ == "__main__":
    main()
