"""A simulated bank after three sittings: its leaked and pretested items, and equating to it."""

import pandas as pd
import pytest
from helpers import ROOT, run_command

import ogive
from ogive import OgiveError

EXAM = ROOT / "examples" / "exam"
SPRING = {"data": EXAM / "spring.csv", "items": EXAM / "spring-corrected.csv"}
AUTUMN = {"data": EXAM / "autumn.csv", "items": EXAM / "autumn-items.csv"}
THIRD = [f"Q{k}" for k in range(55, 81)]


@pytest.fixture(scope="module")
def spring():
    return ogive.grade(ogive.fit(**SPRING, blank="omitted"), cuts="54%").scale


@pytest.fixture(scope="module")
def third(spring):
    autumn = ogive.update(spring, **AUTUMN, sitting="autumn").scale
    answers = ogive.simulate(autumn.select(THIRD), 300, seed=1).to_frame()
    return ogive.update(autumn, answers)


def leaked(result):
    return [item for f in result.findings if f.code == "leaked" for item in f.items]


def test_a_leaked_item_stays_out_and_in_sight_until_someone_decides(third, tmp_path):
    third.save(tmp_path)
    bank = ogive.load(tmp_path / "scale.json")
    assert leaked(third) == leaked(ogive.grade(bank, **AUTUMN)) == [*bank.leaked] == ["Q10"]
    few = [f"Q{k:02}" for k in range(5, 15)]
    form, adapted = (
        ogive.assemble(bank, 9, items=few),
        ogive.adapt(bank.select(few), n=20, length=10),
    )
    assert leaked(form) == leaked(adapted) == ["Q10"]
    assert {*form.items["item"]} == {*adapted.answers["item"]} == {*few} - {"Q10"}
    assert "from 9 items" in str(adapted) and adapted.summary["unused"] == 0
    ogive.report(adapted, tmp_path / "adapted.html")
    assert "a pool of 9 items" in (tmp_path / "adapted.html").read_text()

    live = ogive.AdaptiveTest(bank, length=5)
    live.answer(1, "Q10")
    assert ogive.AdaptiveTest.resume(bank, live.state).theta == live.theta

    assert "Q10" in {*ogive.assemble(bank, 9, blueprint={"required": ["Q10"]}).items["item"]}
    assert bank.with_status({"Q10": "dropped"}).leaked == ()
    bank.released("Q10").save(tmp_path / "released.json")
    form = ogive.assemble(tmp_path / "released.json", 10, items=few)
    assert "Q10" in {*form.items["item"]} and not leaked(form)
    with pytest.raises(OgiveError, match="Q11"):
        bank.released("Q11")


def test_the_command_releases_an_item(spring, tmp_path, capsys):
    spring.save(tmp_path / "spring.json")
    update = "update", tmp_path / "spring.json", AUTUMN["data"], "--items", AUTUMN["items"]
    for options, left in ((), ("Q10",)), (("--release", "Q10"), ()):
        assert run_command(capsys, *update, *options, "--out", tmp_path / "bank")[0] == 0
        assert ogive.load(tmp_path / "bank" / "scale.json").leaked == left


def test_a_blueprint_can_require_what_was_just_pretested(spring):
    form = ogive.assemble(spring, 48, blueprint={"required": ["Q49", "Q50"]})
    assert {*form.items["item"]} & {f"Q{k}" for k in range(49, 55)} == {"Q49", "Q50"}
    assert {*form.items["status"]} == {"scored"} and form.cuts["points"].item() == 48


def test_a_form_is_not_equated_to_a_whole_bank(spring, third):
    with pytest.raises(OgiveError, match=r"reference is a bank of 80 items.*--reference-pick"):
        ogive.equate(third.scale, third.scale, items=THIRD)
    with pytest.raises(OgiveError, match="form is a bank"):
        ogive.equate(third.scale, spring)
    assert ogive.equate(spring, third.scale, reference_items="*")["equated"].max() == 80
    sheet = pd.read_csv(AUTUMN["items"])
    table = ogive.equate(third.scale, third.scale, items=THIRD, reference_items=sheet)
    assert table["equated"].max() == (sheet["status"] == "scored").sum()
