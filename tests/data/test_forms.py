"""Forms, points and ratings mean what the test's owner means."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command
from numpy.testing import assert_allclose, assert_array_equal

import ogive
from ogive import OgiveError
from ogive.common.questions import Question

CASES = Path(__file__).with_name("cases")
LETTERS = np.array(list("ABCD"))


def exam(rng, n=150, k=20):
    """Chosen options as numbers from 0, and the key."""
    right = binary_responses(n, np.full(k, 1.2), np.linspace(-2, 1, k), seed=rng.integers(99))
    key = rng.integers(4, size=k)
    return np.where(right, key, (key + rng.integers(1, 4, (n, k))) % 4), key


def shuffled(rng, chosen, key, forms, options_too):
    """A scanner's table, and the sheet that explains it."""
    n, k = chosen.shape
    taken, scanned, rows = rng.integers(len(forms), size=n), np.empty((n, k), object), []
    for number, form in enumerate(forms):
        for place, item in enumerate(rng.permutation(k) if number else range(k)):
            order = rng.permutation(4) if options_too and number else np.arange(4)
            printed = LETTERS[np.argsort(order)]
            scanned[taken == number, place] = printed[chosen[taken == number, item]]
            rows.append((form, place + 1, f"B{item}", printed[key[item]], "".join(LETTERS[order])))
    table = pd.DataFrame(scanned, columns=[f"Vr{place + 1}" for place in range(k)])
    sheet = pd.DataFrame(rows, columns=["form", "column", "item", "key", "order"])
    return table.assign(kleur=np.array(forms)[taken]), sheet


@pytest.mark.parametrize("seed", range(12))
def test_shuffling_forms_and_options_and_renaming_positions_changes_nothing(seed, tmp_path):
    rng = np.random.default_rng(seed)
    chosen, key = exam(rng)
    forms = [["rood", "geel"], [1, 2, 3], ["A", "B", "C", "D"]][seed % 3]
    table, sheet = shuffled(rng, chosen, key, forms, options_too=seed % 2)
    if seed % 4 == 1:
        sheet["column"] = "Vr" + sheet["column"].astype(str)
    if seed % 4 == 2:
        table = table[["kleur"]].assign(antw=table.filter(like="Vr").sum(axis=1))
    table.to_csv(tmp_path / "x.csv", index=False)
    plain = pd.DataFrame(LETTERS[chosen]).add_prefix("B")
    expected = ogive.read(plain, key="".join(LETTERS[key]))
    found = ogive.read(tmp_path / "x.csv", items=sheet, form="kleur" if seed < 6 else None)
    assert_array_equal(found.to_frame()[[*plain]], chosen == key)
    options = [ogive.item_analysis(data).options for data in (found, expected)]
    pd.testing.assert_frame_equal(*options)
    scale = ogive.fit(expected).scale
    scores = ogive.score(scale, tmp_path / "x.csv", items=sheet, form="kleur")
    assert_allclose(scores["theta"], ogive.score(scale, expected)["theta"])
    without_order = ogive.read(tmp_path / "x.csv", items=sheet.drop(columns="order"), form="kleur")
    assert_array_equal(without_order.to_frame()[[*plain]], chosen == key)


def test_shuffled_forms_that_nothing_explains_are_refused():
    found_unmarked = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        chosen, key = exam(rng, n=240, k=30)
        table, _ = shuffled(rng, chosen, key, ["rood", "geel"], options_too=seed % 2)
        with pytest.raises(OgiveError, match="'kleur' seem to have had different questions"):
            ogive.read(table, key="".join(LETTERS[key]))
        try:
            ogive.read(table.drop(columns="kleur"), key="".join(LETTERS[key]))
        except OgiveError as error:
            found_unmarked += "different questions" in str(error)
        same = pd.DataFrame(LETTERS[chosen], columns=table.columns[:-1])
        assert (
            ogive.read(same.assign(kleur=table["kleur"]), key="".join(LETTERS[key])).n_items == 30
        )
    assert found_unmarked >= 5


