from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from passages.testlets import answers_to, sheet_of, true_scale

import ogive

TRUTH = true_scale([0.9, 0.6, 1.1, 0.8], 8, alone=2, mixed=True)
SHEET = sheet_of(TRUTH)
ANSWERS, THETA = answers_to(TRUTH, 6000)
POOL = true_scale([0.7] * 12, 4, alone=6, seed=3)


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.fixture(scope="module")
def fitted():
    return ogive.fit(ANSWERS, items=SHEET)


def test_intervals_and_reliability_are_true_where_ignoring_passages_overstates_them(fitted):
    scores = ogive.score(fitted)
    assert ((scores["theta"] - THETA).abs() < 1.96 * scores["se"]).mean() == pytest.approx(
        0.95, abs=0.012
    )
    true = np.corrcoef(scores["theta"], THETA)[0, 1] ** 2
    for source in (fitted, fitted.scale):
        assert ogive.reliability(source)["reliability"][0] == pytest.approx(true, abs=0.015)
    plain = fitted.scale.without_passages()
    assert ogive.reliability(plain, ANSWERS)["reliability"][0] > true + 0.08


def test_decision_accuracy_is_true(fitted):
    graded = ogive.grade(fitted.scale, ANSWERS, cuts={"pass": 0.0}, on="theta")
    true = ((graded.persons["level"] == "pass") == (THETA >= 0)).mean()
    assert graded.decisions["accuracy"][0] == pytest.approx(true, abs=0.012)


def test_the_sum_varies_as_the_model_says():
    expected, sums = ogive.predict_form(TRUTH), ANSWERS.sum(axis=1)
    assert expected.sd == pytest.approx(sums.std(), rel=0.02)
    true_scores = TRUTH.expected_marks(THETA).sum(axis=0)
    assert expected.reliability == pytest.approx(true_scores.var() / sums.var(), abs=0.02)
    curves = ogive.exams.cuts.SumCurves.of(TRUTH, np.zeros(1))
    at_zero = ogive.score(TRUTH, ogive.simulate(TRUTH, theta=np.zeros(20_000), seed=1))["sum_score"]
    assert curves.at(0, np.zeros(1))[1][0] == pytest.approx(at_zero.std(), rel=0.02)


def test_plausible_values_keep_a_gap(fitted):
    frame = pd.concat([answers_to(TRUTH, 4000, 1 + k, k)[0].assign(boy=k) for k in (0, 1)])
    values = ogive.plausible_values(TRUTH, frame, covariates=["boy"], seed=1).values
    means = values.filter(regex=r"^pv\d").mean(axis=1).groupby(frame["boy"].to_numpy()).mean()
    assert means.tolist() == pytest.approx([0, 1], abs=0.05)
    halves = {"even": TRUTH.item_names[::2], "odd": TRUTH.item_names[1::2]}
    with pytest.raises(ogive.OgiveError, match="share the passages"):
        ogive.plausible_values(TRUTH, frame[:300].drop(columns="boy"), subscales=halves)


def test_items_and_persons_fit_where_the_model_holds(fitted):
    table = ogive.item_fit(fitted)
    assert table["rmsd"].max() < 0.025
    assert table[["infit", "outfit"]].to_numpy() == pytest.approx(1, abs=0.06)
    assert table["s_x2"].sum() / table["s_x2_df"].sum() == pytest.approx(1, abs=0.1)
    persons = ogive.person_fit(fitted)
    assert persons["lz_star"].std() == pytest.approx(1, abs=0.05)
    assert persons["flag"].mean() == pytest.approx(0.05, abs=0.015)


def test_dif_finds_the_one_item_that_differs():
    entries = list(TRUTH.entries)
    entries[2] = entries[2]._replace(values=(entries[2].values[0], entries[2].values[1] - 0.8))
    other, _ = answers_to(replace(TRUTH, entries=tuple(entries)), 1500, seed=2, mean=-0.5)
    frame = pd.concat([ANSWERS[:1500].assign(land="A"), other.assign(land="B")])
    table = ogive.dif(ogive.fit(frame, items=SHEET, group="land")).table
    assert table.loc[table["flag"], "item"].tolist() == ["i002"]
    rest = table[table["item"] != "i002"]
    assert rest["chi2"].sum() / rest["df"].sum() == pytest.approx(1, abs=0.35)


def test_an_item_is_mapped_where_its_mean_curve_crosses():
    row = ogive.item_map(POOL, 0.7).set_index("item").loc["i000"]
    assert POOL.expected_scores(row["theta"])[0, 0] == pytest.approx(0.7, abs=1e-4)


