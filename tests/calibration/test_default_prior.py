"""The default estimator against the truth, at the sizes that most users have."""

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, plain_fit, run_command
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import zscore

import ogive
from ogive.models.catalogue import MODEL_NAMES

NODES = np.linspace(-2, 2, 9)


def drawn(rng, persons, items, guess=0.0):
    slope, difficulty = rng.lognormal(0.2, 0.3, items), rng.normal(size=items)
    theta = zscore(rng.normal(size=persons))
    frame = binary_responses(persons, slope, difficulty, guess, seed=rng, theta=theta)
    return frame, theta, guess + (1 - guess) * expit(slope[:, None] * (NODES - difficulty[:, None]))


def own_distribution(fit, frame):
    """With the items as a bare table, which knows nothing of these people."""
    return plain_fit(frame, anchors=fit.items, keep_drifting=True).groups.loc[0, ["mean", "sd"]]


def test_a_small_3pl_is_nearer_the_truth_than_plain_ml_and_knows_its_reliability():
    rng, errors, excess = np.random.default_rng(0), [], []
    for _ in range(5):
        frame, theta, curves = drawn(rng, 150, 40, guess=0.2)
        fit, plain = ogive.fit(frame, "3PL"), plain_fit(frame, "3PL")
        errors.append([np.std(f.scale.expected_scores(NODES) - curves) for f in (fit, plain)])
        truth = np.corrcoef(ogive.score(fit)["theta"], theta)[0, 1] ** 2
        excess.append(ogive.reliability(fit)["reliability"][0] - truth)
    assert np.divide(*np.mean(errors, axis=0)) < 0.75
    assert abs(np.mean(excess)) < 0.02


def test_intervals_cover_the_abilities_of_a_few_people_on_very_many_items():
    rng, covered = np.random.default_rng(1), []
    for _ in range(8):
        frame, theta, _ = drawn(rng, 40, 1000)
        scores = ogive.score(ogive.fit(frame))
        covered.append(np.abs(scores["theta"] - theta) < 1.96 * scores["se"])
    assert 0.92 <= np.mean(covered) <= 0.97


def test_the_unit_holds_where_the_start_is_far_from_it():
    rng = np.random.default_rng(2)
    for _ in range(6):
        frame = binary_responses(40, rng.lognormal(0.8, 0.3, 1500), rng.normal(size=1500), seed=rng)
        assert ogive.score(ogive.fit(frame))["theta"].std(ddof=0) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("model", ["2PL", "3PL", "4PGL"])
@pytest.mark.parametrize("prior", ["auto", "weak", {"slope": ("normal", 2, 0.3)}], ids=str)
def test_no_prior_moves_the_scale(model, prior):
    frame = drawn(np.random.default_rng(2), 60, 300, guess=0.2 * (model != "2PL"))[0]
    fit = ogive.fit(frame, model, options=4, prior=prior)
    assert fit.converged
    assert_allclose(own_distribution(fit, frame).astype(float), [0, 1], atol=0.02)


def test_nor_does_it_with_a_curve_of_ones_own():
    frame = drawn(np.random.default_rng(2), 60, 100)[0]
    curve = ogive.Curve(
        "mine", lambda theta, a, b: expit(a * (theta - b)), {"a": (0, 5, 1), "b": (-6, 6, 0)}
    )
    fit = ogive.fit(frame, curve)
    assert_allclose(fit.groups[["mean", "sd"]], [[0, 1]], atol=1e-9)
    assert_allclose(ogive.fit(frame, anchors=fit).groups[["mean", "sd"]], [[0, 1]], atol=0.01)


def test_the_prior_fades_in_a_large_sample():
    frame = drawn(np.random.default_rng(3), 20_000, 20, guess=0.2)[0]
    fit, plain = ogive.fit(frame, "3PL"), plain_fit(frame, "3PL")
    errors = ogive.standard_errors(plain)
    for name in ("slope", "difficulty", "guess"):
        assert ((fit.items[name] - plain.items[name]).abs() / errors[f"{name}_se"]).max() < 0.2


@pytest.mark.parametrize("model", ["2PL", "3PL"])
def test_a_clearly_negative_slope_shows(model):
    slopes = np.append(-1.0, np.full(29, 1.3))
    frame = binary_responses(150, slopes, np.linspace(0, 1, 30), guess=0.15 * (model == "3PL"))
    fit = ogive.fit(frame, model)
    assert fit.items["slope"][0] < plain_fit(frame).items["slope"][0] / 2 < 0
    assert [f.items for f in fit.findings if f.code == "negative-slope"] == [("i1",)]


def test_items_that_everyone_or_no_one_passed_stay_in_the_test():
    frame = drawn(np.random.default_rng(4), 40, 12)[0].assign(i13=1.0, i14=0.0)
    fit = ogive.fit(frame)
    right = fit.scale.select(["i13", "i14"]).expected_scores(0.0)[:, 0]
    assert not fit.set_aside and 0.95 < right[0] < 0.9999 and 0.0001 < right[1] < 0.05
    assert ogive.score(fit)["sum_score"].tolist() == frame.sum(axis=1).tolist()


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_every_family_is_steady_on_few_items_and_people(model):
    rng = np.random.default_rng(5)
    frame = drawn(rng, 40, 7)[0]
    frame = frame.assign(
        i1=frame["i1"] + frame["i2"], i2=2 * frame["i3"], i7=rng.integers(2, size=40)
    )
    fit = ogive.fit(frame, model, options=4, coding="scores")
    assert fit.converged and fit.items["slope"].abs().max() < 8
    assert np.isfinite(ogive.standard_errors(fit)["intercept_se"]).all()


