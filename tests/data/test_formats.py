"""What a format could lose or merge without a word."""

import json
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import ogive
from ogive import OgiveError

NAN = np.nan
ANSWERS = pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, 3)), columns=list("abc"))


def sav(path, columns, labels, missing=(), **more):
    pyreadstat.write_sav(
        pd.DataFrame(columns),
        str(path / "x.sav"),
        variable_value_labels=dict.fromkeys(columns, labels),
        missing_ranges={name: list(missing) for name in columns} if missing else None,
        **more,
    )
    return path / "x.sav"


@pytest.mark.parametrize("missing", [(), (7, 8)])
def test_pisas_not_applicable_is_not_wrong(missing, tmp_path):
    labels = {0: "Score 0", 1: "Score 1", 7: "N/A", 8: "Not reached"}
    data = ogive.read(sav(tmp_path, {"q": [0, 1, 7, 8]}, labels, missing))
    assert_array_equal(data.to_frame()["q"], [0, 1, NAN, 0])


def test_labels_come_before_ieas_scheme_of_codes(tmp_path):
    labels = {0: "00 - No credit", 2: "02 - No credit", 11: "11 - Partial credit"}
    labels |= {21: "21 - Full credit", 95: "Valid Skip", 96: "Not Reached", 99: "No Response"}
    path = sav(tmp_path, {"q": list(labels)}, labels, [{"lo": 95, "hi": 99}])
    assert_array_equal(ogive.read(path).to_frame()["q"], [0, 0, 1, 2, NAN, 0, 0])


@pytest.mark.parametrize(
    ("code", "labels", "missing"),
    [
        (2, {0: "Wrong", 1: "Right"}, [2]),
        (7, {0: "Wrong", 1: "Right", 6: "Not reached"}, [6, 7]),
        (7, {0: "Wrong", 1: "Right", 6: "Not reached", 7: "Misprinted"}, []),
    ],
)
def test_a_missing_value_of_unknown_kind_is_never_a_score(code, labels, missing, tmp_path):
    path = sav(tmp_path, {"q": [0, 1, code]}, labels, missing)
    with pytest.raises(OgiveError, match=f"--not-administered {code}"):
        ogive.read(path)
    assert_array_equal(ogive.read(path, not_administered=code).to_frame()["q"], [0, 1, NAN])


def test_a_misspelt_derived_total_sets_its_parts_aside(tmp_path):
    columns = {name: [0, 1] for name in ("M1", "M1A", "M1B")}
    labels = {0: "Incorrect", 1: "Correct", 6: "Not reached"}
    path = sav(tmp_path, columns, labels, column_labels=["SUM (DERVIVED)", "A", "B"])
    assert ogive.read(path).item_names == ("M1",)


@pytest.mark.parametrize(
    "labels",
    [
        ["1.1", "1.10", "1.2"] * 20,
        [f"1234567890123456789{k}" for k in range(3)] * 20,
        ["1.0"] * 50 + ["1.1", "1.10"] * 5,
        ["1.0"] * 50 + ["16777216.0", "16777217.0"] * 5,
        ["NA", "EU", "AS"] * 20,
    ],
)
def test_labels_of_clusters_stay_apart(labels, tmp_path):
    ANSWERS.assign(unit=labels).to_csv(tmp_path / "x.csv", index=False)
    read = ogive.read(tmp_path / "x.csv", items=list("abc")).column("unit")
    assert_array_equal(pd.factorize(read)[0], pd.factorize(np.array(labels))[0])


def test_clusters_of_two_files_stay_apart(tmp_path):
    for label in "1.1", "1.10":
        ANSWERS.assign(school=label).to_csv(tmp_path / f"{label}.csv", index=False)
    assert ogive.read(sorted(tmp_path.iterdir())).column("school").nunique() == 2


