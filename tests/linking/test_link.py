"""`link` against sirt (tests/references/linking/make.R), exact cases and brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, run_command

import ogive
from ogive import OgiveError, Scale
from ogive.linking.link import METHODS
from ogive.scale import Group, Item

REFERENCES = ROOT / "tests" / "references"
SIRT = json.loads((REFERENCES / "linking" / "sirt.json").read_text())
TABLES = dict(iter(pd.read_csv(REFERENCES / "linking" / "items.csv").groupby("study")))
FIRST, SECOND, THIRD = map(Scale.from_table, TABLES.values())
ANCHORS = [name for name in SECOND.item_names if name in FIRST.item_names]
EVERY_FAMILY = Scale.from_table(REFERENCES / "scoring" / "every_family.csv")
THETA = np.linspace(-4, 4, 17)


def seen_from(scale, unit, origin):
    """The items as a group of this mean and SD would calibrate them without error."""
    return Scale(scale.rescaled(1 / unit, -origin / unit).entries)


def drifted(table, **shifts):
    return table.assign(difficulty=table["difficulty"] + table["item"].map(shifts).fillna(0))


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("method", ["haebara", "stocking-lord"])
def test_curve_methods_agree_with_sirt(method, symmetric):
    linked = ogive.link(FIRST, SECOND, method=method, symmetric=symmetric)
    expected = SIRT[method]["symmetric" if symmetric else "one_way"]
    assert {"unit": linked.unit, "origin": linked.origin} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("count", "name"), [(2, "two"), (3, "three")])
def test_haberman_agrees_with_sirt(count, name):
    ours = ogive.link([FIRST, SECOND, THIRD][:count], method="haberman").constants
    for constant in ("unit", "origin"):
        np.testing.assert_allclose(ours[constant], SIRT["haberman"][name][constant][1:], atol=1e-6)


def test_rasch_scales_are_only_shifted_and_their_error_is_sirts():
    scales = [TABLES[study].drop(columns="slope") for study in ("s1", "s2")]
    linked = ogive.link(*scales, method="mean-mean")
    assert {"origin": linked.origin, "link_error": linked.link_error} == pytest.approx(
        SIRT["rasch"]
    )
    assert {ogive.link(*scales, method=method).unit for method in METHODS} == {1.0}


def test_moment_methods_by_hand():
    old, new = (scale.items.set_index("item").loc[ANCHORS] for scale in (FIRST, SECOND))
    units = {
        "Mean-Mean": new["slope"].mean() / old["slope"].mean(),
        "mean_sigma": old["difficulty"].std() / new["difficulty"].std(),
    }
    for method, unit in units.items():
        linked = ogive.link(FIRST, SECOND, method)
        origin = old["difficulty"].mean() - unit * new["difficulty"].mean()
        assert (linked.unit, linked.origin) == pytest.approx((unit, origin))


@pytest.mark.parametrize(("unit", "origin"), [(1.3, 0.6), (0.4, -2.5)])
@pytest.mark.parametrize("method", METHODS)
def test_a_known_change_of_scale_is_undone_in_every_family(method, unit, origin):
    new = seen_from(EVERY_FAMILY, unit, origin)
    linked = ogive.link(EVERY_FAMILY, new, method=method)
    assert (linked.unit, linked.origin, linked.link_error) == pytest.approx(
        (unit, origin, 0), abs=1e-6
    )
    moved = linked.scale.probabilities(linked.unit * THETA + linked.origin)
    np.testing.assert_allclose(moved, new.probabilities(THETA), atol=1e-12)
    assert linked.scale.populations[0][1:3] == pytest.approx((origin, unit), abs=1e-6)
    assert not linked.anchors["drifting"].any()


def test_a_users_curve_links_by_its_curves_onto_a_reporting_metric():
    curve = ogive.Curve(
        "arctan", lambda theta, b: 0.5 + np.arctan(theta - b) / np.pi, {"b": (-5, 5, 0)}
    )
    scale = Scale(tuple(Item(f"c{b}", curve, (b, 0.0, 1.0)) for b in (-1, 0, 1.5)))
    linked = ogive.link(scale.rescaled(100, 500), seen_from(scale, 1.2, 0.3))
    assert (linked.unit, linked.origin) == pytest.approx((120, 530))
    with pytest.raises(OgiveError, match="Link by their curves"):
        ogive.link(scale, scale, method="mean-mean")


@pytest.mark.parametrize("method", METHODS)
def test_the_linking_error_is_the_jackknifes(method):
    new = Scale(SECOND.entries, (Group("all", 0.5, 1.0),))
    linked = ogive.link(FIRST, new, method=method)
    others = [ogive.link(FIRST, new, method=method, exclude=name) for name in ANCHORS]
    replicates = np.array([(o.unit, o.origin, 0.5 * o.unit + o.origin) for o in others])
    expected = np.sqrt((len(ANCHORS) - 1) * replicates.var(axis=0))
    # The curve methods take one Gauss-Newton step for each anchor left out.
    tolerance = 0.03 if method in ("haebara", "stocking-lord") else 1e-9
    errors = linked.constants[["unit_se", "origin_se", "link_error"]].iloc[0]
    np.testing.assert_allclose(errors, expected, rtol=tolerance)


@pytest.mark.parametrize("method", METHODS)
def test_drifting_anchors_are_flagged_and_can_be_dropped(method):
    new = drifted(TABLES["s2"], i08=0.9, i12=0.8, i16=0.8)
    linked = ogive.link(FIRST, new, method=method, drop_drifting=True)
    flagged = linked.anchors[linked.anchors["drifting"]]
    assert flagged["item"].tolist() == ["i08", "i12", "i16"]
    assert (flagged["shift"] > 0.7).all() and (flagged["md"] < 0).all()
    without = ogive.link(FIRST, SECOND, method=method, exclude=flagged["item"])
    pd.testing.assert_frame_equal(linked.constants, without.constants)


def test_haberman_links_a_chain_in_any_order():
    parts = {"a": (0, 6, 1, 0), "c": (9, 14, 0.8, -1), "b": (3, 12, 1.2, 0.5)}
    scales = {
        name: seen_from(EVERY_FAMILY.select(EVERY_FAMILY.item_names[first:last]), unit, origin)
        for name, (first, last, unit, origin) in parts.items()
    }
    linked = ogive.link(scales)
    np.testing.assert_allclose(linked.constants[["unit", "origin"]], [(0.8, -1), (1.2, 0.5)])
    whole = linked.merged.select(EVERY_FAMILY.item_names)
    np.testing.assert_allclose(whole.probabilities(THETA), EVERY_FAMILY.probabilities(THETA))
    with pytest.raises(OgiveError, match="several Scales"):
        _ = linked.scale
    with pytest.raises(OgiveError, match=r"No anchors join a, b with c.*use haberman"):
        ogive.link(scales, method="haebara")


@pytest.mark.parametrize("method", ["stocking-lord", "haebara", "mean-mean", "haberman"])
def test_one_anchor_gives_a_link_but_no_error(method):
    linked = ogive.link(FIRST, seen_from(FIRST, 1.2, 0.3), method=method, items=["i01"])
    assert (linked.unit, linked.origin) == pytest.approx((1.2, 0.3))
    assert np.isnan(linked.link_error)


def test_an_item_with_other_points_is_no_anchor():
    table = EVERY_FAMILY.items.drop(columns=["difficulty", "intercept"]).tail(4)
    linked = ogive.link(table, table.assign(step3=np.nan))
    assert linked.anchors["item"].tolist() == ["partial", "graded_short"]
    assert "generalised, graded" in linked.notes[0]


@pytest.mark.parametrize(
    ("scales", "keywords", "message"),
    [
        ([FIRST], {}, "two Scales or more"),
        ([FIRST, EVERY_FAMILY], {}, "No anchors join scale1 with scale2"),
        ([FIRST, SECOND], {"method": "linear"}, "Unknown method"),
        ([FIRST, SECOND], {"exclude": ["x"]}, "No Scale has the items x"),
        ([FIRST, SECOND], {"method": "haberman", "symmetric": True}, "symmetric already"),
        ([FIRST, SECOND], {"method": "mean-sigma", "items": ["i08"]}, "no usable unit"),
        ([FIRST, TABLES["s2"].assign(slope=-1.0)], {}, "runs backwards"),
        ([FIRST, TABLES["s2"].assign(asymmetry=0.5)], {"method": "haberman"}, "mean the same"),
    ],
)
def test_bad_input_is_refused(scales, keywords, message):
    with pytest.raises(OgiveError, match=message):
        ogive.link(*scales, **keywords)


def test_the_link_command(capsys, tmp_path):
    paths = [tmp_path / year / "scale.json" for year in ("2024", "2025")]
    FIRST.save(paths[0])
    Scale.from_table(drifted(TABLES["s2"], i08=1.0)).save(paths[1])
    code, out, _ = run_command(capsys, "link", *paths, "--exclude", "i09,i10", "--out", tmp_path)
    assert code == 0
    assert "Linked to 2024" in out and "i08" in out
    assert ogive.load(tmp_path / "scale.json") == ogive.link(*paths, exclude=["i09", "i10"]).scale
    code, _, err = run_command(capsys, "link", *paths, "--out", paths[1].parent)
    assert code == 2 and "would replace an input" in err


def test_the_convert_command(capsys, tmp_path):
    FIRST.to_table("iea").to_csv(source := tmp_path / "published.csv", index=False)
    assert "--from" in run_command(capsys, "convert", source)[2]
    pd.DataFrame({"group": ["x"], "mean": 0.2, "sd": 0.9}).to_csv(tmp_path / "g.csv", index=False)
    options = ("--from", "iea", "--to", "mirt", "--groups", tmp_path / "g.csv", "--out", tmp_path)
    assert run_command(capsys, "convert", source, *options)[0] == 0
    written = pd.read_csv(tmp_path / "parameters.csv")
    np.testing.assert_allclose(written[["a1", "d"]], FIRST.items[["slope", "intercept"]])
    assert ogive.load(tmp_path / "scale.json").populations == (Group("x", 0.2, 0.9),)


def test_saving_never_replaces_a_scale_that_was_linked(tmp_path):
    SECOND.save(tmp_path / "scale.json")
    with pytest.raises(OgiveError, match="would replace an input"):
        ogive.link(FIRST, tmp_path / "scale.json").save(tmp_path)
