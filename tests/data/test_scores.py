"""Scored data: which columns are items, what is refused, and the kinds of missing answer."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses
from numpy.testing import assert_array_equal

import ogive
from ogive import OgiveError
from ogive.data.read import read_for, read_to_calibrate
from ogive.data.request import ScaleRules
from ogive.data.responses import ItemInfo

NAN = np.nan


@pytest.fixture
def table():
    return binary_responses(40, np.ones(5), np.linspace(-1, 1, 5))


@pytest.mark.parametrize("dtype", [float, "float32", "float16", ">f8", int, "uint8", bool, object])
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_any_type(table, dtype, order):
    matrix = np.array(table.to_numpy().astype(dtype), order=order)
    before = matrix.copy()
    assert_array_equal(ogive.read(matrix).to_frame(), table)
    assert_array_equal(ogive.read(matrix[::2, 1:]).to_frame(), table.iloc[::2, 1:])
    assert_array_equal(matrix, before)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, float])
@pytest.mark.parametrize("code", [-1, -9, -10, -99])
def test_a_negative_code_is_declared_or_refused(table, dtype, code):
    is_given = np.random.default_rng(0).random(table.shape) < 0.8
    coded = np.where(is_given, table, code).astype(dtype)
    found = ogive.read(coded, not_administered=code).to_frame()
    assert_array_equal(found, np.where(is_given, table, np.nan))
    with pytest.raises(OgiveError, match=str(code)):
        ogive.read(coded)


def test_masked_cells_and_none_are_not_given():
    expected = [[0, NAN], [1, 1]]
    assert_array_equal(ogive.read(np.ma.masked_equal([[0, 9], [1, 1]], 9)).to_frame(), expected)
    assert_array_equal(ogive.read([[0, None], [1, 1]]).to_frame(), expected)


def test_an_array_takes_the_names_of_its_sheet_and_values_for_its_persons(table):
    data = ogive.read(
        table.to_numpy(), items=list("vwxyz"), weight=np.arange(40), group=["b", "a"] * 20
    )
    assert data.item_names == tuple("vwxyz")
    assert data.group_names == ("b", "a")
    assert_array_equal(data.weights, np.arange(40))


@pytest.mark.parametrize("value", [9, 99, 999, -1, 5, np.inf, "x", "two"])
def test_what_is_no_score_is_refused_with_the_column_value_and_option(table, value):
    table = table.astype(object)
    table.loc[7, "i3"] = value
    with pytest.raises(OgiveError, match=f"(?i)'i3'.*'{value}'.*--omitted"):
        ogive.read(table)
    assert ogive.read(table, omitted=value).to_frame().loc[7, "i3"] == 0


def test_one_two_coding(table):
    with pytest.raises(OgiveError, match=r"(?s)'i1' has the values 1, 2.*--coding from-1"):
        ogive.read(table + 1)
    with pytest.raises(OgiveError, match="'i2' has the values 1, 2"):
        ogive.read(table.assign(i2=table["i2"] + 1))
    assert_array_equal(ogive.read(table + 1, coding="from-1").to_frame(), table)
    with pytest.raises(OgiveError, match="value '0'"):
        ogive.read(table, coding="from-1")


def test_points_are_a_ceiling_and_vouch_for_high_scores(table):
    table["i5"] *= 9
    sheet = pd.DataFrame({"Item": table.columns, "maxPoints": [1, 1, 2, "-", 9]})
    assert_array_equal(ogive.read(table, items=sheet).to_frame(), table.clip(upper=1))
    assert_array_equal(ogive.read(table, coding="scores").to_frame(), table)
    with pytest.raises(OgiveError, match=r"'i1'.*'2'.*from 0 to 1"):
        ogive.read(table.assign(i1=table["i1"] * 2), items=sheet)


def test_a_ten_point_item_needs_no_declaration(table):
    table["i6"] = np.arange(40) % 11
    assert_array_equal(ogive.read(table).to_frame(), table)


def test_items_that_no_one_saw_or_everyone_passed_stay(table):
    assert ogive.read(table.assign(i1=NAN, i2=1.0, i3=0.0)).item_names == tuple(table)


def test_usual_columns_of_persons_are_not_items_and_are_named(table):
    persons = {"Female": np.arange(40) % 2, "booklet": 1, "TOTWGT": 1.5, "code": np.arange(40) * 7}
    data = ogive.read(pd.concat([pd.DataFrame(persons), table], axis=1))
    assert data.item_names == tuple(table)
    assert data.ids.name == "code"
    assert data.columns["role"].tolist()[:5] == ["covariate", "form", "survey_weight", "id", "item"]
    assert data.weights is None and "No weights were applied" in " ".join(data.notes)


@pytest.mark.parametrize("column", [["yes", "no"] * 20, np.linspace(0, 1, 40)])
def test_a_column_that_holds_no_scores_is_no_item(table, column):
    data = ogive.read(table.assign(extra=column))
    assert data.item_names == tuple(table)
    assert_array_equal(data.column("EXTRA"), column)


@pytest.mark.parametrize("column", [[0, 1] * 20, [12, 13] * 20, [1, 2, 3, 4] * 10])
def test_a_column_that_could_be_either_is_refused(table, column):
    with pytest.raises(OgiveError, match=r"(?s)'extra'.*--columns extra=covariate"):
        ogive.read(table.assign(extra=column))
    for how in {"exclude": "extra"}, {"columns": "extra=covariate"}:
        data = ogive.read(table.assign(extra=column), **how)
        assert data.item_names == tuple(table)
        assert_array_equal(data.column("EXTRA"), column)


def test_a_sum_score_is_no_item(table):
    assert ogive.read(table.assign(Summe=table.sum(axis=1))).item_names == tuple(table)


def test_an_item_headed_like_a_persons_column_is_not_dropped(table):
    words = table.set_axis(["cat", "dog", "school", "sun", "sea"], axis=1)
    with pytest.raises(OgiveError, match="--columns school=item"):
        ogive.read(words)
    assert ogive.read(words, pick="*,school").item_names == tuple(words)


def test_picking_and_excluding(table):
    assert ogive.read(table, pick="I[1-3]", exclude=["i2"]).item_names == ("i1", "i3")
    assert ogive.read(table, items=["i5", "i4", "i9"], exclude="i9").item_names == ("i5", "i4")
    with pytest.raises(OgiveError, match=r"Unknown item name 'M\*'"):
        ogive.read(table, pick="M*")
    with pytest.raises(OgiveError, match="Found no items"):
        ogive.read(table, exclude="*")


def test_the_sheet_gives_the_items_in_its_order_and_sets_parts_aside(table):
    sheet = pd.DataFrame(
        {
            "ITEM": ["I3", "i1", "i2", "i4"],
            "item.type": ["Multiple choice", "cr", "-", "CR"],
            "N.options": ["4", "-", "", "-"],
            "model": [None, "GRM", None, None],
            "Part of": [None, None, None, "i1"],
        }
    )
    data = ogive.read(table, items=sheet)
    assert data.items == (
        ItemInfo("I3", "MC", 4),
        ItemInfo("i1", "CR", model="GRM"),
        ItemInfo("i2"),
    )
    assert_array_equal(data.to_frame(), table[["i3", "i1", "i2"]])
    assert data.set_aside == {"i4": "part of i1"}
    assert list(data.persons) == ["i5"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ({"item": ["i1", "i1"]}, "Duplicate item names.*i1"),
        ({"item": ["i1", "i7"]}, "Unknown item names.*i7"),
        ({"item": ["i1", None], "type": "MC"}, "Row 2.*no item name"),
        ({"item": []}, "no items"),
        ({"label": ["i1"]}, "no column 'item'"),
        ({"item": ["i1"], "type": ["oral"]}, "'oral' of item i1"),
        ({"item": ["i1"], "options": [1]}, "'1' in column 'options' of item i1"),
        ({"item": ["i1"], "points": [1000]}, "limit of 50"),
        ({"item": ["i1"], "key": "A", "Key": "B"}, "all mean 'key'"),
    ],
)
def test_a_bad_sheet_is_refused(table, sheet, message):
    with pytest.raises(OgiveError, match=message):
        ogive.read(table, items=pd.DataFrame(sheet))


CODED = pd.DataFrame([[1, 9, 0, 6], [8, NAN, 9, 9], [0, 9, 1, NAN]], columns=list("abcd"))
CODES = {"omitted": 9, "not_reached": 6, "not_administered": 8}


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({}, [[1, 0, 0, 0], [NAN, NAN, 0, 0], [0, 0, 1, NAN]]),
        ({"omitted_as": "ignored"}, [[1, NAN, 0, 0], [NAN] * 4, [0, NAN, 1, NAN]]),
        ({"not_reached_as": "ignored"}, [[1, 0, 0, NAN], [NAN, NAN, 0, 0], [0, 0, 1, NAN]]),
        ({"blank": "omitted"}, [[1, 0, 0, 0], [NAN, 0, 0, 0], [0, 0, 1, 0]]),
        (
            {"not_reached_as": "ignored", "derive_not_reached": True},
            [[1, 0, 0, NAN], [NAN] * 4, [0, 0, 1, NAN]],
        ),
    ],
)
def test_the_three_kinds_of_missing(keywords, expected):
    data = ogive.read(CODED, **CODES, **keywords)
    assert_array_equal(data.to_frame(), expected)
    assert data.scoring is None


def test_not_reached_can_be_ignored_in_calibration_and_wrong_in_scoring():
    data = ogive.read(
        CODED, **CODES, derive_not_reached=True, not_reached_as="wrong-in-scoring", group=[1, 2, 1]
    )
    assert_array_equal(data.to_frame(), [[1, 0, 0, NAN], [NAN] * 4, [0, 0, 1, NAN]])
    assert_array_equal(data.scoring.to_frame(), ogive.read(CODED, **CODES).to_frame())
    assert data.scoring.group_names == ("1", "2")
    assert data.notes[0] == (
        "Cells: 4 answered, 3 not administered (left out), 2 omitted (counted as wrong),"
        " 3 not reached (ignored in calibration, counted as wrong in scoring)."
    )


def test_trailing_omissions_follow_the_files_order_and_not_the_sheets():
    keywords = {"derive_not_reached": True, "not_reached_as": "ignored", "omitted": 9}
    data = ogive.read(pd.DataFrame({"a": [9], "b": [1], "c": [9]}), items=list("cba"), **keywords)
    assert_array_equal(data.to_frame(), [[NAN, 1, 0]])


def test_a_dot_can_be_declared_apart_from_blanks():
    data = ogive.read(pd.DataFrame({"a": [".", "", "1", "0"]}), omitted=".")
    assert_array_equal(data.to_frame()["a"], [0, NAN, 1, 0])


def test_full_credit(table):
    partial = table.assign(i1=table["i1"] + table["i2"], i3=table["i3"])
    expected = table.assign(i1=table["i1"] * table["i2"])
    assert_array_equal(ogive.read(partial, full_credit=True).to_frame(), expected)
    assert_array_equal(ogive.read(ogive.read(partial), full_credit=True).to_frame(), expected)
    sheet = pd.DataFrame({"item": table.columns, "points": [2, 1, 2, 1, 1]})
    no_one_earned_two = ogive.read(partial, items=sheet, full_credit=True).to_frame()
    assert_array_equal(no_one_earned_two, expected.assign(i3=0))
    recoded_before = ogive.read(table, items=sheet, full_credit=True).to_frame()
    assert_array_equal(recoded_before, table)


@pytest.mark.parametrize("role", ["weight", "frequency"])
@pytest.mark.parametrize(("value", "shown"), [(-2, "-2"), (NAN, "no value"), ("big", "'big'")])
def test_a_bad_weight_is_refused(table, role, value, shown):
    table["w"] = [1.0] * 39 + [value]
    with pytest.raises(OgiveError, match=f"'w'.* has {shown} in row 40"):
        ogive.read(table, **{role: "w"})


def test_the_order_of_groups(table):
    table["land"] = ["c", "a", "b", "a"] * 10
    assert ogive.read(table, group="LAND").group_names == ("c", "a", "b")
    ordered = table.astype({"land": pd.CategoricalDtype(list("bxac"))})
    assert ogive.read(ordered, group="land").group_names == ("b", "a", "c")
    data = ogive.read(table, group="land", reference="b")
    assert data.group_names == ("b", "c", "a")
    assert [data.group_names[k] for k in data.groups] == table["land"].tolist()


@pytest.mark.parametrize(
    ("column", "keywords", "message"),
    [
        (1, {"weight": "wgt"}, "no column 'wgt'"),
        (0, {"weight": "x"}, "Every weight"),
        (1, {"weight": [1, 2]}, "each of 40 persons"),
        (["a", None] * 20, {"group": "x"}, "no value in row 2"),
        (["a", "A"] * 20, {"group": "x"}, "nearly the same"),
        ("a", {"group": "x", "reference": "b"}, "reference group matches 'b'"),
        (1, {"reference": "b"}, "needs a column of groups"),
        ([*range(39), 5], {"id": "x"}, "ID 5 twice"),
        (1, {"omited": 9}, "'omited'.*omitted"),
        (1, {"omitted": 9, "not_reached": "9.0"}, "two kinds"),
        (1, {"not_reached": ""}, "--derive-not-reached"),
        (1, {"blank": "wrong"}, "not-administered, omitted"),
        (1, {"encoding": "klingon"}, "Unknown encoding"),
    ],
)
def test_bad_keywords_are_refused(table, column, keywords, message):
    with pytest.raises(OgiveError, match=message):
        ogive.read(table.assign(x=column), **keywords)


def test_undeclared_frequencies_are_refused(table):
    with pytest.raises(OgiveError, match="--columns Freq=frequency"):
        ogive.read(table.assign(Freq=np.arange(40) * 10 + 1))


@pytest.mark.parametrize("shape", [(10**8 + 1, 2), (2, 200_001)])
def test_limits(shape):
    with pytest.raises(OgiveError, match="The limit is"):
        ogive.read(np.broadcast_to(np.int8(0), shape))


def test_the_limit_on_different_answers():
    with pytest.raises(OgiveError, match=r"'i1'.*limit of 2,000"):
        ogive.read(pd.DataFrame({"i1": np.linspace(0, 9, 3000)}))


def test_responses_take_the_keywords_that_still_apply(table):
    data = ogive.read(table.assign(country=["a", "b"] * 20, weight=2.0), omitted=9)
    assert ogive.read(data) is data
    assert ogive.read(data, omitted=9) is data
    sheet = pd.DataFrame({"item": ["i2", "i1", "i3"], "type": "MC"})
    again = ogive.read(data, group="country", reference="b", items=sheet, exclude="i3")
    assert again.group_names == ("b", "a")
    assert again.items == (ItemInfo("i2", "MC"), ItemInfo("i1", "MC"))
    assert_array_equal(again.to_frame(), table[["i2", "i1"]])
    with pytest.raises(OgiveError, match="transpose= cannot apply"):
        ogive.read(data, transpose=True)


def test_settings_repeat_the_reading():
    data = ogive.read(CODED, **CODES, exclude="a", omitted_as="ignored")
    again = ogive.read(CODED, **json.loads(json.dumps(data.settings)))
    assert again.to_frame().equals(data.to_frame())


SCALE = (ItemInfo("a", points=1), ItemInfo("b", points=2), ItemInfo("c", points=1))


def test_one_person_is_read_for_a_scale():
    data = read_for(
        pd.DataFrame({"Name": ["Ada"], "B": [2], "a": [1], "age": [9]}), ScaleRules(SCALE)
    )
    assert data.items == SCALE
    assert_array_equal(data.to_frame(), [[1, 2, NAN]])
    assert data.ids.tolist() == ["Ada"]
    assert_array_equal(read_for(np.array([1, 2, 0]), ScaleRules(SCALE)).to_frame(), [[1, 2, 0]])


def test_responses_and_long_rows_are_read_for_a_scale():
    rows = pd.DataFrame({"id": 7, "item": ["z", "c"], "resp": [0, 1]})
    for source in rows, ogive.read(rows):
        data = read_for(source, ScaleRules(SCALE))
        assert_array_equal(data.to_frame(), [[NAN, NAN, 1]])
        assert data.set_aside == {"z": "not on the scale"}


@pytest.mark.parametrize(
    ("source", "keywords", "message"),
    [
        ({"a": 2}, {}, "'a'.*'2'.*from 0 to 1"),
        ({"x": 1}, {}, "none of the scale's items"),
        ({"a": 1}, {"full_credit": True}, "what full credit is on item a"),
        ({"a": 2}, {"items": pd.DataFrame({"item": ["a"], "points": 2})}, "goes up to 1"),
    ],
)
def test_answers_that_do_not_fit_the_scale_are_refused(source, keywords, message):
    with pytest.raises(OgiveError, match=message):
        read_for(source, ScaleRules(SCALE), **keywords)


def test_one_file_of_many_need_not_show_every_item_or_score():
    part = pd.DataFrame({"a": [1, 2], "b": [0, 1]})
    data = read_to_calibrate(part, None, True, items=list("abc"), exclude="z")
    assert_array_equal(data.to_frame(), [[1, 0, NAN], [2, 1, NAN]])
    with pytest.raises(OgiveError, match="1/2 coding"):
        read_to_calibrate(pd.DataFrame({"a": [1, 2] * 50}), None, True)


@pytest.mark.parametrize(("people", "code"), [(300, 6), (15, 9)])
def test_a_code_just_past_the_ratings_is_named(people, code):
    rng = np.random.default_rng(1)
    latent = rng.normal(size=(people, 1)) + rng.normal(0, 0.8, (people, 6))
    five, six = (
        pd.DataFrame(np.digitize(latent, cuts) + 1).add_prefix("väite")
        for cuts in ([-1.5, -0.5, 0.4, 1.3], [-1.5, -0.5, 0.4, 1.3, 2.4])
    )
    is_coded = rng.random(five.shape) < 0.02
    coded = five.mask(is_coded, code)
    assert any(f"--omitted {code}" in note for note in ogive.read(coded, coding="from-1").notes)
    found = ogive.read(coded, coding="from-1", omitted=code)
    assert_array_equal(found.to_frame(), five.mask(is_coded) - 1)
    for data in found, ogive.read(five, coding="from-1"), ogive.read(six, coding="from-1"):
        assert not any("--omitted" in note for note in data.notes)
