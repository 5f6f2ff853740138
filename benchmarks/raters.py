"""Raters on simulated marks: python -m benchmarks.raters [coverage | speed].

Marks of 0 to 4 follow the partial credit model, with abilities of SD 1.2 and severities of SD 0.5.
Time is processor time from a DataFrame to the table of raters, warm.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ogive
from benchmarks.harness import print_table, run_peer, warm_time, whole_process

STEPS = np.linspace(-0.4, 0.4, 4)[:, None] + np.linspace(-1.8, 1.8, 4)
PASS_MARK = 8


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


def trial(n, raters, double, script, seed):
    marks, theta, severity = simulated_marks(n, raters, double, script, seed=seed)
    fit = ogive.fit(marks, "PCM", rater="judge")
    plain = ogive.fit(marks, "PCM", rater="judge", passages=None) if double else fit
    graded = ogive.grade(fit, cuts={"pass": PASS_MARK}, on="sum-score").persons
    passes = true_sums(theta, script) >= PASS_MARK - 0.5

    def covers(estimate, se, truth):
        return np.mean(np.abs(estimate - truth) < 1.96 * se)

    # The fit's origin is the mean of these candidates.
    scores = [ogive.score(each)[["theta", "se"]].to_numpy().T for each in (fit, plain)]
    return {
        "severities": covers(fit.raters["severity"], fit.raters["se"], severity),
        "abilities": covers(*scores[0], theta - theta.mean()),
        "abilities, passages=None": covers(*scores[1], theta - theta.mean()),
        "wrong, raw sum": np.mean((graded["raw_level"] == "pass") != passes),
        "wrong, fair sum": np.mean((graded["level"] == "pass") != passes),
    }


def coverage(effort):
    rows = []
    for n, raters, trials in (60, 6, 100), (500, 20, 30), (5000, 100, 6):
        for double, script in (0.0, 0.0), (0.25, 0.7), (1.0, 0.7):
            count = max(round(trials * effort), 1)
            found = pd.DataFrame(trial(n, raters, double, script, seed) for seed in range(count))
            design = {"candidates": n, "raters": raters, "double": double, "script SD": script}
            rows.append({**design, "trials": count, **(100 * found.mean()).round(1)})
    print_table("Percent covered by 95% intervals, and of wrong pass decisions", rows)


def seconds(marks):
    def call():
        return ogive.fit(marks, "PCM", rater="judge").raters

    warm_time(call, most=1)
    began = time.process_time()
    call()
    return time.process_time() - began


def speed():
    marks, rows = simulated_marks(2000, 30)[0], []
    ours = np.median([seconds(marks) for _ in range(5)])
    with tempfile.TemporaryDirectory() as folder:
        marks.to_csv(path := Path(folder, "marks.csv"), index=False)
        for script, peer in ("raters.R", "TAM"), ("raters.R", "sirt"), ("raters.py", "mirt"):
            answer = run_peer(script, path, peer)
            rows.append({"program": peer, **answer, "times": answer.get("seconds", np.nan) / ours})
        loglik = ogive.fit(marks, "PCM", rater="judge", prior=None).loglik
        rows.append({"program": "ogive", "seconds": ours, "loglik": loglik})
        print_table("2,000 candidates, 4 tasks and 30 raters", rows)
        rows = []
        for double in 0.0, 0.2:
            (marks := simulated_marks(25_000, 1000, double, 0.7)[0]).to_csv(path, index=False)
            call = f"import ogive; ogive.fit({str(path)!r}, 'PCM', rater='judge').raters"
            took, peak = seconds(marks), whole_process(sys.executable, "-c", call)[1]
            rows.append({"marked twice": double, "seconds": took, "MB": peak})
        print_table("100,000 scripts and 1,000 raters", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["coverage", "speed"])
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    coverage(options.effort) if options.study == "coverage" else speed()