def test_forms_of_different_items_leave_the_others_not_given():
    sheet = pd.DataFrame(
        {
            "form": list("xxxyy"),
            "column": [1, 2, 3, 1, 2],
            "item": list("abccd"),
            "key": list("ABCAB"),
        }
    )
    table = pd.DataFrame(
        {"form": list("xyx"), "Q1": list("AAB"), "Q2": ["B", None, "B"], "Q3": ["C", None, None]}
    )
    found = ogive.read(table, items=sheet, form="form", blank="omitted").to_frame()
    assert_array_equal(found, [[1, 1, 1, np.nan], [np.nan, np.nan, 1, 0], [0, 1, 0, np.nan]])
    with pytest.raises(OgiveError, match="z as its form"):
        ogive.read(table.assign(form=list("xzx")), items=sheet, form="form", blank="omitted")


def test_each_persons_own_key():
    rng = np.random.default_rng(0)
    chosen, key = exam(rng)
    table, sheet = shuffled(rng, chosen, key, ["rood", "geel"], options_too=True)
    table["sleutel"] = table.pop("kleur").map(sheet.groupby("form")["key"].sum())
    data = ogive.read(table, key="sleutel")
    assert data.n_items == 40
    assert_array_equal(data.to_frame().sum(axis=1), (chosen == key).sum(axis=1))
    assert not any(table["sleutel"][0] in str(cells.tolist()) for _, cells in data.persons.items())


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("key_file.csv", {"key": CASES / "key_file.key.csv"}),
        ("shuffled_versions.tsv", {"items": CASES / "shuffled_versions.order.csv"}),
        ("pass_rates.csv", {}),
    ],
)
def test_cases(name, keywords):
    expected = pd.read_csv(CASES / f"{name.split('.')[0]}.expected.csv", index_col=0)
    assert_array_equal(ogive.read(CASES / name, **keywords).to_frame()[expected.columns], expected)


def test_zipgrades_versions_are_never_merged_by_position():
    fit = ogive.fit(CASES / "zipgrade_versions.csv", "Rasch")
    first, second = fit.items["difficulty"].to_numpy().reshape(2, 10)
    assert np.corrcoef(first, second[::-1])[0, 1] > 0.9
    again = ogive.score(fit.scale, CASES / "zipgrade_versions.csv")
    assert_array_equal(again["sum_score"], fit.data.column("Earned Points"))


def test_moodles_parts_of_questions_are_items():
    assert ogive.read(CASES / "moodle_numbering.csv").n_items == 8


@pytest.mark.parametrize("name", ["pass_rates", "continuous"])
def test_scores_from_0_to_1_fit(name):
    fit = ogive.fit(CASES / f"{name}.csv")
    assert fit.items["slope"].max() < 5
    assert_allclose(
        ogive.score(fit.scale, CASES / f"{name}.csv")["theta"], ogive.score(fit)["theta"]
    )


def test_marks_without_a_zero_are_marks():
    found = ogive.score(ogive.fit(CASES / "marks_without_zero.csv"))["sum_score"]
    assert_array_equal(found, pd.read_csv(CASES / "marks_without_zero.expected.csv")["sum_score"])


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """A scanner's file, one of essay marks in another order, the sheet, and the sums by hand."""
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("board")
    chosen, key = exam(rng, n=300)
    points, ids = rng.choice([1, 2, 3], 20), [f"{k:04}" for k in range(7, 307)]
    essay = ((chosen == key).sum(axis=1) * 0.6 + rng.normal(3, 2, 300)).round().clip(2, 17)
    scanned = pd.DataFrame(LETTERS[chosen], pd.Index(ids, name="kandidaat")).add_prefix("Q")
    scanned.to_csv(folder / "scan.csv")
    pd.DataFrame({"nr": range(7, 307), "opstel": essay})[::-1].to_csv(
        folder / "essay.csv", index=False
    )
    sheet = pd.DataFrame(
        {"item": [*scanned, "opstel"], "key": [*LETTERS[key], None], "points": [*points, 20]}
    )
    return [folder / "scan.csv", folder / "essay.csv"], sheet, (chosen == key) @ points + essay


