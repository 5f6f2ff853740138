"""Raters on simulated marks: python -m benchmarks.raters coverage | speed | known.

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
from tests.essays import simulated_marks, true_sums

PASS_MARK = 8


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
            answer["loglik"] = f"{answer.get('loglik', np.nan):.3f}"
            rows.append({"program": peer, **answer, "times": answer.get("seconds", np.nan) / ours})
        loglik = ogive.fit(marks, "PCM", rater="judge", prior=None).loglik
        rows.append({"program": "ogive", "seconds": ours, "loglik": f"{loglik:.3f}"})
        print_table("2,000 candidates, 4 tasks and 30 raters", rows)
        rows = []
        for double in 0.0, 0.2:
            (marks := simulated_marks(25_000, 1000, double, 0.7)[0]).to_csv(path, index=False)
            call = f"import ogive; ogive.fit({str(path)!r}, 'PCM', rater='judge').raters"
            took, peak = seconds(marks), whole_process(sys.executable, "-c", call)[1]
            rows.append({"marked twice": double, "seconds": took, "MB": peak})
        print_table("100,000 scripts and 1,000 raters", rows)


def known_answer():
    with tempfile.TemporaryDirectory() as folder:
        run_peer("raters.R", path := Path(folder, "marks.csv"), "known")
        fit = ogive.fit(path, "PCM", rater="rater", prior=None, passages=None)
    severities = dict(zip(fit.raters["rater"], fit.raters["severity"].round(3), strict=True))
    found = {"loglik": f"{fit.loglik:.3f}", "sd": f"{fit.groups['sd'][0]:.3f}", **severities}
    print_table("sirt's data.ratings1", [found])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["coverage", "speed", "known"])
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    studies = {"coverage": lambda: coverage(options.effort), "speed": speed, "known": known_answer}
    studies[options.study]()