@pytest.mark.parametrize("model", ["2PL", "3PL", "4PGL", "GRM"])
def test_answers_that_say_nothing_leave_the_items_near_the_usual_ones(model):
    rng, held = np.random.default_rng(6), []
    for persons, items in (4, 6), (8, 60), (20, 4), (40, 6):
        noise = pd.DataFrame(rng.integers(2 + (model == "GRM"), size=(persons, items)))
        fit = ogive.fit(noise.add_prefix("i"), model, options=4, coding="scores")
        assert fit.converged and fit.items["slope"].abs().max() < 5
        held += [finding.code == "prior-holds-scale" for finding in fit.findings]
    assert any(held)


def test_a_benchmark_whose_slopes_have_either_sign_keeps_its_scale():
    rng = np.random.default_rng(7)
    frame = binary_responses(200, rng.normal(0.1, 1.1, 300), rng.normal(size=300), 0.2, seed=rng)
    fit = ogive.fit(frame, "3PL")
    assert fit.converged and ogive.score(fit)["theta"].std() == pytest.approx(1, abs=0.03)


def test_compare_stays_plain_and_ends_with_the_command_that_calibrates(tmp_path, capsys):
    frame = drawn(np.random.default_rng(6), 300, 10)[0]
    comparison = ogive.compare(frame, ["1PL", "2PL"])
    assert comparison.fits["2PL"].loglik == plain_fit(frame).loglik > ogive.fit(frame).loglik
    assert f"ogive.fit(data, model='{comparison.best['aic']}')" in " ".join(
        repr(comparison).split()
    )
    frame.to_csv(tmp_path / "r.csv", index=False)
    printed = run_command(
        capsys, "compare", tmp_path / "r.csv", "--models", "Rasch", "--pick", "i?"
    )
    assert "--pick 'i?' --model Rasch --out calibration" in " ".join(printed[1].split())
    arguments = "fit", tmp_path / "r.csv", "--prior", "none", "--out", tmp_path / "plain"
    assert run_command(capsys, *arguments)[0] == 0
    assert_allclose(
        pd.read_csv(tmp_path / "plain/items.csv")["slope"], plain_fit(frame).items["slope"]
    )


def test_saving_a_fit_writes_what_the_command_does(tmp_path, capsys):
    drawn(np.random.default_rng(7), 100, 8)[0].to_csv(tmp_path / "r.csv", index=False)
    assert run_command(capsys, "fit", tmp_path / "r.csv", "--out", tmp_path / "command")[0] == 0
    ogive.fit(tmp_path / "r.csv").save(tmp_path / "library")
    for name in ("items.csv", "groups.csv", "scale.json", "summary.json"):
        assert (tmp_path / "library" / name).read_text() == (
            tmp_path / "command" / name
        ).read_text()


def test_replicates_add_the_uncertainty_that_lies_in_the_prior():
    frame = drawn(np.random.default_rng(8), 120, 20)[0]
    fit, rows = ogive.fit(frame), np.arange(120)
    plain = ogive.standard_errors(fit)["slope_se"]
    zones = ogive.standard_errors(fit, jackknife=(rows // 2, rows % 2), directions=1)["slope_se"]
    ends = ogive.standard_errors(fit, intervals="bootstrap", replications=99)
    assert (zones / plain).mean() == pytest.approx(1, abs=0.1)
    assert ((ends["slope_high"] - ends["slope_low"]) / plain).mean() == pytest.approx(3.92, rel=0.1)


def test_two_camps_that_split_the_items_send_no_slope_to_its_bound():
    rng = np.random.default_rng(9)
    truth = rng.integers(2, size=600)
    # Some models always give one answer, some always the other, and the rest lean either way.
    says_yes = (
        rng.random((40, 600)) < expit(np.r_[[-9] * 10, rng.normal(size=26), [9] * 4])[:, None]
    )
    knows = rng.random((40, 600)) < np.r_[[0] * 10, [0.5] * 26, [0] * 4][:, None]
    fit = ogive.fit(pd.DataFrame(knows | (says_yes == truth)).astype(int).add_prefix("q"))
    steep = fit.items["item"][fit.items["slope"].abs() > 6]
    assert fit.converged and fit.stop.e_steps < 100
    assert fit.items["slope"].abs().max() < 8 and fit.items["intercept"].abs().max() < 15
    assert [f.items for f in fit.findings if f.code == "steep"] == [tuple(steep)]


def test_a_prior_that_diverges_on_a_few_people_is_held():
    rng = np.random.default_rng(2)
    theta, slopes = rng.normal(size=(8, 1)), rng.lognormal(0.15, 0.3, 6000)
    chance = expit(slopes * (theta - rng.normal(size=6000)))
    fit = ogive.fit((rng.random(chance.shape) < chance).astype(float), "3PL")
    assert fit.converged
    assert np.corrcoef(ogive.score(fit)["theta"], theta[:, 0])[0, 1] > 0.9
