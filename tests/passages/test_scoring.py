from dataclasses import replace

import numpy as np
import pytest
from passages.testlets import THETA, answers_to, every_pattern, log_likelihoods, true_scale

import ogive

SMALL = true_scale([0.9, 0.002], 4, alone=2, mixed=True)
FINE = np.linspace(-7, 7, 1401)


def exact_information(scale, theta):
    patterns = every_pattern(scale)
    below, above = (log_likelihoods(scale, patterns, theta + step) for step in (-1e-4, 1e-4))
    return (np.exp((above + below) / 2) * ((above - below) / 2e-4) ** 2).sum(axis=0)


@pytest.mark.parametrize("scale", [SMALL, true_scale([0.2, 0.5, 0.0, 0.1], 50)])
def test_eap_scores_are_those_of_brute_force(scale):
    frame, _ = answers_to(scale, 30)
    frame.iloc[0], frame.iloc[1], frame.iloc[2, 1:7] = 0.0, scale.points, np.nan
    joint = log_likelihoods(scale, frame) - THETA**2 / 2
    posteriors = np.exp(joint - joint.max(axis=1, keepdims=True))
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    found, means = ogive.score(scale, frame, blank="not_administered"), posteriors @ THETA
    assert found["theta"].to_numpy() == pytest.approx(means, abs=2e-4)
    assert found["se"].to_numpy() == pytest.approx(
        (posteriors @ THETA**2 - means**2) ** 0.5, abs=2e-4
    )


@pytest.mark.filterwarnings("ignore:The Scale describes these answers poorly")
@pytest.mark.parametrize("method", ["map", "ml", "wle"])
def test_modes_are_those_of_brute_force(method):
    scale = true_scale([0.9, 0.4], 4, alone=1)
    frame = every_pattern(scale)
    logs = log_likelihoods(scale, frame, FINE)
    slopes = np.gradient(logs, FINE, axis=1)
    if method == "map":
        slopes -= FINE
    if method == "wle":
        chances, bends = np.exp(logs), np.gradient(slopes, FINE, axis=1) + slopes**2
        slopes += (chances * slopes * bends).sum(axis=0) / (chances * slopes**2).sum(axis=0) / 2
    exact = np.array([np.interp(0.0, -row[5:-5], FINE[5:-5]) for row in slopes])
    if method == "ml":
        exact[[0, -1]] = -np.inf, np.inf
    assert ogive.score(scale, frame, method)["theta"].to_numpy() == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("scale", [SMALL, true_scale([0.7], 10, mixed=True)])
def test_information_is_that_of_every_pattern(scale):
    theta = np.array([-2.5, 0.0, 1.5])
    found = ogive.information(scale, theta)["information"].to_numpy()
    assert found == pytest.approx(exact_information(scale, theta), rel=0.01)
    by_item = ogive.item_information(scale, theta).groupby("theta")["information"].sum()
    assert by_item.to_numpy() == pytest.approx(found)


def test_sum_scores_and_curves_are_those_of_every_pattern():
    patterns = every_pattern(SMALL)
    chances = np.exp(log_likelihoods(SMALL, patterns))
    assert SMALL.expected_scores(THETA) == pytest.approx(patterns.to_numpy().T @ chances, abs=1e-6)
    sums = patterns.sum(axis=1).to_numpy(int)
    joint = np.eye(sums.max() + 1)[sums].T @ chances * SMALL.node_weights(THETA)
    table = ogive.sum_score_table(SMALL)
    assert table["share"].to_numpy() == pytest.approx(joint.sum(axis=1), abs=1e-6)
    assert table["theta"].to_numpy() == pytest.approx(joint @ THETA / joint.sum(axis=1), abs=1e-4)


def test_simulated_answers_have_the_models_sum_scores():
    answers = ogive.simulate(SMALL, 100_000, seed=1)
    sums = ogive.score(SMALL, answers)["sum_score"]
    shares = ogive.sum_score_table(SMALL)["share"].to_numpy()
    assert np.bincount(sums) / len(sums) == pytest.approx(shares, abs=0.003)


@pytest.mark.parametrize("method", ["eap", "wle"])
def test_variances_of_zero_change_nothing(method):
    scale = true_scale([0.0, 0.0], 5, mixed=True)
    plain = replace(scale, entries=tuple(i._replace(passage=None) for i in scale.entries))
    frame, _ = answers_to(scale, 50)
    assert ogive.score(scale, frame, method).equals(ogive.score(plain, frame, method))
    assert ogive.sum_score_table(scale, method).equals(ogive.sum_score_table(plain, method))


def test_a_person_without_answers_has_no_score():
    frame, _ = answers_to(SMALL, 3)
    frame.iloc[1] = np.nan
    assert ogive.score(SMALL, frame, "wle")["theta"].isna().tolist() == [False, True, False]
    assert ogive.score(SMALL, dict.fromkeys(SMALL.item_names))["flag"].tolist() == ["no answers"]
