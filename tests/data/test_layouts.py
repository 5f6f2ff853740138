"""Long tables, several files, and the habits of each format."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command
from numpy.testing import assert_array_equal

import ogive
from ogive import OgiveError
from ogive.common.files import write_table
from ogive.data.tables import numbers, read_table

NAN = np.nan
ROWS = pd.DataFrame({"id": list("bbaac"), "item": list("yxxzy"), "resp": [1, 0, 1, 1, NAN]})
WIDE = [[1, 0, NAN], [NAN, 1, 1], [NAN] * 3]


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("headers", "keywords"),
    [
        (["id", "item", "resp"], {}),
        (["User ID", "question_id", "is_correct"], {}),
        (["p", "q", "r"], {"id": "p", "item_column": "q", "response_column": "r"}),
    ],
)
def test_long_tables(headers, keywords):
    rows = ROWS.set_axis(headers, axis=1).assign(seconds=range(5), school=[1, 1, 2, 2, 2])
    data = ogive.read(rows, **keywords)
    assert (data.ids.tolist(), data.item_names) == (["b", "a", "c"], ("y", "x", "z"))
    assert_array_equal(data.to_frame(), WIDE)
    assert list(data.persons) == [headers[0], "school"]


def test_in_a_long_table_only_a_row_can_be_an_omission():
    assert_array_equal(ogive.read(ROWS, blank="omitted").to_frame(), [*WIDE[:2], [0, NAN, NAN]])


def test_a_long_table_with_a_sheet_and_a_key():
    rows = ROWS.assign(item=["Y", "x ", "X", "z", "y"], resp=list("ABACB"))
    data = ogive.read(rows, items=pd.DataFrame({"item": list("wxyz"), "key": list("AABC")}))
    assert_array_equal(data.to_frame(), [[NAN, 0, 0, NAN], [NAN, 1, NAN, 1], [NAN, NAN, 1, NAN]])


def test_the_order_of_long_rows_does_not_change_the_fit():
    table = binary_responses(300, np.ones(9), np.linspace(-1, 1, 9))
    rows = table.rename_axis("id").reset_index().melt("id").sample(frac=1, random_state=0)
    assert ogive.fit(rows).loglik == pytest.approx(ogive.fit(table).loglik, abs=1e-4)


def test_a_long_table_never_becomes_dense():
    rows = pd.DataFrame(
        {"id": np.arange(40_000) // 2, "item": np.arange(40_000) % 5_000, "resp": 1}
    )
    ogive.read(rows.head(4))
    tracemalloc.start()
    data = ogive.read(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.n_persons * data.n_items / 10


def test_a_wide_table_with_a_task_and_a_score_is_not_long():
    table = binary_responses(20, np.ones(4), 0).assign(id=range(20), task="x", score=3)
    assert ogive.read(table, exclude="task").item_names == ("i1", "i2", "i3", "i4")


@pytest.mark.parametrize(
    ("rows", "keywords", "message"),
    [
        (ROWS.assign(item=list("yxzzy")), {}, "Person a has more than one answer to item z"),
        (ROWS.assign(item=list("yxXzy")), {}, "'x' and 'X'"),
        (ROWS, {"items": ["x", "y"]}, "Unknown item names.*z"),
        (ROWS.assign(id=["b", None, *"aac"]), {}, "'id'.*empty in row 2"),
        (ROWS.assign(w=[1, 1, 2, 3, 1]), {"weight": "w"}, "'w' has two values for person a"),
        (ROWS.rename(columns={"id": "who"}), {}, "--id"),
        (
            ROWS.rename(columns={"resp": "r"}).assign(s=1),
            {"item_column": "item"},
            "--response-column",
        ),
        (ROWS.rename(columns={"resp": "answer"}).assign(correct=1), {}, "answer, correct"),
        (ROWS.assign(resp=[1, 0, 9, 1, 0]), {}, "'x'.*'9'"),
    ],
)
def test_refusals_of_long_tables(rows, keywords, message):
    with pytest.raises(OgiveError, match=message):
        ogive.read(rows, **keywords)


def test_files_are_joined_by_item_name(write):
    files = [write("a.csv", "id,x,y\n1,1,\n2,0,1\n"), write("b.csv", "Z;ID;Y\n1;01;0\n")]
    data = ogive.read(files, group="file", blank="omitted", id="id")
    assert (data.item_names, data.group_names) == (("x", "y", "Z"), ("a", "b"))
    assert_array_equal(data.to_frame(), [[1, 0, NAN], [0, 1, NAN], [NAN, 0, 1]])
    assert data.ids.tolist() == ["1", "2", "01"]


def test_a_folder_of_long_parquet_files(tmp_path):
    ROWS[:3].to_parquet(tmp_path / "part0.parquet")
    ROWS[3:].to_parquet(tmp_path / "part1.parquet")
    assert_array_equal(ogive.read(tmp_path).to_frame(), WIDE)
    assert ogive.read(tmp_path, group="file").n_persons == 4


def test_files_that_cannot_be_stacked_are_refused(write, tmp_path):
    first, second = write("a.csv", "id,x\n1,1\n2,0\n"), write("b.csv", "id,y\n2,1\n")
    assert_array_equal(ogive.read([first, second]).to_frame(), [[1, NAN], [0, 1]])
    with pytest.raises(OgiveError, match="only some rows have the same id"):
        ogive.read(
            [write("c.csv", "id,x\n1,1\n2,0\n3,1\n"), write("d.csv", "id,y\n3,1\n4,0\n5,1\n")]
        )
    assert ogive.read([first, second], exclude="id").n_persons == 3
    with pytest.raises(OgiveError, match="twice"):
        ogive.read([first, first])
    with pytest.raises(OgiveError, match="folder without Parquet"):
        ogive.read(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        '"a" "b" "c"\n"1" 1 0 0\n"2" 0 NA 1\n"3" 1 1 1\n',
        '"","a","b","c"\n"1",1,0,0\n"2",0,NA,1\n"3",1,1,1\n',
        "1,0,0\n0,,1\n1,1,1\n",
        "101\t1\t0\t0\n102\t0\t\t1\n103\t1\t1\t1",
        "a,b,c\n1,0,0,\n0,,1,\n1,1,1,\n",
        'Maths, May, 2024\nid, "a", "b", "c"\n"x", "1", "0", "0"\n"y", 0, , 1\n"z", 1, 1, 1\n',
        "0,1,2\n1,0,0\n0,,1\n1,1,1\n",
        "# Simulated, by a script, in May\na, b, c\r1, 0, 0\r0, , 1\r1, 1, 1\r",
    ],
)
def test_row_names_and_files_without_a_header(write, text):
    assert_array_equal(
        ogive.read(write("x.txt", text)).to_frame(), [[1, 0, 0], [0, NAN, 1], [1] * 3]
    )


@pytest.mark.parametrize("last", ["007", "12E3"])
def test_ids_under_an_unusual_header_stay_as_written(write, last):
    ids = [*map(str, range(10, 60)), last]
    data = ogive.read(write("x.csv", "Kennung,a\n" + "".join(f"{name},1\n" for name in ids)))
    assert data.ids.tolist() == ids


def test_without_ids_an_empty_row_keeps_its_place(write):
    data = ogive.read(write("x.csv", "a,b\n1,0\n,\n0,1\n,\n"))
    assert_array_equal(data.to_frame(), [[1, 0], [NAN, NAN], [0, 1]])


def test_cells_unlike_those_of_the_first_rows(write):
    data = ogive.read(write("x.csv", "a,b\n" + "1,0\n0,1\n" * 50 + "TRUE,999\n"), omitted=999)
    assert_array_equal(data.to_frame().tail(2), [[0, 1], [1, 0]])


@pytest.mark.parametrize("name", ["θ", "½ + ¼", "é", "学生", "“x”"])
def test_one_rare_letter_in_utf_8_is_not_garbled(write, name):
    assert ogive.read(write("x.csv", f"id,a\ns,1\n{name},0\n")).ids.tolist() == ["s", name]


def test_another_encoding(write):
    path = write("x.csv", "вопрос1,вопрос2\n1,0\n0,1\n", "cp1251")
    assert ogive.read(path, encoding="windows-1251").item_names == ("вопрос1", "вопрос2")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.csv", "", "is empty"),
        ("x.csv", "a,b\n", "no rows"),
        ("x.csv", "a,b,a\n1,0,1\n", "Duplicate column names.*'a'"),
        ("x.csv", "Q1,q1\n1,0\n", "'Q1' and 'q1'"),
        ("x.csv", "id,item,resp\n1,a,1\nNA,a,1\n", "'id'.*empty in row 2"),
        ("x.csv", "a,,b\n1,0,1\n", "Column 2.*no header"),
        ("x.csv", "a;b;c\n1;0;1\n0;1;1\n1;0", "Row 3.*2 cells.*truncated"),
        ("x.csv", "a,b\n1,0\n0,1\n1,0,1\n", "Row 3.*3 cells"),
        ("x.csv", 'a,name\n1,"Al\n0,Bo\n1,Cy\n', "never closed"),
        ("x.csv", "a,b\n1,0\n\0\0\0\0\0", "not text"),
        ("x.xlsx", "a,b\n1,0\n", "Cannot read"),
        ("x.jsonl", '{"subject_id": "s", "responses": {"a": 1, "a": 0}}', "Person s.*item a"),
        ("x.jsonl", '{"id": 1, "responses": {"a": 1}}\n{"id": 2}', "line 2"),
    ],
)
def test_refusals_of_files(write, name, text, message):
    with pytest.raises(OgiveError, match=message):
        ogive.read(write(name, text))


@pytest.mark.parametrize("source", ["nowhere.csv", None, 3, np.zeros((2, 2, 2)), []])
def test_what_is_no_table_is_refused(source):
    with pytest.raises(OgiveError, match=r"no file|Cannot read"):
        ogive.read(source)


def test_py_irt_keeps_a_subject_without_answers(write):
    lines = '{"subject_id": "a", "responses": {}}\n{"subject_id": "b", "responses": {"q": true}}'
    assert_array_equal(ogive.read(write("x.jsonlines", lines)).to_frame(), [[NAN], [1]])


def test_worksheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["Simulated"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"a": list("AB"), "b": list("BB")}).to_excel(book, sheet_name="Answers")
        pd.DataFrame({"item": list("ab"), "key": list("AB")}).to_excel(book, sheet_name="Key")
    with pytest.raises(OgiveError, match=r"Answers, Key.*book.xlsx#Answers"):
        ogive.read(path)
    data = ogive.read(f"{path}#answers", items=f"{path}#Key")
    assert_array_equal(data.to_frame(), [[1, 1], [0, 1]])


def test_read_table_keeps_names_and_parses_numbers(write):
    table = read_table(
        write("x.csv", "Title\nitem;n;p\n007;1.200;0,5\n1.10;80;NA\n"), text=["Item"]
    )
    assert table["item"].tolist() == ["007", "1.10"]
    assert_array_equal(table[["n", "p"]], [[1200, 0.5], [80, NAN]])


def test_a_comma_that_could_mark_thousands_is_refused(write):
    table = read_table(write("x.csv", 'n,p\n"1,200",-\n80,0.5\n'))
    assert_array_equal(numbers(table["p"]), [NAN, 0.5])
    with pytest.raises(OgiveError, match=r"'n'.*'1,200' in row 1"):
        numbers(table["n"])


def test_names_like_formulas_come_back_from_our_own_tables(tmp_path):
    names = ["=SUM(A1)", "-x", "@y"]
    write_table(tmp_path / "items.csv", pd.DataFrame({"item": names}))
    write_table(tmp_path / "data.csv", pd.DataFrame([[0, 1, 1]], columns=names))
    assert "'=SUM" in (tmp_path / "items.csv").read_text()
    assert read_table(tmp_path / "items.csv")["item"].tolist() == names
    assert ogive.read(tmp_path / "data.csv", items=tmp_path / "items.csv").item_names == tuple(
        names
    )


def test_the_command_states_its_cells_and_never_writes_over_an_input(tmp_path, capsys):
    table = binary_responses(200, np.ones(6), np.linspace(-1, 1, 6))
    table.iloc[:3, 0], table.iloc[:2, 5] = -9, 99
    table.to_csv(responses := tmp_path / "responses.csv", index=False)
    pd.DataFrame({"item": table.columns}).to_csv(sheet := tmp_path / "items.csv", index=False)
    code, _, error = run_command(capsys, "fit", responses)
    assert code == 2 and "--omitted -9" in error
    arguments = "fit", responses, "--omitted", "-9,99", "--items", sheet
    code, printed, _ = run_command(capsys, *arguments)
    assert code == 0 and "5 omitted (counted as wrong)" in " ".join(printed.split())
    code, _, error = run_command(capsys, *arguments, "--out", tmp_path)
    assert code == 2 and "replace an input" in error
    assert sheet.read_text().split() == ["item", *table.columns]