def test_links_keep_passages_only_where_every_scale_has_them(fitted):
    later, _ = answers_to(TRUTH, 3000, seed=7, mean=0.5)
    new = ogive.fit(later, items=SHEET)
    linked = ogive.link(fitted, new)
    assert (linked.unit, linked.origin) == pytest.approx((1, 0.5), abs=0.06)
    assert linked.scale.has_passage_effects
    old, plain = (ogive.fit(x, items=SHEET, passages=None) for x in (ANSWERS, later))
    mixed, before = ogive.link(old, new), ogive.link(old, plain)
    assert "passages-in-some-only" in codes(mixed)
    assert (mixed.unit, mixed.origin) == pytest.approx((before.unit, before.origin), abs=0.003)


def test_a_bank_from_p_and_r_refuses_anchors_with_passages():
    statistics = ogive.item_statistics(answers_to(POOL, 300)[0])
    with pytest.raises(ogive.OgiveError, match="without_passages"):
        ogive.calibrate_bank(statistics, anchors=POOL.select(POOL.item_names[:12]))


@pytest.mark.parametrize("rules", [{"length": 14}, {"se": 0.5}, {"length": 12, "exposure": 0.5}])
def test_an_adaptive_test_keeps_passages_together_and_knows_its_error(rules):
    pool = POOL.take(range(48)) if "exposure" in rules else POOL
    adapted = ogive.adapt(pool, n=3000, seed=1, **rules)
    persons = adapted.persons
    errors = (persons["theta"] - persons["true_theta"]) / persons["se"]
    assert errors.std() == pytest.approx(1, abs=0.04)
    for items in adapted.steps[0][:200]:
        runs = [(p, len([*run])) for p, run in groupby(POOL.passage_index[items[items >= 0]])]
        assert all(length == 4 for passage, length in runs[:-1] if passage >= 0)
        assert runs[-1][0] < 0 or runs[-1][1] == 4 or "length" in rules
    assert adapted.items["exposure"].max() < rules.get("exposure", 1) + 0.05


def test_a_live_test_scores_as_score_does_in_any_order():
    test = ogive.AdaptiveTest(POOL, length=9)
    for item, score in {"i000": 1, "i005": 0, "i001": 1, "i050": 0}.items():
        test.answer(score, item)
    while test.next_item():
        test.answer(len(test.answers) % 2)
    scored = ogive.score(POOL, test.answers).iloc[0]
    assert (test.theta, test.se) == pytest.approx((scored["theta"], scored["se"]), abs=1e-5)
    assert ogive.AdaptiveTest.resume(POOL, test.state).theta == test.theta


def test_an_assembled_form_has_the_information_that_it_reports():
    whole = ogive.assemble(POOL, 14, at=[0.0], blueprint={"together": "passage"})
    free = ogive.assemble(POOL, 13, at=[-1.0, 1.0])
    for form in (whole, free):
        exact = ogive.information(POOL, form.information["theta"], items=form.items["item"])
        assert form.information["information"].tolist() == pytest.approx(
            exact["information"], rel=1e-4
        )
    assert whole.value == pytest.approx(whole.information["information"][0])
    assert codes(free) - codes(whole) == {"passages-split"}


def test_the_share_of_a_pool_is_covered_as_often_as_without_passages():
    coverage = []
    for pool in (POOL, POOL.conditional):
        frame, _ = answers_to(pool, 3000)
        found = ogive.predict_share(pool, frame.iloc[:, :16])
        coverage.append(frame.mean(axis=1).between(found["lower"], found["upper"]).mean())
    assert coverage[0] == pytest.approx(coverage[1], abs=0.02)


def test_a_given_scale_is_examined_with_its_passages():
    assert ogive.item_fit(TRUTH, ANSWERS[:2000])["rmsd"].max() < 0.04


def test_a_bank_keeps_its_passages_and_gains_new_ones(fitted):
    bank, (later, _) = fitted.scale.take(range(20)), answers_to(TRUTH, 1500, seed=4, mean=0.3)
    grown = ogive.update(bank, later, items=SHEET).scale.passages
    assert grown["items"].tolist() == [8] * 4
    assert grown["variance"][:3].tolist() == pytest.approx(bank.passages["variance"])
    assert grown["variance"][3] == pytest.approx(0.8, abs=0.25)
    with pytest.raises(ogive.OgiveError, match="without_passages"):
        ogive.update(bank, later, items=SHEET, passages=None)


