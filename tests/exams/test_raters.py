"""Raters: reading their marks, their severities, and what scores and grades make of them."""

import numpy as np
import pandas as pd
import pytest
from essays import chances, simulated_marks, true_sums
from helpers import ROOT
from numpy.testing import assert_allclose
from pytest import approx

import ogive
from ogive.common.questions import Question

CUTS = {"pass": "50%"}
# Of tam.mml.mfr on the same marks, by benchmarks.raters.
TAM_LOGLIK = -10921.175


def fitted(marks, model="PCM", **keywords):
    return ogive.fit(marks, model, rater="judge", **keywords)


def concerned(result, code):
    return [name for f in result.findings if f.code == code for name in f.groups]


@pytest.fixture(scope="module")
def marks():
    return simulated_marks(200, 6, double=0.4, script=0.7, questions=8)[0]


@pytest.fixture(scope="module")
def fit(marks):
    return fitted(marks)


def test_the_likelihood_and_the_scores_are_those_of_plain_quadrature(marks, fit):
    z, weights = np.polynomial.hermite_e.hermegauss(61)
    weights, theta = weights / weights.sum(), fit.groups["sd"][0] * z
    items, severity = fit.items.set_index("item"), fit.raters.set_index("rater")["severity"]
    likelihoods = np.tile(weights, (200, 1))
    for (person, task), script in marks.groupby(["id", "task"]):
        item = items.loc[task]
        steps = item.filter(regex=r"step\d$").dropna().to_numpy(float)
        eta = (theta[:, None] + np.nan_to_num(item["passage_variance"]) ** 0.5 * z).ravel()
        cells = [
            chances(eta - severity.get(judge, 0), steps if len(steps) else item["difficulty"])[:, k]
            for judge, k in zip(script["judge"], script["mark"], strict=True)
        ]
        likelihoods[person] *= np.prod(cells, axis=0).reshape(61, 61) @ weights
    assert fit.loglik == approx(np.log(likelihoods.sum(axis=1)).sum(), abs=0.05)
    assert_allclose(ogive.score(fit)["theta"], likelihoods @ theta / likelihoods.sum(1), atol=0.01)
    assert fit.raters["severity"].sum() == approx(0, abs=1e-6)


def test_the_many_facet_model_is_that_of_tam():
    fit = fitted(simulated_marks(2000, 30)[0], prior=None)
    assert fit.loglik == approx(TAM_LOGLIK, abs=0.01)
    assert fit.n_parameters == 16 + 29 + 1


@pytest.mark.parametrize("model", ["PCM", "RSM", "GRM"])
def test_severities_lie_within_their_errors(model):
    marks, _, truth = simulated_marks(600, 40, seed=1)
    raters = (fit := fitted(marks, model)).raters
    z = (raters["severity"] - truth * fit.groups["sd"][0] / 1.2) / raters["se"]
    assert 0.7 < np.sqrt(np.mean(z**2)) < 1.3


def test_two_marks_of_a_script_are_not_two_witnesses():
    marks, theta, _ = simulated_marks(3000, 10, double=1.0, script=0.7)
    scores = [ogive.score(fitted(marks, passages=each)) for each in ("auto", None)]
    right, plain = (np.mean(np.abs(s["theta"] - theta) < 1.96 * s["se"]) for s in scores)
    assert plain < 0.87 and 0.93 < right < 0.97


def test_every_layout_gives_the_same_fit(marks, fit):
    essays, others = marks[marks["judge"].notna()], marks[marks["judge"].isna()]
    wide = essays.pivot(index=["id", "judge"], columns="task", values="mark").reset_index()
    questions = others.pivot(index="id", columns="task", values="mark").reset_index()
    twice, shuffled = pd.concat([marks, marks[:5]]), marks.sample(frac=1, random_state=0)
    for source in wide.merge(questions), [questions, wide], [essays, questions], twice, shuffled:
        assert fitted(source).loglik == approx(fit.loglik, abs=0.01)
    with pytest.raises(Question, match="two different marks") as asked:
        fitted(pd.concat([marks, marks[:1].assign(mark=(marks["mark"][0] + 1) % 5)]))
    assert asked.value.answer == {"attempt": "last"}


def test_repeated_persons_lead_to_their_raters_under_any_header(marks):
    wide = marks.dropna().pivot(index=["id", "judge"], columns="task", values="mark").reset_index()
    for table in marks.dropna(), wide:
        with pytest.raises(Question) as asked:
            ogive.read(table.rename(columns={"judge": "wer"}), id="id")
        assert asked.value.answer["rater"] == "wer" and "attempt" not in asked.value.answer
    attempts = wide.assign(judge=wide.groupby("id").cumcount() + 1).rename(columns={"judge": "nr"})
    with pytest.raises(Question) as asked:
        ogive.read(attempts, id="id")
    assert "attempt" in asked.value.answer


