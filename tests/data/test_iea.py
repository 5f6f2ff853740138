"""IEA's codes and labels, in simulated files and in real ones."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import REAL_DATA, needs_real_data, run_command
from numpy.testing import assert_array_equal

import ogive
from ogive import OgiveError

NAN = np.nan
SHORT = {6: "Not reached", 8: "Not admin.", 9: "Omitted or invalid"}
LONG = {96: "Not reached", 98: "NOT ADMIN.", 99: "OMITTED"}
ONE_DIGIT = {0: "Incorrect response", 1: "Correct response", 7: "Incorrect response", **SHORT}
# Each variable's label, value labels, codes and scores.
ITEMS = {
    "M1": ("", {1: "A", 2: "B*", 3: "C", 4: "D", **SHORT}, [2, 1, 6, 9, 8], [1, 0, 0, 0, NAN]),
    "M2": (
        "",
        {**dict(enumerate("ABCDE", 1)), 6: "F*", **LONG},
        [6, 3, 96, 99, NAN],
        [1, 0, 0, 0, NAN],
    ),
    "M3": (
        "Sum (DERIVED)",
        {10: "Partially correct", 11: "Partially correct", 20: "Correct", 79: "Incorrect", **LONG},
        [20, 11, 79, 99, 98],
        [2, 1, 0, 0, NAN],
    ),
    "R4Z": ("(DERIVED)", ONE_DIGIT, [1, 7, 0, 6, NAN], [1, 0, 0, 0, NAN]),
}
OTHERS = {
    "M3A": ("", ONE_DIGIT, [1] * 5, "part of M3"),
    "R4A": ("", ONE_DIGIT, [1] * 5, "part of R4Z"),
    "M5": ("Area (EXCLUDED)", ONE_DIGIT, [1] * 5, "marked as excluded"),
    "MP6": ("", ONE_DIGIT, [NAN] * 5, "empty"),
    "M7": ("NONRESPONSE INDICATOR", {0: "No", 1: "Yes"}, [1] * 5, "a nonresponse indicator"),
}
SCORES = np.transpose([item[3] for item in ITEMS.values()])


@pytest.fixture(scope="module")
def sav(tmp_path_factory):
    variables = ITEMS | OTHERS
    table = pd.DataFrame({name: about[2] for name, about in variables.items()})
    table = table.assign(IDSTUD=[11, 12, 13, 14, 15], ITSEX=[2, 1, 2, 9, 1], ILRELIAB=0)
    path = tmp_path_factory.mktemp("iea") / "simulated.sav"
    pyreadstat.write_sav(
        table,
        str(path),
        column_labels={name: about[0] for name, about in variables.items()},
        variable_value_labels={name: about[1] for name, about in variables.items()}
        | {"ITSEX": {1: "Girl", 2: "Boy", 9: "Omitted or invalid"}},
        missing_ranges={"M1": [6, 8, 9], "M3": [96, 98, 99], "ITSEX": [9]},
    )
    return path


def test_keys_types_points_and_codes_come_from_the_labels(sav):
    data = ogive.read(sav)
    assert_array_equal(data.to_frame(), SCORES)
    assert [item[:5] for item in data.items] == [
        ("M1", "MC", 4, ("B",), 1),
        ("M2", "MC", 6, ("F",), 1),
        ("M3", "CR", None, (), 2),
        ("R4Z", "CR", None, (), 1),
    ]
    assert data.set_aside == {name: about[3] for name, about in OTHERS.items()}
    assert data.ids.tolist() == [11, 12, 13, 14, 15]
    assert_array_equal(data.column("itsex"), [2, 1, 2, NAN, 1])
    assert "3 omitted" in data.notes[0] and "3 not reached" in data.notes[0]


def test_a_labelled_file_with_a_pattern_groups_and_full_credit(sav):
    data = ogive.read(sav, pick="M*", group="ITSEX", full_credit=True)
    assert_array_equal(data.to_frame()["M3"], [1, 0, 0, 0, NAN])
    assert data.item_names == ("M1", "M2", "M3")
    assert data.group_names == ("Girl", "Boy", "Omitted or invalid")


def test_the_codes_can_be_named_for_a_file_without_labels():
    table = pd.DataFrame({name: item[2] for name, item in ITEMS.items()})
    sheet = pd.DataFrame(
        {"item": list(ITEMS), "key": ["B", "F", "-", "-"], "options": [4, 6, NAN, NAN]}
    )
    assert_array_equal(ogive.read(table, items=sheet, coding="iea").to_frame(), SCORES)
    with pytest.raises(OgiveError, match="--coding iea"):
        ogive.read(table.replace(11, 10), items=sheet)
    with pytest.raises(OgiveError, match=r"'M1'.*key"):
        ogive.read(table, coding="iea")


def test_missing_values_of_spss_and_stata_are_not_taken_for_blanks(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"a": [0, 1, 9]}), str(tmp_path / "x.sav"), missing_ranges={"a": [9]}
    )
    with pytest.raises(OgiveError, match="--omitted 9"):
        ogive.read(tmp_path / "x.sav")
    pyreadstat.write_dta(
        pd.DataFrame({"a": [0.0, 1.0, "a", "b"]}),
        str(tmp_path / "x.dta"),
        missing_user_values={"a": ["a", "b"]},
        variable_value_labels={"a": {"a": "Omitted"}},
    )
    data = ogive.read(tmp_path / "x.dta", not_administered=".b")
    assert_array_equal(data.to_frame()["a"], [0, 1, 0, NAN])


def test_a_damaged_label_is_an_error_and_no_crash(sav, tmp_path):
    content = bytearray(sav.read_bytes())
    # The first variable's record follows the header's 176 bytes; this is its type.
    content[180] = 200
    (tmp_path / "damaged.sav").write_bytes(content)
    with pytest.raises(OgiveError, match="damaged"):
        ogive.read(tmp_path / "damaged.sav")


@needs_real_data
@pytest.mark.parametrize(
    ("name", "coding"), [("responses_raw.csv", "iea"), ("responses.csv", None)]
)
def test_timss_2007_is_scored_as_published(name, coding):
    folder = REAL_DATA / "timss2007"
    data = ogive.read(folder / name, items=folder / "items.csv", coding=coding)
    published = pd.read_csv(folder / "responses.csv", index_col="idstud").astype(float)
    pd.testing.assert_frame_equal(data.to_frame(), published, check_like=True)


@needs_real_data
def test_timss_2023_agrees_with_ieas_plausible_values():
    data = ogive.read(REAL_DATA / "timss2023" / "achievement.sav", pick="M*")
    assert "ME72055" in data.item_names and data.set_aside["ME72055A"] == "part of ME72055"
    assert not [name for name in data.item_names if name.startswith("MP")]
    scores = data.to_frame().reset_index(drop=True)
    assert (scores - scores.mean()).mean(axis=1).corr(data.column("BSMMAT01")) > 0.85


@needs_real_data
@pytest.mark.parametrize(
    ("arguments", "stated"),
    [
        ("timss2023/achievement.sav --pick M* --weight TOTWGT", "948 not reached"),
        ("sat12/responses.csv --items sat12/items.csv --omitted 8", "69 omitted"),
        ("pirls2011/responses.csv --items pirls2011/items.csv --omitted 9", "7,115 omitted"),
    ],
)
def test_the_commands_of_the_manual(arguments, stated, capsys, monkeypatch):
    monkeypatch.chdir(REAL_DATA)
    code, printed, _ = run_command(capsys, "fit", *arguments.split())
    assert code == 0 and stated in " ".join(printed.split())
