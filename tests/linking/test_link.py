"""`link` against sirt (tests/references/linking/make.R), exact cases and brute force."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, ROOT, needs_real_data, run_command

import ogive
from ogive import OgiveError, Scale
from ogive.linking.link import METHODS
from ogive.scale import Group, Item
from ogive.scale.entries import Provenance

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


def changed(scale, name, **fields):
    entries = (item._replace(**fields) if item.name == name else item for item in scale.entries)
    return replace(scale, entries=tuple(entries))


def codes(linked):
    return {finding.code: finding.items for finding in linked.findings}


def calibrated(table, persons, seed, model="2PL", mean=0.0):
    z = np.random.default_rng(seed).normal(size=persons)
    data = ogive.simulate(table, theta=mean + (z - z.mean()) / z.std(), seed=seed + 10_000)
    return ogive.fit(data, model).scale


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
    tolerance = 0.03 if method in ("weighted", "haebara", "stocking-lord") else 1e-9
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


@pytest.mark.parametrize("method", METHODS)
def test_a_chain_is_linked_in_any_order(method):
    parts = {"a": (0, 6, 1, 0), "c": (9, 14, 0.8, -1), "b": (3, 12, 1.2, 0.5)}
    scales = {
        name: seen_from(EVERY_FAMILY.select(EVERY_FAMILY.item_names[first:last]), unit, origin)
        for name, (first, last, unit, origin) in parts.items()
    }
    linked = ogive.link(scales, method=method)
    np.testing.assert_allclose(linked.constants[["unit", "origin"]], [(0.8, -1), (1.2, 0.5)])
    whole = linked.merged.select(EVERY_FAMILY.item_names)
    np.testing.assert_allclose(whole.probabilities(THETA), EVERY_FAMILY.probabilities(THETA))
    with pytest.raises(OgiveError, match="several Scales"):
        _ = linked.scale


@pytest.mark.parametrize("method", [m for m in METHODS if m != "mean-sigma"])
def test_one_anchor_gives_a_link_but_no_error(method):
    linked = ogive.link(FIRST, seen_from(FIRST, 1.2, 0.3), method=method, items=["i01"])
    assert (linked.unit, linked.origin) == pytest.approx((1.2, 0.3))
    assert np.isnan(linked.link_error)


@pytest.mark.parametrize(("method", "tolerance"), [("weighted", 0.03), ("haberman", 1e-9)])
def test_the_errors_of_a_chain_are_the_jackknifes_unless_one_anchor_holds_it(method, tolerance):
    rng, names = np.random.default_rng(1), [f"q{k}" for k in range(30)]
    table = pd.DataFrame({"item": names, "slope": 1.2, "difficulty": rng.normal(0, 1, 30)})
    noisy = [table.assign(difficulty=table["difficulty"] + rng.normal(0, 0.05, 30)) for _ in "abcd"]
    chain = [own[6 * k : 6 * k + 12] for k, own in enumerate(noisy)]

    def constants(**keywords):
        return ogive.link(chain, method=method, keep_drifting=True, **keywords).constants

    replicates = np.array([constants(exclude=name)["origin"] for name in names[6:24]])
    expected = np.sqrt(17 * replicates.var(axis=0))
    np.testing.assert_allclose(constants()["origin_se"], expected, rtol=tolerance)
    assert constants(exclude=names[12:17])["origin_se"].isna().all()


def test_an_item_with_other_points_is_no_anchor():
    table = EVERY_FAMILY.items.drop(columns=["difficulty", "intercept"]).tail(4)
    linked = ogive.link(table, table.assign(step3=np.nan))
    assert linked.anchors["item"].tolist() == ["partial", "graded_short"]
    assert linked.findings[0].items == ("generalised", "graded")


@pytest.mark.parametrize(
    ("scales", "keywords", "message"),
    [
        ([FIRST], {}, "two Scales or more"),
        ([FIRST, EVERY_FAMILY], {}, "No anchors join scale1 with scale2"),
        ([FIRST, SECOND], {"method": "linear"}, "Unknown method"),
        ([FIRST, SECOND], {"exclude": ["x"]}, "No item matches 'x'"),
        ([FIRST, SECOND], {"passage": "text"}, "No anchor has the attribute 'text'"),
        ([FIRST, SECOND], {"keep_drifting": True, "drop_drifting": True}, "contradict"),
        ([FIRST, SECOND], {"method": "haberman", "symmetric": True}, "symmetric already"),
        ([FIRST, SECOND], {"method": "mean-sigma", "items": ["i08"]}, "no usable unit"),
        ([FIRST, TABLES["s2"].assign(slope=-1.0)], {}, "runs backwards"),
        ([FIRST, TABLES["s2"].assign(asymmetry=0.5)], {"method": "haberman"}, "mean the same"),
    ],
)
def test_bad_input_is_refused(scales, keywords, message):
    with pytest.raises(OgiveError, match=message):
        ogive.link(*scales, **keywords)


def test_the_default_leaves_drifting_anchors_out_and_a_textbook_method_keeps_them():
    new = drifted(TABLES["s2"], i08=-1.0, i12=-1.0)
    linked, kept = ogive.link(FIRST, new), ogive.link(FIRST, new, keep_drifting=True)
    assert codes(linked)["drift"] == codes(kept)["drift-kept"] == ("i08", "i12")
    assert linked.origin == pytest.approx(ogive.link(FIRST, new, exclude=["i08", "i12"]).origin)
    assert kept.origin > linked.origin + 0.1
    textbook = ogive.link(FIRST, new, method="haebara")
    assert textbook.constants["anchors"].item() == len(ANCHORS) and "drift-kept" in codes(textbook)


def test_the_default_does_not_depend_on_which_scale_is_the_reference():
    there, back = ogive.link(FIRST, SECOND, symmetric=True), ogive.link(SECOND, FIRST)
    assert (back.unit, back.origin) == pytest.approx((1 / there.unit, -there.origin / there.unit))


def test_a_table_on_a_reporting_metric_needs_no_groups():
    table = FIRST.rescaled(100, 500).items
    plain, onto, back = (
        ogive.link(*s) for s in ((FIRST, SECOND), (table, SECOND), (SECOND, table))
    )
    assert onto.origin == pytest.approx(500 + 100 * plain.origin, abs=1)
    assert (onto.unit, 1 / back.unit) == pytest.approx([100 * plain.unit] * 2, abs=1)


def test_rasch_anchors_are_weighted_by_their_inverse_variances():
    table = pd.DataFrame({"item": ["a", "b"], "difficulty": 0.0})
    new = Scale.from_table(table.assign(difficulty=[0.05, -0.05]))
    for name, variance in (("a", 1.0), ("b", 3.0)):
        new = changed(new, name, covariance=((0.0, 0.0), (0.0, variance)))
    linked = ogive.link(table, new)
    assert linked.origin == pytest.approx(-(0.05 / 1 - 0.05 / 3) / (1 / 1 + 1 / 3), rel=0.01)
    np.testing.assert_allclose(linked.anchors["displacement_se"], [1, 3**0.5], rtol=0.01)
    np.testing.assert_allclose(linked.anchors["displacement"], linked.anchors["shift"], rtol=0.01)


@pytest.mark.parametrize("values", [(0.01, 0.3), (0.0, 0.3), (-1.2, 0.3)])
@pytest.mark.parametrize("place", range(3))
def test_a_flat_or_reversed_anchor_does_not_move_a_chain(place, values):
    scales = [FIRST, seen_from(FIRST, 1.2, 0.3), seen_from(FIRST, 0.9, -0.4)]
    scales[place] = changed(scales[place], "i05", values=values)
    linked = ogive.link(scales)
    assert codes(linked)["drift"] == ("i05",)
    np.testing.assert_allclose(linked.constants[["unit", "origin"]], [(1.2, 0.3), (0.9, -0.4)])
    with pytest.raises(OgiveError, match=r"i05 .*as the default method does"):
        ogive.link(scales, method="haberman")


def test_an_unused_category_is_linked_by_its_curve_and_refused_by_mean_sigma():
    def with_steps(scale, centre, gap):
        steps = {"step1": centre + gap, "step2": centre - gap}
        return pd.concat([scale.items, pd.DataFrame([{"item": "x", "slope": 1.0, **steps}])])

    tables = with_steps(FIRST, 0.3, 4.0), with_steps(seen_from(FIRST, 1.0, 0.3), 0.0, 22.0)
    linked = ogive.link(*tables)
    assert (linked.unit, linked.origin) == pytest.approx((1.0, 0.3), abs=0.005)
    with pytest.raises(OgiveError, match=r"anchors x have .* unused category"):
        ogive.link(*tables, method="mean-sigma")


@pytest.mark.parametrize("method", METHODS)
def test_the_jackknife_leaves_out_passages_and_follows_them_along_a_chain(method):
    passage = {f"i{k:02}": f"p{k % 5}" for k in range(1, 31)}
    tables = [table.assign(Passage=table["item"].map(passage)) for table in TABLES.values()]
    keywords = {"method": method, "keep_drifting": True}
    linked = ogive.link(tables, **keywords)
    others = [
        ogive.link(tables, exclude=[n for n in passage if passage[n] == own], **keywords)
        for own in sorted({*passage.values()})
    ]
    replicates = np.array([other.constants[["unit", "origin"]] for other in others])
    expected = np.sqrt(4 * replicates.var(axis=0))
    np.testing.assert_allclose(linked.constants[["unit_se", "origin_se"]], expected, rtol=0.1)
    by_item = ogive.link(tables, passage="item", **keywords).constants
    pd.testing.assert_frame_equal(by_item, ogive.link(FIRST, SECOND, THIRD, **keywords).constants)


def test_anchors_of_one_passage_are_left_out_one_by_one():
    linked = ogive.link(TABLES["s1"].assign(testlet="only"), SECOND)
    assert "one-passage" in codes(linked)
    assert linked.link_error == pytest.approx(ogive.link(FIRST, SECOND).link_error)


@needs_real_data
def test_kolen_and_brennans_constants():
    y, x = (
        Scale.from_table(REAL_DATA / "kolen-brennan" / f"parameters_{form}.csv", "iea")
        for form in "yx"
    )
    linked = ogive.link(y, x, method="mean-sigma", exclude="C27")
    assert (linked.unit, linked.origin) == pytest.approx((1.176074, -0.504188), abs=1e-6)


def test_leaked_anchors_do_not_raise_a_small_cohort():
    rng, means, alarms = np.random.default_rng(5), [], 0
    for seed in range(0, 60, 3):
        table = pd.DataFrame({"item": range(30), "difficulty": rng.normal(size=30)})
        leaked = table.assign(difficulty=table["difficulty"] - (table.index < 5))
        old, clean, new = (
            calibrated(own, 150, seed + k, "Rasch") for k, own in enumerate((table, table, leaked))
        )
        means.append(ogive.link(old, new).scale.pooled.mean - old.pooled.mean)
        alarms += ogive.link(old, clean).anchors["drifting"].any()
    assert abs(np.mean(means)) < 0.04 and alarms <= 3


def test_the_shrinkage_of_steep_anchors_is_not_taken_for_a_narrow_population():
    # Exact posterior means: half of each slope's distance from the centre is lost.
    slopes = np.random.default_rng(0).normal(1.2, 0.3, 100)
    slopes += 1.2 - slopes.mean()
    true = pd.DataFrame({"item": [f"i{k}" for k in range(100)], "slope": slopes, "intercept": 0.0})
    entries = Scale.from_table(true.assign(slope=(1.2 + slopes) / 2)).entries
    # With a reliability of a half, such means have the variance that is left in the posterior.
    covariance = ((slopes.var() / 4, 0.0), (0.0, 0.03))
    plain = Scale(tuple(item._replace(covariance=covariance) for item in entries))
    shrunk = replace(plain, provenance=Provenance(estimation={"prior": "auto"}))
    steepest = true.nlargest(30, "slope")
    assert ogive.link(steepest, plain).unit < 0.92
    assert ogive.link(steepest, shrunk).unit == pytest.approx(1.0, abs=0.015)


def test_names_match_by_the_common_rule():
    respelt = TABLES["s2"].assign(item=TABLES["s2"]["item"].str.replace("i0?", "I_", regex=True))
    linked = ogive.link(FIRST, respelt, items="i*", exclude=["I_9", "i10"])
    expected = ogive.link(FIRST, SECOND, exclude=["i09", "i10"])
    pd.testing.assert_frame_equal(linked.constants, expected.constants)
    assert linked.scale.item_names == tuple(respelt["item"])
    assert linked.merged.item_names == (*FIRST.item_names, *(f"I_{k}" for k in range(19, 27)))


def test_linked_and_merged_scales_remember_and_survive_saving(tmp_path):
    covariance = ((0.04, 0.01), (0.01, 0.02))
    old = changed(FIRST, "i08", attributes=(("content", "Number"),), full_credit=2)
    old = replace(changed(old, "i09", full_credit=2), provenance=Provenance(samples=("old",)))
    new = changed(SECOND, "i08", attributes=(("content", "Data"), ("passage", "p")))
    new = changed(changed(new, "i26", covariance=covariance), "i09", full_credit=3)
    own = new.entries[-1]._replace(group="KOR")
    made = Provenance({"omitted_as": "missing"}, samples=("new",), left_out=(("i25", "KOR"),))
    linked = ogive.link(old, Scale((*new.entries, own), provenance=made))
    assert (
        codes(linked)["unlike-points"] == ("i09",)
        and linked.scale.provenance._replace(linking=None) == made
    )

    linked.save(tmp_path)
    bank = ogive.load(tmp_path / "merged.json")
    items = {(item.name, item.group): item for item in bank.entries}
    assert dict(items["i08", None].attributes).items() >= {("content", "Number"), ("passage", "p")}
    assert items["i08", None].full_credit == 2
    assert items["i26", "KOR"].covariance[0][0] == pytest.approx(0.04 / linked.unit**2)
    assert bank.provenance == made._replace(samples=("old", "new"))


def test_a_linked_scale_reports_and_grades_as_its_reference_does():
    old = replace(FIRST, reporting=(500.0, 100.0), cuts=(("pass", -0.6),))
    linked = ogive.link(old, replace(SECOND, reporting=(50.0, 10.0)))
    for scale in (linked.scale, linked.merged):
        assert (scale.reporting, scale.cuts) == (old.reporting, old.cuts)


def test_the_link_command(capsys, tmp_path):
    paths = [tmp_path / year / "scale.json" for year in ("2024", "2025")]
    FIRST.save(paths[0])
    Scale.from_table(drifted(TABLES["s2"], i08=1.0)).save(paths[1])
    code, out, _ = run_command(capsys, "link", *paths, "--exclude", "i09,i10", "--out", tmp_path)
    assert code == 0
    assert "Linked to 2024" in out and "i08" in out
    assert ogive.load(tmp_path / "scale.json") == ogive.link(*paths, exclude=["i09", "i10"]).scale
    assert "left out" in out and "kept" in run_command(capsys, "link", *paths, "--keep-drifting")[1]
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


def test_the_tutorial_for_next_year_shows_what_it_says(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "tutorials" / "next-year.md").read_text("utf-8"), {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    linked, anchored = names["linked"], names["anchored"].scale
    drifting = linked.anchors[linked.anchors["drifting"]]
    assert drifting["item"].tolist() == ["B7"] and drifting["shift"].item() > 0.5
    assert [f.items for f in names["anchored"].findings if "drift" in f.code] == [("B7",)]
    truth = ogive.load("examples/booklets/truth.json").population("South")
    for scale in (linked.scale, anchored):
        assert scale.pooled[1:3] == pytest.approx(truth[1:3], abs=0.1)