def test_agreement_is_that_of_the_pairs_of_marks(marks, fit):
    pairs = marks.dropna().merge(marks.dropna(), on=["id", "task"]).query("judge_x != judge_y")
    gaps = (pairs["mark_x"] - pairs["mark_y"]).abs()
    for column, most in ("exact", 0), ("adjacent", 1):
        assert_allclose(fit.raters[column], (gaps <= most).groupby(pairs["judge_x"]).mean())


def test_odd_raters_are_named():
    marks, rng = simulated_marks(400, 8, double=0.3)[0], np.random.default_rng(0)
    given, judge = marks["mark"], marks["judge"]
    given = given.mask(judge == "R0001", given.clip(1, 3)).mask(judge == "R0002", 4)
    marks["mark"] = given.mask(judge == "R0003", rng.integers(5, size=len(marks)))
    marks.loc[[0, 9], "judge"] = "Rare"
    raters = (fit := fitted(marks)).raters.set_index("rater")
    assert concerned(fit, "rater-central") == ["R0001"]
    assert concerned(fit, "rater-constant") == ["R0002"]
    assert concerned(fit, "rater-erratic") == ["R0003"]
    assert raters["severity"].drop("R0002").sum() == approx(0, abs=1e-3)
    assert raters.loc["Rare", "flags"] == "" and raters.loc["Rare", "se"] > 0.4
    with pytest.raises(ogive.OgiveError, match="R0002 gave only"):
        fitted(marks, prior=None)


def test_separate_sets_are_named_unless_other_items_tie_them(marks):
    apart = marks.assign(judge=marks["judge"] + (marks["id"] % 2).astype(str))
    assert len(concerned(fit := fitted(apart.dropna()), "raters-not-connected")) == 12
    assert [*fit.raters["set"]] == [1, 2] * 6
    assert not concerned(fitted(apart), "raters-not-connected")


def test_a_saved_scale_scores_new_pairs_and_follows_its_raters(marks, tmp_path):
    first = fitted(marks[(marks["judge"] != "R0001") | (marks["task"] != "essay1")])
    first.scale.save(tmp_path / "scale.json")
    scale = ogive.load(tmp_path / "scale.json")
    scores = ogive.score(first.scale, marks)["theta"]
    assert_allclose(ogive.score(scale, marks)["theta"], scores)
    assert_allclose(ogive.score(scale.rescaled(2, 1), marks)["theta"], 2 * scores + 1, atol=1e-3)
    later = marks[marks["id"] < 160].replace({"R0000": "New"})
    later["mark"] = later["mark"].mask(later["judge"] == "R0002", (later["mark"] - 2).clip(0))
    with pytest.raises(ogive.OgiveError, match="does not know the raters New"):
        ogive.score(scale, later)
    updated = ogive.update(scale, later, sitting="June")
    assert updated.calibration.converged and updated.calibration.stop.steps < 50
    assert concerned(updated, "rater-changed") == ["R0002"]
    assert [*updated.scale.rater_history.query("rater == 'R0002'")["sitting"]] == ["1", "June"]
    assert ogive.score(updated.scale, later)["theta"].notna().all()


def test_fair_sums_decide_and_err_less():
    marks, theta, _ = simulated_marks(1500, 10)
    # Half of the candidates meet raters who take a mark off.
    marks["judge"] = "R" + (harsh := marks["id"] % 2).astype(str) + marks["judge"]
    marks["mark"] = (marks["mark"] - harsh).clip(0)
    graded = ogive.grade(fitted(marks), cuts={"pass": 6}, on="sum-score")
    persons = graded.persons
    assert_allclose(persons["raw_sum"], marks.groupby("id")["mark"].sum())
    assert (persons["level"] == "pass").equals(persons["fair_sum"] >= 5.5)
    moved = (persons["raw_sum"] >= 6) != (persons["fair_sum"] >= 5.5)
    assert [*graded.moved["id"]] == [*persons["id"][moved]]
    raw, fair = (
        np.corrcoef(persons[c], true_sums(theta, 0))[0, 1] for c in ("raw_sum", "fair_sum")
    )
    assert fair > raw + 0.05


def test_raters_are_in_the_report_and_on_no_candidate_s_page(marks, fit, tmp_path):
    graded = ogive.grade(fit, cuts=CUTS)
    means = marks.groupby(["id", "task"])["mark"].mean()
    assert_allclose(graded.persons["raw_sum"], means.groupby("id").sum())
    pages = [*ogive.candidate_pages(graded, tmp_path), ogive.report(graded, tmp_path / "g.html")]
    assert not any("R000" in page.read_text("utf-8") for page in pages)
    report = ogive.report(fit, tmp_path / "fit.html").read_text("utf-8")
    assert "Persons, tasks and raters" in report and "R0005" in report


def test_marks_alone_can_be_graded_and_amended():
    graded = ogive.grade(
        ROOT / "examples/essays.csv",
        rater="marker",
        cuts={"pass": 6},
        on="sum-score",
        drop="essay3",
    )
    marks = pd.read_csv(ROOT / "examples/essays.csv").query("task != 'essay3'")
    means = marks.groupby(["candidate", "task"])["mark"].mean()
    assert_allclose(graded.persons["raw_sum"], means.groupby("candidate").sum())