def test_forms_that_number_their_passages_alike_do_not_share_them(fitted):
    bank, (later, _) = fitted.scale.take(range(24)), answers_to(TRUTH, 800, seed=4)
    sheet = SHEET[8:].replace({"passage": {"P3": "P0"}})
    answers = later[sheet["item"]]
    linked = ogive.link(bank, ogive.fit(answers, items=sheet))
    for grown in (ogive.update(bank, answers, items=sheet).scale, linked.merged):
        assert grown.passages["passage"].tolist() == ["P0", "P1", "P2", "P0 (2)"]
        assert grown.passages["items"].tolist() == [8] * 4
        assert ogive.Scale.from_table(grown.items).effects == grown.effects
        made = ogive.assemble(grown, 8, forms=4, blueprint={"together": "passage"})
        assert made.items.groupby("form")["passage"].nunique().tolist() == [1] * 4


def test_a_bank_keeps_its_own_column_of_passages_through_renumbered_forms():
    frame, sheet = answers_to(POOL, 500)[0], sheet_of(POOL).drop(columns="passage")

    def form(first):
        listed = sheet[first : first + 16].assign(case=np.repeat([1, 2, 3, 4], 4))
        return {"data": frame[listed["item"]], "items": listed}

    bank = ogive.fit(**form(0), passages="case")
    for first in (8, 16):
        bank = ogive.update(bank, **form(first)).scale
    assert bank.passages["items"].tolist() == [4] * 8
    assert bank.items["case"].nunique() == 8


@pytest.mark.parametrize("cases", [np.arange(48) // 16, np.arange(48) % 3], ids=["whole", "split"])
def test_what_passages_share_is_no_part_of_a_true_subscore(cases):
    truth = true_scale([0.9] * 6, 8)
    frame, theta = answers_to(truth, 6000)
    sheet = sheet_of(truth).assign(area=np.array([*"ABC"])[cases])
    found = ogive.grade(truth, frame, {"pass": "50%"}, items=sheet, subscores="area").subscales
    for area, row in enumerate(found.itertuples()):
        true = truth.expected_scores(theta)[cases == area].sum(axis=0)
        sums = frame.loc[:, cases == area].sum(axis=1), frame.sum(axis=1)
        explained = [np.corrcoef(true, each)[0, 1] ** 2 for each in sums]
        assert [row.reliability, row.from_total] == pytest.approx(explained, abs=0.035)
    assert not found["adds_value"].any()


def test_a_scale_without_passages_is_equated_to_like_curves(fitted):
    plain = ogive.fit(ANSWERS, items=SHEET, passages=None)
    form = [*TRUTH.item_names]
    for pair in (fitted, plain), (plain, fitted):
        table = ogive.equate(*pair, items=form, reference_items=form)
        assert table["equated"].tolist() == pytest.approx(table["sum_score"].tolist(), abs=0.02)


def test_a_pass_mark_stays_when_the_passages_are_taken_out(fitted):
    graded = ogive.grade(fitted, cuts={"pass": "30%", "merit": "80%"})
    plain = ogive.grade(graded.scale.without_passages(), ANSWERS).cuts
    assert plain["expected_score"].tolist() == pytest.approx(
        graded.cuts["expected_score"], abs=0.01
    )


def test_a_corrected_item_stays_in_its_passage():
    frame, _ = answers_to(POOL, 600)
    raw = frame.replace({0.0: "B", 1.0: "A"})
    sheet = sheet_of(POOL).assign(key=["B", *["A"] * 53])
    scale = ogive.fit(raw, items=sheet).scale
    mended = ogive.regrade(scale, raw, items=sheet, cuts={"pass": "50%"}, rekey={"i000": "A"}).scale
    assert mended.entries[0].values[0] > 0
    assert mended.passages["items"].tolist() == [4] * 12


def test_passages_that_only_a_later_sheet_names_are_not_passed_over(fitted):
    def warned(scale):
        graded = ogive.grade(scale, ANSWERS[:200], cuts={"pass": "50%"}, items=SHEET)
        return "scale-without-passages" in codes(graded)

    assert warned(ogive.fit(ANSWERS[:500], items=SHEET.drop(columns="passage")).scale)
    assert not warned(fitted.scale)
    assert not warned(fitted.scale.without_passages())


@pytest.mark.parametrize("variance", [1e-6, 0.7])
def test_passages_under_any_header_are_pointed_to_and_other_columns_are_not(variance):
    truth = true_scale([variance] * 10, 4)
    answers, _ = answers_to(truth, 200)
    sheet = sheet_of(truth).rename(columns={"passage": "Fall"}).assign(Autor=[1, 2, 3, 4] * 10)
    found = ogive.dimensions(ogive.fit(answers, items=sheet))
    if variance < 0.7:
        assert not found.findings
        return
    assert "passages='Fall'" in found.findings[0].advice
    assert "'Fall' hang together" in found.verdict()
    assert not ogive.dimensions(ogive.fit(answers, items=sheet, passages="Fall")).findings