def test_the_sheets_points_count_in_every_verb(board, tmp_path):
    files, sheet, sums = board
    fit, most = ogive.fit(files, items=sheet), sheet["points"].sum()
    fit.scale.save(tmp_path / "scale.json")
    graded = ogive.grade(
        tmp_path / "scale.json", files, items=sheet, cuts={"pass": 35}, on="sum-score"
    )
    for persons in ogive.score(fit), ogive.score(fit.scale, files, items=sheet), graded.persons:
        assert_array_equal(persons["sum_score"], sums)
    assert_array_equal(graded.persons["level"] == "pass", sums >= 35)
    assert graded.cuts["points"].item() == ogive.sum_score_table(fit)["sum_score"].max() == most
    assert ogive.item_analysis(fit).booklets["mean"].item() == pytest.approx(sums.mean())
    assert ogive.item_analysis(fit).items["points"].iloc[-1] == 20
    assert ogive.score(fit.scale, {"opstel": 18})["sum_score"].item() == 18
    scored = fit.data.to_frame()
    assert_array_equal(ogive.score(ogive.fit(scored, items=sheet))["sum_score"], sums)
    assert_array_equal(ogive.score(fit.scale, scored, items=sheet)["sum_score"], sums)


def test_a_mark_that_is_missing_is_not_a_wrong_answer(board):
    files, sheet, _ = board
    table = pd.read_csv(files[0]).assign(opstel=pd.read_csv(files[1])["opstel"].to_numpy()[::-1])
    table.loc[4, "opstel"] = table.loc[9, "Q3"] = np.nan
    with pytest.raises(Question) as refusal:
        ogive.read(table, items=sheet)
    found = ogive.read(table, **refusal.value.settling({"items": sheet})).to_frame()
    assert np.isnan(found["opstel"].iloc[4]) and found["Q3"].iloc[9] == 0
    zero = ogive.read(table, items=sheet, blank="omitted", blank_mark="zero").to_frame()
    assert zero["opstel"].iloc[4] == 0


WORDS = ["Nooit", "Zelden", "Soms", "Vaak", "Altijd"]
RNG = np.random.default_rng(0)
RATINGS = pd.DataFrame(
    1
    + np.digitize(1.5 * RNG.normal(size=(300, 1)) + RNG.logistic(size=(300, 8)), [-2, -0.7, 0.7, 2])
).add_prefix("r")


def test_ratings_are_summed_as_they_are_numbered_and_are_never_wrong(tmp_path):
    coded = RATINGS.mask(RNG.random(RATINGS.shape) < 0.03, 9)
    with pytest.raises(Question) as refusal:
        ogive.fit(coded)
    fit = ogive.fit(coded, **refusal.value.answer)
    assert_array_equal(fit.data.to_frame(), coded.mask(coded == 9) - 1)
    fit.scale.items.to_csv(tmp_path / "items.csv", index=False)
    for scale in fit.scale, tmp_path / "items.csv":
        assert_array_equal(ogive.score(scale, RATINGS)["sum_score"], RATINGS.sum(axis=1))
        assert ogive.sum_score_table(scale)["sum_score"].tolist() == [*range(8, 41)]
    plain = ogive.fit(coded.mask(coded == 9) - 1)
    assert_allclose(ogive.sum_score_table(fit)["theta"], ogive.sum_score_table(plain)["theta"])


@pytest.mark.parametrize("kind", ["numbers", "words", "categories"])
def test_reversed_ratings_and_ratings_in_words(kind):
    asked = RATINGS.assign(r2=6 - RATINGS["r2"], r5=6 - RATINGS["r5"])
    sheet = pd.DataFrame({"item": RATINGS.columns, "reverse": list("NNYNNYNN")})
    keywords = {"coding": "from-1"} if kind == "numbers" else {}
    if kind != "numbers":
        asked = asked.map(lambda rating: WORDS[rating - 1])
    if kind == "words":
        sheet["labels"] = "|".join(WORDS)
    if kind == "categories":
        asked = asked.astype(pd.CategoricalDtype(WORDS, ordered=True))
    unaware = ogive.read(asked, items=sheet.drop(columns="reverse"), **keywords)
    assert any("look reversed: r2, r5." in note for note in unaware.notes)
    fit = ogive.fit(asked, items=sheet, **keywords)
    assert_array_equal(fit.data.to_frame(), RATINGS - 1)
    for source in asked, fit.data, ogive.read(asked, items=sheet, **keywords):
        assert_array_equal(ogive.score(fit.scale, source)["sum_score"], RATINGS.sum(axis=1))
    assert_array_equal(ogive.score(fit.scale, asked[:1])["sum_score"], RATINGS[:1].sum(axis=1))
    drawn = ogive.simulate(fit.scale, 50, seed=1)
    assert_array_equal(ogive.score(fit.scale, drawn)["sum_score"], drawn.to_frame().sum(axis=1) + 8)


