from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

import ogive

ITEMS = pd.DataFrame(
    {
        "item": [f"i{k}" for k in range(16)],
        "slope": np.tile([1.0, 1.8, 1.4, 2.0], 4),
        "difficulty": np.linspace(-1.5, 1.5, 16),
    }
)
GROUPS = pd.DataFrame({"group": ["a", "b"], "mean": [0.0, -0.8], "sd": [1.0, 1.2]})


def truth(biased=(), items=ITEMS, groups=GROUPS, **changes):
    """The last group has these changes in the biased items."""
    own = items[items["item"].isin(biased)].assign(group=groups["group"].iloc[-1])
    own = own.assign(**{name: own[name] + change for name, change in changes.items()})
    return ogive.Scale.from_table(pd.concat([items, own]), groups=groups)


def flagged(result):
    return result.table.loc[result.table["flag"], "item"].tolist()


@pytest.fixture(scope="module")
def fit():
    return ogive.fit(ogive.simulate(truth(["i6"], difficulty=0.6), 24_000, seed=1))


def test_a_shift_is_found_measured_and_named(fit):
    result = ogive.dif(fit)
    row = result.table.set_index("item").loc["i6"]
    assert flagged(result) == ["i6"]
    assert (row["group"], row["reference"], row["df"]) == ("b", "a", 2)
    assert (row["differs_in"], row["magnitude"]) == ("difficulty", "large")
    assert row["difficulty_shift"] == pytest.approx(0.6, abs=0.1)
    assert row["delta"] == pytest.approx(-2.35 * 1.4 * 0.6, abs=0.3)
    assert_allclose(result.table["q"], false_discovery_control(result.table["p"]))


def test_the_result_is_the_fit_with_that_item_freed(fit):
    result, freed = ogive.dif(fit), ogive.fit(fit.data, freed={"b": ["i6"]})
    own = freed.items[freed.items["item"] == "i6"][["slope", "difficulty"]]
    assert_allclose(result.parameters[["reference", "focal"]].T, own, atol=1e-3)
    assert_allclose(result.groups[["mean", "sd"]], freed.groups[["mean", "sd"]], atol=1e-3)
    nodes, weights = np.linspace(-9, 9, 200), freed.scale.node_weights(np.linspace(-9, 9, 200))[1]
    gap = np.diff(freed.scale.select(["i6"]).expected_scores(nodes), axis=0)[0]
    sizes = result.table.set_index("item").loc["i6", ["signed", "unsigned"]]
    assert_allclose(sizes.astype(float), [gap @ weights, np.abs(gap) @ weights], atol=1e-3)


def test_the_score_test_is_near_the_likelihood_ratio():
    fit = ogive.fit(ogive.simulate(truth(), 6000, seed=2))
    ratios = [2 * (ogive.fit(fit.data, freed=item).loglik - fit.loglik) for item in ITEMS["item"]]
    assert_allclose(ogive.dif(fit).table["chi2"], ratios, rtol=0.12, atol=0.02)


def test_every_source_gives_the_same_tests(fit):
    expected = ogive.dif(fit).table["chi2"]
    anchors = fit.scale.select(["i0", "i6"])
    for result in (
        ogive.dif(fit.scale, fit.data),
        ogive.dif(truth(), fit.data),
        ogive.dif(ogive.fit(fit.data, freed="i3")),
        ogive.dif(ogive.fit(fit.data, anchors=anchors)),
    ):
        assert_allclose(result.table["chi2"], expected, rtol=0.01, atol=0.01)


def test_results_are_on_the_users_scale(fit):
    usual, reported = ogive.dif(fit), ogive.dif(fit.scale.rescaled(100, 500), fit.data)
    assert_allclose(
        reported.table["difficulty_shift"], 100 * usual.table["difficulty_shift"], atol=0.1
    )
    assert_allclose(reported.groups["mean"], 500 + 100 * usual.groups["mean"], atol=0.1)


