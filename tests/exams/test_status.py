"""Pretest, dropped and credit-all items, against the same answers with those columns removed."""

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command

import ogive
from ogive import OgiveError

STATUS = {"i3": "Pre-test", "i4": "pretest", "i6": "dropped", "i9": "Credit for all"}
SCORES = binary_responses(400, np.linspace(0.8, 1.8, 16), np.linspace(-1.5, 1.5, 16), seed=3)
SHEET = pd.DataFrame({"item": SCORES.columns, "status": SCORES.columns.map(STATUS)})
COUNTED = [name for name in SCORES if name not in STATUS]


@pytest.fixture(scope="module")
def fit():
    return ogive.fit(SCORES, items=SHEET)


@pytest.fixture(scope="module")
def short(fit):
    return fit.scale.select(COUNTED)


def test_only_scored_and_pretest_items_are_calibrated(fit):
    without = ogive.fit(SCORES.drop(columns=["i6", "i9"]))
    assert fit.scale.item_names == without.scale.item_names
    assert fit.loglik == pytest.approx(without.loglik, abs=1e-6)
    assert fit.set_aside == {"i6": "dropped", "i9": "credit-all"}
    assert "Pretest items, which count in no score: i3, i4." in fit.notes


def test_every_way_to_a_score_follows_the_status(fit, short, tmp_path):
    fit.save(tmp_path)
    expected = ogive.score(short, SCORES[COUNTED])
    for found in (
        ogive.score(fit),
        ogive.score(fit, items=SHEET),
        ogive.score(tmp_path / "scale.json", SCORES),
        ogive.score(fit.scale, ogive.read(SCORES)),
        ogive.score(fit.scale, ogive.read(SCORES, items=SHEET)),
        ogive.score(tmp_path / "items.csv", SCORES, items=SHEET),
    ):
        assert found["sum_score"].tolist() == (SCORES[COUNTED].sum(axis=1) + 1).tolist()
        assert found["theta"].to_numpy() == pytest.approx(expected["theta"], abs=1e-4)
    picked = ogive.score(fit, pick=["i1", "i2", "i3"])
    assert picked["sum_score"].tolist() == SCORES[["i1", "i2"]].sum(axis=1).tolist()


def test_the_other_verbs_follow_the_status(fit, short):
    for verb, column in ((ogive.reliability, "reliability"), (ogive.person_fit, "lz_star")):
        expected = verb(short, SCORES[COUNTED])[column].to_numpy()
        assert verb(fit)[column].to_numpy() == pytest.approx(expected, abs=1e-3, nan_ok=True)
    pd.testing.assert_frame_equal(ogive.reliability(fit.scale), ogive.reliability(short))
    for verb, column in (
        (ogive.sum_score_table, "sum_score"),
        (ogive.information, "expected_score"),
    ):
        expected = verb(short)
        pd.testing.assert_frame_equal(verb(fit), expected.assign(**{column: expected[column] + 1}))
    assert ogive.predict_form(fit).mean == pytest.approx(ogive.predict_form(short).mean + 1)
    equated = ogive.equate(fit, short)
    assert equated["equated"].to_numpy() == pytest.approx(equated["sum_score"] - 1, abs=1e-6)
    assert "i3" in set(ogive.item_information(fit)["item"]) & set(ogive.item_fit(fit)["item"])


def test_plausible_values_ignore_pretest_answers(fit):
    other = SCORES.assign(i3=1 - SCORES["i3"], i6=0, i9=0)
    one, two = (ogive.plausible_values(fit.scale, data, seed=1).values for data in (SCORES, other))
    pd.testing.assert_frame_equal(one, two)


def test_item_analysis_keeps_pretest_items_out_of_the_total():
    found, plain = ogive.item_analysis(SCORES, items=SHEET), ogive.item_analysis(SCORES[COUNTED])
    items, columns = found.items.set_index("item"), ["rit", "rir", "alpha_without"]
    assert items.loc[COUNTED, columns].to_numpy() == pytest.approx(plain.items[columns].to_numpy())
    assert items.loc["i3", "rir"] == pytest.approx(SCORES["i3"].corr(SCORES[COUNTED].sum(axis=1)))
    assert found.booklets["alpha"][0] == pytest.approx(plain.booklets["alpha"][0])
    assert found.booklets["mean"][0] == pytest.approx(plain.booklets["mean"][0] + 1)


