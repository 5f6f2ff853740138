import dataclasses
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ogive

VERSION_1 = Path(__file__).with_name("version_1.json")
VERSION_2 = Path(__file__).with_name("version_2.json")
VERSION_3 = Path(__file__).with_name("version_3.json")


def test_format_version_1_opens_whole():
    scale = ogive.load(VERSION_1)
    items = scale.items
    assert items["model"].tolist() == ["2PL", "2PL", "4PGL", "3PLRH", "GRM", "GPCM"]
    assert items["group"][1] == "Süd"
    assert items[["slope", "difficulty", "guess"]].iloc[2].tolist() == pytest.approx([2, 0.5, 0.05])
    assert items[["step1", "step2"]].iloc[4].tolist() == pytest.approx([-1, 0.5])
    assert scale.groups.iloc[1].tolist() == ["Süd", 80, 0.5, 1.25, 0.5, -0.25]


def test_format_version_2_opens_whole():
    scale = ogive.load(VERSION_2)
    assert scale.entries[0].covariance == ((0.04, 0.01), (0.01, 0.09))
    assert scale.items.loc[0, ["full_credit", "content", "time"]].tolist() == [2, "Zahl", 1.5]
    assert scale.populations[1].item_group == "Süd"
    assert scale.provenance.reading == {"omitted": ["9"], "weight": "w"}
    assert scale.provenance.left_out == (("B", "Süd"),)


def test_format_version_3_keeps_passages_and_earlier_ones_have_none():
    item = ogive.load(VERSION_3).rescaled(2.0, 0.0).entries[0]
    assert item.passage == ("Wale", 2.0)
    assert item.independent_values == (0.5, 0.25)
    assert not any(item.passage for item in ogive.load(VERSION_2).entries)


@pytest.mark.parametrize("path", [VERSION_1, VERSION_2, VERSION_3])
def test_saving_loses_nothing(tmp_path, path):
    scale = ogive.load(path).rescaled(np.pi, np.e)
    scale.save(tmp_path / "new" / "scale.json")
    again = ogive.load(tmp_path / "new" / "scale.json")
    assert again == scale
    assert again.provenance == scale.provenance


def test_no_key_and_no_path_is_saved(tmp_path):
    scale = ogive.load(VERSION_2)
    item = scale.entries[0]._replace(attributes=(("Answer key", "SECRET"),))
    rules = scale.provenance._replace(reading={"key": "SECRET", "items": "SECRET.csv"})
    ogive.Scale((item,), provenance=rules).save(tmp_path / "scale.json")
    assert "SECRET" not in (tmp_path / "scale.json").read_text(encoding="utf-8")


def _places(content):
    for key, value in content.items() if isinstance(content, dict) else enumerate(content):
        yield content, key
        if isinstance(value, dict | list) and key != "estimation":
            yield from _places(value)


@pytest.mark.parametrize("wrong", [1e300, 10**400, float("nan"), [[None]], {"x": []}])
def test_a_wrong_value_anywhere_is_refused(tmp_path, wrong):
    content = json.loads(VERSION_3.read_text(encoding="utf-8"))
    for holder, key in list(_places(content)):
        if key == "estimation":
            continue
        right, holder[key] = holder[key], wrong
        (tmp_path / "scale.json").write_text(json.dumps(content))
        with pytest.raises(ogive.OgiveError):
            ogive.load(tmp_path / "scale.json")
        holder[key] = right


def test_a_scale_cannot_be_changed():
    scale = ogive.load(VERSION_1)
    table = scale.items
    table.loc[0, "slope"] = 99
    assert scale.items["slope"][0] == 1.5
    with pytest.raises(dataclasses.FrozenInstanceError):
        scale.entries = ()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda c: c.update(format_version=4), "version 4.*Upgrade"),
        (lambda c: c.pop("format"), "not a saved Scale"),
        (lambda c: c["items"][0]["values"].pop("slope"), "lacks 'slope'"),
        (lambda c: c["items"][0].update(model="os.system"), "Unknown model"),
        (lambda c: c["items"][2]["values"].update(guessers=-2), "give no probabilities"),
        (lambda c: c["items"].append(c["items"][0]), "stand twice"),
        (lambda c: c["groups"][0].update(sd=0), "sd is 0"),
        (lambda c: c.update(items=[]), "at least one item"),
        (lambda c: c["items"][0]["values"].update(slope=1e300), "in item A, slope is 1e.300"),
        (lambda c: c["items"][0]["values"].update(guess=0.2), "the 2PL has no guess"),
        (lambda c: c["items"][0].update(covariance=[[1.0]]), "lower triangle"),
        (lambda c: c["provenance"]["reading"].update(items="sheet.csv"), "no rule of reading"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, message):
    content = json.loads(VERSION_2.read_text(encoding="utf-8"))
    damage(content)
    (tmp_path / "scale.json").write_text(json.dumps(content))
    with pytest.raises(ogive.OgiveError, match=message):
        ogive.load(tmp_path / "scale.json")


def test_a_missing_or_cut_file_is_refused(tmp_path):
    with pytest.raises(ogive.OgiveError, match="Cannot read"):
        ogive.load(tmp_path / "scale.json")
    (tmp_path / "scale.json").write_bytes(VERSION_1.read_bytes()[:200])
    with pytest.raises(ogive.OgiveError, match="damaged"):
        ogive.load(tmp_path / "scale.json")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    scale = ogive.load(VERSION_1)
    scale.save("~/scale.json")
    assert (tmp_path / "scale.json").exists()
    assert ogive.load("~/scale.json").item_names == scale.item_names


def test_cuts_and_a_reporting_scale_follow_a_change_of_scale_and_are_saved(tmp_path):
    scale = ogive.load(Path(__file__).with_name("version_1.json"))
    replace(scale, reporting=(500, 100), cuts=(("pass", -0.5),)).rescaled(2, 1).save(tmp_path / "s")
    opened = ogive.load(tmp_path / "s")
    assert (opened.reporting, opened.cuts) == ((450, 50), (("pass", 0.0),))