def test_a_parquet_folder_is_read_whole(tmp_path):
    for k, name in enumerate(["a.parquet", "b.PARQUET", "more/a.parquet", "_temporary/a.parquet"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        ANSWERS[20 * k % 60 :][:20].to_parquet(tmp_path / name, index=False)
    assert_array_equal(ogive.read(tmp_path).to_frame(), ANSWERS)


def test_partitions_are_columns(tmp_path):
    table = ANSWERS.assign(country=["NA"] * 30 + ["New Zealand"] * 30)
    table.to_parquet(tmp_path / "x", partition_cols=["country"], index=False)
    data = ogive.read(tmp_path / "x", group="country")
    assert data.group_names == ("NA", "New Zealand")
    assert_array_equal(data.to_frame(), ANSWERS)


def workbook(path, header, stored=None):
    book = openpyxl.Workbook()
    for row in ["a", "b", header], [1, 0, "=A2+B2"], [0, 0, "=A3+B3"]:
        book.active.append(row)
    book.save(path)
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for name, content in parts.items():
            for row, value in zip((b"2", b"3"), stored or (), strict=False):
                kind = b"" if value else b' t="str"'
                content = content.replace(b'r="C%b"' % row, b'r="C%b"%b' % (row, kind))
                content = content.replace(b"B%b</f>" % row, b"B%b</f><v>%b</v>" % (row, value))
                content = content.replace(b"</v><v />", b"</v>").replace(b"</v><v></v>", b"</v>")
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("stored", [None, (b"0", b"0")])
def test_a_formula_that_was_never_calculated_is_refused(stored, tmp_path):
    with pytest.raises(OgiveError, match=r"Cell C2 .* formula without a stored value"):
        ogive.read(workbook(tmp_path / "x.xlsx", "c", stored))


def test_calculated_formulas_and_unused_totals_are_read(tmp_path):
    data = ogive.read(workbook(tmp_path / "x.xlsx", "c", (b"1", b"")))
    assert_array_equal(data.to_frame()["c"], [1, NAN])
    assert ogive.read(workbook(tmp_path / "x.xlsx", "Total")).item_names == ("a", "b")


def json_lines(path, records):
    (path / "x.jsonl").write_text("\n".join(map(json.dumps, records)))
    return path / "x.jsonl"


@pytest.mark.parametrize(
    "responses", [[1, 0], [[1], [0]], {"a": [1, [0]], "b": 1}, {"a": {"x": 1}}]
)
def test_nested_answers_in_json_lines_are_refused(responses, tmp_path):
    with pytest.raises(OgiveError, match=r"Line 1 .* a list or a nested object"):
        ogive.read(json_lines(tmp_path, [{"id": "x", "responses": responses}] * 2))


def test_other_nested_fields_describe_persons(tmp_path):
    tags = [[1, [2]], {"k": []}, None]
    records = [{"id": k, "tags": tag, "responses": {"a": k % 2}} for k, tag in enumerate(tags)]
    assert_array_equal(ogive.read(json_lines(tmp_path, records)).to_frame()["a"], [0, 1, 0])
    flat = json_lines(tmp_path, [{"a": k % 2, "tags": tags[k % 2]} for k in range(4)])
    assert_array_equal(ogive.read(flat).to_frame(), [[0], [1], [0], [1]])


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_files(suffix, tmp_path):
    ANSWERS.to_csv(tmp_path / f"x.csv.{suffix}", index=False)
    assert_array_equal(ogive.read(tmp_path / f"x.csv.{suffix}").to_frame(), ANSWERS)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Dvořák", "Šťastný", "Černý"]),
        ("cp1251", ["Иванов", "Петров", "Сидорова"]),
        ("cp1252", ["Müller", "García", "François"]),
        ("gbk", ["张伟", "王芳", "李娜"]),
    ],
)
def test_code_pages_are_recognised_and_named(encoding, names, tmp_path):
    ANSWERS.assign(name=names * 20).to_csv(tmp_path / "x.csv", index=False, encoding=encoding)
    data = ogive.read(tmp_path / "x.csv")
    assert data.ids.tolist() == names * 20 and "Text was read as" in data.notes[0]


@pytest.mark.parametrize("name", ["Benoît", "Bâle", "Tromsø", "Côte", "½", "–", "µg"])
def test_one_western_word_is_windows_1252(name, tmp_path):
    ANSWERS.assign(region=name).to_csv(tmp_path / "x.csv", index=False, encoding="cp1252")
    assert set(ogive.read(tmp_path / "x.csv").column("region")) == {name}


def test_the_encoding_of_an_spss_file(tmp_path):
    pyreadstat.write_sav(ANSWERS.assign(name="QQQQ"), str(path := tmp_path / "x.sav"))
    path.write_bytes(path.read_bytes().replace(b"QQQQ", "Łódź".encode("cp1250")))
    with pytest.raises(OgiveError, match="--encoding"):
        ogive.read(path)
    assert set(ogive.read(path, encoding="cp1250").column("name")) == {"Łódź"}


@pytest.mark.parametrize("index", [pd.RangeIndex(7, 67), pd.Index(np.arange(60) * 3 + 100)])
@pytest.mark.parametrize("name", [None, "Kennung"])
def test_pandas_stored_index_reads_as_in_the_frame(index, name, tmp_path):
    (table := ANSWERS.set_axis(index.rename(name))).to_parquet(tmp_path / "x.parquet")
    pd.testing.assert_frame_equal(
        *(ogive.read(s).to_frame() for s in (tmp_path / "x.parquet", table))
    )


def test_merged_ids_and_a_chart_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in ["id", "item", "resp"], ["x", "a", 1], [None, "b", 0], ["y", "a", 0], [None, "b", 1]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("A4:A5")
    book.create_chartsheet().add_chart(openpyxl.chart.BarChart())
    book.save(tmp_path / "x.xlsx")
    assert_array_equal(ogive.read(tmp_path / "x.xlsx").to_frame(), [[1, 0], [0, 1]])


def test_wildcards_and_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    ANSWERS[:30].to_csv(tmp_path / "a[1].csv", index=False)
    ANSWERS[30:].to_csv(tmp_path / "b.csv", index=False)
    data = ogive.read("~/*.csv")
    assert_array_equal(data.to_frame(), ANSWERS)
    assert tmp_path / "b.csv" in data.read_from
    assert ogive.read("~/a[1].csv").n_persons == 30


def test_a_json_list_of_records(tmp_path):
    ANSWERS.to_json(tmp_path / "x.json", orient="records", indent=1)
    assert_array_equal(ogive.read(tmp_path / "x.json").to_frame(), ANSWERS)


def test_a_scale_among_the_responses_is_named_as_one(tmp_path):
    ogive.fit(ANSWERS).scale.save(tmp_path / "scale.json")
    with pytest.raises(OgiveError, match=r"is a saved Scale.*--scale"):
        ogive.read(tmp_path / "scale.json")
