"""What a board and a teacher rely on, as seeded properties. The data are simulated."""

from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import ROOT, run_command
from scipy.special import expit

import ogive
from ogive import OgiveError

EXAM, OPTIONS = ROOT / "examples" / "exam", np.array([*"ABCD"])


def exam(seed, people, length=24, shift=0.0):
    """The options chosen, of which A is always right; and the sheet."""
    items = np.random.default_rng(length)
    slope, difficulty = 1.3 * items.lognormal(0, 0.25, length), items.normal(-0.2, 0.9, length)
    rng, names = np.random.default_rng(seed), [f"Q{k + 1}" for k in range(length)]
    chance = 0.2 + 0.8 * expit(slope * (rng.normal(shift, 1, (people, 1)) - difficulty))
    chosen = OPTIONS[(rng.random(chance.shape) > chance) * rng.integers(1, 4, chance.shape)]
    return pd.DataFrame(chosen, columns=names), pd.DataFrame({"item": names, "key": "A"})


def scores(seed, people, length=24, shift=0.0):
    return (exam(seed, people, length, shift)[0] == "A").astype(float)


def levels(graded):
    return graded.persons["level"].cat.codes.to_numpy()


def saved(scale, folder):
    scale.save(folder / "scale.json")
    return folder / "scale.json"


