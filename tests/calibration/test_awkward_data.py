import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, plain_fit

import ogive
from ogive.engine.solve import solve
from ogive.errors import ConvergenceWarning


@pytest.fixture
def frame():
    return binary_responses(600, np.linspace(0.8, 2, 10), np.linspace(-1.5, 1.5, 10))


def test_items_without_variation_are_set_aside_by_name(frame):
    fit = plain_fit(frame.assign(i11=1.0, i12=0.0, i13=np.nan))
    assert fit.set_aside == {
        "i11": "everyone passed it",
        "i12": "no one passed it",
        "i13": "no one saw it",
    }
    assert "Set aside, as everyone passed it: i11." in fit.notes
    pd.testing.assert_frame_equal(fit.items, plain_fit(frame).items)
    assert fit.ghp == pytest.approx(fit.aic / (2 * frame.size))


def test_a_person_without_answers_adds_nothing(frame):
    fit, plain = ogive.fit(frame.reindex(range(650))), ogive.fit(frame)
    assert (fit.loglik, fit.bic, fit.ghp) == pytest.approx((plain.loglik, plain.bic, plain.ghp))
    assert fit.groups["n"].item() == 600


def test_a_person_of_weight_zero_adds_nothing(frame):
    fit = ogive.fit(frame.assign(w=np.arange(600) < 400).astype(float), weight="w")
    assert fit.bic == pytest.approx(ogive.fit(frame[:400]).bic)


def test_a_negative_slope_is_a_finding(frame):
    fit = plain_fit(frame.assign(i3=1 - frame["i3"]))
    assert fit.items["slope"][2] == pytest.approx(-plain_fit(frame).items["slope"][2], abs=1e-3)
    assert fit.items["flags"].tolist() == ["", "", "negative slope"] + [""] * 7
    assert any("Negative slope: i3" in note and "key" in note for note in fit.notes)


def test_a_slope_at_its_limit_is_exact_counted_and_said(frame):
    fit = plain_fit(frame.assign(i11=frame["i5"]))
    assert fit.converged
    assert fit.items["slope"][[4, 10]].tolist() == [10.0, 10.0]
    assert fit.n_parameters == 22
    assert any("limit of 10: i5, i11" in note and "prior" in note for note in fit.notes)


def test_guesses_of_exactly_zero_are_not_counted(frame):
    fit = plain_fit(frame, "3PL")
    zeros = int((fit.items["guess"] == 0).sum())
    assert zeros > 0
    assert fit.n_parameters == 30 - zeros
    assert fit.aic == pytest.approx(-2 * fit.loglik + 2 * (30 - zeros))
    assert fit.bic == pytest.approx(-2 * fit.loglik + np.log(600) * (30 - zeros))


@pytest.mark.parametrize("equal", [None, "guess"])
def test_asymptotes_never_pass_their_joint_limit(frame, equal):
    noise = np.random.default_rng(0).integers(2, size=(600, 6))
    fit = ogive.fit(frame.join(pd.DataFrame(noise).add_prefix("noise")), "4PL", equal=equal)
    assert fit.converged
    assert (fit.items["guess"] + fit.items["slip"]).max() <= 0.95 + 1e-9


def test_a_fit_that_did_not_converge_says_so(frame):
    with pytest.warns(ConvergenceWarning, match="limit of 2 steps.*max_steps"):
        fit = ogive.fit(frame, "3PL", max_steps=2)
    assert not fit.converged
    assert "NOT converged" in repr(fit)


def test_a_score_that_nobody_got_is_flagged(frame):
    fit = plain_fit(frame.assign(i1=2 * frame["i1"]), coding="scores")
    assert fit.items["flags"][0] == "unused score"
    assert fit.loglik == pytest.approx(plain_fit(frame).loglik, abs=0.01)


def test_without_types_every_item_gets_the_model_and_the_notes_say_so(frame):
    fit = ogive.fit(frame, "3pl")
    assert set(fit.items["model"]) == {"3PL"}
    assert any("the 3PL is used for every item" in note for note in fit.notes)


def test_the_sheet_mixes_models_item_by_item(frame):
    sheet = pd.DataFrame({"item": frame.columns, "type": ["CR"] * 4 + ["MC"] * 6})
    sheet["model"] = ["3PLRH"] + [None] * 8 + ["2PL"]
    sheet["options"] = [None] * 4 + [3] + [None] * 5
    items = ogive.fit(frame, "4PGL", items=sheet, options=5).items
    assert items["model"].tolist() == ["3PLRH"] + ["2PL"] * 3 + ["4PGL"] * 5 + ["2PL"]
    assert items["chance"][4:9].tolist() == pytest.approx([1 / 3] + [0.2] * 4)


