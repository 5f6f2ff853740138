"""Every figure in a finding can be recomputed from the responses, or is called expected."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, binary_responses, needs_real_data
from scipy.stats import norm

import ogive
from ogive.scoring.direction import falls

FIGURE = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?!\w)")
FROM_THE_MODEL = re.compile("expected|estimated")


def halves(scores, item):
    """Percent right below and above the median of the other items, with ties kept together."""
    rest = scores.drop(columns=item).sum(axis=1)
    return 100 * scores[item].groupby((rest.rank() - 0.5) / len(rest) >= 0.5).mean()


def rmsd(fit, scores, item, group=None):
    theta, persons = np.linspace(-6, 6, 121), np.arange(len(scores))
    p, x = fit.scale.expected_scores(theta), scores.to_numpy()
    priors = np.array([norm.pdf(theta, g.mean, g.sd) for g in fit.scale.populations])
    priors = (priors / priors.sum(axis=1, keepdims=True))[fit.data.groups]
    if group:
        persons = persons[fit.data.groups == fit.scale.group_names.index(group)]
    posterior = (np.exp(x @ np.log(p) + (1 - x) @ np.log(1 - p)) * priors)[persons]
    posterior /= posterior.sum(axis=1, keepdims=True)
    k = scores.columns.get_loc(item)
    seen = x[persons, k] @ posterior / posterior.sum(axis=0)
    return np.sqrt((seen - p[k]) ** 2 @ priors[persons].mean(axis=0))


def checked(findings, recomputed):
    """The codes of the findings. One with a figure and no way to recompute it fails."""
    for finding in findings:
        groups = finding.groups or [None] * len(finding.items)
        for item, group, words in zip(finding.items, groups, finding.details, strict=False):
            if (figures := FIGURE.findall(words)) and not FROM_THE_MODEL.search(words):
                found = np.ravel(recomputed[finding.code](item, group))
                for text, value in zip(figures, found, strict=True):
                    last_digit = 10.0 ** -len(text.partition(".")[2])
                    assert float(text) == pytest.approx(value, abs=0.6 * last_digit), words
    return {finding.code for finding in findings}


def of_a_fit(fit, scores):
    return {
        "flat": lambda item, _: halves(scores, item),
        "misfit": lambda item, _: rmsd(fit, scores, item),
        "group-misfit": lambda item, group: rmsd(fit, scores, item, group),
    }


def test_the_findings_of_a_fit_with_planted_faults():
    rng, difficulty = np.random.default_rng(1), np.linspace(-1, 1, 20)
    theta, slopes = rng.normal(size=3000), [-1.0, 0.1, *[1.5] * 18]
    scores = binary_responses(3000, slopes, difficulty, seed=5, theta=theta)
    scores["i20"] = 1.0 * (rng.random(3000) < np.where(theta > 0.5, 0.95, 0.35 - 0.15 * theta))
    scores.loc[2000:, "i9"] = binary_responses(3000, 1.5, difficulty + 1.2, theta=theta)["i9"]
    fit = ogive.fit(scores, group=np.repeat(["East", "West", "Isles"], 1000))
    codes = checked(ogive.item_findings(fit), of_a_fit(fit, scores))
    assert codes == {"negative-slope", "flat", "misfit", "group-misfit"}
    assert "flat" in checked(
        ogive.item_findings(replace(fit, local_data=None)), of_a_fit(fit, scores) | {"flat": None}
    )


@pytest.mark.parametrize("persons", [40, 150, 600])
def test_a_weak_item_in_a_class(persons):
    scores = binary_responses(persons, [0.0] * 4 + [1.8] * 16, np.linspace(-1, 1, 20), seed=1)
    fit = ogive.fit(scores, prior=None)
    assert "flat" in checked(ogive.item_findings(fit), of_a_fit(fit, scores))


@needs_real_data
def test_sat12():
    answers = pd.read_csv(REAL_DATA / "sat12" / "responses.csv").filter(like="Item")
    sheet = pd.read_csv(REAL_DATA / "sat12" / "items.csv")
    fit, scores = ogive.fit(answers, items=sheet, omitted=8), 1.0 * (answers == [*sheet["key"]])
    found = [f for f in ogive.item_findings(fit) if f.code != "wrong-key"]
    assert "flat" in checked(found, of_a_fit(fit, scores))


def test_the_findings_of_an_update_and_of_adaptive_tests(updated, adapted):
    assert "drifting-anchor" in checked(updated.findings, {})
    seen = 100 * adapted.answers["item"].value_counts() / len(adapted.persons)
    assert checked(adapted.findings, {"overused": lambda item, _: seen[item]}) == {"overused"}


@pytest.mark.parametrize(("shift", "way"), [(0.7, "harder"), (-0.7, "easier")])
@pytest.mark.parametrize("as_statistics", [False, True])
def test_a_drifted_item_says_which_way(shift, way, as_statistics):
    difficulty = np.linspace(-1, 1, 12)
    bank = ogive.fit(binary_responses(2000, 1.3, difficulty))
    later = binary_responses(2000, 1.3, difficulty + shift * (np.arange(12) == 5), seed=1)
    statistics = ogive.item_statistics(later)
    update = ogive.update(bank, statistics, guess=0) if as_statistics else ogive.update(bank, later)
    (drift,) = (f for f in update.findings if f.code == "drifting-anchor")
    assert drift.items == ("i6",) and f"Now {way}: i6." in drift.advice
    now, then = map(float, FIGURE.findall(drift.details[0]))
    assert now == pytest.approx(100 * later["i6"].mean(), abs=1.5)
    assert then == pytest.approx(52, abs=3) and drift.details[0].startswith(way)


def test_the_findings_of_a_bank(responses):
    statistics = ogive.item_statistics(responses, form="booklet")
    statistics.loc[statistics["item"] == "A1", "rit"] = -0.1
    statistics.loc[statistics.index[statistics["item"] == "B2"][0], "p"] = 0.15
    given = statistics.set_index(["item", "form"])[["p", "rit"]]
    recomputed = dict.fromkeys(("negative-r", "below-guess"), lambda *key: given.loc[key])
    assert {*recomputed} < checked(ogive.calibrate_bank(statistics).findings, recomputed)


def test_the_likeliest_wrong_labels_come_first_and_noise_apart():
    slopes = [-0.1, -1.0, -0.15, -2.0, -0.2, *[1.5] * 55]
    fit = ogive.fit(binary_responses(80, slopes, np.zeros(60), seed=2), prior=None)
    clear, unclear = (f for f in fit.findings if f.code == "negative-slope")
    listed = ogive.mislabelled(fit)
    assert [*clear.items, *unclear.items] == list(listed["item"]) and "chance" in unclear.message
    assert {*clear.items} == {"i2", "i4"}
    assert unclear.details[0].endswith(f"{listed['probability'][2]:.2f}")


def test_a_rising_curve_is_no_wrong_key_whatever_its_slope():
    scale = ogive.fit(binary_responses(500, 1.2, np.linspace(-1, 1, 6)), "3PLRH").scale
    curves = []
    for values in [(-0.1, 0.9, -1.5), (-0.1, 0.9, 0.0)]:
        first = scale.entries[0]
        first = first._replace(values=(*values, *first.values[3:]))
        curves.append(replace(scale, entries=(first, *scale.entries[1:])))
    turning = first._replace(values=(-0.613, -1.345, 2.415, *first.values[3:]))
    assert abs(falls(replace(scale, entries=(turning, *scale.entries[1:])))[0]) < 2
    for each, rises in zip(curves, (True, False), strict=True):
        low, high = each.expected_scores(np.array([-1.0, 1.0]))[0]
        assert (high > low) == rises == (falls(each)[0] < 0)
        assert list(ogive.mislabelled(each)["item"]) == ([] if rises else ["i1"])