@pytest.mark.parametrize(("biased", "weighted"), [(0, False), (0, True), (6, False)])
def test_fair_items_keep_their_level_when_groups_differ_in_ability(biased, weighted):
    names, p = ITEMS["item"][::2][:biased], []
    for seed in range(30):
        data = ogive.simulate(truth(names, difficulty=0.8), 2000, seed=seed)
        weights = np.random.default_rng(seed).lognormal(0, 0.7, 2000) if weighted else None
        table = ogive.dif(ogive.fit(replace(data, weights=weights))).table
        p += table.loc[~table["item"].isin(names), "p"].tolist()
    # Three standard errors of 300 p-values.
    assert np.mean(np.less(p, 0.05)) == pytest.approx(0.05, abs=0.038)
    assert np.mean(p) == pytest.approx(0.5, abs=0.05)


def test_many_biased_items_do_not_frame_the_others_in_a_large_sample():
    names = ITEMS["item"][::3].tolist()
    result = ogive.dif(ogive.fit(ogive.simulate(truth(names, difficulty=1.0), 60_000, seed=3)))
    assert flagged(result) == names
    assert result.groups["mean"][1] == pytest.approx(-0.8, abs=0.04)


def test_slope_and_guess_are_told_from_difficulty():
    steeper = ogive.dif(ogive.fit(ogive.simulate(truth(["i4"], slope=1.0), 6000, seed=4)))
    assert flagged(steeper) == ["i4"] and "slope" in steeper.table["differs_in"][4]
    scale = truth(["i13"], ITEMS.assign(guess=0.1), guess=0.25)
    fit = ogive.fit(ogive.simulate(scale, 20_000, seed=5), "3PL")
    luckier, alone = ogive.dif(fit), ogive.dif(fit, parameters="guess")
    assert flagged(luckier) == flagged(alone) == ["i13"]
    assert "guess" in luckier.table["differs_in"][13]
    assert (alone.table["df"] == 1).all()
    assert alone.parameters["difference"].item() == pytest.approx(0.25, abs=0.03)


def test_every_family_is_tested_on_its_own_parameters():
    items = pd.read_csv(ROOT / "tests/references/scoring/every_family.csv")
    scale = truth(["graded"], items, step1=0.5, step2=0.5, step3=0.5)
    result = ogive.dif(truth((), items), ogive.simulate(scale, 10_000, seed=6), alpha=0.01)
    assert flagged(result) == ["graded"]
    assert result.table["df"].tolist() == [1, 2, 2, 2, 3, 3, 4, 4, 3, 3, 2, 4, 4, 3]
    steps = result.parameters.set_index("parameter")["difference"][["step1", "step2", "step3"]]
    assert_allclose(steps, 0.5, atol=0.25)


@pytest.mark.parametrize(
    ("model", "keywords", "df"),
    [
        ("Rasch", {}, 1),
        ("1PL", {}, 1),
        ("3PL", {"fixed": {"guess": 0.05}}, 2),
        ("3PL", {"prior": "weak"}, 3),
    ],
)
def test_the_constraints_of_a_fit_hold(model, keywords, df):
    scale = truth(["i6"], ITEMS.assign(slope=1.3), difficulty=0.8)
    data = ogive.simulate(scale, 3000, seed=7)
    result = ogive.dif(ogive.fit(data, model, **keywords), alpha=0.01)
    assert flagged(result) == ["i6"]
    assert (result.table["df"] == df).all()
    ungrouped = ogive.fit(replace(data, group_index=None, group_names=("all",)), model, **keywords)
    split = ogive.dif(ungrouped, group="group", alpha=0.01)
    assert split.table[["flag", "df"]].equals(result.table[["flag", "df"]])
    # A prior is on the first group's scale in one fit, and on everyone's in the other.
    if "prior" not in keywords:
        assert_allclose(split.table["chi2"], result.table["chi2"], rtol=0.01, atol=0.01)


def test_a_long_test_is_handled():
    items = pd.DataFrame({"item": [f"i{k}" for k in range(300)], "slope": 1.4})
    scale = truth(["i150"], items.assign(difficulty=np.linspace(-2, 2, 300)), difficulty=1.0)
    result = ogive.dif(ogive.fit(ogive.simulate(scale, 1500, seed=8)), alpha=0.01)
    assert flagged(result) == ["i150"]
    assert result.table["p"].mean() == pytest.approx(0.5, abs=0.05)


