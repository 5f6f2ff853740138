import json

import pandas as pd
import pytest
from helpers import ROOT, binary_responses, run_command

import ogive

EXAMPLE = ROOT / "examples" / "booklets"
DATA = (EXAMPLE / "responses.csv", "--items", EXAMPLE / "items.csv")


@pytest.fixture(scope="module")
def fit():
    return ogive.fit(DATA[0], items=DATA[2], group="country", id="id")


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("command", "file", "verb"),
    [
        ("items", "item_fit.csv", ogive.item_fit),
        ("items", "item_fit_by_booklet.csv", ogive.sum_score_fit),
        ("persons", "person_fit.csv", ogive.person_fit),
        ("dependence", "local_dependence.csv", ogive.local_dependence),
        ("dif", "dif.csv", lambda fit: ogive.dif(fit).table),
    ],
)
def test_commands_write_what_the_library_gives(capsys, tmp_path, fit, command, file, verb, saved):
    fit.scale.save(tmp_path / "scale.json")
    source = ("--scale", tmp_path / "scale.json") if saved else ()
    options = ("--group", "country", "--id", "id", "--out", tmp_path / "out", *source)
    code, printed, _ = run_command(capsys, command, *DATA, *options)
    assert code == 0
    assert max(len(line) for line in printed.splitlines() if str(tmp_path) not in line) <= 80
    tables = verb(fit), pd.read_csv(tmp_path / "out" / file)
    if command == "dependence":
        # Pairs are ranked by Q3, and two that nearly tie may come in either order.
        tables = [table.sort_values(["item1", "item2"], ignore_index=True) for table in tables]
    expected = tables[0].select_dtypes("number")
    written = tables[1][expected.columns]
    pd.testing.assert_frame_equal(written, expected, atol=2e-3, rtol=2e-3, check_dtype=False)


def test_the_example_has_dif_in_b7(capsys):
    options = ("--group", "country", "--model", "3PL", "--parameters", "difficulty,slope", "--json")
    rows = json.loads(run_command(capsys, "dif", *DATA, *options)[1])["dif"]
    assert [(row["item"], row["group"]) for row in rows if row["flag"]] == [("B7", "South")]


def test_items_with_a_bootstrap_and_without_a_model(capsys):
    assert "over its cutoff" in run_command(capsys, "items", *DATA, "--bootstrap", 19)[1]
    printed = run_command(capsys, "items", *DATA, "--classical")[1]
    assert "No key was checked" in printed and "rmsd" not in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("dif",), "Name their column with --group"),
        (("items", "--classical", "--bootstrap", 19), "--bootstrap needs a model"),
        (("items", "--scale", EXAMPLE / "truth.json", "--model", "3PL"), "nothing is fitted"),
        (("persons", "--scheduler", "tcp://127.0.0.1:1"), "Leave --scheduler out"),
    ],
)
def test_options_that_do_not_go_together_are_refused(capsys, arguments, message):
    code, _, error = run_command(capsys, arguments[0], *DATA, *arguments[1:])
    assert code == 2 and message in error


def test_ratings_are_not_said_to_have_the_2pl(tmp_path, capsys):
    right = binary_responses(200, [1.5] * 18, [0.0] * 18).astype(int).to_numpy()
    ratings = pd.DataFrame(right.reshape(200, 6, 3).sum(axis=2) + 1).add_prefix("vraag")
    ratings.to_csv(tmp_path / "x.csv", index=False)
    said = run_command(capsys, "persons", tmp_path / "x.csv", "--coding", "from-1")[1]
    assert "The GPCM was fitted" in said
    ogive.report(ogive.fit(ratings, coding="from-1"), tmp_path / "x.html")
    assert "GPCM calibration" in (tmp_path / "x.html").read_text()