@pytest.mark.parametrize("seed", range(6))
def test_a_more_generous_key_never_lowers_a_level(seed, tmp_path):
    rng = np.random.default_rng(seed)
    answers, sheet = exam(seed, (40, 150, 600)[seed // 2])
    fit = ogive.fit(answers, ("Rasch", "2PL", "3PL")[seed % 3], items=sheet)
    cuts = ({"pass": 13, "merit": 19}, {"pass": "54%", "merit": "79%"})[seed % 2]
    graded = ogive.grade(fit, cuts=cuts, on="sum-score")
    scale, (one, two, three) = saved(graded.scale, tmp_path), rng.permutation(sheet["item"])[:3]
    for amendments in (
        {"rekey": {one: "A/B"}},
        {"rekey": {one: "A/C", two: ["A", "B", "D"]}, "credit": three},
        {"corrected": sheet.assign(key=np.where(sheet["item"] == two, "A|D", "A"))},
    ):
        found = ogive.regrade(scale, answers, items=sheet, **amendments)
        assert found.after.cuts["sum_score"].tolist() == [13, 19]
        assert (levels(found.after) >= levels(graded)).all()
        assert found.after.scale.provenance.marked_form.marks == (13, 19)
    right = (answers == "A").assign(**{two: answers[two].isin(["A", "D"])}).sum(axis=1)
    assert levels(found.after).tolist() == np.searchsorted([13, 19], right, "right").tolist()


def test_a_saved_cut_at_the_mark_itself_keeps_its_meaning():
    answers, sheet = exam(0, 150)
    fit = ogive.fit(answers, items=sheet)
    cuts = ogive.grade(fit, cuts=13, on="sum-score", rounding="nearest").scale.cuts
    found = ogive.regrade(replace(fit.scale, cuts=cuts), answers, items=sheet, rekey={"Q3": "A/B"})
    assert found.before.scale.cuts == cuts
    assert found.before.cuts["expected_score"].item() == 13 == found.after.cuts["sum_score"].item()


def test_the_board_chooses_what_stays():
    answers, sheet = exam(1, 300)
    fit = ogive.fit(answers, items=sheet)
    graded, generous = ogive.grade(fit, cuts=14, on="sum-score"), ["Q1", "Q2", "Q3", "Q4"]
    follows = ogive.regrade(graded.scale, answers, items=sheet, credit=generous, keep="standard")
    assert follows.scale.cuts == graded.scale.cuts
    assert follows.after.cuts["sum_score"].item() > 14
    carried = ogive.grade(fit, cuts=dict(graded.scale.cuts), on="theta").scale
    for keep, like in (None, follows.after), ("mark", graded):
        found = ogive.regrade(carried, answers, items=sheet, credit=generous, keep=keep)
        assert found.after.cuts["sum_score"].equals(like.cuts["sum_score"])


def test_dropping_items_lowers_a_mark_by_their_worth_and_keeps_a_percentage():
    answers, sheet = exam(2, 300)
    fit, gone = ogive.fit(answers, items=sheet), ["Q1", "Q2", "Q3", "Q4"]
    graded = ogive.grade(fit, cuts=14, on="sum-score")
    found = ogive.regrade(graded.scale, answers, items=sheet, drop=gone)
    lost = graded.scale.select(gone).expected_scores(graded.scale.cuts[0][1]).sum()
    assert found.after.cuts["sum_score"].item() == (mark := np.ceil(13.5 - lost))
    again = ogive.regrade(found.scale, answers, items=sheet, credit=["Q5", "Q6", "Q7"])
    assert again.after.cuts["sum_score"].item() == mark
    found = ogive.regrade(ogive.grade(fit, cuts="60%").scale, answers, items=sheet, drop=gone)
    assert found.after.cuts[["sum_score", "points"]].iloc[0].tolist() == [12, 20]


@pytest.mark.parametrize("seed", range(24))
def test_whoever_dominates_another_item_by_item_has_no_lower_level(seed):
    rng, data = np.random.default_rng(seed), scores(seed, 60)
    for row in range(rng.choice([1, 2, 6, 25])):
        skipped = np.arange(24) >= 14 if seed % 2 else rng.random(24) < 0.3
        data.iloc[59 - row] = data.iloc[row].mask(skipped, 0.0)
        data.iloc[row] = data.iloc[row].mask(skipped)
    scale = ogive.fit(data).scale
    with pytest.raises(OgiveError, match="blank='omitted'"):
        ogive.grade(scale, data, "55%")
    found, points = levels(ogive.grade(scale, data, "55%", blank="omitted")), data.fillna(0).values
    dominates = (points[:, None] >= points).all(axis=2)
    assert (found[:, None] >= found)[dominates].all()
    assert levels(ogive.grade(data.iloc[20:], cuts="55%")).tolist() == found[20:].tolist()


def test_the_few_who_finished_get_no_higher_mark():
    data = scores(0, 100)
    scale = ogive.fit(data).scale
    data.iloc[2:, 20:] = np.nan
    with pytest.raises(OgiveError, match="blank='omitted'"):
        ogive.grade(scale, data, 0)
    assert ogive.grade(scale, data, 0, blank="omitted", allow_mismatch=True).cuts["points"][0] == 24


def test_a_short_form_counts_where_a_column_or_the_board_says_so():
    data = scores(0, 60)
    scale = ogive.fit(data).scale
    data.iloc[:2, 14:] = np.nan
    named = data.assign(booklet=["short"] * 2 + ["long"] * 58)
    for graded in (
        ogive.grade(scale, named, 0),
        ogive.grade(scale, data, 0, blank="not-administered"),
    ):
        assert sorted(graded.cuts["points"]) == [14, 24]
    long = data.rename_axis("id").reset_index().melt("id", var_name="item", value_name="score")
    with pytest.raises(OgiveError, match=r"2 of the candidates.*a row with the score 0"):
        ogive.grade(scale, long.dropna(), 0, blank="omitted")


@pytest.mark.parametrize("seed", range(4))
def test_a_form_keeps_its_raw_cut_through_updates(seed, tmp_path):
    first, marks = scores(seed, (60, 300)[seed % 2]), {"pass": 12 + seed, "merit": 20}
    graded = ogive.grade(ogive.fit(first, ("2PL", "3PL")[seed // 2]), cuts=marks, on="sum-score")
    bank, compared = saved(graded.scale, tmp_path), 0
    for sitting in range(1, 4):
        bank = ogive.update(
            bank, scores(10 * seed + sitting + 100, 200, shift=-0.2).iloc[:, :12]
        ).scale
        again = ogive.grade(bank, first)
        near = (again.cuts["expected_score"] - graded.cuts["expected_score"]).abs() <= 0.4
        assert again.cuts["sum_score"][near].equals(graded.cuts["sum_score"][near])
        compared += near.sum()
    assert compared >= 4


def test_a_mark_that_has_moved_is_named():
    graded = ogive.grade(ogive.fit(scores(0, 200)), cuts=13, on="sum-score")
    easier = replace(graded.scale.rescaled(1, -0.5), cuts=graded.scale.cuts)
    assert "marks-moved" in [f.code for f in ogive.grade(easier, scores(0, 200)).findings]


def test_a_raw_cut_is_a_sum_that_can_be_had():
    sheet = pd.DataFrame({"item": [f"Q{k + 1}" for k in range(24)], "worth": 2})
    cuts = ogive.grade(ogive.fit(2 * scores(0, 100), items=sheet), cuts="60%").cuts
    assert cuts[["expected_score", "sum_score", "points"]].iloc[0].tolist() == [29, 30, 48]


@pytest.mark.parametrize("people", [2, 5, 28, 250])
@pytest.mark.parametrize("percent", [10, 60, 100])
def test_a_class_of_any_size_gets_the_marks_of_hand_scoring(people, percent):
    answers, sheet = exam(people, people)
    answers = answers.assign(Q1="A", Q2="B")
    graded = ogive.grade(answers, cuts=f"{percent}%", items=sheet)
    points = (answers == "A").sum(axis=1)
    assert graded.persons["sum_score"].equals(points)
    assert (graded.persons["level"] == "pass").equals(100 * points >= 24 * percent)
    assert set(graded.scale.items["model"]) == {"2PL" if people >= 200 else "Rasch"}
    assert graded.questions.set_index("question").loc["Q2", "look"]


def test_the_teachers_command(tmp_path, capsys):
    answers, _ = exam(3, 30, 20)
    answers.iloc[:2, 12:] = None
    right = answers == "A"
    table = pd.concat([pd.DataFrame([["A"] * 19 + ["B"]], columns=answers.columns), answers])
    table.insert(0, "Name", [None, "=Ann", *(f"Pupil {chr(65 + k)}x" for k in range(29))])
    table.insert(0, "ID", ["KEY", *(f"s{k:02}" for k in range(30))])
    table.to_csv(tmp_path / "class.csv", index=False)

    def marks(*options):
        arguments = tmp_path / "class.csv", "--cuts", "pass=60%", "--out", tmp_path / "marks"
        status, printed, error = run_command(capsys, "grade", *arguments, *options)
        assert status == 0, error
        return pd.read_excel(tmp_path / "marks" / "marks.xlsx", engine="openpyxl"), printed

    assert "keyed B, but A looks right" in marks()[1]
    for options, points, most in (
        (["--rekey", "Q20=A"], right.sum(axis=1), 20),
        (["--drop", "Q20"], right.iloc[:, :19].sum(axis=1), 19),
        (["--credit", "Q20", "--drop", "Q1,Q2"], right.iloc[:, 2:19].sum(axis=1) + 1, 18),
    ):
        sheet, printed = marks(*options)
        assert [*sheet] == ["ID", "Name", "points", "percent", "result"]
        assert sheet["points"].equals(points)
        assert sheet["percent"].to_numpy() == pytest.approx(100 * points / most, abs=0.1)
        assert (sheet["result"] == "pass").equals(points >= 0.6 * most)
        assert "looks right" not in printed
    cell = openpyxl.load_workbook(tmp_path / "marks" / "marks.xlsx")["Marks"]["B2"]
    assert (cell.value, cell.data_type) == ("=Ann", "s")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cuts": 0.5}, "pass=50%"),
        ({"cuts": 60}, "pass=60%"),
        ({"cuts": None}, "Give the pass mark"),
        ({"rekey": {"Q1": "X"}}, "options that were chosen"),
        ({"rekey": {"Q99": "B"}}, "Q99"),
        ({"rekey": {"Q1": "B"}, "drop": "Q1"}, "twice"),
    ],
)
def test_a_teacher_is_asked(keywords, message):
    answers, sheet = exam(0, 30)
    assert ogive.grade(answers, cuts=14, items=sheet).cuts["sum_score"].item() == 14
    with pytest.raises(OgiveError, match=message):
        ogive.grade(answers, **{"cuts": "60%", "items": sheet, **keywords})


def test_a_missing_essay_mark_is_not_taken_for_no_points():
    data = scores(0, 30).assign(Q25=[np.nan, *np.arange(29) % 5])
    with pytest.raises(OgiveError, match="no mark for Q25"):
        ogive.grade(data, cuts="60%")


def test_two_tests_in_one_class_file_are_not_taken_for_skips():
    data = scores(0, 40)
    data.iloc[:20, :6] = data.iloc[20:, 18:] = np.nan
    with pytest.raises(OgiveError, match="not asked"):
        ogive.grade(data, cuts="60%")


def test_the_reports_answer_the_boards_first_questions(tmp_path, capsys):
    reading = EXAM / "spring.csv", "--items", EXAM / "spring-items.csv", "--blank", "omitted"
    first, second = tmp_path / "first", tmp_path / "second"
    cuts = "--cuts", "pass=26,merit=39", "--on", "sum-score"
    ogive.fit(reading[0], items=reading[2], blank="omitted").scale.save(tmp_path / "scale.json")
    output = "--report", "--title", "June", "--out"
    run_command(capsys, "grade", tmp_path / "scale.json", *reading, *cuts, *output, first)
    page, sums = (
        (first / "report.html").read_text("utf-8"),
        pd.read_csv(first / "grades.csv")["sum_score"],
    )
    assert f"pass is 26 of 48 points: {(sums >= 26).sum()} of 300 reached it" in page
    assert "<h1>June</h1>" in page and "Likely wrong key: Q17" in page
    run_command(
        capsys, "regrade", first / "scale.json", *reading, "--rekey", "Q17=A", *output, second
    )
    page, chosen = (second / "report.html").read_text("utf-8"), pd.read_csv(reading[0])["Q17"]
    assert "The key of Q17 was corrected from B to A" in page
    assert f"{(chosen == 'A').sum()} gained points and {(chosen == 'B').sum()} lost" in page
    assert 'href="changes.csv"' in page and "S001" not in page and "Likely wrong" not in page


def test_wrong_keys_show_in_a_class_of_sixty():
    found, promised, false_alarms = [], [], 0
    for seed in range(48):
        answers, sheet = exam(seed, 60)
        promised.append(ogive.item_analysis(answers, items=sheet).items["checkable"][seed % 24])
        sheet.loc[seed % 24, "key"] = "C"
        suggested = ogive.item_analysis(answers, items=sheet).items["suggested"]
        found.append(suggested[seed % 24] == "A")
        false_alarms += suggested.drop(seed % 24).notna().sum()
    assert np.mean(found) >= 0.85 and false_alarms <= 3
    assert np.mean(promised) == pytest.approx(np.mean(found), abs=0.08)


def test_a_percentage_is_not_taken_of_the_best_marks_in_the_class():
    rng, most = np.random.default_rng(1), np.array([2, 3, 5, 4, 6, 10])
    earned = rng.binomial(most, expit(rng.normal(0.3, 1, (28, 1)))).clip(max=7)
    sheet = pd.DataFrame(earned, columns=[f"Q{k + 1}" for k in range(6)])
    sheet.insert(0, "Name", [f"Student {letter}{k}" for k, letter in enumerate("ABCD" * 7)])
    with pytest.raises(OgiveError, match="first row with the name Max"):
        ogive.grade(sheet, cuts={"pass": "60%"})
    by_points = ogive.grade(sheet, cuts={"pass": 18}, on="sum-score")
    assert "unknown-points" in {finding.code for finding in by_points.findings}
    top = pd.DataFrame([["Max", *most]], columns=sheet.columns)
    marked = ogive.grade(pd.concat([top, sheet], ignore_index=True), cuts={"pass": "60%"})
    assert levels(marked).tolist() == (earned.sum(axis=1) >= 18).tolist()
    assert "unknown-points" not in {finding.code for finding in marked.findings}


def test_half_marks_are_not_advised_away():
    rng = np.random.default_rng(2)
    earned = rng.binomial(8, expit(rng.normal(0.5, 0.7, (28, 1))), (28, 5)).clip(min=1) / 2
    sheet = pd.DataFrame(earned, columns=[f"Q{k + 1}" for k in range(5)])
    sheet.insert(0, "Name", [f"Student {letter}{k}" for k, letter in enumerate("ABCD" * 7)])
    with pytest.raises(OgiveError, match="first row with the name Max"):
        ogive.grade(sheet, cuts={"pass": "60%"})
    with pytest.raises(OgiveError, match="can earn at most"):
        ogive.grade(sheet, cuts={"pass": "60%"}, coding="marks")
    top = pd.DataFrame([["Max", *[4] * 5]], columns=sheet.columns)
    marked = ogive.grade(pd.concat([top, sheet], ignore_index=True), cuts={"pass": "60%"})
    assert levels(marked).tolist() == (earned.sum(axis=1) >= 12).tolist()


@pytest.mark.parametrize("people", [60, 400])
@pytest.mark.parametrize(
    ("first", "column", "value"),
    [
        ({"rekey": {"Q3": "A/B"}}, "key", "A/B"),
        ({"drop": "Q3"}, "status", "dropped"),
        ({"credit": "Q3"}, "status", "credit-all"),
    ],
)
def test_the_old_sheet_does_not_undo_a_correction(people, first, column, value, tmp_path):
    answers, sheet = exam(1, people)
    sheet["status"] = "scored"
    graded = ogive.grade(ogive.fit(answers, "Rasch", items=sheet), cuts={"pass": "55%"})
    once = saved(ogive.regrade(graded.scale, answers, items=sheet, **first).scale, tmp_path)
    with pytest.raises(OgiveError, match="Q3"):
        ogive.regrade(once, answers, items=sheet, rekey={"Q9": "A/C"})
    if column == "key":
        with pytest.raises(OgiveError, match="another key for Q3"):
            ogive.grade(once, answers, items=sheet)
    both = first | {"rekey": first.get("rekey", {}) | {"Q9": "A/C"}}
    at_once = ogive.regrade(graded.scale, answers, items=sheet, **both).after
    assert at_once.cuts["points"].item() == 24 - (value == "dropped")
    if column == "key":
        repeated = ogive.regrade(once, answers, items=sheet, **both).after
        assert levels(repeated).tolist() == levels(at_once).tolist()
    sheet.loc[2, column] = value
    in_turn = ogive.regrade(once, answers, items=sheet, rekey={"Q9": "A/C"}).after
    assert levels(in_turn).tolist() == levels(at_once).tolist()


def test_a_percentage_is_refused_where_the_sheet_has_more_points_than_the_scale():
    marks = scores(1, 300, 12) + scores(1, 300, 12, shift=0.7)
    scale = ogive.fit(marks).scale
    sheet = pd.DataFrame({"item": marks.columns, "points": [3] * 6 + [2] * 6})
    with pytest.raises(OgiveError, match="Q1 has 3, and on the Scale 2"):
        ogive.grade(scale, marks, cuts={"pass": "50%"}, items=sheet)
    half = ogive.grade(scale, marks, cuts={"pass": 15}, on="sum-score", items=sheet)
    assert list(half.persons["level"] == "pass") == list(marks.sum(axis=1) >= 15)
    agreed = ogive.grade(scale, marks, cuts={"pass": "50%"}, items=sheet.assign(points=2))
    assert list(agreed.persons["level"] == "pass") == list(marks.sum(axis=1) >= 12)


def test_a_board_has_names_cuts_from_the_top_and_shares_in_percent(tmp_path):
    answers, sheet = exam(0, 200)
    names = [f"Åse {a}{b}" for a in "BCDFGHJKLMNPRSTVWXYZ" for b in "aeiouyæøåä"]
    table = answers.assign(kandidaat=np.arange(200) + 1000, navn=names)
    fit = ogive.fit(table, items=sheet)
    cuts = {"top": 22, "merit": 20, "pass": 14}
    graded = ogive.grade(fit.scale, table, cuts, on="sum-score", items=sheet)
    sums = (answers == "A").sum(axis=1)
    levels = np.select([sums >= 22, sums >= 20, sums >= 14], [*cuts], "fail")
    assert graded.persons["navn"].tolist() == names
    assert graded.persons["level"].tolist() == levels.tolist()
    ogive.report(graded, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Share %" in page and f">{100 * (sums < 14).mean():.1f}<" in page and "Åse" not in page