def test_several_groups_with_their_own_booklets():
    groups = pd.DataFrame({"group": [*"asbc"], "mean": [0, 0, 0.5, -0.5], "sd": 1.0})
    rows = [(g, g, i) for g in "asbc" for i in ITEMS["item"] if (g, i) != ("a", "i9")]
    booklets, sizes = (
        pd.DataFrame(rows, columns=["booklet", "group", "item"]),
        [2000, 10, 2500, 2000],
    )
    scale = truth(["i2", "i9"], groups=groups, difficulty=0.7)
    data = ogive.simulate(scale, dict(zip("asbc", sizes, strict=True)), booklets=booklets, seed=9)
    shown = ["item", "group", "reference"]
    found = ogive.dif(fit := ogive.fit(data), alpha=0.01).table.query("flag")[shown]
    assert found.values.tolist()[0] == ["i2", "c", "consensus"]
    result = ogive.dif(fit, reference="a", alpha=0.01)
    found = result.table.query("flag")[shown]
    assert found.values.tolist() == [["i2", "c", "a"], ["i9", "c", "b"]]
    assert result.table.loc[result.table["group"] == "s", "p"].isna().all()
    assert "16 comparisons have under 20 people" in repr(result)


def test_the_reference_and_the_invariant_items_can_be_named(fit):
    turned = ogive.dif(fit, reference="b").table.set_index("item").loc["i6"]
    assert (turned["group"], turned["flag"]) == ("a", True) and turned["difficulty_shift"] < -0.4
    result = ogive.dif(fit, invariant="i1*")
    assert flagged(result) == ["i6"]
    assert result.table["p"].isna().tolist() == ITEMS["item"].str.startswith("i1").tolist()


def test_an_item_that_a_whole_group_fails_is_flagged(fit):
    answers = fit.data.to_frame().assign(group=fit.data.groups)[::10]
    answers.loc[answers["group"] == 1, "i8"] = 0.0
    row = ogive.dif(ogive.fit(answers, group="group")).table.loc[8]
    assert row["flag"] and row["signed"] < -0.2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reference": "z"}, "no group 'z'"),
        ({"parameters": "guess"}, "Unknown parameter 'guess'. Use one of: difficulty, slope"),
        ({"invariant": "x"}, "No item matches 'x'"),
        ({"invariant": "*"}, "Leave some to test"),
        ({"invariant": []}, "No invariant item ties b"),
        ({"alpha": 0}, "alpha .* is 0"),
    ],
)
def test_bad_requests_are_refused(fit, keywords, message):
    with pytest.raises(ogive.OgiveError, match=message):
        ogive.dif(fit, **keywords)


def test_data_without_a_comparison_are_refused(fit):
    with pytest.raises(ogive.OgiveError, match="holds every item parameter"):
        ogive.dif(ogive.fit(fit.data, fixed={"slope": 1.0, "intercept": 0.0}))
    with pytest.raises(ogive.OgiveError, match="there is only one"):
        ogive.dif(ogive.fit(fit.data.to_frame()))
    with pytest.raises(ogive.OgiveError, match="No item was answered by 20"):
        ogive.dif(fit.scale, ogive.simulate(fit, {"a": 100, "b": 5}, seed=0))


def test_a_users_curve_is_tested_unless_only_its_table_is_left(fit, tmp_path):
    def curve(theta, steepness, middle):
        return 1 / (1 + np.exp(-steepness * (theta - middle)))

    own = ogive.Curve("own", curve, {"steepness": (0.1, 5, 1), "middle": (-5, 5, 0)})
    fitted = ogive.fit(fit.data, own)
    assert flagged(ogive.dif(fitted)) == ["i6"]
    fitted.scale.save(tmp_path / "scale.json")
    with pytest.raises(ogive.OgiveError, match="pass it again"):
        ogive.dif(tmp_path / "scale.json", fit.data)


