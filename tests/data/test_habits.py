"""Input as people make it with pandas and NumPy."""

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses
from numpy.testing import assert_array_equal

import ogive
from ogive import OgiveError

TABLE = binary_responses(120, np.ones(5), np.linspace(-1, 1, 5)).astype(int)


@pytest.mark.parametrize("index", [False, True])
def test_columns_aligned_with_spaces(tmp_path, index):
    (tmp_path / "x.txt").write_text(TABLE.to_string(index=index))
    data = ogive.read(tmp_path / "x.txt")
    assert data.item_names == tuple(TABLE.columns)
    assert_array_equal(data.to_frame(), TABLE)


def test_two_spaces_around_an_empty_cell_are_no_padding(tmp_path):
    (tmp_path / "x.txt").write_text("a b c\n1  0\n0  1\n")
    assert_array_equal(ogive.read(tmp_path / "x.txt").to_frame(), [[1, np.nan, 0], [0, np.nan, 1]])


@pytest.mark.parametrize("delimiter", ", ")
def test_numpys_text_files(tmp_path, delimiter):
    np.savetxt(tmp_path / "x.txt", TABLE, delimiter=delimiter)
    assert_array_equal(ogive.read(tmp_path / "x.txt").to_frame(), TABLE)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_lone_accent_at_the_end_of_a_large_file(tmp_path, encoding):
    (tmp_path / "x.csv").write_text("country,a\n" + "North,1\n" * 100_000 + "Süd,0\n", encoding)
    assert ogive.read(tmp_path / "x.csv", group="country").group_names == ("North", "Süd")


@pytest.mark.parametrize("encoding", ["latin-1", "cp1250", "mac-roman", "gbk", "utf-16", "utf-32"])
def test_named_encodings(tmp_path, encoding):
    (tmp_path / "x.csv").write_text("ü,é\n1,0\n0,1\n", encoding)
    assert ogive.read(tmp_path / "x.csv", encoding=encoding).item_names == ("ü", "é")


@pytest.mark.parametrize("form", [list, np.array, pd.Index, pd.Series])
@pytest.mark.parametrize("labels", [list("abcde"), [0, 1, 2, 3, 4]])
def test_any_list_of_names_is_an_item_sheet(form, labels):
    data = ogive.read(TABLE.set_axis(labels, axis=1), items=form(labels[1:3]))
    assert_array_equal(data.to_frame(), TABLE.iloc[:, 1:3])


def test_items_named_by_signs():
    assert ogive.read(TABLE.set_axis(list("+-×÷?"), axis=1)).item_names == tuple("+-×÷?")


def test_a_series_in_another_order_is_refused():
    weights = pd.Series(np.arange(120.0))
    with pytest.raises(OgiveError, match="weight= has the table's rows in another order"):
        ogive.read(TABLE[::-1], weight=weights)
    assert_array_equal(ogive.read(TABLE[::-1], weight=weights[::-1]).weights, weights[::-1])


def test_a_stray_2_is_pointed_out():
    stray = TABLE.copy()
    stray.loc[7, "i3"] = 2
    assert "Scores above 1 are taken as partial credit in i3." in ogive.read(stray).notes


def test_a_long_table_with_unusual_headers_is_told_the_options():
    rows = TABLE.reset_index().melt("index").set_axis(["who", "what", "ok"], axis=1)
    with pytest.raises(OgiveError, match="--item-column"):
        ogive.read(rows)


def test_a_named_encoding_needs_no_evidence(tmp_path):
    (tmp_path / "x.csv").write_text("題1,b\n1,0\n0,1\n", "big5")
    assert ogive.read(tmp_path / "x.csv", encoding="big5").item_names == ("題1", "b")


def test_commas_in_a_very_long_header_do_not_separate(tmp_path):
    names = [f"Question {k}, which is this, that, or the other" for k in range(600)]
    table = pd.DataFrame(np.eye(6, 600, dtype=int), columns=names).assign(weight=1.5)
    table.to_csv(tmp_path / "x.csv", sep=";", decimal=",", index=False)
    assert ogive.read(tmp_path / "x.csv").item_names == tuple(names)