@pytest.mark.parametrize("top", [4, 5])
def test_a_table_of_parameters_does_not_say_how_ratings_are_numbered(top):
    scale = ogive.Scale.from_table(CASES / "promis_from_one.items.csv")
    table = pd.read_csv(CASES / "promis_from_one.csv").replace({"D1": {4: top}})
    with pytest.raises(Question) as refusal:
        ogive.score(scale, table)
    found = ogive.score(scale, table, **refusal.value.answer)
    assert found["theta"][0] == pytest.approx(-0.95, abs=0.01) and found["sum_score"][0] == 4


def test_the_commands_table_of_sums_is_numbered_as_its_persons_are(capsys, tmp_path):
    files = CASES / "promis_from_one.items.csv", CASES / "promis_from_one.csv"
    run_command(capsys, "score", *files, "--coding", "from-1", "--sum-scores", "--out", tmp_path)
    first, row = (
        pd.read_csv(tmp_path / f"{name}.csv").iloc[0] for name in ("persons", "sum_scores")
    )
    assert first["sum_score"] == row["sum_score"] == 4
    assert first["theta"] == pytest.approx(row["theta"], abs=1e-4)


def test_a_scale_of_format_2_that_was_read_from_1_sums_from_1(tmp_path):
    ogive.fit(RATINGS, coding="from-1").scale.save(path := tmp_path / "scale.json")
    content = json.loads(path.read_text()) | {"format_version": 2}
    for item in content["items"]:
        del item["attributes"]
    path.write_text(json.dumps(content))
    assert ogive.sum_score_table(path)["sum_score"].min() == 8


def test_assemble_writes_the_sheet_of_its_forms(tmp_path):
    bank = pd.DataFrame(
        {"item": [f"B{k}" for k in range(30)], "difficulty": np.linspace(-2, 2, 30)}
    )
    sheet = ogive.assemble(bank, 10, forms=2, at=0).items
    scanned = pd.DataFrame(np.tri(2, 10, 3, int)).add_prefix("Q").assign(versie=[2, 1])
    found = ogive.read(scanned, items=sheet, form="versie").to_frame()
    for row, form in enumerate([2, 1]):
        names = sheet.loc[sheet["form"] == form, "item"]
        assert_array_equal(found.iloc[row][names], scanned.iloc[row, :10])


def log(folder, model, task, right, hashes=None, day=5, metrics=("acc",)):
    (folder / model).mkdir(exist_ok=True)
    records = (
        {
            "doc_id": k,
            "filtered_resps": [],
            "metrics": metrics,
            "acc": score,
            "perplexity": -3.5 * k - 1,
        }
        | {"doc_hash": f"{task}{(hashes or range(len(right)))[k]}"}
        for k, score in enumerate(right)
    )
    path = folder / model / f"samples_{task}_2026-05-0{day}T09-00-00.1.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))


def test_a_harnesss_logs_are_accounted_for(tmp_path):
    log(tmp_path, "a", "lambada", [1, 0, 0], metrics=("perplexity", "acc"))
    log(tmp_path, "b", "lambada", [0, 0, 1], hashes=[2, 1, 0], metrics=("perplexity", "acc"))
    log(tmp_path, "a", "wikitext", [1, 1], metrics=("perplexity",))
    data = ogive.read(tmp_path)
    assert_array_equal(data.to_frame(), [[1, 0, 0], [1, 0, 0]])
    assert any("wikitext" in note for note in data.notes)
    log(tmp_path, "a", "lambada", [1, 1, 1], day=6)
    with pytest.raises(Question) as refusal:
        ogive.read(tmp_path)
    assert_array_equal(
        ogive.read(tmp_path, **refusal.value.answer).to_frame(), [[1, 1, 1], [1, 0, 0]]
    )
    log(tmp_path, "c", "lambada", [1, 1, 1], hashes=[0, 1, 7])
    with pytest.raises(OgiveError, match=r"lambada/2 .* other questions"):
        ogive.read(tmp_path, attempt="last")


