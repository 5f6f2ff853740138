"""Cuts, levels, the worth of decisions, subscores, regrading and the candidates' pages."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, binary_responses, run_command
from scipy.optimize import brentq
from scipy.special import expit

import ogive
from ogive import OgiveError

EXAM = ROOT / "examples" / "exam"
SLOPE, DIFFICULTY = np.tile([0.9, 1.3, 1.7], 14), np.linspace(-2.0, 2.0, 42)
NAMES = [f"i{k + 1}" for k in range(42)]
ITEMS = pd.DataFrame({"item": NAMES, "slope": SLOPE, "difficulty": DIFFICULTY, "guess": 0.2})
SCALE = ogive.Scale.from_table(ITEMS.assign(content=["x", "y"] * 21))
CUTS = {"pass": -0.6, "merit": 0.4, "distinction": 1.3}


def sitting(theta, seed):
    return binary_responses(len(theta), SLOPE, DIFFICULTY, 0.2, seed=seed, theta=theta)


def expected_sum(theta, items=slice(None)):
    return (0.2 + 0.8 * expit(SLOPE * (theta - DIFFICULTY)))[items].sum()


DATA = sitting(np.random.default_rng(0).normal(size=400), 1)


@pytest.mark.parametrize(
    ("rounding", "rounded"), [("up", np.ceil), ("nearest", np.round), ("down", np.floor)]
)
def test_the_raw_cut_is_the_expected_sum_rounded_whatever_the_estimator(rounding, rounded):
    expected = [rounded(expected_sum(theta)) for theta in CUTS.values()]
    for rule in ("sum-score", "eap", "wle"):
        graded = ogive.grade(SCALE, DATA, CUTS, rule=rule, rounding=rounding)
        assert graded.cuts["sum_score"].tolist() == expected
        if rule == "sum-score":
            levels = np.searchsorted(expected, DATA.sum(axis=1), "right")
        else:
            levels = np.searchsorted(
                [*CUTS.values()], ogive.score(SCALE, DATA, rule)["theta"], "right"
            )
        assert graded.persons["level"].tolist() == [["fail", *CUTS][k] for k in levels]
        assert graded.shares["share"].tolist() == pytest.approx(np.bincount(levels) / 400)


def test_the_errors_at_a_cut():
    chances = 0.2 + 0.8 * expit(SLOPE * (0.4 - DIFFICULTY))
    sd, rise = np.sqrt(chances @ (1 - chances)), (expected_sum(0.41) - expected_sum(0.39)) / 0.02
    cut = ogive.grade(SCALE, DATA, 0.4, on="theta").cuts.iloc[0]
    assert (cut["sum_score_se"], cut["se"]) == (
        pytest.approx(sd),
        pytest.approx(sd / rise, rel=0.02),
    )
    cut = ogive.grade(SCALE, DATA, 0.4, on="theta", rule="wle").cuts.iloc[0]
    assert cut["se"] == pytest.approx(ogive.information(SCALE, 0.4)["se"].item())


def test_every_raw_cut_comes_back_as_given_and_agrees_with_the_reported_score(tmp_path):
    for raw in range(10, 43):
        graded = ogive.grade(SCALE, DATA, {"pass": raw}, on="sum-score", reporting=(500, 100))
        exact = brentq(lambda theta, raw=raw: expected_sum(theta) - raw + 0.5, -9, 9)
        assert graded.cuts[["sum_score", "theta"]].iloc[0].tolist() == pytest.approx(
            [raw, exact], abs=1e-5
        )
        passed = graded.persons["level"] == "pass"
        assert passed.equals(DATA.sum(axis=1) >= raw)
        assert passed.equals(graded.persons["scaled"] >= graded.cuts["scaled"].item())
    graded.scale.rescaled(10, 50).save(tmp_path / "scale.json")
    assert ogive.grade(tmp_path / "scale.json", DATA).cuts["sum_score"].item() == raw
    reported = ogive.grade(graded.scale, DATA, {"pass": 440}, on="reporting")
    assert reported.scale.cuts == (("pass", -0.6),)


def test_each_form_has_its_own_raw_cut():
    data = DATA.assign(booklet=["easy", "hard"] * 200)
    data.loc[::2, NAMES[30:]] = data.loc[1::2, NAMES[:12]] = np.nan
    graded = ogive.grade(SCALE, data, {"pass": 20}, on="sum-score", reference_form=NAMES[:30])
    theta = brentq(lambda theta: expected_sum(theta, slice(30)) - 19.5, -9, 9)
    raw = {"easy": 20, "hard": np.ceil(expected_sum(theta, slice(12, None)))}
    assert graded.cuts.set_index("form")["sum_score"].to_dict() == raw
    passed = data[NAMES].sum(axis=1) >= data["booklet"].map(raw)
    assert passed.equals(graded.persons["level"] == "pass")
    with pytest.raises(OgiveError, match="different forms"):
        ogive.grade(SCALE, data, {"pass": 20}, on="sum-score")


@pytest.mark.parametrize("rule", ["sum-score", "eap"])
def test_accuracy_and_consistency_are_those_of_two_sittings(rule):
    theta = np.random.default_rng(2).normal(0.4, 1.2, 40_000)
    first, second = (ogive.grade(SCALE, sitting(theta, k), CUTS, rule=rule) for k in (3, 4))
    one, other = (graded.persons["level"].cat.codes for graded in (first, second))
    true = np.searchsorted([*CUTS.values()], theta)
    assert first.accuracy == pytest.approx((one == true).mean(), abs=0.01)
    assert first.consistency == pytest.approx((one == other).mean(), abs=0.01)
    chance = np.square(np.bincount(one) / len(one)).sum()
    assert first.kappa == pytest.approx(((one == other).mean() - chance) / (1 - chance), abs=0.015)
    at_merit = first.decisions.set_index("level").loc["merit"]
    assert at_merit["too_high"] == pytest.approx(((one >= 2) & (true < 2)).mean(), abs=0.005)


def test_status_weights_and_absence_together():
    sheet = ITEMS[["item"]].assign(status=["pretest", "dropped", "credit-all"] + [""] * 39)
    data = DATA.assign(w=np.arange(400) % 3 + 1)
    data.loc[0, NAMES] = np.nan
    graded = ogive.grade(SCALE, data, 0.1, items=sheet, weight="w")
    raw = np.ceil(expected_sum(0.1, slice(3, None))) + 1
    assert graded.cuts[["sum_score", "points"]].iloc[0].tolist() == [raw, 40]
    passed = (DATA[NAMES[3:]].sum(axis=1) + 1 >= raw)[1:]
    assert graded.shares["share"][1] == pytest.approx(np.average(passed, weights=data["w"][1:]))
    assert pd.isna(graded.persons["level"][0])
    again = ogive.grade(graded.scale, DATA, {"pass": raw}, on="sum-score")
    assert again.persons["level"][1:].equals(graded.persons["level"][1:])


def test_a_bank_from_p_and_r_grades_as_the_truth_does():
    data = sitting(np.random.default_rng(5).normal(size=4000), 6)
    bank = ogive.calibrate_bank(ogive.item_statistics(data), guess=0.2)
    found, true = (ogive.grade(scale, data, CUTS) for scale in (bank, SCALE))
    assert found.cuts["expected_score"].to_numpy() == pytest.approx(
        true.cuts["expected_score"], abs=0.5
    )
    assert found.accuracy == pytest.approx(true.accuracy, abs=0.02)


@pytest.mark.parametrize(("correlation", "adds_value"), [(1.0, False), (0.3, True)])
def test_subscores_add_value_only_where_abilities_differ(correlation, adds_value):
    rng = np.random.default_rng(7)
    theta = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 3000)
    data = sitting(theta[:, 0], 8).where(
        np.tile([True, False], (3000, 21)), sitting(theta[:, 1], 9)
    )
    graded = ogive.grade(SCALE, data, 0, subscores="Content")
    own, true = (
        graded.subscores.query("subscale == 'y'"),
        [expected_sum(t, slice(1, None, 2)) for t in theta[:, 1]],
    )
    assert own["sum_score"].tolist() == data[NAMES[1::2]].sum(axis=1).tolist()
    assert 0.93 < (np.abs(own["theta"] - theta[:, 1]) < 1.96 * own["se"]).mean() < 0.98
    explained = np.corrcoef([true, own["sum_score"], data.sum(axis=1)])[0, 1:] ** 2
    judged = graded.subscales.iloc[1]
    assert judged[["reliability", "from_total"]].tolist() == pytest.approx(explained, abs=0.04)
    assert judged["adds_value"] == adds_value


@pytest.mark.parametrize(
    ("cuts", "keywords", "message"),
    [
        ({"pass": 1, "merit": 0}, {}, "out of order: merit"),
        ({"pass": 0, "merit": 2, "top": 1}, {}, "out of order: top"),
        ({"pass": 30}, {}, "several things.*on='sum-score'"),
        ({"pass": 0.5}, {}, "several things.*pass=50%"),
        ({"pass": 60}, {}, "out of reach.*60%"),
        ({"pass": "60%", "merit": 36}, {}, "every cut"),
        ({"pass": "60%"}, {"on": "theta"}, "leave out on="),
        ({"pass": "101%"}, {}, "from 0 to 42"),
        ({"pass": 5}, {"on": "sum-score"}, "only sums from 10 to 42"),
        (0, {"rekey": {"i1": "A"}}, "regrade"),
        ({"pass": 500}, {"on": "reporting"}, "has none"),
        ({"pass": np.nan}, {}, "a name and a number"),
        ([0, 1], {}, "a name and a number"),
        ({"pass": 0, "fail": 1}, {}, "same name"),
        (None, {}, "has no cuts"),
        (0, {"subscores": "topic"}, "They are: content"),
    ],
)
def test_refusals(cuts, keywords, message):
    with pytest.raises(OgiveError, match=message):
        ogive.grade(SCALE, DATA, cuts, **keywords)


@pytest.fixture(scope="module")
def spring():
    fit = ogive.fit(EXAM / "spring.csv", "3PL", items=EXAM / "spring-items.csv", blank="omitted")
    return ogive.grade(fit, cuts={"pass": 26, "merit": 39}, on="sum-score")


def test_a_form_with_new_items_is_not_graded_by_its_anchors(spring):
    with pytest.raises(OgiveError, match="lacks the scored items Q55"):
        ogive.grade(spring.scale, EXAM / "autumn.csv", items=EXAM / "autumn-items.csv")


def test_a_corrected_key_gives_what_it_would_have_from_the_start(spring):
    answers, corrected = EXAM / "spring.csv", EXAM / "spring-corrected.csv"
    found = ogive.regrade(
        spring.scale, answers, corrected, items=EXAM / "spring-items.csv", keep="standard"
    )
    right = ogive.fit(answers, "3PL", items=corrected, blank="omitted")
    expected = ogive.grade(right, cuts=dict(spring.scale.cuts))
    assert found.recalibrated == ("Q17",)
    assert found.after.persons["sum_score"].equals(expected.persons["sum_score"])
    assert found.after.cuts["expected_score"].to_numpy() == pytest.approx(
        expected.cuts["expected_score"], abs=0.15
    )
    assert set(found.changes["id"]) >= set(pd.read_csv(answers).query("Q17 in ['A', 'B']")["id"])
    with pytest.raises(OgiveError, match="scored already"):
        ogive.regrade(spring.scale, spring.answers, corrected)


def test_credit_for_all_under_a_fixed_mark_only_raises_results():
    sheet = ITEMS[["item"]].assign(status=[""] * 41 + ["credit-all"])
    changes = ogive.regrade(SCALE, DATA, sheet, cuts={"pass": 25}, on="sum-score").changes
    missed = DATA["i42"] == 0
    assert sorted(changes["row"] - 1) == DATA.index[missed].tolist()
    raised = changes.query("level_before == 'fail' and level == 'pass'")
    assert (raised["row"] - 1).tolist() == DATA.index[missed & (DATA.sum(axis=1) == 24)].tolist()
    with pytest.raises(OgiveError, match="corrected sheet lacks"):
        ogive.regrade(SCALE, DATA, sheet[-1:], cuts=0)


def test_the_command_fit_names_a_wrong_key(capsys):
    options = ["--items", EXAM / "spring-items.csv", "--blank", "omitted"]
    printed = " ".join(run_command(capsys, "fit", EXAM / "spring.csv", *options)[1].split())
    assert "Likely wrong key: Q17. Abler people prefer A to B" in printed


@pytest.mark.parametrize("keywords", [{}, {"reporting": (500, 100)}, {"rule": "ml"}])
def test_a_page_is_the_same_whoever_else_sat_the_exam(keywords, tmp_path):
    data = DATA[:6].assign(id=["ann", "../x", "<b>", "ANN", "absent", "perfect"])
    data.loc[4, NAMES], data.loc[5, NAMES] = np.nan, 1
    keywords = {"cuts": CUTS, "subscores": "content", **keywords}
    graded = ogive.grade(SCALE, data, **keywords)
    paths = ogive.candidate_pages(graded, tmp_path / "all")
    assert {path.parent for path in paths} == {tmp_path / "all"}
    assert len({path.name.lower() for path in paths}) == 6
    pages = [path.read_text("utf-8") for path in paths]
    alone = ogive.candidate_pages(ogive.grade(SCALE, data[:1], **keywords), tmp_path / "one")
    assert alone[0].read_text("utf-8") == pages[0]
    assert f"Result: {graded.persons['level'][0]}" in pages[0]
    assert f"earned {DATA.iloc[0].sum():.0f} of 42 points" in pages[0]
    assert "Candidate &lt;b&gt;" in pages[2]
    assert "No result" in pages[4]
    assert not re.search(r"\b(nan|inf)\b", "".join(pages))


def test_rounding_does_not_show_a_failing_score_as_the_pass_mark(tmp_path):
    theta = ogive.grade(SCALE, DATA[:1], 0).persons["theta"].item()
    graded = ogive.grade(SCALE, DATA[:1], theta + 0.001, reporting=(500 - 100 * theta, 100))
    page = ogive.candidate_pages(graded, tmp_path)[0].read_text("utf-8")
    assert "Result: fail" in page
    assert "Your score is 499." in page
    assert "pass<br>500" in page


def test_credit_for_all_and_the_pages_follow_what_items_are_worth(tmp_path):
    worth = np.tile([0.5, 2.0, 1.0], 14)
    sheet = ITEMS[["item"]].assign(worth=worth, status=["", "credit-all"] + [""] * 40)
    fitted = ogive.fit(DATA * worth, items=sheet).scale
    assert fitted.credit == 2
    data = DATA[:30] * worth
    graded = ogive.grade(ITEMS.assign(worth=worth), data, 0.1, items=sheet)
    sums = data.assign(i2=2).sum(axis=1)
    chances = np.where(ITEMS["item"] == "i2", 1, 0.2 + 0.8 * expit(SLOPE * (0.1 - DIFFICULTY)))
    assert graded.cuts["sum_score"].item() == np.ceil(2 * chances @ worth) / 2
    assert (graded.persons["level"] == "pass").equals(sums >= graded.cuts["sum_score"].item())
    assert ogive.score(fitted, data)["sum_score"].tolist() == sums.tolist()
    page = ogive.candidate_pages(graded, tmp_path)[0].read_text("utf-8")
    assert f"earned {sums[0]:g} of 49 points" in page


def test_candidates_who_each_have_their_own_items_are_graded_by_those():
    rng, names = np.random.default_rng(3), [f"q{k}" for k in range(60)]
    table = pd.DataFrame({"item": names, "slope": 1.3, "difficulty": rng.normal(size=60)})
    scale = ogive.Scale.from_table(table)
    given = rng.random((40, 60)) < 0.4
    answers = ogive.simulate(scale, 40, seed=1).to_frame().where(given)
    persons = ogive.grade(scale, answers, 0.3, on="theta", blank="not-administered").persons
    needed = np.ceil(given @ scale.expected_scores(0.3)[:, 0])
    assert (
        persons["level"].tolist()
        == np.where(persons["sum_score"] >= needed, "pass", "fail").tolist()
    )
    expected = (given * scale.expected_scores(persons["theta"]).T).sum(axis=1)
    within = persons["sum_score"].clip(0.3, given.sum(axis=1) - 0.3)
    assert expected == pytest.approx(within.to_numpy(), abs=2e-3)
