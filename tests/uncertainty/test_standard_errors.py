from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, binary_responses, needs_real_data, plain_fit, run_command
from numpy.testing import assert_allclose

import ogive
from ogive import OgiveError, standard_errors
from ogive.calibration.errors import covariance_of as covariance
from ogive.common.threads import thread_limit

ITEMS = pd.DataFrame({"item": [f"i{k}" for k in range(1, 7)]})


@cache
def survey():
    """40 schools of 25, in 20 zones of two schools."""
    rng, school = np.random.default_rng(3), np.arange(1000) // 25
    theta = 0.6 * rng.normal(size=40)[school] + 0.8 * rng.normal(size=1000)
    table = binary_responses(1000, 1.5, np.linspace(-1, 1, 6), theta=theta)
    weight = rng.uniform(1, 3, 40)[school]
    return table.assign(school=school, zone=school // 2, half=school % 2, weight=weight)


@cache
def weighted():
    return ogive.fit(survey(), items=ITEMS, weight="weight")


def slopes_under(weights, **keywords):
    return plain_fit(survey()[ITEMS["item"]], weight=weights, **keywords).items["slope"].to_numpy()


def test_the_sandwich_is_the_default_under_sampling_and_senate_weights():
    senate = ogive.fit(survey(), items=ITEMS, group="half", senate=True)
    for fit in (ogive.fit(survey()[ITEMS["item"]], weight=survey()["weight"]), senate):
        pd.testing.assert_frame_equal(standard_errors(fit), standard_errors(fit, "sandwich"))
    assert standard_errors(ogive.fit(survey(), items=ITEMS)).attrs["method"] == "information"


def test_the_size_of_sampling_weights_does_not_matter():
    fit = ogive.fit(survey().assign(weight=survey()["weight"] * 1e4), items=ITEMS, weight="weight")
    pd.testing.assert_frame_equal(standard_errors(fit), standard_errors(weighted()), rtol=1e-4)


@pytest.mark.parametrize("method", [None, "sandwich"])
def test_frequencies_give_the_errors_of_the_rows_written_out(method):
    table = survey()[ITEMS["item"]]
    counted = ogive.fit(table.value_counts().reset_index(), frequency="count")
    expected = standard_errors(ogive.fit(table), method)
    pd.testing.assert_frame_equal(standard_errors(counted, method), expected, rtol=1e-3)


def test_threads_and_people_without_answers_change_nothing():
    table = binary_responses(12_000, 1.2, np.linspace(-1, 1, 25))
    with thread_limit(1):
        expected = standard_errors(ogive.fit(table), "sandwich")
    with thread_limit(2):
        found = standard_errors(ogive.fit(table.reindex(range(-5, 12_005))), "sandwich")
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)


def test_derived_parameters_follow_by_the_delta_method():
    table = binary_responses(20_000, 2.5, np.linspace(-0.7, 0.7, 8), guess=0.15, slip=0.1)
    fit = ogive.fit(table, "R4PL")
    slope, intercept, guess, slip = fit.scale.entries[3].values
    gradients = {
        "difficulty_se": [intercept / slope**2, -1 / slope, 0, 0],
        "guessers_se": [0, 0, 1, 1],
        "chance_se": np.array([0, 0, slip, -guess]) / (guess + slip) ** 2,
    }
    matrix, errors = covariance(fit).blocks()[3], standard_errors(fit)
    for name, gradient in gradients.items():
        assert errors[name][3] == pytest.approx(np.sqrt(gradient @ matrix @ gradient), rel=1e-6)


@pytest.mark.parametrize("design", [{}, {"jackknife": ("zone", "half")}])
def test_an_estimate_on_a_bound_gets_no_error(design):
    fit = plain_fit(survey(), "4PGL", items=ITEMS, options=4)
    errors, at_zero = standard_errors(fit, **design), fit.items["guessers"] == 0
    assert 0 < at_zero.sum() < len(at_zero)
    for name in ("guessers_se", "guess_se", "slip_se"):
        assert list(errors[name].isna()) == list(at_zero)
    assert errors["chance_se"].isna().all()
    assert errors["difficulty_se"].notna().all()


def test_a_slope_at_its_limit_gets_no_error():
    table = survey()[ITEMS["item"]]
    fit = plain_fit(table.assign(i7=table["i3"]))
    assert list(standard_errors(fit)["slope_se"].isna()) == [0, 0, 1, 0, 0, 0, 1]


def test_what_is_fixed_or_anchored_gets_no_error_and_what_is_equal_gets_the_same():
    fit = ogive.fit(
        survey(),
        items=ITEMS,
        anchors=weighted().scale.select(["i1"]),
        fixed={"slope": {"i2": 1.5}, "difficulty": {"i3": -0.2}},
        equal={"slope": ["i5", "i6"]},
    )
    errors = standard_errors(fit)
    assert list(errors["slope_se"].isna()) == [1, 1, 0, 0, 0, 0]
    assert list(errors["difficulty_se"].isna()) == [1, 0, 1, 0, 0, 0]
    assert errors["slope_se"][4] == pytest.approx(errors["slope_se"][5])
    assert standard_errors(fit, of="groups").notna().all(axis=None)