@pytest.mark.parametrize(("model", "enough"), [("Rasch", 2), ("2PL", 3), ("3PL", 4), ("4PL", 5)])
def test_too_few_items_are_refused(frame, model, enough):
    with pytest.raises(ogive.OgiveError, match=f"Too few items for the {model}.*Add items"):
        ogive.fit(frame.iloc[:, 3 : 3 + enough - 1], model)
    assert np.isfinite(ogive.fit(frame.iloc[:, 3 : 3 + enough], model).loglik)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": "4PGL"}, r"number of options of i1.*options=4 \(--options 4\)"),
        ({"model": "5PL"}, "Unknown model '5PL'.*2PL"),
        ({"model": "4PGL", "options": 1}, "options is 1"),
        ({"model": "4PGL", "chance": 2}, "chance is 2"),
        ({"max_steps": 0}, "max_steps is 0"),
        ({"distribution": "flat"}, "Unknown distribution"),
        ({"anchors": 3}, "Expected a Scale"),
    ],
)
def test_bad_settings_are_refused(frame, keywords, message):
    with pytest.raises(ogive.OgiveError, match=message):
        ogive.fit(frame, **keywords)


def test_data_with_nothing_to_fit_are_refused(frame):
    with pytest.raises(ogive.OgiveError, match="No item can be fitted"):
        ogive.fit(frame * 0)
    with pytest.raises(ogive.OgiveError, match="first group, 0, has only one person"):
        ogive.fit(frame, group=np.arange(600))
    with pytest.raises(ogive.OgiveError, match="No person has more than one answer"):
        ogive.fit(frame.where(np.arange(600)[:, None] % 10 == np.arange(10)))


def test_items_with_integer_labels_can_be_set_equal(frame):
    fit = ogive.fit(frame.set_axis(range(10), axis=1), equal={"slope": [0, 1, 9]})
    assert fit.n_parameters == 18 and fit.items["slope"][[0, 1, 9]].nunique() == 1


def test_new_1pl_items_take_the_slope_of_their_anchors(frame):
    whole = plain_fit(frame, "1PL")
    fit = plain_fit(frame, "1PL", anchors=whole.scale.select(["i1", "i2", "i3"]))
    assert fit.items["slope"].tolist() == whole.items["slope"].tolist()
    assert fit.loglik == pytest.approx(whole.loglik, abs=0.01)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"prior": True}, "prior is True"),
        ({"fixed": {"skew": 0.5}}, "--distribution smooth"),
        ({"fixed": {"guess": 0.2}}, "no guess to estimate in any item"),
        ({"weights": "w"}, "Did you mean weight"),
    ],
)
def test_constraints_that_cannot_be_met(frame, keywords, message):
    with pytest.raises(ogive.OgiveError, match=message):
        ogive.fit(frame, **keywords)


@pytest.mark.parametrize("keyword", ["items", "anchors"])
def test_a_fit_is_never_saved_over_its_input(frame, tmp_path, keyword):
    ogive.fit(frame).save(tmp_path)
    before = (tmp_path / "items.csv").read_text()
    fit = ogive.fit(frame[:500], **{keyword: tmp_path / "items.csv"})
    with pytest.raises(ogive.OgiveError, match="would replace an input"):
        fit.save(tmp_path)
    assert (tmp_path / "items.csv").read_text() == before


def test_an_item_is_moved_from_the_nearest_peak_to_a_higher_one():
    rng = np.random.default_rng(3)
    frame = binary_responses(400, rng.lognormal(0, 0.3, 24), rng.normal(size=24), 0.2, seed=rng)
    fit = plain_fit(frame, "4PL")
    nearest = solve(fit.solution.problem, fit.specification.start, search=False)
    assert nearest.stop.converged and fit.stop.peaks_left
    assert fit.loglik > nearest.loglik + 2


def test_plain_guessing_on_a_few_people_gives_up_early_and_both_remedies_work():
    rng = np.random.default_rng(1)
    chances = 0.2 + 0.8 / (1 + np.exp(rng.normal(size=400) - rng.normal(size=(35, 1))))
    scores = (rng.random(chances.shape) < chances).astype(int)
    with pytest.warns(ConvergenceWarning, match="limit of 200 steps.*max_steps.*auto"):
        stopped = ogive.fit(scores, "3PL", prior=None)
    patient = ogive.fit(scores, "3PL", prior=None, max_steps=5000)
    assert patient.converged and patient.loglik > stopped.loglik
    assert stopped.loglik > ogive.fit(scores, prior=None).loglik
    assert ogive.fit(scores, "3PL").converged