@pytest.fixture
def sitting():
    """Three shuffled forms with IDs, their sheet, and who chose the key of which item."""
    rng = np.random.default_rng(3)
    chosen, key = exam(rng)
    table, sheet = shuffled(rng, chosen, key, ["A", "B", "C"], options_too=True)
    return table.assign(id=[f"{k:04}" for k in range(150)]), sheet, chosen == key


def sums_of(source, **keywords):
    persons = ogive.grade(source, cuts={"pass": "50%"}, **keywords).persons
    return persons.sort_values("id")["sum_score"]


def test_a_place_is_the_number_in_the_header_however_the_columns_are_sorted(sitting):
    table, sheet, right = sitting
    for places in sheet["column"], sheet["column"].map("{:.1f}".format):
        found = ogive.read(table.sort_index(axis=1), items=sheet.assign(column=places))
        assert_array_equal(found.to_frame(), right)


def test_a_key_is_always_the_printed_one(sitting):
    table, sheet, right = sitting
    first = sheet["form"] == "A"
    copied = sheet.assign(key=sheet["item"].map(sheet[first].set_index("item")["key"]))
    two = copied[copied["form"] != "C"].assign(order=sheet["order"].mask(first))
    for wrong in copied, two:
        with pytest.raises(OgiveError, match="make different options right"):
            ogive.read(table[table["kleur"].isin(wrong["form"])], items=wrong)
    once = ogive.read(table, items=sheet.assign(key=sheet["key"].where(first)))
    assert_array_equal(once.to_frame(), right)


def test_a_new_key_needs_the_order_of_the_options(sitting):
    table, sheet, right = sitting
    for letter in "ABCD":
        with pytest.raises(OgiveError, match="one letter cannot be the new key"):
            sums_of(table, items=sheet.drop(columns="order"), rekey={"B3": letter})
    found = sums_of(table, items=sheet, rekey={"B3": "A/B/C/D"})
    assert_array_equal(found, right.sum(axis=1) + ~right[:, 3])


def test_a_new_key_comes_before_a_column_of_keys(sitting):
    table, sheet, right = sitting
    rows = table["kleur"] == "A"
    table = table[rows].drop(columns="kleur").assign(sleutel=sheet["key"][:20].sum())
    found = sums_of(table, key="sleutel", rekey={"Vr4": "A/B/C/D"})
    assert_array_equal(found, (right.sum(axis=1) + ~right[:, 3])[rows])


def test_the_keys_of_other_forms_are_no_candidates(sitting):
    table, sheet, _ = sitting
    keys = [[*rows["key"], form, "KEY"] for form, rows in sheet.groupby("form")]
    both = pd.concat([pd.DataFrame(keys, columns=table.columns), table], ignore_index=True)
    both = both[["id", "kleur", *table.columns[:20]]]
    with pytest.raises(OgiveError, match="key"):
        ogive.read(both, items=sheet)
    assert ogive.read(both, items=sheet, rows="1=ignored,2=ignored,3=ignored").n_persons == 150


@pytest.mark.parametrize("layout", ["one file", "two files", "a file for each form"])
def test_shuffled_forms_beside_an_essay(sitting, layout, tmp_path):
    table, sheet, right = sitting
    essay = table[["id"]].assign(opstel=right[:, :14].sum(axis=1) + 2)
    sheet = pd.concat([sheet.astype(str), pd.DataFrame({"item": ["opstel"], "points": 20})])
    parts, form = {"essay": essay[::-1], "scan": table}, "kleur"
    if layout == "one file":
        parts = {"all": table.merge(essay)}
    if layout == "a file for each form":
        parts = {name: rows.drop(columns=form) for name, rows in table.groupby(form)}
        parts, form = parts | {"essay": essay}, "file"
    for name, rows in parts.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    found = sums_of(tmp_path / "*.csv", items=sheet, form=form, blank="omitted")
    assert_array_equal(found, right.sum(axis=1) + essay["opstel"])
    if form == "file":
        alone = ogive.read(tmp_path / "B.csv", items=sheet[:-1], form=form)
        assert_array_equal(alone.to_frame(), right[table["kleur"] == "B"])