def test_a_fit_with_nothing_to_estimate_has_no_errors():
    fixed = {"mean": 0.0, "sd": 1.0}
    fit = ogive.fit(survey(), items=ITEMS, anchors=weighted().scale, fixed=fixed)
    assert standard_errors(fit)["slope_se"].isna().all()


@pytest.mark.parametrize("design", [{}, {"jackknife": ("zone", "half")}])
def test_parameters_that_are_not_identified_get_no_error_and_spoil_no_other(design):
    curve = ogive.Curve(
        "redundant",
        lambda theta, slope, b, c: 1 / (1 + np.exp(-slope * theta - b - c)),
        {"slope": (0, 5, 1), "b": (-9, 9, 0), "c": (-9, 9, 0)},
    )
    errors = standard_errors(plain_fit(survey(), curve, items=ITEMS), **design)
    assert errors[["b_se", "c_se"]].isna().all(axis=None)
    expected = standard_errors(plain_fit(survey(), items=ITEMS), **design)
    assert_allclose(errors["slope_se"], expected["slope_se"], rtol=0.01)


@pytest.mark.parametrize(("directions", "doubled"), [(1, [1]), (2, [0, 1])])
def test_the_jackknife_is_ieas_formula_on_separate_fits(directions, doubled):
    table = survey().assign(zone=survey()["zone"] % 5)
    factors = [
        np.where(table["zone"] == zone, 2 * (table["half"] == half), 1)
        for zone in range(5)
        for half in doubled
    ]
    slopes = np.array([slopes_under(table["weight"] * factor) for factor in factors])
    expected = np.square(slopes - slopes_under(table["weight"])).sum(axis=0) / directions
    fit = plain_fit(survey(), items=ITEMS, weight="weight")
    errors = standard_errors(fit, jackknife=(table["zone"], "half"), directions=directions)
    assert_allclose(errors["slope_se"], np.sqrt(expected), rtol=0.005)


def with_fay_weights():
    signs = np.random.default_rng(0).choice([-1, 1], (8, 20))[:, survey()["zone"]]
    factors = 1 + 0.5 * signs * (2 * survey()["half"].to_numpy() - 1)
    return survey().assign(**{f"rw{k}": survey()["weight"] * f for k, f in enumerate(factors, 1)})


@pytest.mark.parametrize("senate", [False, True])
def test_fays_weights_give_pisas_formula_on_separate_fits(senate):
    table = with_fay_weights()
    groups = (table["school"] > 9).to_numpy(int)
    fit = plain_fit(table, items=ITEMS, weight="weight", group=groups, senate=senate)
    scale = 1 / table["weight"].groupby(groups).transform("sum") if senate else 1
    slopes = np.array([slopes_under(table[f"rw{k}"] * scale, group=groups) for k in range(1, 9)])
    expected = np.square(slopes - fit.items["slope"].to_numpy()).sum(axis=0) / (8 * 0.25)
    assert_allclose(standard_errors(fit, fay="rw")["slope_se"], np.sqrt(expected), rtol=0.005)


def test_wald_intervals_follow_the_level():
    errors = standard_errors(weighted(), intervals="wald", level=0.9)
    assert_allclose(
        errors["slope_high"] - weighted().items["slope"], 1.644854 * errors["slope_se"], 1e-6
    )


@pytest.mark.parametrize("cluster", [None, "school"])
def test_far_from_bounds_bootstrap_intervals_are_about_as_wide_as_walds(cluster):
    wald, drawn = (
        standard_errors(weighted(), cluster=cluster, intervals=kind, replications=199)
        for kind in ("wald", "bootstrap")
    )
    widths = [(t["intercept_high"] - t["intercept_low"]).mean() for t in (wald, drawn)]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def test_bootstrap_intervals_reach_inwards_from_a_bound():
    fit = ogive.fit(survey(), "4PGL", items=ITEMS, options=4)
    errors = standard_errors(fit, intervals="bootstrap", replications=39)
    at_zero = errors[fit.items["guessers"] == 0]
    assert (at_zero["guessers_low"] == 0).all()
    assert (at_zero["guessers_high"] > 0).any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "oakes"}, "Unknown method 'oakes'"),
        ({"of": "persons"}, "Unknown table 'persons'"),
        ({"method": "jackknife"}, "Give jackknife="),
        ({"method": "information", "cluster": "school"}, "different methods"),
        ({"cluster": "class"}, "No column 'class'"),
        ({"cluster": [1, 2]}, "2 values for 1,000 persons"),
        ({"cluster": np.ones(1000)}, "Everyone has the cluster 1"),
        ({"cluster": [None, *range(999)]}, "missing for 1 persons, first in row 1"),
        ({"jackknife": "zone"}, "Name two columns"),
        ({"jackknife": ("half", "zone")}, "20 different values"),
        ({"jackknife": ("zone", "half"), "directions": 3}, "directions is 3"),
        ({"jackknife": ("zone", "half"), "intervals": "bootstrap"}, "not replicate weights"),
        ({"fay": "rw"}, "names 0 replicate weights"),
        ({"fay": ["weight", -np.ones(1000)]}, "holds -1"),
        ({"fay": "rw", "fay_coefficient": 1}, "fay_coefficient is 1"),
        ({"intervals": "exact"}, "Unknown intervals"),
        ({"level": 95}, "level is 95"),
        ({"replications": 10**6}, "from 39 to 10,000"),
    ],
)
def test_bad_requests_are_refused(keywords, message):
    with pytest.raises(OgiveError, match=message):
        standard_errors(weighted(), **keywords)


