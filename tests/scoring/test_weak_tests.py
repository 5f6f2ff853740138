"""Precision where the slopes were estimated from few people, against the simulated truth."""

import numpy as np
import pytest
from helpers import binary_responses

import ogive


def sitting(persons, slope, seed):
    theta = np.random.default_rng([seed, 1]).normal(size=persons)
    slopes, difficulties = np.full(40, slope), np.linspace(-2, 2, 40)
    return ogive.fit(binary_responses(persons, slopes, difficulties, seed=seed, theta=theta)), theta


@pytest.mark.filterwarnings("ignore:θ and the sum score disagree")
@pytest.mark.parametrize(("persons", "slope"), [(150, 0.0), (60, 0.3), (40, 0.6), (60, 1.2)])
def test_reliability_and_errors_are_the_truth_on_average(persons, slope):
    found = []
    for seed in range(20):
        fit, theta = sitting(persons, slope, seed)
        scores = ogive.score(fit)
        true = np.corrcoef(scores["theta"], theta)[0, 1] ** 2
        # A fit's metric is that of its own sample.
        missed = scores["theta"] - (theta - theta.mean()) / theta.std()
        covered = (missed.abs() < 1.96 * scores["se"]).mean()
        found.append((ogive.reliability(fit)["reliability"][0] - true, covered))
    excess, coverage = np.mean(found, axis=0)
    assert abs(excess) < 0.05 and 0.91 < coverage < 0.98


@pytest.mark.filterwarnings("ignore:θ and the sum score disagree")
@pytest.mark.parametrize("slope", [0.0, 0.3])
def test_heavy_weights_add_no_reliability(slope):
    gaps = []
    for seed in range(12):
        plain, theta = sitting(200, slope, seed)
        weights = np.random.default_rng([seed, 2]).lognormal(0, 0.8, 200)
        fit = ogive.fit(plain.data.to_frame().assign(w=weights), weight="w")
        true = np.corrcoef(ogive.score(fit)["theta"], theta)[0, 1] ** 2
        gaps.append(ogive.reliability(fit)["reliability"][0] - true)
    assert abs(np.mean(gaps)) < 0.05


@pytest.mark.parametrize("rule", ["sum-score", "eap"])
def test_decision_accuracy_is_the_truth_on_average(rule):
    gaps = []
    for seed in range(6):
        fit, theta = sitting(60, 0.4, seed)
        graded = ogive.grade(fit, cuts={"pass": 0.0}, on="theta", rule=rule)
        right = (graded.persons["level"] == "pass") == (theta > 0)
        gaps.append(graded.decisions["accuracy"][0] - right.mean())
    assert abs(np.mean(gaps)) < 0.05


def test_a_saved_scale_stays_honest_on_any_metric(tmp_path):
    fit, _ = sitting(60, 0.3, 0)
    fit.scale.rescaled(100, 500).save(tmp_path / "scale.json")
    answers, scale = fit.data.to_frame(), ogive.load(tmp_path / "scale.json")
    stated, naive = (
        ogive.reliability(s, answers).iloc[0] for s in (scale, ogive.Scale(fit.scale.entries))
    )
    assert stated["reliability"] == pytest.approx(
        ogive.reliability(fit)["reliability"][0], abs=1e-3
    )
    assert stated["reliability"] < naive["reliability"] - 0.1
    errors = ogive.score(scale, answers)["se"]
    assert errors.tolist() == pytest.approx((100 * ogive.score(fit)["se"]).tolist(), rel=1e-3)
    assert stated["se"] == pytest.approx((errors**2).mean() ** 0.5, rel=0.01)


def test_an_ordinary_sample_is_left_as_it_is():
    assert sitting(500, 1.2, 0)[0].scale.provenance.fidelity == 1
