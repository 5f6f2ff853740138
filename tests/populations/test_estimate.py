"""Survey estimates, against R's survey package, exact cases and published figures."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, needs_real_data, run_command
from numpy.testing import assert_allclose

import ogive
from ogive import OgiveError

ROW = np.arange(900)
LEVEL = 450 + 17 * (ROW * 7 % 5) + 30 * np.sin(ROW // 15 * 2.3) + 80 * np.sin(ROW * 1.7)
TABLE = pd.DataFrame(
    {"IDSCHOOL": ROW // 15, "JKZONE": ROW // 30, "JKREP": ROW // 15 % 2, "TOTWGT": 1 + ROW % 7}
    | {"female": ROW % 11 // 6, "books": ROW * 7 % 5}
    | {f"pv{k}": LEVEL + 30 * np.cos(ROW * k * 0.9) for k in range(1, 6)}
)
# By benchmarks/peers/populations.R: for each sex, the statistics in this order.
STATISTICS = ["mean", "share from 550", "p5", "intercept", "slope of books"]
ESTIMATES = [487.8895, 482.5277, 0.2115795, 0.1851077, 376.2845]
ESTIMATES += [371.7283, 451.6238, 451.1709, 18.244, 15.61112]
JACKKNIFE = [4.45272, 4.635466, 0.02540641, 0.02809674, 6.924513]
JACKKNIFE += [7.474461, 6.660257, 7.363407, 2.099187, 3.007801]
LINEARISED = [4.446989, 4.636985, 0.02537141, 0.02810379, 6.933942]
LINEARISED += [7.482527, 6.659644, 7.346562, 2.093725, 3.003725]
STRATA = {"cluster": "IDSCHOOL", "strata": "JKZONE"}


@pytest.mark.parametrize(
    ("design", "errors"), [({"directions": 1}, JACKKNIFE), (STRATA, LINEARISED)]
)
def test_agreement_with_r_survey(design, errors):
    found = ogive.estimate(TABLE, by="female", percentiles=5, cuts=550, regress="books", **design)
    table = found.table.set_index("statistic").loc[STATISTICS]
    assert_allclose(table["estimate"], ESTIMATES, rtol=1e-6)
    # A percentile's error rests on a t quantile, for which R counts one zone fewer.
    tolerance = np.where(table.index == "p5", 2e-3, 1e-5)
    np.testing.assert_array_less(np.abs(table["se"] / errors - 1), tolerance)
    assert_allclose(np.hypot(table["sampling_se"], table["imputation_se"]), table["se"])


def test_pisas_replicates_are_found_and_give_the_variance_by_hand():
    signs = np.random.default_rng(1).choice([-0.5, 0.5], (8, 30))[:, TABLE["JKZONE"]]
    weights = (1 + signs * (-1) ** TABLE["JKREP"].to_numpy()) * TABLE["TOTWGT"].to_numpy()
    pisa = {"W_FSTUWT": TABLE["TOTWGT"], "PV1MATH": TABLE["pv1"], "PV1READ": TABLE["pv2"]}
    pisa = pd.DataFrame(pisa | {f"W_FSTURWT{k + 1}": own for k, own in enumerate(weights)})
    found = ogive.estimate(pisa, "PV*MATH", correlate="PV*READ")

    def figures(w):
        both = np.cov(TABLE["pv1"], TABLE["pv2"], aweights=w, ddof=0)
        sds = np.sqrt(both.diagonal())
        return np.array([np.average(TABLE["pv1"], weights=w), sds[0], both[0, 1] / sds.prod()])

    whole = figures(TABLE["TOTWGT"])
    assert_allclose(found.table["estimate"], whole)
    assert_allclose(found.table["se"] ** 2, sum((figures(w) - whole) ** 2 for w in weights) / 2)
    assert "Weights from W_FSTUWT; errors from 8 replicate weights" in found.notes[1]


@pytest.mark.parametrize("design", [{"directions": 2}, STRATA, {"cluster": "none"}])
def test_a_difference_is_the_slope_of_a_dummy(design):
    gap = ogive.estimate(TABLE, by="female", **design).differences.iloc[0]
    slope = ogive.estimate(TABLE, regress="female", **design).table.iloc[3]
    assert gap[["estimate", "se"]].tolist() == pytest.approx(slope[["estimate", "se"]].tolist())


def test_a_trend_adds_the_variances_of_its_cycles_and_of_the_link():
    both = pd.concat([TABLE.assign(wave=2019), TABLE.assign(wave=2023, pv1=TABLE["pv1"] + 9)])
    how = {"by": "wave", "cuts": 500, "directions": 2, "reference": 2023}
    found = ogive.estimate(both, "pv1", link_error=2.0, **how)
    variances = found.table["se"].to_numpy().reshape(2, -1) ** 2
    link = np.sqrt((found.differences["se"] ** 2 - variances.sum(axis=0)).clip(0))
    moved = np.average(TABLE["pv1"].between(480, 520), weights=TABLE["TOTWGT"]) / 40 * 2
    assert_allclose(link, [2, 0, moved, moved], atol=0.003)
    assert found.differences["estimate"][0] == pytest.approx(-9)


LANDS = TABLE.assign(country=np.array(["A", "B", "C"])[ROW // 300], JKZONE=ROW // 30 % 10)


def test_shares_and_correlations_have_possible_intervals():
    few = TABLE[:60].assign(near=TABLE["pv1"] + ROW % 2)
    found = ogive.estimate(few, "pv1", cuts=[350, 620], correlate="near", cluster="none").table[2:]
    assert (found["estimate"] - 2 * found["se"]).min() < 0
    assert found["lower"].min() >= 0 and found["upper"].max() <= 1
    assert found["estimate"].between(found["lower"], found["upper"]).all()


@pytest.mark.parametrize("design", [{"directions": 1}, STRATA])
def test_a_weighted_share_is_the_mean_of_a_dummy(design):
    shares = ogive.estimate(LANDS, by=["country", "female"], **design).weighted_shares
    dummy = ogive.estimate(LANDS, "female", by="country", **design).table[::2]
    assert_allclose(shares[1::2][["estimate", "se"]], dummy[["estimate", "se"]], rtol=1e-6)


def test_the_average_counts_each_country_once_and_allows_for_holding_it():
    found = ogive.estimate(
        LANDS, "pv1", by="country", average="country", reference="Average", directions=1
    )
    means, errors = found.table[:6:2][["estimate", "se"]].to_numpy().T
    average, gaps = found.table.iloc[6], found.differences[::2]
    assert average[["estimate", "se"]].tolist() == pytest.approx(
        [means.mean(), np.linalg.norm(errors) / 3]
    )
    assert_allclose(gaps["estimate"], means - means.mean())
    assert_allclose(gaps["se"] ** 2, average["se"] ** 2 + errors**2 / 3)
    lacking = LANDS.query("country != 'A' or books > 0")
    found = ogive.estimate(lacking, by=["country", "books"], average="country", directions=1)
    assert "no-average" in [finding.code for finding in found.findings]


def test_all_pairs_are_the_differences_from_each_reference():
    pairs = ogive.estimate(TABLE, by="books", pairs=True, **STRATA).differences
    assert len(pairs) == 2 * 10
    from_two = ogive.estimate(TABLE, by="books", reference=2, **STRATA).differences[4:]
    assert_allclose(pairs.query("reference == 2")[["estimate", "se"]], from_two[["estimate", "se"]])


def test_the_change_in_a_gap_is_an_interaction_and_has_no_linking_error():
    table = TABLE.assign(late=ROW % 2, both=ROW % 2 * TABLE["female"])
    change = ogive.estimate(table, by=["late", "female"], **STRATA).gap_changes.iloc[0]
    slope = ogive.estimate(table, regress=["late", "female", "both"], **STRATA).table.iloc[5]
    assert change[["estimate", "se"]].tolist() == pytest.approx(slope[["estimate", "se"]].tolist())
    cycles = pd.concat([TABLE.assign(year=2019), TABLE[::2].assign(year=2023)])
    gaps = ogive.estimate(cycles, "pv1", by=["year", "female"], directions=1).differences[::2]
    trend = ogive.estimate(cycles, "pv1", by=["female", "year"], link_error=3, directions=1)
    assert trend.gap_changes["se"][0] == pytest.approx(np.linalg.norm(gaps["se"]))


def test_the_published_table_has_a_row_for_each_group_in_percent():
    found = ogive.estimate(TABLE, by="books", cuts=[450, 550], **STRATA)
    table, long = found.published, found.table.set_index("statistic")
    assert list(table["books"]) == [0, 1, 2, 3, 4]
    assert_allclose(table[["% under 450", "% 450 to 550", "% from 550"]].sum(axis=1), 100)
    assert_allclose(table["% from 450_se"], 100 * long.loc["share from 450", "se"])
    assert table["weighted %"].sum() == pytest.approx(100)
    clear = found.differences.query("statistic == 'mean' and p < 0.05 and estimate > 0")["books"]
    assert list(table["books"][table["mean_mark"] == "▲"]) == list(clear) != []


def test_small_cells_are_withheld_and_collinear_terms_have_no_slope():
    table = TABLE.assign(kind=np.select([ROW % 50 == 0, ROW < 30], ["few", "two schools"], "usual"))
    found = ogive.estimate(table, by="kind", reference="usual", fewest=20, **STRATA)
    assert found.table["estimate"].notna().tolist() == [False] * 4 + [True] * 2
    assert found.differences["estimate"].isna().all()
    table = TABLE.assign(male=1 - TABLE["female"], year=4)
    slopes = ogive.estimate(table, regress=["female", "male", "year"], **STRATA).table
    alone = ogive.estimate(table, regress="female", **STRATA).table
    assert_allclose(slopes["se"].dropna(), alone["se"])


def test_a_zone_with_one_half_is_doubled_and_dropped_as_iea_does():
    table = TABLE[15:]
    found = ogive.estimate(table, "pv1", directions=1)
    factors = [np.where(table["JKZONE"] == zone, 2 * table["JKREP"], 1) for zone in range(30)]
    means = [np.average(table["pv1"], weights=table["TOTWGT"] * own) for own in factors]
    assert found.table["se"][0] == pytest.approx(np.linalg.norm(means - found.table["estimate"][0]))
    assert "zone-with-one-half" in [finding.code for finding in found.findings]


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        (TABLE, {}, "directions=1"),
        (TABLE.rename(columns={"TOTWGT": "studwgt"}), STRATA, "'studwgt' may hold sampling"),
        (TABLE, STRATA | {"percentiles": [5, 100]}, "between 0 and 100"),
        (TABLE, STRATA | {"link_error": 2}, "Give by="),
        (TABLE, STRATA | {"by": "female", "reference": 2}, "No level of female"),
        (TABLE, STRATA | {"correlate": "pv[12]"}, "as many of each"),
        (TABLE[["books"]], {}, "Name them with values="),
    ],
)
def test_what_is_unclear_is_refused(table, keywords, message):
    with pytest.raises(OgiveError, match=message):
        ogive.estimate(table, **keywords)


def test_the_command_and_the_chart(tmp_path, capsys):
    TABLE.to_csv(path := tmp_path / "table.csv", index=False)
    options = "--by", "female", "--percentiles", "5,95", "--directions", 1, "--json"
    printed = json.loads(run_command(capsys, "estimate", path, *options)[1])
    found = ogive.estimate(TABLE, by="female", percentiles=[5, 95], directions=1)
    assert_allclose(pd.DataFrame(printed["estimates"])["se"], found.table["se"])
    labels = ogive.plot.estimates(found).get_yticklabels()
    assert [label.get_text() for label in labels] == ["female 0", "female 1"]


@needs_real_data
def test_austrias_published_figures():
    folder = REAL_DATA / "timss2011"
    table = pd.read_csv(folder / "responses.csv").merge(pd.read_csv(folder / "background.csv"))
    how = {"values": "ASMMAT0*", "directions": 1, "sampling": "first"}
    found = ogive.estimate(table, cuts=[400, 475, 550, 625], **how).table
    assert_allclose(found.loc[0, ["estimate", "se"]].astype(float), [508.311, 2.640], atol=5e-4)
    assert_allclose(found["estimate"][2:6], [0.9530, 0.7043, 0.2632, 0.0236], atol=5e-5)
    gap = ogive.estimate(table, by="female", reference=1, **how).differences.iloc[0]
    assert (round(gap["estimate"]), round(gap["se"], 1)) == (9, 2.8)


def test_numbered_columns_are_one_set_of_values_but_separate_correlates():
    table = TABLE.rename(columns=lambda name: name.replace("pv", "maths"))
    listed = [f"maths{k}" for k in range(1, 6)]
    found = ogive.estimate(table, listed, correlate="maths[12]", directions=1).table
    assert found["statistic"][2:].tolist() == [f"correlation with maths{k}" for k in (1, 2)]
    assert_allclose(found["se"][:2], ogive.estimate(TABLE, directions=1).table["se"])
