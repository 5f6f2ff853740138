"""The bands and parts on candidates' pages, against exact distributions of simulated tests."""

import re
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ogive
from ogive.scale.entries import Passage


def items_of(length, guess, seed=0):
    rng = np.random.default_rng(seed)
    slope, difficulty = 1.3 * rng.lognormal(0, 0.25, length), rng.normal(-0.2, 0.9, length)
    names = [f"Q{k}" for k in range(length)]
    return pd.DataFrame({"item": names, "slope": slope, "difficulty": difficulty, "guess": guess})


def chances(items, theta):
    slope, difficulty, guess = items[["slope", "difficulty", "guess"]].to_numpy().T
    return guess + (1 - guess) * expit(slope * (np.reshape(theta, (-1, 1)) - difficulty))


def sitting(items, theta, seed=1):
    right = chances(items, theta)
    drawn = np.random.default_rng(seed).random(right.shape) < right
    return pd.DataFrame(drawn.astype(int), columns=[*items["item"]])


def every_sum(items):
    easiest_first = [*items.sort_values("difficulty")["item"]]
    return pd.DataFrame(np.tri(len(items) + 1, len(items), -1, int), columns=easiest_first)


@pytest.mark.parametrize("guess", [0.0, 0.25])
@pytest.mark.parametrize("length", [10, 16, 25, 48, 100])
def test_bands_hold_at_every_ability_and_rise_with_the_score(length, guess):
    items, theta = items_of(length, guess, length), np.linspace(-8, 8, 641)
    bands = ogive.grade(items, every_sum(items), 0).bands
    right = chances(items, theta)
    sums = np.array([reduce(np.convolve, np.c_[1 - row, row]) for row in right])
    reportable = theta.clip(bands["floor"][0], bands["ceiling"][0])
    for metric, true in ("sum_score", right.sum(axis=1)), ("theta", reportable):
        low, high = bands[[f"{metric}_low", f"{metric}_high"]].to_numpy().T
        held = (sums * ((low <= true[:, None]) & (true[:, None] <= high))).sum(axis=1)
        assert held.min() >= 0.87
        assert np.average(held, weights=np.exp(-(theta**2) / 2)) <= 0.93
        assert (np.diff([low, high]) >= 0).all()
    assert bands["sum_score_low"].min() == 0 and bands["sum_score_high"].max() == length


@pytest.mark.parametrize("rule", ["eap", "ml"])
def test_the_band_of_an_estimate_holds_too(rule):
    items, theta = items_of(30, 0.2), np.repeat([-6.0, -2.5, -1.0, 0.0, 1.0, 2.5], 4000)
    bands = ogive.grade(items, sitting(items, theta), 0, rule=rule).bands
    true = theta.clip(bands["floor"][0], bands["ceiling"][0])
    held = ((bands["theta_low"] <= true) & (true <= bands["theta_high"])).groupby(theta).mean()
    assert held.min() >= 0.87 and held[[-1.0, 0.0, 1.0]].mean() <= 0.93


def test_bands_allow_for_passages():
    items, theta = items_of(40, 0.0), np.repeat([-1.5, 0.0, 1.5], 3000)
    scale = ogive.Scale.from_table(items)
    entries = (i._replace(passage=Passage(str(k // 10), 0.64)) for k, i in enumerate(scale.entries))
    effects = np.random.default_rng(3).normal(0, 0.8, (4, len(theta)))
    parts = [sitting(items[10 * k :][:10], theta + effects[k], seed=k) for k in range(4)]
    bands = ogive.grade(replace(scale, entries=tuple(entries)), pd.concat(parts, axis=1), 0).bands
    held = ((bands["theta_low"] <= theta) & (theta <= bands["theta_high"])).groupby(theta).mean()
    assert held.between(0.87, 0.93).all()


def test_a_page_near_chance_stays_under_one_that_passed(tmp_path):
    items = items_of(48, 0.25)
    cuts = {"pass": 26, "merit": 39}
    graded = ogive.grade(items, every_sum(items), cuts, on="sum-score", reporting=(500, 100))
    pages = [path.read_text("utf-8") for path in ogive.candidate_pages(graded, tmp_path)]
    said = [re.search(r"probably lies (.*)\.", page)[1] for page in pages]
    ends = np.array([np.take(re.findall(r"-?\d+", words), [0, -1]) for words in said], float)
    lowest, highest = graded.persons["scaled"].round().agg(["min", "max"])
    assert (np.diff(ends, axis=0) >= 0).all() and (ends.min(), ends.max()) == (lowest, highest)
    assert ends[14, 1] < graded.cuts["scaled"][0] < ends[37, 0]
    assert "lower still" in pages[14] and "result stands" not in pages[14]
    assert "crosses the line for pass. The result stands" in pages[25]


def test_parts_agree_with_their_points_and_are_judged_only_where_that_can_be_told(tmp_path):
    items = items_of(48, 0.2).assign(content=["x", "y", "z"] * 16)
    items.loc[items["content"] == "z", "difficulty"] += 1.0
    data = sitting(items, np.random.default_rng(2).normal(size=200))
    data.iloc[0] = np.tile([1, 0, 1], 16)
    graded = ogive.grade(items, data, 0, subscores="content", reporting=(500, 100))
    pages = [path.read_text("utf-8") for path in ogive.candidate_pages(graded, tmp_path)]
    for page, row in zip(pages, data.to_numpy(), strict=True):
        drawn = np.array(re.findall(r'"dot" style="left: (\S+)%', page)[1:], float)
        assert drawn == pytest.approx(100 * row.reshape(16, 3).mean(axis=0), abs=0.01)
    assert "Stronger than your test as a whole: x, z." in pages[0]
    assert "Weaker than your test as a whole: y." in pages[0]
    # Everyone else has one ability, and z is merely harder.
    assert np.mean(["No part can be told" in page for page in pages[1:]]) > 0.88