def test_a_column_like_a_weight_is_pointed_out_until_it_is_named_or_declined():
    data = ogive.simulate(truth(), 400, seed=1)
    frame = data.to_frame().assign(group=data.groups, stuwgt=1.5)
    fit = ogive.fit(frame, group="group", pick="i*")
    assert "'stuwgt' may hold sampling weights" in ogive.dif(fit).notes[-1]
    assert ogive.dif(fit, weight="none").notes[-1].startswith("No weights")
    assert ogive.dif(fit, weight="stuwgt").notes[-1].startswith("Weights from stuwgt")


def countries(names, deviant, seed, n=1200):
    """One country finds i6 harder by 0.8."""
    groups = pd.DataFrame({"group": names, "mean": np.linspace(0, -0.5, len(names)), "sd": 1.0})
    own = ITEMS.query("item == 'i6'").assign(group=deviant, difficulty=lambda i: i.difficulty + 0.8)
    scale = ogive.Scale.from_table(pd.concat([ITEMS, own]), groups=groups)
    data = ogive.simulate(scale, dict.fromkeys(names, n), seed=seed)
    return data.to_frame().astype(int).assign(country=np.array(data.group_names)[data.groups])


def versions(scale):
    return {(item.name, item.group) for item in scale.entries if item.group}


@pytest.fixture(scope="module")
def six():
    return countries([*"ABCDEF"], "A", seed=11)


@pytest.mark.parametrize("invariant", [None, "i1*"])
def test_a_deviant_first_group_is_held_against_the_consensus_in_any_order(six, invariant):
    results = [
        ogive.dif(ogive.fit(rows, group="country"), invariant=invariant, alpha=0.01)
        for rows in (six, six[::-1])
    ]
    on_one_metric = []
    for result in results:
        assert result.table.query("flag")[["item", "group"]].values.tolist() == [["i6", "A"]]
        mean, sd = result.scale.population("C")[1:3]
        shared = result.scale.rescaled(1 / sd, -mean / sd).items.query("group.isna()")
        on_one_metric.append(shared[["slope", "difficulty"]])
    assert_allclose(*on_one_metric, atol=0.01)
    assert on_one_metric[0]["difficulty"].iloc[6] == pytest.approx(-0.3 + 0.2, abs=0.12)


@pytest.mark.parametrize("names", [["G", "B"], ["G", "A", "B"]])
def test_the_scale_keeps_all_that_an_anchored_fit_had(six, names):
    published = ogive.dif(ogive.fit(six, group="country"), alpha=0.01).scale
    published = replace(published, reporting=(500.0, 100.0), cuts=(("pass", 0.1),))
    fit = ogive.fit(
        countries(names, "G", seed=12),
        anchors=published,
        group="country",
        item_group={"G": "shared"},
        freed={"B": ["i2"]},
        keep_drifting=True,
    )
    scale = ogive.dif(fit, alpha=0.01).scale
    assert versions(scale) == versions(fit.scale) | {("i6", "G")}
    now = {(item.name, item.group): item.values for item in scale.entries}
    held = [item for item, kept in zip(fit.scale.entries, fit.anchored, strict=True) if kept]
    assert all(now[item.name, item.group] == item.values for item in held)
    assert (scale.reporting, scale.cuts) == (published.reporting, published.cuts)


@pytest.mark.parametrize("item_group", [None, "shared", "B"])
def test_a_new_country_gets_an_item_of_its_own_by_name(six, item_group, tmp_path):
    published = ogive.fit(six, group="country", freed={"A": ["i6"], "B": ["i3"]}).scale
    new = countries(["G"], "G", seed=13)
    asked = {"group": "country", "item_group": item_group, "freed": {"G": ["i6"]}}
    fit = ogive.fit(new, anchors=published, **asked)
    assert versions(fit.scale) == {("i6", "G")} | ({("i3", "G")} if item_group == "B" else set())
    fit.scale.save(tmp_path / "scale.json")
    again = ogive.score(tmp_path / "scale.json", new)
    assert_allclose(again["theta"], ogive.score(fit)["theta"])
