import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, binary_responses
from numpy.testing import assert_allclose

import ogive
from ogive.diagnostics import local_dependence as pairs

EVERY_FAMILY = ogive.Scale.from_table(ROOT / "tests/references/scoring/every_family.csv")
DIFFICULTY = np.linspace(-2, 2, 30)
SLOPE = np.tile([0.8, 1.4, 2.0], 10)
SCALE = ogive.Scale.from_table(
    pd.DataFrame(
        {"item": [f"i{k + 1}" for k in range(30)], "slope": SLOPE, "difficulty": DIFFICULTY}
    )
)


@pytest.mark.parametrize("method", ["wle", "map", "ml"])
def test_lz_star_is_snijders_formula(method):
    answers = binary_responses(50, SLOPE, DIFFICULTY, theta=np.linspace(-1.5, 1.5, 50))
    table = ogive.person_fit(SCALE, answers, method=method)
    theta = table["theta"].to_numpy()
    logit = SLOPE * (theta[:, None] - DIFFICULTY)
    p = 1 / (1 + np.exp(-logit))
    pq, information = p * (1 - p), p * (1 - p) @ SLOPE**2
    r0 = {"ml": 0.0, "map": -theta, "wle": pq * (1 - 2 * p) @ SLOPE**3 / (2 * information)}[method]
    c = pq * logit @ SLOPE / information
    numerator = ((answers - p) * logit).sum(axis=1) + c * r0
    variance = (pq * (logit - c[:, None] * SLOPE) ** 2).sum(axis=1)
    assert_allclose(table["lz_star"], numerator / np.sqrt(variance), atol=2e-4)


def test_lz_star_keeps_its_level_in_every_family():
    table = ogive.person_fit(EVERY_FAMILY, ogive.simulate(EVERY_FAMILY, 20_000, seed=1))
    assert table["flag"].mean() == pytest.approx(0.05, abs=0.01)
    assert table["lz_star"].std() == pytest.approx(1.0, abs=0.06)


def test_people_keep_their_rows_and_odd_ones_stand_out():
    rows = [DIFFICULTY > 0, DIFFICULTY < 0, [np.nan] * 30, [1] + [np.nan] * 29, [1] * 30]
    answers = pd.DataFrame(np.array(rows, float), columns=SCALE.item_names).assign(who=[*"edcba"])
    table = ogive.person_fit(SCALE, answers, id="who", blank="not-administered")
    assert table["who"].tolist() == [*"edcba"]
    assert table["flag"].tolist() == [True, False, False, False, False]
    assert table["lz_star"].isna().tolist() == [False, False, True, True, False]
    assert np.isnan(
        ogive.person_fit(SCALE, answers, id="who", method="ml", blank="not-administered")[
            "lz_star"
        ].iloc[-1]
    )


@pytest.mark.parametrize("missing", [0.0, 0.2, 0.6])
def test_q3_is_the_weighted_correlation_of_residuals(missing):
    rng, answers = np.random.default_rng(2), binary_responses(400, SLOPE, DIFFICULTY)
    answers, weights = answers.mask(rng.random(answers.shape) < missing), rng.uniform(0.5, 2, 400)
    fit = ogive.fit(answers.assign(w=weights), weight="w")
    residuals = (
        answers - fit.scale.expected_scores(ogive.score(fit, blank="not-administered")["theta"]).T
    )
    table = ogive.local_dependence(fit)
    assert len(table) == 435 and table["q3"].is_monotonic_decreasing
    for row in table[::20].itertuples():
        both = residuals[[row.item1, row.item2]].dropna()
        covariance = np.cov(both.T, aweights=weights[both.index])
        assert row.n == len(both)
        assert row.q3 == pytest.approx(
            covariance[0, 1] / covariance.diagonal().prod() ** 0.5, abs=1e-4
        )


@pytest.mark.parametrize("missing", [0.0, 0.6])
def test_the_highest_pairs_are_found_block_by_block(missing, monkeypatch):
    answers = binary_responses(300, SLOPE, DIFFICULTY)
    answers = answers.mask(np.random.default_rng(3).random(answers.shape) < missing)
    whole = ogive.local_dependence(SCALE, answers)
    monkeypatch.setattr(pairs, "_PAIRS_AT_ONCE", 70)
    monkeypatch.setattr(pairs, "_PERSONS_AT_ONCE", 64)
    pd.testing.assert_frame_equal(
        ogive.local_dependence(SCALE, answers, most=25), whole[:25], atol=1e-5
    )


def test_only_a_dependent_pair_is_flagged():
    answers = binary_responses(1000, SLOPE, DIFFICULTY)
    answers.loc[::2, "i15"] = answers["i14"]
    table = ogive.local_dependence(ogive.fit(answers))
    assert table.loc[table["flag"], ["item1", "item2"]].values.tolist() == [["i14", "i15"]]
    assert table["expected"].mean() == pytest.approx(table["q3"].mean(), abs=0.003)


def test_pairs_are_held_against_the_model_and_not_a_fixed_limit():
    """In a short test Q3 is far below 0, the more so for steep items."""
    slopes, rng = np.linspace(0.6, 2.5, 6), np.random.default_rng(4)
    answers = binary_responses(20_000, slopes, np.zeros(6))
    table = ogive.local_dependence(ogive.fit(answers))
    assert np.ptp(table["q3"]) > 0.2 and table["adjusted"].abs().max() < 0.025
    assert not table["flag"].any()
    answers.iloc[:, 1] = answers.iloc[:, 1].mask(rng.random(20_000) < 0.08, answers.iloc[:, 0])
    (pair,) = ogive.local_dependence(ogive.fit(answers)).query("flag").itertuples()
    assert (pair.item1, pair.item2) == tuple(answers.columns[:2]) and pair.adjusted < 0.1


def test_too_few_people_give_no_pairs():
    assert ogive.local_dependence(SCALE, binary_responses(9, SLOPE, DIFFICULTY)).empty


def test_bad_requests_are_refused():
    answers = binary_responses(20, SLOPE, DIFFICULTY)
    with pytest.raises(ogive.OgiveError, match="Unknown method 'eap'"):
        ogive.person_fit(SCALE, answers, method="eap")
    with pytest.raises(ogive.OgiveError, match="most is 0"):
        ogive.local_dependence(SCALE, answers, most=0)
