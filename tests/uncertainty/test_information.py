"""The covariance against numerical derivatives of a likelihood that is written out here."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, binary_responses
from numpy.testing import assert_allclose
from scipy import stats

import ogive
from ogive.calibration.errors import covariance_of as covariance
from ogive.engine.covariance import estimates as covariances
from ogive.engine.covariance import large
from ogive.engine.covariance.information import Information
from ogive.models import ability

NODES = np.linspace(-8, 8, 65)
STEP = 1e-3


def reference_data(name, rows=None):
    table = pd.read_csv(ROOT / "tests" / "references" / "fits" / f"{name}.csv")[:rows]
    items = table.filter(regex=r"^(mc|cr)\d").columns
    return table, pd.DataFrame({"item": items, "type": items.str[:2].str.upper()})


def fitted(name, model, **keywords):
    table, sheet = reference_data(name)
    return ogive.fit(table, model, items=sheet, **{"prior": None, **keywords})


def person_logliks(fit):
    problem, scores = fit.solution.problem, fit.data.to_frame().to_numpy()
    answers = [(scores == score).astype(float) for score in range(fit.scale.most_categories)]

    def logliks(free):
        values, logs = problem.parameters.values(free), 0.0
        for family, items in problem.parts:
            table = family.probabilities(values[items, : len(family.value_names)], NODES)
            for score in range(family.categories):
                logs = logs + answers[score][:, items] @ np.log(table[:, score])
        prior = ability.node_weights(problem.group_values(values), NODES)[fit.data.groups]
        return np.log((np.exp(logs) * prior).sum(axis=1))

    return logliks


def assert_information_is_numerical(fit, log_prior=lambda values: 0.0):
    """Along random directions, which involve every cell of the matrix."""
    found, logliks, free = covariance(fit, sandwich=False), person_logliks(fit), fit.solution.free
    inside = np.flatnonzero(found.information.inside)
    matrix = found.between(inside[:, None], inside[None, :])

    def objective(at):
        values = fit.solution.problem.parameters.values(at)
        return logliks(at) @ fit.data.case_weights + log_prior(values)

    # Each direction is one standard error long, so the weakly determined ones count in full.
    for unit in np.random.default_rng(0).normal(size=(8, len(inside))):
        step = np.zeros(len(free))
        step[inside] = STEP * np.linalg.cholesky(matrix) @ unit / np.linalg.norm(unit)
        curvature = 2 * objective(free) - objective(free + step) - objective(free - step)
        assert curvature / STEP**2 == pytest.approx(1.0, abs=2e-3)


def loglog(theta, a, b):
    return 1 - np.exp(-np.exp(a * (theta - b)))


@pytest.mark.parametrize(
    ("name", "model", "keywords"),
    [
        ("guessing", "Rasch", {}),
        ("guessing", "1PL", {"weight": "weight"}),
        ("guessing", "3PL", {}),
        ("guessing", "R4PL", {}),
        ("guessing", "4PGL", {"options": 4}),
        ("guessing", "3PLRH", {}),
        ("guessing", ogive.Curve("loglog", loglog, {"a": (0.05, 5, 1), "b": (-5, 5, 0)}), {}),
        ("mixed", "PCM", {}),
        ("mixed", "GRM", {}),
        ("mixed", "3PL", {"equal": "guess", "fixed": {"difficulty": {"mc1": 0.2}}}),
        ("groups", "2PL", {"group": "group", "freed": {"B": ["cr3"]}}),
        ("groups", "2PL", {"group": "group", "distribution": "smooth"}),
    ],
    ids=str,
)
def test_the_information_is_the_curvature_of_the_likelihood(name, model, keywords):
    assert_information_is_numerical(fitted(name, model, **keywords))


def test_priors_add_their_curvature():
    def log_prior(values):
        return stats.beta.logpdf(values[7:12, 2], 50, 170).sum()

    fit = fitted("lucky", "3PL", prior={"guess": ("beta", 50, 170)})
    assert_information_is_numerical(fit, log_prior)


@pytest.mark.parametrize("prior", ["auto", "weak", {"slope": ("normal", 1, 0.1)}], ids=str)
def test_a_prior_says_nothing_of_the_origin_and_unit(prior):
    persons, rng = 100, np.random.default_rng(0)
    table = binary_responses(persons, rng.uniform(0.8, 2, 200), rng.uniform(-1, 1, 200))
    fit = ogive.fit(table, prior=prior)
    found, mean_slope = fit.covariance(), fit.items["slope"].mean()
    names = found.index.get_level_values("parameter")
    slopes, intercepts = (found.loc[names == n, names == n].mean(axis=None) for n in names[:2])
    # The sample's SD has variance 1 / 2N, and its mean 1 / N.
    assert slopes / mean_slope**2 == pytest.approx(1 / (2 * persons), rel=0.15)
    assert intercepts / mean_slope**2 == pytest.approx(1 / persons, rel=0.15)


def test_the_ridge_adds_the_curvature_of_its_pairwise_differences():
    def log_prior(values):
        return -200 * np.square(values[7:12, 2] - values[7:12, 2, None]).sum() / 2

    assert_information_is_numerical(fitted("lucky", "3PL", ridge=200), log_prior)


def test_people_who_share_few_items():
    rng = np.random.default_rng(1)
    table = binary_responses(6000, 1.5, np.linspace(-1, 1, 90))
    table = table.mask(rng.random(table.shape).argsort(axis=1) >= 5)
    assert_information_is_numerical(ogive.fit(table, prior=None))


@pytest.mark.parametrize("clustered", [False, True])
def test_the_sandwich_has_the_weighted_scores_in_its_middle(clustered):
    fit = fitted("guessing", "2PL", weight="weight")
    logliks, free, every = person_logliks(fit), fit.solution.free, np.arange(fit.n_free)
    steps = 1e-5 * np.eye(len(free))
    scores = np.column_stack([logliks(free + step) - logliks(free - step) for step in steps]) / 2e-5
    scores *= fit.data.case_weights[:, None]
    schools = np.arange(len(scores)) % 50 if clustered else None
    if clustered:
        scores = pd.DataFrame(scores).groupby(schools).sum().to_numpy() * np.sqrt(50 / 49)
    bread = covariance(fit, sandwich=False).between(every[:, None], every)
    found = covariance(fit, schools).between(every[:, None], every)
    assert_allclose(found, bread @ scores.T @ scores @ bread, atol=1e-6)


def in_both_ways(monkeypatch, fit, **keywords):
    exact = [ogive.standard_errors(fit, of=of, **keywords) for of in ("items", "groups")]
    monkeypatch.setattr(covariances, "MOST_DENSE_PARAMETERS", 0)
    for table, of in zip(exact, ("items", "groups"), strict=True):
        yield ogive.standard_errors(fit, of=of, **keywords), table


@pytest.mark.parametrize(
    ("model", "keywords", "design"),
    [
        ("2PL", {}, {}),
        ("1PL", {"group": np.arange(800) % 3}, {}),
        ("2PL", {"weight": np.arange(800) % 4 + 1.0}, {}),
        ("2PL", {"group": np.arange(800) % 2}, {"cluster": np.arange(800) % 40}),
        ("3PL", {"ridge": 5.0}, {"method": "sandwich"}),
    ],
)
def test_the_approximation_for_many_items_is_within_two_percent(
    monkeypatch, model, keywords, design
):
    guess = 0.2 * (model == "3PL")
    table = binary_responses(800, 1.4, np.linspace(-1, 1.5, 170), guess)
    for found, exact in in_both_ways(monkeypatch, ogive.fit(table, model, **keywords), **design):
        pd.testing.assert_frame_equal(found, exact, rtol=0.02, atol=0)


def test_the_approximation_finds_the_errors_that_build_up_along_a_chain(monkeypatch):
    groups = np.arange(2400) // 400
    theta = np.random.default_rng(0).normal(0.3 * groups)
    table = binary_responses(2400, 1.3, np.linspace(-0.5, 2, 215), theta=theta)
    position = np.arange(215) - 35 * groups[:, None]
    fit = ogive.fit(table.where((position >= 0) & (position < 40)), group=groups)
    for found, exact in in_both_ways(monkeypatch, fit):
        pd.testing.assert_frame_equal(found, exact, rtol=0.02, atol=0)


def test_many_small_groups_need_no_direction_each(monkeypatch):
    groups, rng = np.arange(3000) // 20, np.random.default_rng(0)
    theta = rng.normal(rng.normal(0, 0.5, 150)[groups])
    table = binary_responses(3000, 1.3, np.linspace(-1.5, 1.5, 30), theta=theta)
    fit = ogive.fit(table, group=groups)
    assert large._common_directions(Information(fit.solution)).shape[1] < 10
    for found, exact in in_both_ways(monkeypatch, fit):
        pd.testing.assert_frame_equal(found, exact, rtol=0.005, atol=0)


def test_on_a_wide_test_the_errors_are_those_at_known_abilities_plus_the_scales():
    persons, rng = 300, np.random.default_rng(0)
    theta = stats.zscore(rng.normal(size=persons))
    fit = ogive.fit(
        binary_responses(persons, 1.2, rng.uniform(-1, 1, 2000), theta=theta), prior=None
    )
    right, lines = fit.scale.expected_scores(theta), np.column_stack([theta, np.ones(persons)])
    known = np.linalg.inv(np.einsum("ip,pa,pb->iab", right * (1 - right), lines, lines))
    # The sample's SD has variance 1 / 2N, and its mean 1 / N.
    of_scale = np.square(fit.items["slope"].to_numpy())[:, None] / [2 * persons, persons]
    expected = np.sqrt(np.diagonal(known, axis1=1, axis2=2) + of_scale)
    assert_allclose(ogive.standard_errors(fit)[["slope_se", "intercept_se"]], expected, rtol=0.02)


@pytest.mark.parametrize("model", ["2PL", "3PL"])
def test_sharp_abilities_spare_the_pass_over_the_answers(model, monkeypatch):
    rng, guess = np.random.default_rng(5), 0.2 * (model == "3PL")
    table = binary_responses(100, rng.uniform(0.8, 1.6, 9000), rng.uniform(-1, 1, 9000), guess)
    fit = ogive.fit(table, model)
    found = ogive.standard_errors(fit)
    monkeypatch.setattr(large, "_SHARP", np.inf)
    answer_by_answer = ogive.standard_errors(fit)
    assert not found.equals(answer_by_answer)
    pd.testing.assert_frame_equal(found, answer_by_answer, rtol=0.01, atol=0)


def test_the_approximation_holds_at_the_size_where_it_takes_over(monkeypatch):
    rng, count = np.random.default_rng(2), covariances.MOST_DENSE_PARAMETERS // 2 + 1
    table = binary_responses(150, rng.uniform(0.8, 1.6, count), rng.uniform(-1, 1, count))
    fit = ogive.fit(table.mask(rng.random(table.shape) < 0.5))
    found = ogive.standard_errors(fit)
    monkeypatch.setattr(covariances, "MOST_DENSE_PARAMETERS", 2 * count)
    exact = ogive.standard_errors(fit)
    assert not found.equals(exact)
    pd.testing.assert_frame_equal(found, exact, rtol=0.02, atol=0)
