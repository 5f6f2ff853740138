"""M2 against R and against its textbook form; dimensions against simulated truths."""

import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, ROOT, binary_responses, needs_real_data, plain_fit, run_command
from scipy import linalg, stats
from scipy.special import expit

import ogive
from ogive.diagnostics.overall.dimensions import latent_correlations

REFERENCES = ROOT / "tests" / "references" / "diagnostics"
GAPS = {"blank": "not-administered"}


def traits(persons, count, correlation, items=24, seed=0):
    """Item k measures trait k % count."""
    rng = np.random.default_rng(seed)
    general, specific = rng.normal(size=(persons, 1)), rng.normal(size=(persons, count))
    theta = correlation**0.5 * general + (1 - correlation) ** 0.5 * specific
    logits = 1.6 * theta[:, np.arange(items) % count] + np.linspace(-1, 1, items)
    return pd.DataFrame(rng.logistic(size=logits.shape) < logits, dtype=float).add_prefix("q")


@pytest.mark.parametrize(("file", "model"), [("binary", "2PL"), ("mixed", "GPCM")])
def test_the_figures_are_those_of_mirt_and_sirt(file, model):
    theirs = pd.read_csv(REFERENCES / "overall.csv", index_col="file").loc[file]
    fit = plain_fit(REFERENCES / f"{file}.csv", model)
    test = ogive.model_fit(fit)
    # With unequal numbers of scores mirt's C2 is 24.17, where all patterns give 25.90: see below.
    for name, value in (
        theirs.drop("detect") if file == "binary" else theirs[["df", "srmsr"]]
    ).items():
        assert getattr(test, name) == pytest.approx(value, rel=1e-3, abs=5e-4), name
    labels = {name: k // 3 for k, name in enumerate(fit.scale.item_names)}
    assert ogive.dimensions(fit, by=labels).detect == pytest.approx(theirs["detect"], abs=0.01)


def test_c2_is_the_form_over_all_patterns():
    answers = pd.read_csv(REFERENCES / "mixed.csv")
    fit, tops = plain_fit(answers, "GPCM"), answers.max().to_numpy()
    patterns, z = np.array([*product(*map(range, tops + 1))]), np.linspace(-6, 6, 41)

    def shares(row=0, column=0, step=0.0):
        items = list(fit.scale.entries)
        moved = items[row].values + step * np.eye(len(items[row].values))[column]
        items[row] = items[row]._replace(values=tuple(moved))
        table = ogive.Scale(tuple(items)).probabilities(z)
        return table[np.arange(9), patterns].prod(axis=1) @ stats.norm.pdf(z) * (z[1] - z[0])

    def moments(x):
        scores = [x[:, i] == k + 1 for i in range(9) for k in range(tops[i])]
        return np.column_stack(scores + [x[:, i] * x[:, j] for i, j in combinations(range(9), 2)])

    table = moments(patterns)
    slopes = [(shares(i, k, 1e-6) - shares()) @ table for i in range(9) for k in range(tops[i] + 1)]
    rest = linalg.null_space(slopes)
    left = (moments(answers.to_numpy()).mean(axis=0) - shares() @ table) @ rest
    covariance = np.cov((table @ rest).T, aweights=shares(), ddof=0)
    statistic = len(answers) * left @ np.linalg.solve(covariance, left)
    assert ogive.model_fit(fit).statistic == pytest.approx(statistic, rel=1e-4)


def textbook_m2(answers, weights, groups, chances, start):
    """From every pattern's probability, `chances(values, group)`, and explicit matrices."""
    patterns = np.array([*product((0, 1), repeat=answers.shape[1])])
    pairs, parts = np.array([*combinations(range(answers.shape[1]), 2)]).T, []
    for group in np.unique(groups):
        shares, rows = chances(start, group), groups == group

        def moments(x, means=shares @ patterns):
            return np.column_stack([x, (x - means)[:, pairs[0]] * (x - means)[:, pairs[1]]])

        table, observed, w = moments(patterns), moments(answers[rows]), weights[rows]
        steps = 1e-5 * np.eye(len(start))
        slopes = [(chances(start + h, group) - chances(start - h, group)) @ table for h in steps]
        given = np.isfinite(observed)
        covariance = np.cov(table.T, aweights=shares, ddof=0) * ((given.T * w**2) @ given)
        residuals = w @ np.nan_to_num(observed - shares @ table)
        parts.append((residuals, covariance, (np.array(slopes) * (w @ given)).T))
    residuals, covariances, slopes = zip(*parts, strict=True)
    rest = linalg.null_space(np.vstack(slopes).T, rcond=1e-7)
    left = rest.T @ np.concatenate(residuals)
    return left @ np.linalg.solve(rest.T @ linalg.block_diag(*covariances) @ rest, left), len(left)


@pytest.mark.parametrize("in_passages", [False, True])
def test_m2_is_the_textbook_form_with_gaps_weights_groups_and_passages(in_passages):
    rng, answers = np.random.default_rng(1), traits(1200, 2, 0.6, items=6)
    answers = answers.mask(rng.random(answers.shape) < 0.15)
    weights, groups = rng.uniform(0.5, 2, 1200), np.arange(1200) % 2
    passages = {"q0": "A", "q2": "A", "q4": "A"} if in_passages else None
    table = answers.assign(w=weights, country=groups)
    fit = plain_fit(table, weight="w", group="country", passages=passages, **GAPS)
    z, mass = np.polynomial.hermite_e.hermegauss(41)
    patterns = np.array([*product((0, 1), repeat=6)])[:, None, None]

    def chances(values, group):
        theta = values[12] + values[13] * z if group else z
        effect = np.sqrt(values[14]) * z if in_passages else 0 * z
        eta = theta[:, None, None] + effect[:, None] * (np.arange(6) % 2 == 0)
        right = expit(values[:6] * eta + values[6:12])
        return np.where(patterns, right, 1 - right).prod(axis=3) @ mass @ mass / mass.sum() ** 2

    items, second = fit.items, fit.groups.iloc[1]
    start = np.r_[items["slope"], items["intercept"], second["mean"], second["sd"]]
    start = np.r_[start, fit.passages["variance"]]
    statistic, df = textbook_m2(answers.to_numpy(), weights, groups, chances, start)
    test = ogive.model_fit(fit)
    # With passages, a part of the covariance is an average over draws.
    assert test.statistic == pytest.approx(statistic, rel=0.01 if in_passages else 1e-4)
    assert test.df == df and (test.p < 0.001) != in_passages


def test_constraints_and_given_items_add_degrees_of_freedom():
    answers = traits(500, 1, 1.0, items=8)
    fit, other = ogive.fit(answers), traits(500, 1, 1.0, items=8, seed=1)
    assert ogive.model_fit(fit).df == 36 - 16
    assert ogive.model_fit(ogive.fit(answers, equal="slope")).df == 36 - 9
    assert ogive.model_fit(fit.scale, other).df == 36 - 2


def test_copies_of_a_person_count_once_if_they_are_a_cluster():
    answers = traits(300, 1, 1.0, items=15)
    copied = pd.concat([answers] * 3).rename_axis("school").reset_index()
    fit, alone = plain_fit(copied), ogive.model_fit(plain_fit(answers))
    assert ogive.model_fit(fit, cluster="none").statistic == pytest.approx(
        3 * alone.statistic, rel=1e-3
    )
    assert ogive.model_fit(fit).statistic == pytest.approx(alone.statistic, rel=0.1)


def test_items_that_were_given_by_ability_are_pointed_out():
    answers = traits(1000, 1, 1.0)
    at_random = answers.mask(np.random.default_rng(0).random(answers.shape) < 0.2)
    assert not ogive.model_fit(ogive.fit(at_random, **GAPS)).findings
    answers.loc[answers.iloc[:, :12].sum(axis=1) < 5, ["q22", "q23"]] = np.nan
    routed = ogive.fit(answers, **GAPS)
    assert ogive.model_fit(routed).findings[0].items == ("q22", "q23")
    assert ogive.dimensions(routed).n == 1


def test_too_few_items_are_refused_alone_and_explained_in_a_table(capsys, tmp_path):
    answers = traits(300, 1, 1.0, items=3)
    with pytest.raises(ogive.OgiveError, match="more moments than parameters"):
        ogive.model_fit(ogive.fit(answers))
    comparison = ogive.compare(answers, ["1PL", "2PL"])
    assert comparison.table["m2"].isna().tolist() == [False, True]
    assert "more moments" in repr(comparison)
    answers.to_csv(tmp_path / "answers.csv", index=False)
    code, printed, _ = run_command(capsys, "dependence", tmp_path / "answers.csv")
    assert code == 0 and "more moments" in printed and "highest first" in printed


def test_latent_correlations_are_tetrachoric():
    normal, cuts = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]), np.array([-0.4, 0.9])
    neither, margins = normal.cdf(cuts), stats.norm.cdf(cuts)
    shares = [neither, *(margins - neither), 1 - margins.sum() + neither]
    table = pd.DataFrame(
        {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": np.round(1e5 * np.array(shares))}
    )
    assert latent_correlations(ogive.read(table, frequency="n"))[0][0, 1] == pytest.approx(
        0.6, abs=1e-3
    )


@pytest.mark.parametrize("count", [1, 2, 4])
def test_dimensions_and_their_items_are_recovered(count):
    answers = traits(600, count, 0.4)
    answers[["q0", "q5"]] = 1 - answers[["q0", "q5"]]
    found = ogive.dimensions(ogive.fit(answers))
    assert found.n == count
    assert found.clusters["cluster"].tolist() == [k % count + 1 for k in range(24)]
    assert [f.code for f in found.findings] == ["several-dimensions"] * (count > 1)


@pytest.mark.parametrize(("count", "correlation"), [(2, 0.0), (2, 0.4), (3, 0.0)])
def test_what_traits_share_is_as_reliable_as_their_correlation_allows(count, correlation):
    found = ogive.dimensions(ogive.fit(traits(2000, count, correlation)))
    share = correlation / (correlation + (1 - correlation) / count)
    assert found.groupings["reliability"][0] == pytest.approx(share * found.reliability, abs=0.07)


@pytest.mark.parametrize("length", [6, 10])
def test_one_passage_leaves_the_other_items_ability_as_the_general_one(length):
    rng = np.random.default_rng(0)
    theta, effect = rng.normal(size=(2, 2000, 1))
    logits = 1.3 * (theta + effect * (np.arange(30) < length)) + rng.normal(size=30)
    fit = ogive.fit(rng.logistic(size=logits.shape) < logits)
    true = np.corrcoef(ogive.score(fit)["theta"], theta[:, 0])[0, 1] ** 2
    assert ogive.dimensions(fit).groupings["reliability"][0] == pytest.approx(true, abs=0.05)


def test_items_that_nearly_all_pass_or_fail_hide_no_dimension():
    answers = traits(250, 2, 0.4, items=30)
    answers = answers.assign(q0=1.0 * (answers.index != 0), q1=1.0 * (answers.index == 1))
    assert ogive.dimensions(ogive.fit(answers)).n == 2


def test_too_few_people_to_look_for_clusters_are_not_told_that_there_are_none():
    with pytest.raises(ogive.OgiveError, match="30 people"):
        ogive.dimensions(ogive.fit(traits(25, 2, 0.0)))


def test_a_dimension_is_no_finding_unless_it_does_harm():
    found = ogive.dimensions(ogive.fit(traits(20_000, 8, 0.9, items=40)))
    assert found.n > 1 and not found.findings and "will do" in found.verdict()
    guessed = binary_responses(10_000, np.full(24, 1.5), np.linspace(-2, 2, 24), guess=0.25)
    assert ogive.dimensions(ogive.fit(guessed)).n == 1


def test_the_advice_of_fit_gives_the_reliability_that_it_foretold(capsys, tmp_path):
    traits(1500, 4, 0.6).to_csv(file := tmp_path / "answers.csv", index=False)
    run_command(capsys, "fit", file, "--out", tmp_path, "--report")
    findings = json.loads((tmp_path / "summary.json").read_text())["findings"]
    assert "several-dimensions" in [finding["code"] for finding in findings]
    assert "Is one dimension enough?" in (page := (tmp_path / "report.html").read_text("utf-8"))
    assert "4 clusters" in page and "RMSEA" in page
    run_command(capsys, "dependence", file, "--out", tmp_path)
    foretold = pd.read_csv(tmp_path / "groupings.csv")["reliability"][0]
    fit = ogive.fit(file, passages=tmp_path / "clusters.csv")
    assert ogive.reliability(fit)["reliability"][0] == pytest.approx(foretold, abs=0.03)
    assert ogive.model_fit(fit).p > 0.01 and ogive.dimensions(fit).n == 1
    assert not ogive.local_dependence(fit)["flag"].any()
    clusters = pd.read_csv(tmp_path / "clusters.csv")
    drawn = ogive.plausible_values(ogive.fit(file), subscales=clusters, n=2, seed=0)
    assert drawn.correlations["correlation"].mean() == pytest.approx(0.6, abs=0.08)
    with pytest.raises(ogive.OgiveError, match="other items"):
        ogive.fit(file, passages=clusters.assign(item="x" + clusters["item"]))


@needs_real_data
def test_the_real_pirls_passages_show():
    folder = REAL_DATA / "pirls2011"
    fit = ogive.fit(
        folder / "responses.csv",
        items=folder / "items.csv",
        omitted=9,
        weight="none",
        passages=None,
    )
    flagged = ogive.local_dependence(fit).query("flag")
    assert len(flagged) > 10
    assert (flagged["item1"].str[:4] == flagged["item2"].str[:4]).mean() > 0.9
    clusters = ogive.dimensions(fit).clusters
    assert (clusters["item"].str[:4].groupby(clusters["cluster"]).nunique() == 1).all()
