"""Raw answers, keys and answer strings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import ogive
from ogive import OgiveError
from ogive.data.read import read_for
from ogive.data.request import ScaleRules
from ogive.data.responses import ItemInfo

NAMES = ["q1", "q2", "q3", "q4", "q5"]
CHOSEN = np.random.default_rng(0).integers(4, size=(80, 5))
LETTERS = pd.DataFrame(np.array(list("ABCD"))[CHOSEN], columns=NAMES)
NUMBERS = pd.DataFrame(CHOSEN + 1, columns=NAMES)
RIGHT = np.equal(CHOSEN, [0, 1, 3, 2, 0])


def sheet(keys="ABDCA", **columns):
    return pd.DataFrame({"item": NAMES, "key": list(keys), **columns})


@pytest.mark.parametrize(
    "answers", [LETTERS, NUMBERS, NUMBERS.astype(float), " " + LETTERS.map(str.lower) + " "]
)
@pytest.mark.parametrize(
    "keywords",
    [{"items": sheet()}, {"items": sheet([1, 2, 4, 3, 1])}, {"key": "abdca"}, {"key": "1,2,4,3,1"}],
)
def test_letters_and_numbers_score_alike(answers, keywords):
    data = ogive.read(answers, **keywords)
    assert_array_equal(data.to_frame(), RIGHT)
    assert_array_equal(data.choices.chosen, CHOSEN.ravel())
    assert [data.choices.labels.index(item.key[0]) for item in data.items] == [0, 1, 3, 2, 0]
    assert {(item.type, item.options) for item in data.items} == {("MC", 4)}


def test_options_numbered_from_zero():
    assert_array_equal(ogive.read(NUMBERS - 1, key=[0, 1, 3, 2, 0]).to_frame(), RIGHT)


@pytest.mark.parametrize("key", ["A|C", "a, c", "AC", "A or C", "A C", "1;3", "A/C"])
def test_several_right_options(key):
    data = ogive.read(LETTERS, items=sheet([key, *"BDCA"]))
    assert_array_equal(data.to_frame()["q1"], LETTERS["q1"].isin(["A", "C"]))


def test_words_true_and_false_and_sets_of_marks_are_options():
    answers = pd.DataFrame(
        {
            "q1": ["Paris", "rome", "paris "],
            "q2": ["T", "F", "F"],
            "q3": ["AC", "A", "AC"],
            "q4": [42, 41, 40],
            "q5": [0, 1, 2],
        }
    )
    data = ogive.read(answers, items=sheet(["paris", "F", "AC", "42", "-"]))
    assert_array_equal(data.to_frame(), [[1, 0, 1, 1, 0], [0, 1, 0, 0, 1], [1, 1, 1, 0, 2]])
    assert [item.options for item in data.items] == [2, 2, 2, 3, None]


def test_the_number_of_options_comes_from_the_sheet_or_else_the_file():
    answers = LETTERS.assign(q2=list("ABCDE") * 16, q3=list("ABDD") * 20, q5=["A"] * 79 + ["B"])
    assert [item.options for item in ogive.read(answers, key="ABDCA").items] == [4, 5, 4, 4, 4]
    assert {item.options for item in ogive.read(answers, items=sheet(options=6)).items} == {6}


@pytest.mark.parametrize("keys", ["ABDCA", [1, 2, 4, 3, 1], [0, 1, 3, 2, 0]])
def test_a_key_is_never_applied_to_scores(keys):
    scores = pd.DataFrame(RIGHT.astype(float), columns=NAMES)
    data = ogive.read(scores, items=sheet(keys))
    assert_array_equal(data.to_frame(), RIGHT)
    assert data.choices is None and "key was not applied" in " ".join(data.notes)
    for stray in 2, 9:
        scores.loc[0, "q2"] = stray
        with pytest.raises(OgiveError, match=f"'q2' has the value '{stray}', which is not a score"):
            ogive.read(scores, items=sheet(keys))


def test_zeros_and_ones_under_a_key_of_zeros_and_ones_are_ambiguous():
    with pytest.raises(OgiveError, match="--coding options"):
        ogive.read(RIGHT, key="01011")
    data = ogive.read(RIGHT, key="01011", coding="options")
    assert_array_equal(data.to_frame(), np.equal(RIGHT, [0, 1, 0, 1, 1]))


def test_blanks_in_raw_answers_are_asked_about():
    answers = LETTERS.copy()
    answers.loc[0, "q3"] = "."
    with pytest.raises(OgiveError, match=r"'q3'.*--blank omitted.*--blank not-administered"):
        ogive.read(answers, key="ABDCA")
    for keywords, score in [
        ({"blank": "omitted"}, 0),
        ({"blank": "not-administered"}, np.nan),
        ({"omitted": "X"}, np.nan),
    ]:
        data = ogive.read(answers, key="ABDCA", **keywords)
        assert_array_equal(data.to_frame().loc[0, "q3"], score)


@pytest.mark.parametrize(
    ("answers", "keywords", "message"),
    [
        (LETTERS, {}, "'q1'.*'[A-D]'.*--key"),
        (NUMBERS, {}, "'q1'.*--key"),
        (LETTERS, {"coding": "options"}, "need a key"),
        (LETTERS, {"key": "ABDC"}, "4 entries.*5 items"),
        (LETTERS, {"key": {"q1": "A"}}, "no entry for q2"),
        (LETTERS, {"key": "ABECA"}, "q3 is E, outside its options"),
        (LETTERS, {"key": ["A", "B", "yes", "C", "A"]}, "q3 is YES, outside"),
        (LETTERS, {"items": sheet(options=3)}, "q3 is D, outside"),
        (LETTERS, {"items": sheet("ABCCA", options=3)}, "'q1'.*'D'.*not one of its options"),
        (LETTERS, {"items": sheet(["A", "B", "", "C", "A"])}, "'q3'.*--key"),
        (NUMBERS, {"items": sheet(["A", "B", "", "C", "A"])}, "'q3'.*its key"),
        (LETTERS, {"key": "ABDCA", "omitted": "D"}, "also declared"),
        (LETTERS.assign(q2=list("ABCX") * 20), {"key": "ABDCA"}, "'q2'.*'X'.*--omitted X"),
        (NUMBERS.assign(q2=[1, 2, 3, 9] * 20), {"key": "ABDCA"}, "'q2'.*'9'.*--omitted 9"),
        (NUMBERS.assign(q2=[0, 1] * 40), {"key": "ABDCA"}, "'q2'.*'0'.*not one of its options"),
        (LETTERS + "x", {"items": sheet(["Ax"] * 5, options=3)}, "has 3 options"),
    ],
)
def test_refusals(answers, keywords, message):
    with pytest.raises(OgiveError, match=message):
        ogive.read(answers, **keywords)


def test_one_persons_raw_answers_are_read_for_a_scale():
    items = [ItemInfo(name, points=1) for name in NAMES]
    data = read_for({"q1": "A", "q2": "E", "q3": "A"}, ScaleRules(items), items=sheet())
    assert_array_equal(data.to_frame(), [[1, 0, 0, np.nan, np.nan]])


SCANNED = ["ABDC.A*B", "abdcaabb", " BDC A  "]
SCANNED_SCORES = [[1, 1, 1, 1, 0, 1, 0, 1], [1] * 8, [0, 1, 1, 1, 0, 1, 0, 0]]


@pytest.mark.parametrize("header", ["id,answers\n", "Student,Scan\n", ""])
def test_answer_strings(header, tmp_path):
    path = tmp_path / "scan.txt"
    path.write_text(header + "".join(f"00{k},{line}\n" for k, line in enumerate(SCANNED)))
    data = ogive.read(path, key="ABDCAABB", blank="omitted")
    assert_array_equal(data.to_frame(), SCANNED_SCORES)
    assert data.ids.tolist() == ["000", "001", "002"]
    assert "5 omitted" in data.notes[0] and "1 with several marks" in data.notes[0]


def test_strings_of_scores_keep_their_leading_zeros(tmp_path):
    (tmp_path / "scan.csv").write_text("bits\n001\n101\n")
    data = ogive.read(tmp_path / "scan.csv", response_column="bits", items=list("abc"))
    assert data.to_frame().to_dict("list") == {"a": [0, 1], "b": [0, 0], "c": [1, 1]}


@pytest.mark.parametrize(
    ("strings", "message"),
    [
        (["ABD", "AB"], "'AB' in row 2: 2 answers for 3 items"),
        (["ABD", "ABDC"], "4 answers for 3 items"),
        ([101, 11], "holds numbers"),
    ],
)
def test_strings_that_do_not_fit_are_refused(strings, message):
    with pytest.raises(OgiveError, match=message):
        ogive.read(pd.DataFrame({"x": strings}), response_column="x", key="ABD")


def test_a_key_with_names_goes_by_name():
    key = pd.Series(list("ABDCA"), index=NAMES)[::-1]
    for named in key, key.to_dict():
        assert_array_equal(ogive.read(LETTERS, key=named).to_frame(), RIGHT)
