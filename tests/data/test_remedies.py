"""Following the first option that a refusal suggests gives the right result."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses
from numpy.testing import assert_array_equal

import ogive
from ogive import OgiveError

TABLE = binary_responses(60, np.ones(5), np.linspace(-1, 1, 5)).astype(int)
RNG = np.random.default_rng(0)
LONG = TABLE.rename_axis("id").reset_index().melt("id", var_name="item")


def beside(header, cells, marks="{}_score"):
    columns = [(header.format(name), cells(), marks.format(name), TABLE[name]) for name in TABLE]
    series = [pd.Series(own[k + 1], name=own[k]) for own in columns for k in (0, 2)]
    return pd.concat(series, axis=1)


@pytest.mark.parametrize(
    ("table", "keyword"),
    [
        (TABLE.assign(i2=9 * TABLE["i2"]), "coding"),
        (TABLE + 1, "coding"),
        (TABLE.mask((TABLE == 0) & (RNG.random(TABLE.shape) < 0.3), 9), "omitted"),
        (LONG.rename(columns={"value": "ok"}).assign(seconds=range(300)), "response_column"),
        (LONG.rename(columns={"id": "who"}), "id"),
    ],
)
def test_the_first_remedy_is_right(table, keyword):
    with pytest.raises(OgiveError) as refusal:
        ogive.read(table)
    flag, value = re.search(r"=\S+, --([\w-]+) ('.*?'|[^\s)]+)", str(refusal.value)).groups()
    assert flag.replace("-", "_") == keyword
    assert keyword == "omitted" or "--omitted" not in str(refusal.value)
    assert_array_equal(ogive.read(table, **{keyword: shlex.split(value)[0]}).to_frame(), TABLE)


@pytest.mark.parametrize(
    "table",
    [
        TABLE.assign(Quiz="Fractions", Room=["North", "South"] * 30),
        TABLE.assign(Mittel=TABLE.mean(axis=1) * 0.9 + 0.03),
        beside("{}_answer", lambda: RNG.choice(list("ABCD"), 60)),
        beside("{}_answer", lambda: RNG.integers(1, 5, 60)),
        beside("{}_time", lambda: RNG.integers(5, 60, 60), "{}"),
        beside("Question {}", lambda: RNG.choice(["yes", "no"], 60), "Points"),
    ],
)
def test_columns_beside_the_scores_need_no_remedy(table):
    assert_array_equal(ogive.read(table).to_frame(), TABLE)


def test_files_of_one_person_each_are_told_so(tmp_path):
    for person, rows in LONG.groupby("id"):
        rows.drop(columns="id").assign(subject="law").to_csv(tmp_path / f"{person:02}.csv")
    with pytest.raises(OgiveError, match="--id file"):
        ogive.read(tmp_path / "*.csv")
    assert_array_equal(ogive.read(tmp_path / "*.csv", id="file").to_frame(), TABLE)


@pytest.mark.parametrize("last", ["Exported in May\n", "1,0,Smith, Al\n"])
def test_a_whole_file_is_not_called_damaged(tmp_path, last):
    (tmp_path / "x.csv").write_text("a,b,name\n1,0,x\n0,1,y\n" + last)
    with pytest.raises(OgiveError, match="Row 3") as refusal:
        ogive.read(tmp_path / "x.csv")
    assert not re.search("truncated|damaged", str(refusal.value))