def test_a_row_that_a_joined_file_lacks_is_asked_about(board, tmp_path):
    (scan, essays), sheet, _ = board
    pd.read_csv(essays)[:-1].to_csv(tmp_path / "essay.csv", index=False)
    files, keywords = [scan, tmp_path / "essay.csv"], {"items": sheet, "blank": "omitted"}
    with pytest.raises(Question, match="No row in essay has the kandidaat 0007"):
        ogive.read(files, **keywords)
    for meaning, mark in ("missing", np.nan), ("zero", 0):
        found = ogive.read(files, blank_mark=meaning, **keywords).to_frame()["opstel"]
        assert_array_equal(found, [mark, *pd.read_csv(essays)["opstel"][-2::-1]])


def test_points_under_another_header_count_or_are_named(board):
    files, sheet, sums = board
    for header in "Marks", "Out of", "Punkte":
        fit = ogive.fit(files, items=sheet.rename(columns={"points": header}))
        assert_array_equal(ogive.score(fit)["sum_score"], sums)
    foreign = sheet.rename(columns={"points": "punten"})
    with pytest.raises(Question, match="--points punten") as asked:
        ogive.fit(files, items=foreign)
    scale = ogive.fit(files, items=foreign, **asked.value.answer).scale
    assert_array_equal(ogive.score(scale, files, items=foreign)["sum_score"], sums)
    with pytest.raises(OgiveError, match="other points than the Scale"):
        ogive.score(scale, files, items=foreign.assign(punten=foreign["punten"] + 1))


def test_weights_hold_for_few_people_beside_an_essay(board):
    files, sheet, sums = board
    fit = ogive.fit(files, items=sheet)
    scored, unkeyed = fit.data.to_frame(), sheet.drop(columns="key")
    assert_array_equal(ogive.score(ogive.fit(scored[:25], items=unkeyed))["sum_score"], sums[:25])
    scale = ogive.fit(scored, items=unkeyed).scale
    assert ogive.score(scale, scored[:1], items=unkeyed)["sum_score"].item() == sums[0]
    with pytest.raises(OgiveError, match="other points than the Scale"):
        ogive.score(fit.scale, files, items=sheet.assign(points=[1] * 20 + [20]))


def test_a_class_in_which_everyone_got_none_or_half_of_a_questions_points(sitting):
    table, _, right = sitting
    marks = pd.DataFrame(right * 1).add_prefix("Q").assign(id=table["id"], Q19=2 * right[:, 19])
    sheet = pd.DataFrame({"item": marks.columns[:20], "points": [1] * 19 + [4]})
    graded = ogive.grade(marks, items=sheet, cuts={"pass": "50%"})
    assert_array_equal(graded.persons["sum_score"], right.sum(axis=1) + right[:, 19])
    assert graded.cuts["points"].item() == 23


def test_a_shorter_scale_is_not_reversed_as_the_longer_ones(tmp_path):
    meant = RATINGS.assign(r2=RATINGS["r2"].clip(upper=3))
    asked = meant.assign(r2=4 - meant["r2"])
    sheet = pd.DataFrame({"item": RATINGS.columns, "reverse": list("NNYNNNNN")})
    with pytest.raises(OgiveError, match="end at 3 where others go up to 5"):
        ogive.read(asked, items=sheet, coding="from-1")
    fit = ogive.fit(asked, items=sheet.assign(points=meant.max().to_numpy()), coding="from-1")
    fit.save(tmp_path)
    for scale in fit.scale, tmp_path / "items.csv":
        assert_array_equal(ogive.score(scale, asked)["sum_score"], meant.sum(axis=1))


def test_an_item_analysis_numbers_ratings_as_the_user_does():
    typed = RATINGS.astype(str).replace({"r1": {"3": "３"}})
    analysis = ogive.item_analysis(typed, coding="from-1")
    assert_allclose(analysis.items["mean"], RATINGS.mean())
    assert analysis.options.query("item == 'r1'")["option"].tolist() == list("12345")
