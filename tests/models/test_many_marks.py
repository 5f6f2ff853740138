"""Essays and pass rates. The simulated marks are rounded normal or beta draws, not the model's."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import plain_fit
from scipy.special import expit
from scipy.stats import binom

import ogive
from ogive.data.responses import ItemInfo
from ogive.models.catalogue import family_named

ESSAYS = [f"e{k}" for k in range(4)]
SHEET = pd.DataFrame({"item": [*ESSAYS, *"abcdef"], "points": [20] * 4 + [1] * 6})


def exam(n, seed=0, mean=0.0, best=20):
    rng = np.random.default_rng(seed)
    theta = rng.normal(size=n)
    theta = mean + (theta - theta.mean()) / theta.std()
    marks = rng.normal(np.arange(9, 13) + 2.2 * theta[:, None], 1.8).round().clip(0, best)
    right = rng.random((n, 6)) < expit(1.1 * theta[:, None] - np.linspace(-1, 1, 6))
    return pd.DataFrame(np.hstack([marks, right]), columns=[*SHEET["item"]]), theta


def codes(fit):
    return {finding.code for finding in fit.findings if finding.items}


@pytest.fixture(scope="module")
def fit():
    return ogive.fit(exam(300, best=17)[0], items=SHEET)


def test_a_spacing_of_one_is_the_binomial():
    theta = np.linspace(-3, 3, 7)
    curves = family_named("SGPCM", 11).probabilities(np.array([[0.8, -0.5, 1.0]]), theta)
    expected = binom.pmf(np.arange(11)[:, None], 10, expit(0.8 * theta - 0.5))
    np.testing.assert_allclose(curves[0], expected)


@pytest.mark.parametrize(
    ("asked", "given"),
    [("2PL", "SGPCM"), ("3PL", "SGPCM"), ("Rasch", "SPCM"), ("GPCM", "GPCM"), ("PCM", "PCM")],
)
def test_steps_are_free_only_where_that_model_is_named(asked, given):
    fit = ogive.fit(exam(100)[0], asked, items=SHEET)
    assert set(fit.scale.items["model"][:4]) == {given} and fit.converged
    assert fit.scale.points.tolist() == SHEET["points"].tolist()
    assert ("unused-score" in codes(fit)) == (given in ("GPCM", "PCM"))


@pytest.mark.parametrize("n", [40, 300])
def test_few_candidates_give_scores_with_honest_errors(n):
    scale, (others, theta) = ogive.fit(exam(n)[0], items=SHEET).scale, exam(3000, seed=1)
    scores = ogive.score(scale, others)
    rmse = ((scores["theta"] - theta) ** 2).mean() ** 0.5
    # The essays alone, with their true curves, have an error of (1 + 4·2.2²/1.82²)^−½ = 0.38.
    assert rmse < 0.39 and scores["se"].mean() == pytest.approx(rmse, rel=0.15)


def test_a_mark_that_no_one_got_has_its_place_in_every_format(fit, tmp_path):
    appeals = pd.concat([exam(300, best=17)[0][:1]] * 4).assign(e3=[17, 18, 19, 20])
    theta = ogive.score(fit.scale, appeals)["theta"].to_numpy()
    assert not codes(fit) and (np.diff(theta) > 0).all()
    assert np.diff(theta) == pytest.approx(theta[1] - theta[0], rel=0.1)
    fit.save(tmp_path)
    rounded = ogive.Scale.from_table(fit.scale.to_table().round(3))
    in_mirt = ogive.Scale.from_table(fit.scale.to_table("mirt"), convention="mirt")
    for scale in tmp_path / "scale.json", tmp_path / "items.csv", rounded, in_mirt:
        assert ogive.score(scale, appeals)["theta"].to_numpy() == pytest.approx(theta, abs=0.005)
    assert "step" not in repr(fit.with_errors()).partition("Items")[2]


def test_steps_off_the_curve_are_refused(fit):
    table = fit.scale.to_table()
    table.loc[0, "step7"] += 0.3
    with pytest.raises(ogive.OgiveError, match="e0"):
        ogive.Scale.from_table(table)


def test_essays_anchor_and_link():
    fit = ogive.fit(exam(300)[0], items=SHEET)
    abler = exam(600, seed=2, mean=0.5)[0]
    anchors = ogive.Scale.from_table(fit.scale.to_table()[:4])
    for known in anchors, fit.scale:
        group = ogive.fit(abler, items=SHEET, anchors=known).scale.pooled
        assert (group.mean, group.sd) == pytest.approx((0.5, 1.0), abs=0.1)
    apart = ogive.fit(abler, items=SHEET)
    for method in "weighted", "stocking-lord":
        group = ogive.link(fit.scale, apart.scale, method=method).scale.pooled
        assert (group.mean, group.sd) == pytest.approx((0.5, 1.0), abs=0.1)


def test_the_curve_is_nested_in_free_steps():
    compared = ogive.compare(exam(300)[0], ["Rasch", "2PL", "GPCM"], items=SHEET)
    pairs = set(zip(compared.tests["smaller"], compared.tests["larger"], strict=True))
    assert {("Rasch", "2PL"), ("2PL", "GPCM")} <= pairs
    assert compared.table.set_index("model")["aic"].idxmin() == "2PL"


def test_pass_rates_put_no_slope_on_its_bound():
    rng = np.random.default_rng(0)
    chance = expit(rng.normal(size=(50, 1)) - np.linspace(-2, 9, 60)).clip(1e-9)
    passes = rng.binomial(10, rng.beta(chance, 1 - chance))
    data = replace(
        ogive.read(pd.DataFrame(passes > 0).add_prefix("q")),
        scores=passes.ravel().astype(np.int8),
        items=tuple(ItemInfo(f"q{k}", points=10) for k in range(60)),
    )
    fit = ogive.fit(data)
    assert fit.converged and codes(fit) == {"constant"}
    assert fit.scale.items["slope"].abs().max() < 1.5


def test_a_few_points_are_kept_where_the_prior_can_place_them():
    answers = (exam(200)[0][ESSAYS] / 6).round().clip(1, 3) - 1
    sheet = pd.DataFrame({"item": ESSAYS, "points": [3, 2, 2, 2]})
    fit = ogive.fit(answers, items=sheet)
    assert fit.scale.points.tolist() == [3, 2, 2, 2] and codes(fit) == {"unused-top"}
    assert plain_fit(answers, items=sheet).scale.points.tolist() == [2, 2, 2, 2]


def test_shared_thresholds_need_a_score_in_one_item_only():
    ratings = (exam(200)[0][ESSAYS] / 3 - 2).round().clip(0, 3)
    ratings["e3"] = ratings["e3"].replace(1, 0)
    assert not codes(ogive.fit(ratings, "RSM")) and "unused-score" in codes(ogive.fit(ratings))
    assert "unused-score" in codes(ogive.fit(ratings.replace(1, 0), "RSM"))
