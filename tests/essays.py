"""Simulated marks of four essays, made without ogive, for the tests and the benchmark of raters."""

import numpy as np
import pandas as pd

STEPS = np.linspace(-0.4, 0.4, 4)[:, None] + np.linspace(-1.8, 1.8, 4)


def chances(eta, steps):
    logits = np.pad(np.cumsum(eta[:, None] - steps, axis=1), ((0, 0), (1, 0)))
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def simulated_marks(n, raters, double=0.0, script=0.0, questions=0, seed=0):
    """The marks, abilities and severities. Each script goes to a rater at random, and the share
    `double` to a second. `script` is the SD of its effect. `questions` have no rater.
    """
    rng = np.random.default_rng(seed)
    theta, severity = rng.normal(0, 1.2, n), rng.normal(0, 0.5, raters)
    severity -= severity.mean()
    person, task = np.divmod(np.arange(4 * n), 4)
    eta, first = theta[person] + rng.normal(0, script, 4 * n), rng.integers(raters, size=4 * n)
    again = np.flatnonzero(rng.random(4 * n) < double)
    rows = np.r_[: 4 * n, again]
    rater = np.r_[first, (first[again] + rng.integers(1, raters, len(again))) % raters]
    below = chances(eta[rows] - severity[rater], STEPS[task[rows]]).cumsum(axis=1)
    marks = pd.DataFrame({"id": person[rows], "task": [f"essay{k + 1}" for k in task[rows]]})
    marks["judge"] = [f"R{k:04}" for k in rater]
    marks["mark"] = (below[:, :-1] < rng.random((len(rows), 1))).sum(axis=1)
    if questions:
        person, item = np.divmod(np.arange(questions * n), questions)
        right = rng.logistic(size=len(item)) < theta[person] - np.linspace(-1, 1, questions)[item]
        answers = {"id": person, "task": [f"q{k + 1}" for k in item], "mark": right.astype(int)}
        marks = pd.concat([marks, pd.DataFrame(answers)], ignore_index=True)
    return marks, theta, severity


def true_sums(theta, script):
    """What an average rater gives on average, over the scripts that a person could write."""
    effects, weights = np.polynomial.hermite_e.hermegauss(15)
    means = [sum(chances(theta + script * z, s) @ np.arange(5) for s in STEPS) for z in effects]
    return weights @ means / weights.sum()
