"""A sheet's points under any header, and the numbers that are no points."""

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command
from numpy.testing import assert_array_equal

import ogive
from ogive import OgiveError
from ogive.common.questions import Question
from ogive.data.request import sheet as sheets

RIGHT = binary_responses(200, np.full(24, 1.2), np.linspace(-1, 1, 24)).astype(int)
MIXED = RIGHT.assign(i3=RIGHT["i3"] + RIGHT["i4"], i9=RIGHT.iloc[:, 8:15].sum(axis=1))
PLACES, RNG = np.arange(24), np.random.default_rng(0)


def sheet(values):
    return pd.DataFrame({"item": RIGHT.columns, "zvaxö": values})


def sums(table, **keywords):
    return ogive.score(ogive.fit(table, "Rasch", **keywords))["sum_score"]


@pytest.mark.parametrize(
    "points",
    [
        RNG.permutation([1] * 17 + [2] * 5 + [3] * 2),
        RNG.choice([1, 2, 5], 24),
        np.repeat([1, 3], 12),
    ],
)
def test_either_answer_gives_its_totals(points):
    with pytest.raises(Question, match="--points 'zvaxö'") as asked:
        ogive.read(RIGHT, items=sheet(points))
    assert_array_equal(sums(RIGHT, items=sheet(points), **asked.value.answer), RIGHT @ points)
    declined = ogive.fit(RIGHT, items=sheet(points), points="none")
    assert_array_equal(ogive.score(declined)["sum_score"], RIGHT.sum(axis=1))
    later = ogive.fit(RIGHT, items=sheet(points), anchors=declined.scale)
    assert_array_equal(ogive.score(later)["sum_score"], RIGHT.sum(axis=1))


def test_maxima_are_asked_about_only_where_they_change_a_number():
    highest = MIXED.max().to_numpy()
    assert_array_equal(sums(MIXED, items=sheet(highest)), MIXED.sum(axis=1))
    for others in 1, np.nan:
        points = sheet(np.select([PLACES == 2, PLACES == 8], [2, 10], others))
        with pytest.raises(Question, match="zvaxö"):
            ogive.read(MIXED, items=points)
        graded = ogive.grade(MIXED, cuts="50%", items=points, points="zvaxö")
        assert graded.cuts["points"].tolist() == [22 + 2 + 10]


@pytest.mark.parametrize("table", [RIGHT, MIXED])
@pytest.mark.parametrize(
    "values",
    [
        *(PLACES // 5 + 2, PLACES + 1, PLACES // 12 + 1, PLACES % 3 + 1, np.full(24, 8)),
        RNG.choice([2019, 2023], 24),
        RNG.permutation(PLACES % 4 + 1),
        RNG.choice([4, 5], 24),
    ],
)
def test_pages_places_blocks_years_and_codes_need_no_option(table, values):
    assert_array_equal(sums(table, items=sheet(values)), table.sum(axis=1))


def test_what_cannot_be_told_from_codes_is_noted_and_can_be_named():
    points = RNG.permutation(PLACES % 3 + 1)
    assert any("--points" in note for note in ogive.read(RIGHT, items=sheet(points)).notes)
    assert "--points" in str(ogive.grade(RIGHT, cuts="50%", items=sheet(points)))
    assert_array_equal(sums(RIGHT, items=sheet(points), points="zvaxö"), RIGHT @ points)
    with pytest.raises(OgiveError, match="no column 'qux'"):
        ogive.read(RIGHT, items=sheet(points), points="qux")
    with pytest.raises(OgiveError, match="--items"):
        ogive.read(RIGHT, points="zvaxö")


def test_a_sheet_is_read_once(tmp_path, monkeypatch, capsys):
    answers, items, scale = (tmp_path / name for name in ("a.csv", "items.csv", "scale.json"))
    RIGHT.to_csv(answers, index=False)
    sheet(1 + (PLACES > 11)).to_csv(items, index=False)
    ogive.fit(answers, items=items, points="zvaxö").scale.save(scale)
    read, load = [], sheets.load_table
    monkeypatch.setattr(sheets, "load_table", lambda *given: read.append(given[0]) or load(*given))
    graded = ogive.grade(scale, answers, "50%", items=items)
    assert read == [items] and items in graded.read_from
    assert graded.cuts["points"].tolist() == [36]
    assert run_command(capsys, "score", scale, answers, "--items", items, "--sum-scores")[0] == 0
    assert read == [items, items]