def test_errors_need_a_fit_and_fays_weights_need_a_weight():
    with pytest.raises(OgiveError, match="not a Scale"):
        standard_errors(weighted().scale)
    with pytest.raises(OgiveError, match="this fit has none"):
        standard_errors(ogive.fit(with_fay_weights(), items=ITEMS), fay="rw")


@pytest.mark.parametrize(
    ("limit", "design"),
    [
        ("calibration.errors.MOST_CLUSTER_CELLS", {"cluster": "school"}),
        ("design.survey.MOST_REPLICATES", {"jackknife": ("zone", "half")}),
    ],
)
def test_designs_past_a_limit_are_refused(monkeypatch, limit, design):
    monkeypatch.setattr(f"ogive.{limit}", 39)
    with pytest.raises(OgiveError, match="past the limit of 39"):
        standard_errors(weighted(), **design)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ([], {}),
        (["--cluster", "school"], {"cluster": "school"}),
        (["--jackknife", "zone", "half"], {"jackknife": ("zone", "half")}),
        (["--fay", "rw", "--intervals", "wald"], {"fay": "rw", "intervals": "wald"}),
    ],
)
def test_the_command_writes_the_errors_beside_the_estimates(capsys, tmp_path, options, keywords):
    table = with_fay_weights().assign(side=lambda t: t["school"] // 20)
    needed = ["weight", "side", *table.filter(regex="|".join([r"^i\d", *options[1:3]]))]
    table[needed].to_csv(tmp_path / "r.csv", index=False)
    roles = ["--weight", "weight", "--group", "side"]
    code, printed, _ = run_command(
        capsys, "fit", tmp_path / "r.csv", *roles, *options, "--out", tmp_path
    )
    assert code == 0
    assert "Items, with standard errors (" in printed
    fit = ogive.fit(table[needed], items=ITEMS, weight="weight", group="side")
    for of in ("items", "groups"):
        expected = standard_errors(fit, of=of, **keywords).select_dtypes("float")
        assert_allclose(pd.read_csv(tmp_path / f"{of}.csv")[expected.columns], expected, rtol=1e-3)


def test_the_command_can_leave_the_errors_out(capsys, tmp_path):
    survey()[ITEMS["item"]].to_csv(tmp_path / "r.csv", index=False)
    arguments = "fit", tmp_path / "r.csv", "--errors", "none", "--out", tmp_path
    assert run_command(capsys, *arguments)[0] == 0
    assert "slope_se" not in pd.read_csv(tmp_path / "items.csv")
    assert "--errors none rules out" in run_command(capsys, *arguments, "--cluster", "school")[2]


@needs_real_data
def test_on_timss_the_jackknife_and_the_schools_agree_and_exceed_the_plain_errors():
    folder = REAL_DATA / "timss2011"
    fit = ogive.fit(folder / "responses.csv", items=folder / "items.csv", weight="TOTWGT")
    designs = (
        {"method": "information"},
        {"cluster": "IDSCHOOL"},
        {"jackknife": ("JKCZONE", "JKCREP"), "directions": 1},
    )
    plain, schools, zones = (standard_errors(fit, **design)["intercept_se"] for design in designs)
    assert (zones / schools).median() == pytest.approx(1.0, abs=0.05)
    assert (schools / plain).median() > 1.1


@pytest.mark.parametrize("model", ["2PL", "Rasch"])
def test_some_of_very_many_persons_give_the_errors_to_a_percent(model):
    theta = np.sort(np.random.default_rng(0).normal(size=200_000))
    items = np.linspace(0.8, 2, 30), np.linspace(-2, 2, 30)
    fit = ogive.fit(binary_responses(len(theta), *items, theta=theta), model)
    quick, exact = (
        np.hstack(
            [
                standard_errors(fit, of=of, method=method).filter(like="_se").to_numpy().ravel()
                for of in ("items", "groups")
            ]
        )
        for method in (None, "information")
    )
    assert 1e-6 < np.nanmax(np.abs(quick / exact - 1)) < 0.01