def test_a_sheet_at_scoring_comes_before_the_scale(fit, tmp_path, capsys):
    sheet = SHEET.assign(status=SCORES.columns.map(STATUS | {"i3": "", "i1": "credit-all"}))
    counted = [*COUNTED[1:], "i3"]
    for source in ((fit,), (fit.scale, SCORES)):
        found = ogive.score(*source, items=sheet)["sum_score"]
        assert found.tolist() == (SCORES[counted].sum(axis=1) + 2).tolist()
    assert ogive.sum_score_table(fit, items=sheet)["sum_score"].tolist() == [*range(2, 15)]
    fit.scale.save(tmp_path / "scale.json")
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    SCORES.to_csv(tmp_path / "scores.csv", index=False)
    files = [tmp_path / name for name in ("scale.json", "scores.csv")]
    options = ["--items", tmp_path / "sheet.csv", "--sum-scores", "--out", tmp_path / "out"]
    assert run_command(capsys, "score", *files, *options)[0] == 0
    assert pd.read_csv(tmp_path / "out/sum_scores.csv")["sum_score"].tolist() == [*range(2, 15)]


def test_credit_goes_to_those_who_were_given_the_item_and_needs_no_key():
    raw = pd.DataFrame({"a": [*"ABAB"], "b": [*"BBAA"], "c": ["A", "-", "x", "C"]})
    sheet = pd.DataFrame(
        {"item": [*"abc"], "key": ["A", "B", ""], "status": ["", "", "credit-all"]}
    )
    scale = ogive.Scale.from_table(pd.DataFrame({"item": [*"ab"], "slope": 1, "difficulty": 0}))
    codes = {"omitted": "-", "not_administered": "x", "omitted_as": "ignored"}
    found = ogive.score(scale, raw, items=sheet.assign(points=[1, 1, 2]), **codes)
    assert found["sum_score"].tolist() == [4, 3, 1, 2]


def test_a_status_is_that_of_one_sitting(fit):
    again = binary_responses(300, np.linspace(0.8, 1.8, 16), np.linspace(-1.5, 1.5, 16), seed=4)
    found = ogive.score(ogive.fit(again, anchors=fit))
    assert found["sum_score"].tolist() == again.sum(axis=1).tolist()


def test_a_bank_from_p_and_r_follows_the_status():
    statistics = ogive.item_statistics(SCORES)
    bank = ogive.calibrate_bank(statistics.assign(status=statistics["item"].map(STATUS)), guess=0)
    assert set(SCORES) - set(bank.scale.item_names) == {"i6", "i9"}
    assert (
        ogive.score(bank, SCORES)["sum_score"].tolist()
        == (SCORES[COUNTED].sum(axis=1) + 1).tolist()
    )
    passed_on = ogive.calibrate_bank(ogive.item_statistics(SCORES, items=SHEET), guess=0)
    assert passed_on.scale.scored().item_names == tuple(COUNTED)


def test_refusals(fit):
    with pytest.raises(OgiveError, match="Unknown item status 'retired'"):
        ogive.fit(SCORES, items=SHEET.assign(status="retired"))
    with pytest.raises(OgiveError, match="no parameters for i6, i9"):
        ogive.score(fit.scale, SCORES, items=SHEET.assign(status="scored"))
    with pytest.raises(OgiveError, match="no parameters for i6, i9"):
        ogive.score(fit, items=SHEET.assign(status="scored"))
    with pytest.raises(OgiveError, match="None of i3, i4 is scored"):
        ogive.information(fit, items=["i3", "i4"])
    with pytest.raises(OgiveError, match="how many points"):
        ogive.read(SCORES.assign(i9=SCORES["i9"] * 3), items=SHEET)