def test_errors_by_the_sandwich_and_by_refits_agree_with_the_information():
    marks = simulated_marks(500, 8, double=0.3)[0]
    fit = fitted(marks, "RSM", passages=None)
    plain, sandwich = (fit.with_errors(m).items["difficulty_se"] for m in (None, "sandwich"))
    assert_allclose(sandwich, plain, rtol=0.15)
    items = fit.with_errors(intervals="bootstrap", replications=60).items
    assert_allclose((items["difficulty_high"] - items["difficulty_low"]) / 3.92, plain, rtol=0.35)


def answered(source, **keywords):
    """Read as the question advises."""
    with pytest.raises(Question) as asked:
        ogive.read(source, **keywords)
    return ogive.read(source, **asked.value.settling(keywords))


@pytest.mark.parametrize(("tasks", "stretch"), [(2, 1), (4, 1), (4, 5)])
def test_long_marks_under_any_headers_join_a_wide_file_of_answers(tasks, stretch):
    marks = simulated_marks(60, 6, double=0.3)[0].query(f"task <= 'essay{tasks}'")
    marks["mark"] = stretch * marks["mark"] + marks["id"] % stretch
    answers = pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, 5))).add_prefix("Q")
    answers = answers.reset_index(names="Candidat")
    french = marks.set_axis(["Candidat", "Épreuve", "Correcteur", "Note"], axis=1)
    data = answered([french, answers], rater="Correcteur")
    assert {item.task for item in data.items} == {None, *marks["task"]}
    assert len(data.scores) == len(marks) + 300
    assert data.scores.sum() == marks["mark"].sum() + answers.iloc[:, 1:].to_numpy().sum()


def test_a_few_second_marks_are_not_taken_for_attempts_in_any_file():
    marks = simulated_marks(100, 6, double=0.08)[0].query("task == 'essay1'")
    names = "Prof " + marks["judge"]
    scripts = pd.DataFrame({"id": marks["id"], "Korrektor": names, "E1": marks["mark"]})
    scripts["E2"] = scripts["E1"].to_numpy()[::-1]
    answers = pd.DataFrame({"id": range(100), "Q1": [0, 1] * 50, "Q2": [1, 1, 0, 0] * 25})
    assert 103 <= len(scripts) < 120
    assert answered(scripts).has_raters
    assert answered([scripts, answers]).has_raters


@pytest.mark.parametrize("headers", [("by1", "by2"), ("first", "second")])
def test_marks_are_not_credited_to_the_rater_of_another_column(headers):
    marks = simulated_marks(60, 6)[0].pivot(index="id", columns="task")
    first, second = headers
    table = marks["mark"].assign(**dict(zip(headers, marks["judge"].to_numpy().T, strict=False)))
    table = table.reset_index()
    with pytest.raises(ogive.OgiveError, match=f"raters seem to stand in {second}"):
        ogive.read(table, rater=first)
    with pytest.raises(ogive.OgiveError, match="stand in one column"):
        ogive.read(table, rater=[first, second])
    assert ogive.read(table, rater=first, columns=f"{second}=ignored").has_raters


def test_a_column_is_not_both_the_rater_and_the_task(marks):
    with pytest.raises(ogive.OgiveError, match="as the rater and as something else"):
        ogive.read(marks, rater="judge", item_column="judge")


def test_marks_of_tasks_that_the_scale_lacks_are_said_not_to_count(marks, fit):
    later = marks.assign(task=marks["task"].str.replace("essay", "new"))
    graded = ogive.grade(fit.scale, later, cuts=CUTS)
    assert any("do not count" in f.message for f in graded.findings if f.code == "no-raters")


def test_one_rater_who_turns_harsh_does_not_move_the_others():
    marks = simulated_marks(600, 5)[0]
    before = fitted(marks).scale
    harsher = (marks["mark"] - 1).clip(lower=0).where(marks["judge"] == "R0000", marks["mark"])
    after = ogive.update(before, marks.assign(id=marks["id"] + 1000, mark=harsher)).scale
    change = (
        after.raters.set_index("rater")["severity"] - before.raters.set_index("rater")["severity"]
    )
    assert change["R0000"] > 0.8
    assert abs(change.drop("R0000").mean()) < 0.1


@pytest.mark.parametrize("is_long", [False, True])
def test_single_marks_get_a_hint_of_raters_under_any_header(is_long):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 5, (90, 3))).add_prefix("v").assign(id=range(90))
    table = table.melt("id", var_name="item", value_name="score") if is_long else table
    table["arvioija"] = rng.choice(["Aino", "Bo", "Cem"], len(table))
    assert any("arvioija, say so (rater=" in note for note in ogive.read(table).notes)
    binary = table.replace({c: {2: 1, 3: 0, 4: 1} for c in ("v0", "v1", "v2", "score")})
    for data in ogive.read(table, rater="arvioija"), ogive.read(binary):
        assert not any("rater=" in note for note in data.notes)
