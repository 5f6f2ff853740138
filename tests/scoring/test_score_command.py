"""`ogive score`."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, run_command

import ogive

EXAMPLE = ROOT / "examples" / "booklets"
RESPONSES, SCALE = EXAMPLE / "responses.csv", EXAMPLE / "truth.json"


def test_every_table_equals_the_librarys(capsys, tmp_path):
    code, out, _ = run_command(
        capsys,
        *("score", SCALE, RESPONSES, "--id", "id", "--group", "country", "--weight", "weight"),
        *("--method", "wle", "--reporting", "500,100", "--plausible-values", 3, "--seed", 4),
        *("--sum-scores", "--information", "--booklet", "booklet", "--out", tmp_path),
    )
    assert code == 0
    assert max(map(len, out.splitlines()[:-1])) <= 80
    data = ogive.read(
        RESPONSES, items=EXAMPLE / "items.csv", id="id", group="country", weight="weight"
    )
    persons = pd.read_csv(tmp_path / "persons.csv")
    expected = ogive.score(SCALE, data, "wle", reporting=(500, 100))
    assert persons["id"].tolist() == pd.read_csv(RESPONSES)["id"].tolist()
    np.testing.assert_allclose(persons[["theta", "scaled_se"]], expected[["theta", "scaled_se"]])
    drawn = ogive.plausible_values(SCALE, data, 3, seed=4, reporting=(500, 100))
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "plausible_values.csv")["pv3"], drawn.values["pv3"]
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "group_means.csv")["se"], drawn.means["se"])
    for name in ("sum_scores", "information"):
        assert set(pd.read_csv(tmp_path / f"{name}.csv")["booklet"]) == set(data.column("booklet"))


def test_the_tables_of_a_test_need_no_responses(capsys):
    arguments = ("score", SCALE, "--sum-scores", "--pick", "A*", "--prior", "-1,2", "--json")
    table = pd.DataFrame(json.loads(run_command(capsys, *arguments)[1])["sum_scores"])
    items = [name for name in ogive.load(SCALE).item_names if name.startswith("A")]
    pd.testing.assert_frame_equal(table, ogive.sum_score_table(SCALE, items=items, prior=(-1, 2)))


def test_infinite_and_missing_scores_are_marked_in_the_file(capsys, tmp_path):
    (tmp_path / "items.csv").write_text("item,difficulty\nx,0\ny,1\n")
    (tmp_path / "answers.csv").write_text("id,x,y\n007,1,1\n=1+1,0,0\nc,,\n")
    files = tmp_path / "items.csv", tmp_path / "answers.csv"
    _, out, _ = run_command(capsys, "score", *files, "--method", "ml", "--out", tmp_path)
    assert (tmp_path / "persons.csv").read_text().splitlines()[1:] == [
        "007,2,2,inf,inf,infinite",
        "'=1+1,2,0,-inf,inf,infinite",
        "c,0,0,,,no answers",
    ]
    assert "Infinite estimates: 2" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Name the file of responses"),
        ((RESPONSES, "--seed", 1), "Add --plausible-values"),
        ((RESPONSES, "--booklet", "booklet"), "Add --sum-scores"),
        ((RESPONSES, "--plausible-values", 5, "--scheduler", "unused"), "Leave out --scheduler"),
        ((RESPONSES, "--group", "country", "--reporting", "500"), "two numbers"),
    ],
)
def test_bad_options_are_refused(capsys, arguments, message):
    code, _, err = run_command(capsys, "score", SCALE, *arguments)
    assert code == 2
    assert message in err
