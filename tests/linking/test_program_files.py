"""Other programs' own parameter files."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import ROOT, run_command
from numpy.testing import assert_allclose
from scipy.stats import norm, skewnorm

import ogive
from ogive import OgiveError, Scale
from ogive.scale import as_scale

FILES = ROOT / "tests" / "references" / "conventions"
THETA = np.linspace(-3, 3, 7)
NODES = np.linspace(-6, 6, 49)
IFILE = (FILES / "params_winsteps.txt").read_text()


def read(tmp_path, text, *convention, name="x.txt"):
    (tmp_path / name).write_text(text)
    return Scale.from_table(tmp_path / name, *convention)


@pytest.mark.parametrize("name", ["in_words.csv", "promis.csv", "flexmirt.txt", "winsteps.txt"])
def test_a_file_that_shows_its_program_needs_no_option(name):
    path = FILES / f"params_{name}"
    expected = pd.read_csv(path.with_suffix(".expected.csv"))
    found = as_scale(path).items[expected.columns]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-4)
    if name != "in_words.csv":
        assert Scale.from_table(path, name.partition(".")[0]) == as_scale(path)


@pytest.mark.parametrize("name", ["tam_item.csv", "tam_item_irt.csv"])
def test_tams_tables_give_tams_curves(name):
    expected = pd.read_csv(FILES / "tam_probabilities.csv", index_col=0).fillna(0)
    scale = as_scale(FILES / name)
    assert scale.item_names == tuple(expected.index)
    # TAM's probabilities are one step behind its parameters.
    assert_allclose(scale.probabilities(1.2)[:, :, 0], expected, atol=1e-8)


def test_flexmirts_groups_and_polytomous_items(tmp_path):
    rows = """1 same 1 1 2 3 1.5 -0.6 1.5
        1 freed 1 1 2 2 0.5 1
        1 partial 1 1 3 3 0 1 0 2 0 -1 0.5
        0 first 1 1 0 0 1
        1 same 2 1 2 3 1.5 -0.6 1.5
        1 freed 2 1 2 2 -0.5 1
        0 second 2 1 0 0.3 1.44"""
    scale = read(tmp_path, "\n".join("\t".join(row.split()) for row in rows.splitlines()))
    items = scale.items
    assert items["model"].tolist() == ["GRM", "2PL", "2PL", "GPCM"]
    assert [item.group for item in scale.entries] == [None, "first", "second", None]
    # The GPCM's intercepts are 0, −1 + 0.5 sin(π/2) and −2.
    assert_allclose(items.loc[[0, 3], ["step1", "step2"]], [[-1, 0.4], [0.25, 0.75]])
    assert_allclose(scale.groups[["mean", "sd"]], [[0, 1], [0.3, 1.2]])


def with_histogram(shares, mean=0.0, variance=1.0):
    group = [0, "G", 1, 1, 1, 49, 6.0, mean, variance, *(shares / shares.sum())]
    return "1\tq1\t1\t1\t2\t2\t0.5\t1.0\n" + "\t".join(map(str, group))


def test_flexmirts_histogram_gives_the_groups_shape(tmp_path):
    (group,) = read(tmp_path, with_histogram(norm.pdf(NODES))).populations
    assert group.values == (0, 1, 0, 0)
    skewed = skewnorm(4, -0.6, 1.3)
    scale = read(tmp_path, with_histogram(skewed.pdf(NODES), skewed.mean(), skewed.var()))
    (group,) = scale.populations
    assert (group.mean, group.sd) == pytest.approx((skewed.mean(), skewed.std()))
    # The posterior mean after a wrong answer, under the histogram itself.
    posterior = skewed.pdf(NODES) / (1 + np.exp(0.5 + NODES))
    found = ogive.score(scale, pd.DataFrame({"q1": [0, 1]}))["theta"][0]
    assert found == pytest.approx(posterior @ NODES / posterior.sum(), abs=0.005)


def ifile(title, *rows, headers="G NAME"):
    lines = (f"{k} {row}" for k, row in enumerate(rows, start=1))
    return "\n".join([title, f";ENTRY MEASURE ST COUNT SCORE MODLSE {headers}", *lines])


def test_winsteps_items_of_their_own_grouping_can_be_binary(tmp_path):
    text = ifile("; ITEM", "-1 1 500 350 .11 0 a", ".9 1 500 150 .10 0 b", "6 0 500 0 1.83 0 c")
    assert read(tmp_path, text).items["difficulty"].tolist() == [-1, 0.9, 6]
    text = ifile("; ITEM", "-1 1 500 350 .11 2 a", ".9 1 500 150 .10 1 b", headers="WEIGHT NAME")
    with pytest.raises(OgiveError, match=r"a have a WEIGHT.*--attributes WEIGHT"):
        read(tmp_path, text)
    assert Scale.from_table(tmp_path / "x.txt", attributes="WEIGHT").item_names == ("a", "b")


def test_ieas_merged_headers(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Item", None, None, "Slope (ai)", None, "Location (bi)", None, "Step 1 (di1)", None],
        ["Items released in one year:"],
        [None, "M01_01", "X1", 1.5, 0.1, 0.2, 0.05],
        [None, "M01_02", "X2", 0.8, 0.04, 0.6, 0.04],
    ):
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.save(tmp_path / "x.xlsx")
    items = as_scale(tmp_path / "x.xlsx").items[["item", "slope", "difficulty", "place"]]
    assert items.round(9).values.tolist() == [
        ["X1", 2.55, 0.2, "M01_01"],
        ["X2", 1.36, 0.6, "M01_02"],
    ]
    book.active.insert_cols(8)
    book.active["H3"], book.active["H4"] = 0.25, 0.2
    book.save(tmp_path / "x.xlsx")
    with pytest.raises(OgiveError, match="could hold parameters"):
        as_scale(tmp_path / "x.xlsx")


def test_bilog_needs_its_metric_named(tmp_path):
    numbers = "".join(f"{x:10.5f}" for x in (-0.6, 0.1, 1.2, 0.1, 0.5, 0.1, 0.83, 0.1, 0.2, 0.05))
    text = f"A title\n\n   1   2   3\n   2\nMATH 01 TEST0001{numbers}\nMATH0002TEST0001{numbers}\n"
    with pytest.raises(OgiveError, match="bilog-normal or bilog-logistic"):
        read(tmp_path, text)
    for convention, factor in ("bilog-normal", 1.7), ("bilog-logistic", 1):
        scale = read(tmp_path, text, convention, name="x.PAR")
        assert scale.item_names == ("MATH 01", "MATH0002")
        curve = 0.2 + 0.8 / (1 + np.exp(-factor * 1.2 * (THETA - 0.5)))
        assert_allclose(scale.expected_scores(THETA)[0], curve)
    with pytest.raises(OgiveError, match="subtests TEST0001, TEST0002"):
        read(tmp_path, text.replace("2TEST0001", "2TEST0002"), "bilog-normal")


def test_winsteps_leaves_out_deleted_items_also_in_a_csv_file(tmp_path):
    deleted = IFILE.replace("     1    1.64  1 ", ";    1     .00 -3 ")
    assert read(tmp_path, deleted).item_names[0] == "Task 2"
    text = '"; ITEM Test"\n";ENTRY","MEASURE","STATUS","COUNT","SCORE","MODLSE","IN.MSQ","NAME"\n'
    text += '1,.5,1,100,40,.22,1.01,"x"\n2,0,-3,0,0,0,1,"y"\n3,-.5,1,100,60,.22,.99,"z"\n'
    items = read(tmp_path, text, name="x.csv").items
    assert items[["item", "n", "difficulty"]].values.tolist() == [["x", 100, 0.5], ["z", 100, -0.5]]


def test_ieas_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Item parameters, simulated"],
        [
            "Item",
            "Slope (aj)",
            None,
            "Location (bj)",
            None,
            "Guessing (cj)",
            "Step 1 (dj1)",
            "Step 2 (dj2)",
        ],
        ["Items common to both years:"],
        ["M1", 1.5, "(0.05)", 0.4, 0.02, "0.2 (0.01)"],
        ["M2", 0.8, "(0.03)", 0.3, 0.02, None, 0.5, -0.5],
        ["( ) Standard errors are in brackets."],
    ):
        book.active.append(row)
    book.save(tmp_path / "x.xlsx")
    lettered = {"a": [1.5, 0.8], "b": [0.4, 0.3], "c": [0.2, None], "d1": [None, 0.5]}
    expected = pd.DataFrame({"item": ["M1", "M2"], **lettered, "d2": [None, -0.5]})
    assert as_scale(tmp_path / "x.xlsx") == Scale.from_table(expected, "iea")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (IFILE.replace("  418.0", " 1418.0"), "Task 2 have several points"),
        (IFILE.replace("    .10 ", "   1.00 "), "USCALE=1"),
        (ifile("; ITEM", "-1 1 500 350 .11 1 a", ".9 1 500 330 .07 1 b"), "errors, b have several"),
        (ifile("; ITEM", "-1 1 500 350 .11 0 a", "2 1 500 100 .10 0 b"), "errors, b have several"),
        (ifile("; PERSON", "1 1 20 6 .5 Ann", headers="NAME"), "file of persons"),
        (ifile("; KID", "-1 1 9 3 .8 Al", "1 1 9 6 .8 Bo", headers="NAME"), "file of persons"),
        (with_histogram(norm.pdf(NODES, 2)), "contradicts its mean"),
        (with_histogram(1.0 * (np.abs(NODES) == 1)), "no smooth distribution"),
        (with_histogram(norm.pdf(NODES)).rpartition("\t")[0], "a later row does not fit"),
        ("0\tG\t1\t1\t2\t0\t1\t0.3\n", "neither normal nor"),
        ("0\tG\t1\t1\t0\t0\t1\t0.3\n", "a later row does not fit"),
        ("1\tv1\t1\t1\t2\t2\t0.5\t1\n" * 2, "v1 has two rows"),
        (IFILE[:-60], "a later row does not fit"),
        ("1\tv1\t1\t2\t2\t2\t0.5\t1\t1\n", "v1 is multidimensional"),
        ("1\tv1\t1\t1\t3\t3\t0\t1\t0.4\t2\t0\t-1\t0.5\n", "v1 is multidimensional or nominal"),
        ("1\tv1\t1\t1\t1\t2\t-1.7\t0.5\n", "a later row does not fit"),
        (",xsi,se.xsi\nQ1_Cat1,.1,.1\nQ1_Cat2,.4,.1\n", r"Export \$item"),
        ("item,AXsi_.Cat1,B.Cat1.Dim1,B.Cat1.Dim2\nx,.1,1,0\ny,.1,1,1\n", "Dim2 cannot stand"),
    ],
)
def test_what_a_scale_cannot_hold_is_refused(text, message, tmp_path):
    with pytest.raises(OgiveError, match=message):
        read(tmp_path, text)


def test_a_convention_that_is_only_read_is_not_written(capsys):
    code, _, error = run_command(capsys, "convert", FILES / "params_promis.csv", "--to", "TAM")
    assert code == 2 and "only read" in error
