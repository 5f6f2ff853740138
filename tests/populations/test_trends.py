"""Linking errors of fits, and their way into trends."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command

import ogive

NAMES, PASSAGE = [f"i{k}" for k in range(24)], np.arange(24) // 4
DIFFICULTY = np.tile([-1.0, -0.3, 0.3, 1.0], 6)
DRIFT = np.array([0.15, -0.15, 0.1, -0.1, 0.0, 0.0])[PASSAGE]


def cycle(year, drift, n=3000):
    right = binary_responses(n, np.full(24, 1.2), DIFFICULTY + drift, seed=year)
    return pd.DataFrame(np.asarray(right, int), columns=NAMES).assign(cycle=year)


OLD, NEW = cycle(2019, 0.0), cycle(2023, DRIFT)
SHEET = {"items": pd.DataFrame({"item": NAMES, "passage": PASSAGE}), "passages": None}


@pytest.fixture(scope="module")
def old():
    return replace(ogive.fit(OLD, **SHEET).scale, reporting=(500.0, 100.0))


@pytest.fixture(scope="module")
def anchored(old):
    return ogive.fit(NEW, anchors=old, **SHEET)


@pytest.fixture(scope="module")
def joint():
    return ogive.fit(pd.concat([OLD, NEW]), group="cycle", **SHEET)


def values(scale, data):
    drawn = ogive.plausible_values(scale, data, seed=1, covariates="none")
    return drawn.values.assign(cycle=data["cycle"])


def added(table, **keywords):
    """What the linking error adds to the trend of the mean."""
    plain = ogive.estimate(table, by="cycle", link_error=0).differences["se"][0]
    return (
        ogive.estimate(table, by="cycle", **keywords).differences["se"][0] ** 2 - plain**2
    ) ** 0.5


def test_a_fits_error_is_the_jackknife_of_refits_by_passage(old, anchored, joint):
    means = [
        ogive.fit(NEW, anchors=old.select(np.array(NAMES)[k != PASSAGE]), **SHEET).groups["mean"][0]
        for k in range(6)
    ]
    expected = (5 * np.var(means)) ** 0.5
    updated, linked = ogive.update(old, NEW, **SHEET), ogive.link(old, ogive.fit(NEW, **SHEET))
    for result in anchored, joint, updated, linked, ogive.link(old, anchored):
        assert result.link_error == pytest.approx(expected, rel=0.1)
    assert updated.scale.provenance.linking.error == updated.link_error
    assert np.isnan(ogive.fit(OLD, **SHEET).link_error)


def test_trends_take_the_error_unasked_and_in_their_own_unit(old, anchored, tmp_path, capsys):
    anchored.scale.save(saved := tmp_path / "scale.json")
    stacked = pd.concat([values(old, OLD), values(saved, NEW)])
    bare = stacked.drop(columns=["link_error", "link_df", "link_total"])
    points = pytest.approx(100 * anchored.link_error)
    assert added(stacked) == added(bare, link_error=anchored) == points
    assert added(bare, link_error=100 * anchored.link_error) == points
    in_theta = bare.assign(**{name: (bare[name] - 500) / 100 for name in bare.filter(like="pv")})
    assert 100 * added(in_theta, link_error=anchored) == points
    assert ogive.estimate(stacked, by="cycle").differences["df"][0] < 10
    assert "no-link-error" in [f.code for f in ogive.estimate(bare, by="cycle").findings]
    with pytest.raises(ogive.OgiveError, match="give the link or the fit itself"):
        ogive.estimate(bare, by="cycle", link_error=anchored.link_error)
    bare.to_csv(file := tmp_path / "both.csv", index=False)
    for given in saved, f"{100 * anchored.link_error}":
        code, output, _ = run_command(
            capsys, "estimate", file, "--by", "cycle", "--link-error", given
        )
        se = ogive.estimate(stacked, by="cycle").differences["se"][0]
        assert code == 0 and f"{se:.3f}" in output


def test_only_differences_between_cycles_get_it(joint):
    data = pd.concat([OLD, NEW]).assign(sex=np.arange(6000) % 2)
    drawn = ogive.plausible_values(joint.scale, data, seed=1, covariates="sex", reporting=(50, 10))
    assert added(drawn) == added(drawn.table) == pytest.approx(10 * joint.link_error)
    for by in "sex", ["cycle", "sex"]:
        for table in drawn, drawn.table:
            assert "link-error" not in [f.code for f in ogive.estimate(table, by=by).findings]


def test_errors_add_up_along_a_chain_also_without_its_middle(old, tmp_path):
    first, later = NAMES[:12], NAMES[12:]
    ogive.fit(NEW, anchors=old.select(first), **SHEET).scale.save(saved := tmp_path / "scale.json")
    second, last = ogive.load(saved), cycle(2027, np.roll(DRIFT, 12))
    third = ogive.fit(last, anchors=second.select(later), keep_drifting=True, **SHEET)
    steps = 100 * np.array([second.provenance.linking.error, third.link_error])
    tables = values(old, OLD), values(second, NEW), values(third.scale, last)
    with_it, without = (
        ogive.estimate(pd.concat(tables), by="cycle", link_error=given).differences.query(
            "statistic == 'mean'"
        )
        for given in (None, 0)
    )
    assert (with_it["se"] ** 2 - without["se"] ** 2).tolist() == pytest.approx(np.cumsum(steps**2))
    assert added(pd.concat(tables[::2])) == pytest.approx(np.hypot(*steps))
    # The order of the names is not that of the links.
    named = pd.concat([tables[1].assign(cycle="spring"), tables[2].assign(cycle="autumn")])
    assert added(named) == pytest.approx(steps[1])


def test_a_link_that_a_cycle_did_not_pass_through_adds_nothing(old, anchored):
    last = cycle(2027, np.roll(DRIFT, 4))
    linked = ogive.link(old, ogive.fit(NEW, **SHEET), ogive.fit(last, **SHEET))
    # The anchored fit holds all its items at their first values.
    thirds = [ogive.fit(last, anchors=each, **SHEET).scale for each in (old, anchored)]
    for third in *thirds, linked.scales["scale3"]:
        stacked = pd.concat([values(old, OLD), values(anchored.scale, NEW), values(third, last)])
        with_it, without = (
            ogive.estimate(stacked, by="cycle", link_error=given)
            .differences.query("statistic == 'mean'")["se"]
            .iloc[1]
            for given in (None, 0)
        )
        expected = 100 * third.provenance.linking.error
        assert (with_it**2 - without**2) ** 0.5 == pytest.approx(expected)


def test_a_target_does_not_replace_the_trend_scale_unasked(anchored):
    with pytest.raises(ogive.OgiveError, match="new_scale=True"):
        ogive.plausible_values(anchored, target=(500, 100))
    drawn = ogive.plausible_values(anchored, target=(250, 50), new_scale=True, covariates="none")
    assert drawn.means["mean"][0] == pytest.approx(250)
