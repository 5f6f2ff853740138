"""Few people on very many items: items that are alike, and guessing that is not there."""

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses
from oracle import fine_loglik

import ogive
from ogive.calibration import calibrator
from ogive.calibration.alike import AlikeItems
from ogive.engine.likelihood import Likelihood


def answers(persons, items, guess=0.0, seed=0):
    rng = np.random.default_rng(seed)
    slopes, theta = rng.lognormal(0.2, 0.3, items), rng.normal(size=persons)
    theta = (theta - theta.mean()) / theta.std()
    frame = binary_responses(persons, slopes, rng.normal(size=items), guess, 0.0, seed, theta)
    return frame, slopes, theta


def untidy(frame, case):
    rng = np.random.default_rng(1)
    if case == "gaps":
        frame.iloc[0, ::3] = frame.iloc[1, :500] = np.nan
    if case == "partial credit":
        frame.iloc[:, :600] += frame.iloc[:, -600:].to_numpy()
    if case == "weights":
        return frame.assign(w=rng.uniform(0.5, 2, len(frame))), {"weight": "w"}
    if case == "groups":
        return frame.assign(maker=["a", "b"] * (len(frame) // 2)), {"group": "maker"}
    if case == "types":
        return frame, {"items": pd.DataFrame({"item": frame.columns, "type": ["MC", "CR"] * 1500})}
    return frame, {"fixed": {"slope": {"i7": 2.0}}} if case == "fixed" else {}


@pytest.mark.parametrize(
    ("model", "case"),
    [
        *(("2PL", case) for case in ("plain", "gaps", "partial credit", "weights", "groups")),
        *(("2PL", "fixed"), ("Rasch", "plain"), ("1PL", "plain"), ("3PL", "types")),
    ],
)
def test_items_that_are_fitted_as_one_are_at_the_maximum_of_the_whole(model, case, monkeypatch):
    merged, of = [], AlikeItems.of
    monkeypatch.setattr(
        calibrator.AlikeItems, "of", lambda *given: merged.append(of(*given)) or merged[-1]
    )
    frame, keywords = untidy(answers(10, 3000, 0.2 * (model == "3PL"))[0], case)
    fit = ogive.fit(frame, model, **keywords)
    assert fit.converged and len(merged[0].firsts) < 2100
    # A refit takes every item by itself, under the same prior.
    again = fit.refit()
    assert again.solution.objective == pytest.approx(fit.solution.objective, abs=0.01)
    np.testing.assert_allclose(again.solution.values, fit.solution.values, atol=0.01)
    np.testing.assert_allclose(
        fit.counts.items.sum(axis=2), fit.entries.weighted_answers, atol=1e-6
    )
    if case == "fixed":
        assert fit.items["slope"][6] == 2.0


def test_they_have_the_likelihood_errors_and_scores_of_a_fit_one_by_one(monkeypatch, tmp_path):
    frame, _, theta = answers(11, 4000)
    fit = ogive.fit(frame).with_errors()
    assert fit.loglik == pytest.approx(fine_loglik(fit.scale, frame, nodes=4001), abs=0.01)
    fit.scale.save(tmp_path / "scale.json")
    assert ogive.score(tmp_path / "scale.json", frame)["theta"].to_numpy() == pytest.approx(
        theta, abs=0.08
    )
    monkeypatch.setattr(calibrator.AlikeItems, "of", lambda *_: None)
    apart = ogive.fit(frame).with_errors()
    for column in ("slope", "intercept", "intercept_se"):
        np.testing.assert_allclose(fit.items[column], apart.items[column], atol=0.03)


@pytest.mark.parametrize(("persons", "items"), [(14, 3000), (40, 1000), (200, 400)])
@pytest.mark.parametrize("guess", [0.0, 0.2])
def test_the_3pl_keeps_its_scale_whether_or_not_anyone_guesses(persons, items, guess):
    frame, slopes, theta = answers(persons, items, guess)
    fit = ogive.fit(frame, "3PL")
    assert np.median(fit.items["slope"] / slopes) == pytest.approx(1, abs=0.15)
    assert fit.items["guess"].mean() == pytest.approx(guess, abs=0.03)
    assert np.std(ogive.score(fit)["theta"] - theta) < 0.15
    assert ("no-guessing" in {finding.code for finding in fit.findings}) == (guess == 0)


@pytest.mark.parametrize("model", ["3PL", "4PL", "4PGL"])
def test_every_guessing_model_finds_that_no_one_guesses_in_groups_and_passages(model):
    frame, _, theta = answers(30, 400)
    passages = {name: f"P{k // 10}" for k, name in enumerate(frame.columns[:40])}
    frame["maker"] = ["a", "b"] * 15
    fit = ogive.fit(frame, model, group="maker", passages=passages, options=4)
    assert fit.converged and "no-guessing" in {finding.code for finding in fit.findings}
    assert np.corrcoef(ogive.score(fit)["theta"], theta)[0, 1] > 0.985


def test_hard_multiple_choice_keeps_its_guessing():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        frame = binary_responses(30, rng.lognormal(0.3, 0.4, 1000), rng.normal(2, 1.2, 1000), 0.25)
        assert ogive.fit(frame, "3PL", options=4).items["guess"].mean() > 0.15


@pytest.mark.parametrize("seed", range(6))
def test_many_items_that_no_one_passed_leave_the_ranking_alone(seed):
    rng, theta = np.random.default_rng(seed), answers(20, 1, seed=seed)[2]
    slopes, difficulties = rng.lognormal(0.3, 0.4, 1200), rng.normal(3.2, 1.2, 1200)
    fit = ogive.fit(binary_responses(20, slopes, difficulties, seed=seed + 9, theta=theta))
    assert fit.stop.e_steps < 40 and "prior-holds-scale" not in {f.code for f in fit.findings}
    assert np.corrcoef(ogive.score(fit)["theta"], theta)[0, 1] > 0.97


def test_a_heavy_weight_does_not_throw_its_owner_off_the_scale():
    frame, _, theta = answers(40, 3000)
    weights = np.where(np.arange(40) == np.argsort(theta)[5], 12.0, 1.0)
    fit = ogive.fit(frame.assign(w=weights), weight="w")
    assert np.corrcoef(ogive.score(fit)["theta"], theta)[0, 1] > 0.995


def test_the_gradient_holds_where_a_lowest_score_is_all_but_impossible():
    marks = np.random.default_rng(0).binomial(20, np.linspace(0.05, 0.95, 30)[:, None], (30, 200))
    solution = ogive.fit(pd.DataFrame(marks).add_prefix("q"), prior=None).solution
    likelihood, free = Likelihood(solution.problem, solution.grid), solution.free.copy()
    free[:3] = -1.5, 0.4, 0.0
    step = 1e-5 * (np.arange(len(free)) == 0)
    rise = (likelihood.at(free + step).objective - likelihood.at(free - step).objective) / 2e-5
    assert (marks[:, 0] == 0).any()
    assert likelihood.at(free).gradient[0] == pytest.approx(rise, rel=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_six_people_never_turn_the_scale_over(seed):
    frame, _, theta = answers(6, 3000, seed=seed)
    assert np.corrcoef(ogive.score(ogive.fit(frame, "3PL"))["theta"], theta)[0, 1] > 0.8
